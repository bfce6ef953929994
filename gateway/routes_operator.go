package gateway

import "wsrgate/gateway/route"

func (p parts) operatorRoutes() []route.Route { return nil }
