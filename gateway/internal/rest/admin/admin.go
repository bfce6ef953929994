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

	"wsrgate/gateway/config"
	"wsrgate/gateway/internal/broker"
	"wsrgate/gateway/internal/dispatch"
	"wsrgate/gateway/internal/httpserver"
	"wsrgate/store"
	"wsrgate/store/reliable"
)

// An API serves one store under one configuration.
type API struct {
	// closing ends long work when the configuration is replaced or the gateway stops.
	closing    context.Context
	store      *store.Store
	reliable   *reliable.Store
	config     *config.Config
	dispatcher *dispatch.Dispatcher
	log        *zap.Logger
	trend      trend
}

// New returns the API.
func New(closing context.Context, s *reliable.Store, c *config.Config, d *dispatch.Dispatcher, log *zap.Logger) *API {
	return &API{closing: closing, store: s.Queues, reliable: s, config: c, dispatcher: d, log: log, trend: trend{samples: map[string][]sample{}}}
}

// Routes returns the operator's routes.
func (a *API) Routes() []httpserver.Route {
	return slices.Concat(a.queueRoutes(), a.historyRoutes(), a.groupRoutes(), []httpserver.Route{a.mapRoute(), a.trendRoute(), a.backupRoute()})
}

// get describes a route that reads across queues, and so is for admins.
func get[Out any](path, summary string, query map[string]string, handle func(*httpserver.Call, url.Values) (Out, error)) httpserver.Route {
	known := slices.Sorted(maps.Keys(query))
	return httpserver.Route{
		Method: http.MethodGet, Path: "/api/v1" + path, Access: httpserver.GatewayAdmin,
		Doc: httpserver.Doc{Summary: summary, Query: query, Out: reflect.TypeFor[Out]()},
		Handle: func(c *httpserver.Call) error {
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

// post describes an action, and logs each call of it.
func post[In, Out any](a *API, path string, access httpserver.Access, summary string, act func(context.Context, *httpserver.Call, In) (Out, error)) httpserver.Route {
	return httpserver.Route{
		Method: http.MethodPost, Path: "/api/v1" + path, Access: access,
		Doc: httpserver.Doc{Summary: summary, In: reflect.TypeFor[In](), Out: reflect.TypeFor[Out]()},
		Handle: func(c *httpserver.Call) error {
			// A selector that is given in the wrong place must not be ignored.
			if c.R.URL.RawQuery != "" {
				return httpserver.Errorf(http.StatusBadRequest, "this takes a JSON body, and no query")
			}
			var in In
			if err := c.ReadJSON(&in); err != nil {
				return err
			}
			ctx, cancel := c.ContextUntil(a.closing)
			defer cancel()
			out, err := act(ctx, c, in)
			a.audit(c, err, zap.Reflect("request", in), zap.Reflect("result", out))
			if err != nil {
				return err
			}
			return c.JSON(http.StatusOK, out)
		},
	}
}

func (a *API) audit(c *httpserver.Call, err error, fields ...zap.Field) {
	a.log.Info("an operator acted", append([]zap.Field{
		zap.String("action", c.R.URL.Path), zap.String("user", c.User.Name), zap.String("from", c.R.RemoteAddr), zap.Error(err),
	}, fields...)...)
}

// limitOf reads the size of a page.
func limitOf(query url.Values) (int, error) {
	limit, err := strconv.Atoi(cmp.Or(query.Get("limit"), strconv.Itoa(broker.DefaultLimit)))
	if err != nil || limit < 1 || limit > broker.MaxBatch {
		return 0, httpserver.Errorf(http.StatusBadRequest, "limit=%.40q is not a number from 1 to %d", query.Get("limit"), broker.MaxBatch)
	}
	return limit, nil
}
