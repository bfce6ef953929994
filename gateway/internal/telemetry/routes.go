package telemetry

import (
	"cmp"
	"net/http"
	"net/http/pprof"

	"wsrgate/gateway/internal/httpserver"
)

// Routes returns what is there for load balancers, Prometheus and go tool pprof.
func (m *Metrics) Routes(state State) []httpserver.Route {
	type status struct {
		Status string `json:"status"`
	}
	scrape := m.handler(state)
	return []httpserver.Route{
		{Method: http.MethodGet, Path: "/healthz", Access: httpserver.Anyone, Handle: func(c *httpserver.Call) error {
			return c.JSON(http.StatusOK, status{"ok"})
		}},
		{Method: http.MethodGet, Path: "/readyz", Access: httpserver.Anyone, Handle: func(c *httpserver.Call) error {
			if err := cmp.Or(state.Store.Health(), state.Store.ClockHealth()); err != nil {
				return &httpserver.Error{Status: http.StatusServiceUnavailable, Err: err}
			}
			return c.JSON(http.StatusOK, status{"ready"})
		}},
		{Method: http.MethodGet, Path: "/metrics", Access: httpserver.Monitor, Handle: func(c *httpserver.Call) error {
			scrape.ServeHTTP(c.W, c.R)
			return nil
		}},
		{Method: http.MethodGet, Path: "/debug/pprof/:name", Access: httpserver.GatewayAdmin, Handle: func(c *httpserver.Call) error {
			if c.Name == "profile" {
				pprof.Profile(c.W, c.R)
			} else {
				pprof.Handler(c.Name).ServeHTTP(c.W, c.R)
			}
			return nil
		}},
	}
}
