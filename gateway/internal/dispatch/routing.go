package dispatch

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"go.uber.org/zap"

	"wsrgate/gateway/config"
	"wsrgate/gateway/service"
)

// A routing is the adapters and dispatched queues of one configuration.
type routing struct {
	*Dispatcher
	targets map[string]*target
	// unknown stands for any service that is not configured. Each attempt in its lanes fails.
	unknown *target
	sources []*source
	// retire has the lanes stop taking messages.
	retire context.CancelFunc
}

func (d *Dispatcher) newRouting(c *config.Config) (_ *routing, err error) {
	r := &routing{Dispatcher: d, targets: map[string]*target{}, unknown: &target{throttle: &throttle{pacer: pacer{concurrency: 16}}}}
	defer func() {
		if err != nil {
			r.closeAdapters()
		}
	}()
	for name, settings := range c.Services {
		adapter, err := service.New(settings, d.log.With(zap.String("service", name)))
		if err != nil {
			return nil, fmt.Errorf("service %s: %w", name, err)
		}
		d.throttles[name] = cmp.Or(d.throttles[name], &throttle{})
		t := &target{name: name, adapter: adapter, repeatable: *settings.Repeatable, throttle: d.throttles[name], postsAtOnce: settings.SOAP != nil || settings.Bean != nil || settings.HTTP != nil}
		if settings.Process == nil {
			t.timeout = settings.Timeout.Std()
		}
		r.targets[name] = t
	}
	for name, q := range c.Queues {
		if q.Dispatch != nil {
			r.sources = append(r.sources, &source{routing: r, queue: name, defaults: q.Dispatch, retry: q.Retry.Backoff(), maxDeliveries: *q.MaxDeliveries})
		}
	}
	return r, d.readStopped(r)
}

// run dispatches until ctx ends, and then until its calls have.
func (r *routing) run(ctx context.Context) {
	var running sync.WaitGroup
	for _, s := range r.sources {
		running.Go(func() { s.run(ctx, &running) })
	}
	<-ctx.Done()
	running.Wait()
	r.closeAdapters()
}

func (r *routing) closeAdapters() {
	for _, t := range r.targets {
		t.adapter.Close()
	}
}
