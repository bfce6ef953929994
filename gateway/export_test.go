package gateway

import (
	"wsrgate/gateway/internal/auth"
	"wsrgate/gateway/internal/httpserver"
)

// Routes returns the routes that are being served.
func (g *Gateway) Routes() []httpserver.Route { return g.setup.routes }

// Gate returns a gate for the current configuration.
func (g *Gateway) Gate() (*auth.Gate, error) { return g.newGate(g.setup.config) }

// StopListening closes the port, and leaves the rest of the gateway running.
func (g *Gateway) StopListening() { g.server.Close(shutdownTime) }

// PretendToListenBeyondLoopback takes effect at the next reload. It saves a test from opening a port to the network.
func (g *Gateway) PretendToListenBeyondLoopback() { g.loopback = false }
