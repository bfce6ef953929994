package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"wsrgate/gateway/config"
	"wsrgate/gateway/internal/auth"
	"wsrgate/gateway/internal/console"
	"wsrgate/gateway/internal/httpserver"
	"wsrgate/gateway/internal/rest"
	"wsrgate/gateway/internal/rest/admin"
	"wsrgate/gateway/internal/soapin"
	"wsrgate/gateway/internal/telemetry"
	"wsrgate/gateway/internal/transfer"
	"wsrgate/gateway/service"
)

// A setup is all that rests on one configuration.
type setup struct {
	config *config.Config
	routes []httpserver.Route
	// stop ends its workers and its long polls.
	stop context.CancelFunc
}

// install builds a configuration's endpoints and workers, and puts them in the place of the
// last. Requests and calls under way run to their end.
func (g *Gateway) install(c *config.Config) error {
	workers, err := g.newSenders(c)
	if err != nil {
		return err
	}
	gate, err := g.newGate(c)
	if err != nil {
		return err
	}
	// This is the last step that can fail, and it takes effect at once.
	if err := g.dispatcher.Configure(c); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(g.closing)
	operator := admin.New(ctx, g.groups, c, g.dispatcher, g.log)
	routes := slices.Concat(
		soapin.New(ctx, c, g.broker, g.groups, g.dispatcher, g.exchanges).Routes(),
		rest.New(ctx, g.broker, g.store, g.dispatcher, g.log).Routes(),
		operator.Routes(),
		console.Routes(),
	)
	routes = append(routes, rest.OpenAPIRoute(routes))
	routes = append(routes, g.metrics.Routes(telemetry.State{Store: g.store, Groups: g.groups, Dispatcher: g.dispatcher, Certificates: c.Certificates()})...)
	g.server.Install(c, gate, routes)
	if g.setup != nil {
		g.setup.stop()
	}
	g.setup = &setup{config: c, routes: routes, stop: stop}
	for _, run := range append(workers, operator.Sample) {
		g.running.Go(func() { run(ctx) })
	}
	return nil
}

// newSenders returns a worker for each transfer queue.
func (g *Gateway) newSenders(c *config.Config) (workers []func(context.Context), err error) {
	for name, q := range c.Queues {
		if q.Transfer == nil {
			continue
		}
		sender, err := transfer.New(g.groups, name, q, cmp.Or(c.PublicURL, g.URL()), g.memory, g.log)
		if err != nil {
			return nil, err
		}
		workers = append(workers, sender.Run)
	}
	return workers, nil
}

// newGate never leaves a gateway open to the network: with no user configured, it makes one.
func (g *Gateway) newGate(c *config.Config) (*auth.Gate, error) {
	if len(c.Users) > 0 || g.loopback {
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

// Check reports what would keep the services of a valid configuration from being called, such as a WSDL file that cannot
// be read. The warnings tell of flaws in WSDL files that can be used in spite of them.
func Check(ctx context.Context, c *config.Config) (warnings []error, err error) {
	for _, name := range slices.Sorted(maps.Keys(c.Services)) {
		flaws, unusable := service.Check(ctx, c.Services[name])
		for _, flaw := range flaws {
			warnings = append(warnings, fmt.Errorf("service %s: %w", name, flaw))
		}
		if unusable != nil {
			err = errors.Join(err, fmt.Errorf("service %s: %w", name, unusable))
		}
	}
	return warnings, err
}
