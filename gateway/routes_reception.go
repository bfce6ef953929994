package gateway

import "wsrgate/gateway/route"

func (p parts) receptionRoutes() []route.Route { return nil }
