package gateway

import (
	"net/http"
	"net/http/pprof"

	"wsrgate/gateway/metrics"
	"wsrgate/gateway/route"
)

// monitorRoutes are for load balancers, Prometheus and go tool pprof.
func (p parts) monitorRoutes(m *metrics.Metrics) []route.Route {
	type status struct {
		Status string `json:"status"`
	}
	scrape := m.Handler(metrics.State{Store: p.store, Dispatcher: p.dispatcher, Certificates: p.config.Certificates()})
	return []route.Route{
		{Method: http.MethodGet, Path: "/healthz", Access: route.Anyone, Handle: func(c *route.Call) error {
			return c.JSON(http.StatusOK, status{"ok"})
		}},
		{Method: http.MethodGet, Path: "/readyz", Access: route.Anyone, Handle: func(c *route.Call) error {
			if err := p.store.Health(); err != nil {
				return &route.Error{Status: http.StatusServiceUnavailable, Err: err}
			}
			return c.JSON(http.StatusOK, status{"ready"})
		}},
		{Method: http.MethodGet, Path: "/metrics", Access: route.Monitor, Handle: func(c *route.Call) error {
			scrape.ServeHTTP(c.W, c.R)
			return nil
		}},
		{Method: http.MethodGet, Path: "/debug/pprof/:name", Access: route.GatewayAdmin, Handle: func(c *route.Call) error {
			if c.Name == "profile" {
				pprof.Profile(c.W, c.R)
			} else {
				pprof.Handler(c.Name).ServeHTTP(c.W, c.R)
			}
			return nil
		}},
	}
}
