// Package gateway is the running service: it opens the store, serves HTTP, and
// owns the goroutines that dispatch and transfer. Several can run in one process.
package gateway

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"wsrgate/gateway/auth"
	"wsrgate/gateway/config"
	"wsrgate/gateway/dispatch"
	"wsrgate/gateway/listen"
	"wsrgate/gateway/metrics"
	"wsrgate/gateway/receive"
	"wsrgate/gateway/reception"
	"wsrgate/store"
	"wsrgate/store/engine"
)

// shutdownTime is how long requests under way get to finish. It outlasts the calls to services, so that their callers are told how those ended.
const shutdownTime = dispatch.DrainTime + 3*time.Second

// A Gateway is a running gateway. Its methods are for one goroutine at a time.
type Gateway struct {
	store    *store.Store
	log      *zap.Logger
	listener net.Listener
	secure   bool
	server   *http.Server
	running  sync.WaitGroup
	setup    atomic.Pointer[setup]

	// These outlive a change of configuration.
	closing                    context.Context // ends when Close is called
	beginClosing               context.CancelFunc
	dispatcher                 *dispatch.Dispatcher
	callbacks                  *receive.Callbacks
	waiting                    reception.Waiting
	metrics                    *metrics.Metrics
	attempts                   *auth.Memory
	bodies, strangers, answers *memory
	adminPassword              string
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
func StartOn(backend engine.Backend, c *config.Config, log *zap.Logger) (g *Gateway, err error) {
	g = &Gateway{log: log, secure: c.TLS != nil, attempts: auth.NewMemory(log), bodies: newMemory(), strangers: newMemory(), answers: newMemory()}
	g.metrics, backend = metrics.New(backend)
	if g.store, err = store.Open(backend, store.Options{Layout: c.Layout(), Log: log}); err != nil {
		return nil, err
	}
	if g.listener, err = net.Listen("tcp", c.Listen); err != nil {
		return nil, errors.Join(err, g.store.Close())
	}
	if g.listener = listen.Limit(g.listener); g.secure {
		g.listener = tls.NewListener(g.listener, &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
			settings := g.setup.Load().config.TLS
			return settings.Source.Server(settings.RequireClientCert), nil
		}})
	}
	g.closing, g.beginClosing = context.WithCancel(context.Background())
	g.dispatcher, g.callbacks = dispatch.New(g.store, log), receive.NewCallbacks(log)
	if err := g.install(c); err != nil {
		g.dispatcher.Close()
		return nil, errors.Join(err, g.listener.Close(), g.store.Close())
	}
	g.server = &http.Server{
		Handler: http.HandlerFunc(g.serveHTTP), ConnContext: listen.Mark,
		ErrorLog: zap.NewStdLog(log), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 256 << 10,
	}
	listener := g.listener
	g.running.Go(func() {
		if err := g.server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Error("serving HTTP failed", zap.Error(err))
		}
	})
	return g, nil
}

func (g *Gateway) serveHTTP(w http.ResponseWriter, r *http.Request) {
	// Set before any refusal: net/http reads on through a body that the handler has left.
	if r.ContentLength != 0 {
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(readPatience))
	}
	g.setup.Load().handler.ServeHTTP(w, r)
}

// Reload changes the configuration without dropping a connection. With an error, nothing has changed.
func (g *Gateway) Reload(c *config.Config) error {
	old := g.setup.Load().config
	if c.Name != old.Name || c.Listen != old.Listen || c.Data != old.Data || (c.TLS != nil) != g.secure {
		return errors.New("name, listen, data, and whether there is tls, change only with a restart")
	}
	if err := Check(c); err != nil {
		return err
	}
	err := g.store.Configure(c.Layout())
	if err == nil {
		err = g.install(c)
	}
	if err != nil {
		return errors.Join(err, g.store.Configure(old.Layout()))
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
func (g *Gateway) URL() string {
	addr := *g.listener.Addr().(*net.TCPAddr)
	if addr.IP.IsUnspecified() {
		addr.IP = net.IPv4(127, 0, 0, 1)
	}
	if g.secure {
		return "https://" + addr.String()
	}
	return "http://" + addr.String()
}

// Close stops taking work, lets what is under way finish, and closes the store.
func (g *Gateway) Close() error {
	g.beginClosing()
	g.running.Go(g.dispatcher.Close)
	ctx, cancel := context.WithTimeout(context.Background(), shutdownTime)
	defer cancel()
	if err := g.server.Shutdown(ctx); err != nil {
		g.log.Warn("cut off requests that did not finish in time")
		_ = g.server.Close()
	}
	g.callbacks.Close()
	g.running.Wait()
	return g.store.Close()
}
