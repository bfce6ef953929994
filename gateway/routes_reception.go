package gateway

import (
	"wsrgate/gateway/reception"
	"wsrgate/gateway/route"
)

func (p parts) receptionRoutes() []route.Route {
	r := &reception.Reception{Closing: p.closing, Store: p.store, Config: p.config, Dispatcher: p.dispatcher, Receiver: p.receiver, Log: p.log}
	return r.Routes()
}
