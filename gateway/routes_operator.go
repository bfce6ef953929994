package gateway

import (
	"wsrgate/gateway/admin"
	"wsrgate/gateway/route"
)

func (p parts) operatorRoutes() []route.Route {
	return admin.New(p.closing, p.store, p.config, p.dispatcher, p.log).Routes()
}
