// Package admin is the operator's JSON API. Whatever changes or copies the
// store is logged with who asked for it, whether or not it succeeds.
package admin

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strconv"

	"go.uber.org/zap"

	"wsrgate/gateway/api"
	"wsrgate/gateway/config"
	"wsrgate/gateway/dispatch"
	"wsrgate/gateway/route"
	"wsrgate/store"
)

// An API serves one store under one configuration.
type API struct {
	// closing ends long work when the configuration is replaced or the gateway stops.
	closing    context.Context
	store      *store.Store
	config     *config.Config
	dispatcher *dispatch.Dispatcher
	log        *zap.Logger
}

// New returns the API.
func New(closing context.Context, s *store.Store, c *config.Config, d *dispatch.Dispatcher, log *zap.Logger) *API {
	return &API{closing: closing, store: s, config: c, dispatcher: d, log: log}
}

// Routes returns the operator's routes.
func (a *API) Routes() []route.Route {
	return a.historyRoutes()
}

// get describes a route that reads across queues, and so is for admins.
func get[Out any](path, summary string, query map[string]string, handle func(*route.Call, url.Values) (Out, error)) route.Route {
	known := slices.Sorted(maps.Keys(query))
	return route.Route{
		Method: http.MethodGet, Path: "/api/v1" + path, Access: route.GatewayAdmin,
		Doc: route.Doc{Summary: summary, Query: query, Out: reflect.TypeFor[Out]()},
		Handle: func(c *route.Call) error {
			values, err := c.Query(known...)
			if err != nil {
				return err
			}
			out, err := handle(c, values)
			if err != nil {
				return err
			}
			return c.JSON(http.StatusOK, out)
		},
	}
}

// limitOf reads the size of a page.
func limitOf(query url.Values) (int, error) {
	limit, err := strconv.Atoi(cmp.Or(query.Get("limit"), strconv.Itoa(api.DefaultLimit)))
	if err != nil || limit < 1 || limit > api.MaxBatch {
		return 0, route.Errorf(http.StatusBadRequest, "limit=%.40q is not a number from 1 to %d", query.Get("limit"), api.MaxBatch)
	}
	return limit, nil
}
