// Package gateway wires a running gateway together: the store, the ways in and the ways out.
//
// It holds no rule of its own. A start or a reload that fails leaves nothing
// running and nothing changed. Several gateways can run in one process.
package gateway

import (
	"context"
	"errors"
	"sync"
	"time"

	"go.uber.org/zap"

	"wsrgate/gateway/config"
	"wsrgate/gateway/internal/auth"
	"wsrgate/gateway/internal/broker"
	"wsrgate/gateway/internal/budget"
	"wsrgate/gateway/internal/dispatch"
	"wsrgate/gateway/internal/httpserver"
	"wsrgate/gateway/internal/soapin"
	"wsrgate/gateway/internal/telemetry"
	"wsrgate/store"
	"wsrgate/store/engine"
	"wsrgate/store/reliable"
)

// shutdownTime is how long requests under way get to finish. It outlasts the calls to services, so that their callers are told how those ended.
const shutdownTime = dispatch.DrainTime + 3*time.Second

// A Gateway is a running gateway. Its methods are for one goroutine at a time.
type Gateway struct {
	log        *zap.Logger
	store      *store.Store
	groups     *reliable.Store
	memory     *budget.Budget
	broker     *broker.Broker
	dispatcher *dispatch.Dispatcher
	server     *httpserver.Server
	exchanges  *soapin.Exchanges
	metrics    *telemetry.Metrics
	attempts   *auth.Attempts

	// loopback is set if only this machine can reach the listening address.
	loopback      bool
	adminPassword string

	// setup is the part that a reload replaces.
	setup *setup
	// closing ends when Close is called.
	closing      context.Context
	beginClosing context.CancelFunc
	running      sync.WaitGroup
}

// Start opens the configured store and serves it.
func Start(c *config.Config, log *zap.Logger) (*Gateway, error) {
	backend, err := OpenBackend(c.Data, log)
	if err != nil {
		return nil, err
	}
	return StartOn(backend, c, log)
}

// StartOn serves a backend, which it owns from now on.
func StartOn(backend engine.Backend, c *config.Config, log *zap.Logger) (*Gateway, error) {
	return StartWithClock(backend, store.Clock{}, c, log)
}

// StartWithClock is StartOn for a test that makes the clock jump.
func StartWithClock(backend engine.Backend, clock store.Clock, c *config.Config, log *zap.Logger) (g *Gateway, err error) {
	g = &Gateway{log: log, attempts: auth.NewAttempts(log)}
	g.metrics, backend = telemetry.New(backend)
	g.memory = budget.New(budget.Limit(), bufferFolder(c.Data), func() error { return g.store.Health() })
	if g.groups, err = reliable.Open(backend, store.Options{Layout: c.Layout(), Log: log, Clock: clock, MaxTakeBytes: int(g.memory.MaxTake())}); err != nil {
		return nil, err
	}
	g.store = g.groups.Queues
	if g.server, err = httpserver.Listen(c, g.memory, g.store.Now, g.metrics, log); err != nil {
		return nil, errors.Join(err, g.groups.Close())
	}
	g.loopback = auth.IsLoopback(g.server.Addr().String())
	g.closing, g.beginClosing = context.WithCancel(context.Background())
	g.broker, g.dispatcher, g.exchanges = broker.New(g.store), dispatch.New(g.store, g.memory, log), soapin.NewExchanges(g.closing, g.memory, log)
	if err := g.install(c); err != nil {
		return nil, errors.Join(err, g.Close())
	}
	return g, nil
}

// Reload changes the configuration without dropping a connection. With an error, nothing has changed.
func (g *Gateway) Reload(c *config.Config) error {
	old := g.setup.config
	if c.Name != old.Name || c.Listen != old.Listen || c.Data != old.Data || (c.TLS != nil) != (old.TLS != nil) {
		return errors.New("name, listen, data, and whether there is tls, change only with a restart")
	}
	// A start goes on without a service whose WSDL file cannot be used, but a reload need not take one down.
	if _, err := Check(g.closing, c); err != nil {
		return err
	}
	err := g.groups.Configure(c.Layout())
	if err == nil {
		err = g.install(c)
	}
	if err != nil {
		return errors.Join(err, g.groups.Configure(old.Layout()))
	}
	return nil
}

// TakeAdminPassword returns, once, the password of an admin user that the gateway
// has just made for itself. It is not stored, so it must be shown now.
func (g *Gateway) TakeAdminPassword() string {
	password := g.adminPassword
	g.adminPassword = ""
	return password
}

// URL returns the address at which this machine reaches the gateway.
func (g *Gateway) URL() string { return g.server.URL() }

// Close stops taking work, lets what is under way finish, and closes the store.
func (g *Gateway) Close() error {
	g.beginClosing()
	g.running.Go(g.dispatcher.Close)
	g.server.Close(shutdownTime)
	g.exchanges.Close()
	g.running.Wait()
	return g.groups.Close()
}
