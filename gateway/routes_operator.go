package gateway

import (
	"wsrgate/gateway/admin"
	"wsrgate/gateway/console"
	"wsrgate/gateway/route"
)

func (p parts) operatorRoutes() []route.Route {
	operator := admin.New(p.closing, p.store, p.config, p.dispatcher, p.log)
	go operator.Sample(p.closing) // it only reads, and a closed store refuses it
	return append(operator.Routes(), console.Routes()...)
}
