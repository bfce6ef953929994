package gateway

import (
	"context"
	"slices"

	"go.uber.org/zap"

	"wsrgate/gateway/api"
	"wsrgate/gateway/config"
	"wsrgate/gateway/dispatch"
	"wsrgate/gateway/receive"
	"wsrgate/gateway/route"
	"wsrgate/store"
)

// parts are what the endpoints of one configuration are built from.
type parts struct {
	// closing ends when the configuration is replaced or the gateway stops.
	closing    context.Context
	store      *store.Store
	config     *config.Config
	log        *zap.Logger
	dispatcher *dispatch.Dispatcher
	receiver   *receive.Receiver
}

func (p parts) routes() []route.Route {
	queues := api.New(p.closing, p.store, p.config, p.dispatcher, p.receiver, p.log)
	routes := slices.Concat(p.receiver.Routes(), queues.Routes(), p.receptionRoutes(), p.operatorRoutes())
	return append(routes, api.OpenAPIRoute(routes))
}
