package dispatch

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"wsrgate/gateway/config"
	"wsrgate/gateway/internal/budget"
	"wsrgate/gateway/service"
	"wsrgate/store"
	"wsrgate/store/message"
)

// A routing is the adapters and lanes of one configuration.
type routing struct {
	*Dispatcher
	targets map[string]*target
	// reception is the queue that has the messages of waiting callers.
	reception string
	lanes     []*lane
	// retire has the lanes stop taking messages.
	retire context.CancelFunc
}

func (d *Dispatcher) newRouting(c *config.Config) (_ *routing, err error) {
	r := &routing{Dispatcher: d, targets: map[string]*target{}, reception: c.Reception()}
	defer func() {
		if err != nil {
			r.closeAdapters()
		}
	}()
	for name, settings := range c.Services {
		adapter, err := service.New(settings)
		if err != nil {
			return nil, fmt.Errorf("service %s: %w", name, err)
		}
		d.throttles[name] = cmp.Or(d.throttles[name], &throttle{})
		t := &target{name: name, adapter: adapter, repeatable: *settings.Repeatable, throttle: d.throttles[name], memory: budget.New(memoryBudget)}
		if settings.Process == nil {
			t.timeout = settings.Timeout.Std()
		}
		r.targets[name] = t
	}
	// Messages for no known service have a lane too, in which each attempt fails.
	unknown := &target{throttle: &throttle{pacer: pacer{concurrency: 16}}}
	for name, q := range c.Queues {
		if q.Dispatch == nil {
			continue
		}
		for _, t := range append(slices.Collect(maps.Values(r.targets)), unknown) {
			l := lane{routing: r, queue: name, defaults: q.Dispatch, retry: q.Retry.Backoff(), maxDeliveries: *q.MaxDeliveries, target: t}
			if err := r.addLane(l, unknown); err != nil {
				return nil, err
			}
			if name == r.reception {
				l.callersWait = true
				if err := r.addLane(l, unknown); err != nil {
					return nil, err
				}
			}
		}
	}
	return r, d.readStopped(r)
}

func (r *routing) addLane(l lane, unknown *target) (err error) {
	l.cursor, err = r.store.Cursor(l.queue, func(m *store.Record) bool {
		// A caller's message that is ordered stays in the lane that has the rest of its order.
		callerWaits := l.queue == r.reception && m.Caller.Waits() && !m.IsOrdered()
		return callerWaits == l.callersWait && cmp.Or(r.targets[l.serviceOf(m)], unknown) == l.target &&
			(m.Service != "" || l.defaults.Selector.Compiled.Match(&m.Header))
	})
	r.lanes = append(r.lanes, &l)
	return err
}

// run dispatches until ctx ends, and then until its calls have.
func (r *routing) run(ctx context.Context) {
	var running sync.WaitGroup
	for _, l := range r.lanes {
		running.Go(func() { l.run(ctx, &running) })
	}
	running.Wait()
	r.closeAdapters()
}

func (r *routing) closeAdapters() {
	for _, t := range r.targets {
		t.adapter.Close()
	}
}

// serviceOf returns the service that a message is for, or "".
func (l *lane) serviceOf(r *store.Record) string {
	if r.Service != "" || r.IsReply {
		return cmp.Or(r.Service, l.defaults.Service)
	}
	return cmp.Or(r.Properties.Get(message.PropServiceName).String(), l.defaults.Service)
}

// replyQueueOf returns the queue that a message's reply is for, or "".
func (l *lane) replyQueueOf(r *store.Record) string {
	switch {
	case r.Service != "":
		return "" // its caller gets the answer, or wants none
	case r.IsReply:
		return l.defaults.ReplyTo
	}
	return cmp.Or(r.ReplyQueue(), l.defaults.ReplyTo)
}
