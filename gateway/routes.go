package gateway

import (
	"context"
	"slices"

	"go.uber.org/zap"

	"wsrgate/gateway/admin"
	"wsrgate/gateway/api"
	"wsrgate/gateway/config"
	"wsrgate/gateway/console"
	"wsrgate/gateway/dispatch"
	"wsrgate/gateway/receive"
	"wsrgate/gateway/reception"
	"wsrgate/gateway/route"
	"wsrgate/store"
)

// parts are what the endpoints of one configuration are built from.
type parts struct {
	// closing ends when the gateway stops, and replaced also when another configuration takes over.
	closing, replaced context.Context
	waiting           *reception.Waiting
	store             *store.Store
	config            *config.Config
	log               *zap.Logger
	dispatcher        *dispatch.Dispatcher
	receiver          *receive.Receiver
	operator          *admin.API
}

func (p parts) routes() []route.Route {
	queues := api.New(p.replaced, p.store, p.config, p.dispatcher, p.receiver, p.log)
	calls := &reception.Reception{Closing: p.closing, Store: p.store, Config: p.config, Dispatcher: p.dispatcher, Receiver: p.receiver, Waiting: p.waiting, Log: p.log}
	routes := slices.Concat(p.receiver.Routes(), queues.Routes(), calls.Routes(), p.operator.Routes(), console.Routes())
	return append(routes, api.OpenAPIRoute(routes))
}
