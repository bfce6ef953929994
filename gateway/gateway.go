// Package gateway is the running service: it opens the store, serves HTTP, and
// owns the goroutines that dispatch and transfer. Several can run in one process.
package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"go.uber.org/zap"

	"wsrgate/gateway/auth"
	"wsrgate/gateway/config"
	"wsrgate/gateway/dispatch"
	"wsrgate/gateway/receive"
	"wsrgate/gateway/route"
	"wsrgate/gateway/service"
	"wsrgate/gateway/transfer"
	"wsrgate/store"
	"wsrgate/store/engine"
)

// shutdownTime is how long requests under way get to finish.
const shutdownTime = 20 * time.Second

// A Gateway is a running gateway.
type Gateway struct {
	// NewAdminPassword is set if this start made the admin user. It is not stored, and must be shown now.
	NewAdminPassword string

	store    *store.Store
	log      *zap.Logger
	listener net.Listener
	server   *http.Server
	serving  sync.WaitGroup
	setup    *setup
}

// A setup is all that rests on one configuration.
type setup struct {
	handler  http.Handler
	receiver *receive.Receiver
	stop     context.CancelFunc
	workers  sync.WaitGroup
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
	s, err := store.Open(backend, store.Options{Layout: c.Layout(), Log: log})
	if err != nil {
		return nil, err
	}
	g := &Gateway{store: s, log: log}
	if g.listener, err = net.Listen("tcp", c.Listen); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	if g.setup, err = g.newSetup(c); err != nil {
		return nil, errors.Join(err, g.listener.Close(), s.Close())
	}
	g.server = &http.Server{
		Handler: g.setup.handler, ErrorLog: zap.NewStdLog(log),
		ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 256 << 10,
	}
	g.serving.Go(func() {
		if err := g.server.Serve(g.listener); !errors.Is(err, http.ErrServerClosed) {
			log.Error("serving HTTP failed", zap.Error(err))
		}
	})
	return g, nil
}

func (g *Gateway) newSetup(c *config.Config) (*setup, error) {
	dispatcher, err := dispatch.New(g.store, c, g.log)
	if err != nil {
		return nil, err
	}
	workers := []func(context.Context){dispatcher.Run}
	for name, q := range c.Queues {
		if q.Transfer != nil {
			sender, err := transfer.New(g.store, name, q, cmp.Or(c.PublicURL, g.URL()), g.log)
			if err != nil {
				return nil, err
			}
			workers = append(workers, sender.Run)
		}
	}
	gate, err := g.newGate(c)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	s := &setup{receiver: receive.New(g.store, c, g.log), stop: stop}
	p := parts{closing: ctx, store: g.store, config: c, log: g.log, dispatcher: dispatcher, receiver: s.receiver}
	s.handler = newHandler(append(p.routes(), g.healthRoutes()...), gate, c.PublicURL, g.log)
	for _, run := range workers {
		s.workers.Go(func() { run(ctx) })
	}
	return s, nil
}

// newGate never leaves a gateway open to the network: with no user configured, it makes one.
func (g *Gateway) newGate(c *config.Config) (*auth.Gate, error) {
	if len(c.Users) > 0 || auth.IsLoopback(g.listener.Addr().String()) {
		return auth.NewGate(c), nil
	}
	admin, password, err := auth.StoredAdmin(g.store)
	if err != nil {
		return nil, fmt.Errorf("making the admin user: %w", err)
	}
	withAdmin := *c
	withAdmin.Users, g.NewAdminPassword = map[string]*config.User{auth.AdminName: admin}, password
	return auth.NewGate(&withAdmin), nil
}

func (g *Gateway) healthRoutes() []route.Route {
	type status struct {
		Status string `json:"status"`
	}
	return []route.Route{
		{Method: http.MethodGet, Path: "/healthz", Access: route.Anyone, Handle: func(c *route.Call) error {
			return c.JSON(http.StatusOK, status{"ok"})
		}},
		{Method: http.MethodGet, Path: "/readyz", Access: route.Anyone, Handle: func(c *route.Call) error {
			if err := g.store.Health(); err != nil {
				return &route.Error{Status: http.StatusServiceUnavailable, Err: err}
			}
			return c.JSON(http.StatusOK, status{"ready"})
		}},
	}
}

// URL returns the address at which this machine reaches the gateway.
func (g *Gateway) URL() string {
	addr := *g.listener.Addr().(*net.TCPAddr)
	if addr.IP.IsUnspecified() {
		addr.IP = net.IPv4(127, 0, 0, 1)
	}
	return "http://" + addr.String()
}

// Close stops taking work, lets what is under way finish, and closes the store.
func (g *Gateway) Close() error {
	g.setup.stop()
	ctx, cancel := context.WithTimeout(context.Background(), shutdownTime)
	defer cancel()
	if err := g.server.Shutdown(ctx); err != nil {
		g.log.Warn("cut off requests that did not finish in time")
		_ = g.server.Close()
	}
	g.serving.Wait()
	g.setup.workers.Wait()
	g.setup.receiver.Close()
	return g.store.Close()
}

// Check reports what would stop a valid configuration from starting, such as a WSDL file that cannot be read.
func Check(c *config.Config) error {
	for name, settings := range c.Services {
		adapter, err := service.New(settings)
		if err != nil {
			return fmt.Errorf("service %s: %w", name, err)
		}
		adapter.Close()
	}
	return nil
}
