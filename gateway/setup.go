package gateway

import (
	"cmp"
	"context"
	"fmt"
	"net/http"

	"wsrgate/gateway/admin"
	"wsrgate/gateway/auth"
	"wsrgate/gateway/config"
	"wsrgate/gateway/receive"
	"wsrgate/gateway/route"
	"wsrgate/gateway/service"
	"wsrgate/gateway/transfer"
)

// A setup is all that rests on one configuration.
type setup struct {
	config  *config.Config
	routes  []route.Route
	handler http.Handler
	stop    context.CancelFunc
}

// install builds a configuration's endpoints and workers, and puts them in the place of the
// last. Requests and calls under way run to their end.
func (g *Gateway) install(c *config.Config) error {
	var workers []func(context.Context)
	for name, q := range c.Queues {
		if q.Transfer != nil {
			sender, err := transfer.New(g.store, name, q, cmp.Or(c.PublicURL, g.URL()), g.log)
			if err != nil {
				return err
			}
			workers = append(workers, sender.Run)
		}
	}
	gate, err := g.newGate(c)
	if err != nil {
		return err
	}
	// This is the last step that can fail, and it takes effect at once.
	if err := g.dispatcher.Configure(c); err != nil {
		return err
	}
	g.callbacks.Configure(c)
	ctx, stop := context.WithCancel(g.closing)
	p := parts{
		replaced: ctx, closing: g.closing, store: g.store, config: c, log: g.log,
		dispatcher: g.dispatcher, receiver: receive.New(g.store, c, g.callbacks, g.log), waiting: &g.waiting,
	}
	p.operator = admin.New(ctx, g.store, c, g.dispatcher, g.log)
	workers = append(workers, p.operator.Sample)
	h := &handler{gate: gate, publicURL: c.PublicURL, log: g.log, bodies: g.bodies, strangers: g.strangers, answers: g.answers, metrics: g.metrics}
	s := &setup{config: c, routes: append(p.routes(), p.monitorRoutes(g.metrics)...), stop: stop}
	s.handler = h.router(s.routes)
	if old := g.setup.Swap(s); old != nil {
		old.stop()
	}
	for _, run := range workers {
		g.running.Go(func() { run(ctx) })
	}
	return nil
}

// newGate never leaves a gateway open to the network: with no user configured, it makes one.
func (g *Gateway) newGate(c *config.Config) (*auth.Gate, error) {
	if len(c.Users) > 0 || auth.IsLoopback(g.listener.Addr().String()) {
		return auth.NewGate(c, g.attempts), nil
	}
	user, password, err := auth.StoredAdmin(g.store)
	if err != nil {
		return nil, fmt.Errorf("making the admin user: %w", err)
	}
	withAdmin := *c
	withAdmin.Users, g.adminPassword = map[string]*config.User{auth.AdminName: user}, password
	return auth.NewGate(&withAdmin, g.attempts), nil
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
