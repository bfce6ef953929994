// Package dispatch takes messages from queues to services, and their answers to reply queues.
//
// One dispatch is a lease, the call, then one commit that checks the lease,
// removes the request and enqueues the reply. So a reply is enqueued exactly
// once, and a service is called at least once. Any error rolls back; only
// those that are the message's own count towards its deliveries.
package dispatch

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"

	"wsrgate/gateway/config"
	"wsrgate/gateway/service"
	"wsrgate/store"
	"wsrgate/store/message"
)

// A Dispatcher serves every dispatched queue.
type Dispatcher struct {
	store   *store.Store
	log     *zap.Logger
	targets map[string]*target
	lanes   []*lane

	// leaseLength is short, so that another node soon takes over from a dead one. A slow call renews it.
	leaseLength time.Duration
	// drainTime is how long calls under way get to finish when the dispatcher stops.
	drainTime time.Duration
}

// New prepares the services and their lanes. It calls none until Run.
func New(s *store.Store, c *config.Config, log *zap.Logger) (_ *Dispatcher, err error) {
	d := &Dispatcher{store: s, log: log, targets: map[string]*target{}, leaseLength: 15 * time.Second, drainTime: 20 * time.Second}
	defer func() {
		if err != nil {
			d.closeAdapters()
		}
	}()
	for name, settings := range c.Services {
		adapter, err := service.New(settings)
		if err != nil {
			return nil, fmt.Errorf("service %s: %w", name, err)
		}
		d.targets[name] = &target{name: name, adapter: adapter, timeout: settings.Timeout.Std(), health: newHealth(settings.Concurrency)}
		d.targets[name].memory = semaphore.NewWeighted(memoryBudget)
		if settings.Process != nil {
			d.targets[name].timeout = 0
		}
	}
	// Messages for no known service have a lane too, in which each attempt fails.
	unknown := &target{health: newHealth(16)}
	for name, q := range c.Queues {
		if q.Dispatch == nil {
			continue
		}
		for _, t := range append(slices.Collect(maps.Values(d.targets)), unknown) {
			l := &lane{Dispatcher: d, queue: name, defaults: q.Dispatch, retry: q.Retry.Backoff(), target: t}
			l.cursor, err = s.Cursor(name, func(r *store.Record) bool {
				return cmp.Or(d.targets[l.serviceOf(r)], unknown) == t && (r.Service != "" || q.Dispatch.Selector.Compiled.Match(&r.Header))
			})
			if err != nil {
				return nil, err
			}
			d.lanes = append(d.lanes, l)
		}
	}
	return d, d.readStopped()
}

// Run dispatches until ctx ends, and then until the calls under way have.
func (d *Dispatcher) Run(ctx context.Context) {
	calls, abort := context.WithCancelCause(context.WithoutCancel(ctx))
	defer abort(nil)
	var running sync.WaitGroup
	for _, l := range d.lanes {
		running.Go(func() { l.run(ctx, calls, &running) })
	}
	for tick := time.Tick(time.Second); ctx.Err() == nil; {
		select {
		case <-ctx.Done():
		case <-tick:
			_ = d.readStopped() // another node may have stopped one; a failing store is reported by the lanes
		}
	}
	defer time.AfterFunc(d.drainTime, func() { abort(errAborted) }).Stop()
	running.Wait()
	d.closeAdapters()
}

func (d *Dispatcher) closeAdapters() {
	for _, t := range d.targets {
		t.adapter.Close()
	}
}

func (d *Dispatcher) readStopped() error {
	for _, t := range d.targets {
		if err := t.health.syncStopped(func() (bool, error) {
			note, err := d.store.Note(store.NoteStopped, t.name)
			return note != nil, err
		}); err != nil {
			return err
		}
	}
	return nil
}

// SetStopped stops or starts a service, until told otherwise. Its messages wait meanwhile.
func (d *Dispatcher) SetStopped(name string, stopped bool) error {
	t, ok := d.targets[name]
	if !ok {
		return fmt.Errorf("the service %.100q %w", name, store.ErrNotFound)
	}
	return t.health.syncStopped(func() (bool, error) {
		return stopped, d.store.Update(func(tx *store.Tx) error {
			if stopped {
				tx.SetNote(store.NoteStopped, name, []byte{1}, time.Time{})
			} else {
				tx.DeleteNote(store.NoteStopped, name)
			}
			return nil
		})
	})
}

// Adapter returns a service's adapter, or nil. It is for asking about the service: calls go through a queue.
func (d *Dispatcher) Adapter(name string) service.Adapter {
	if t := d.targets[name]; t != nil {
		return t.adapter
	}
	return nil
}

// Services returns each service's state, by name.
func (d *Dispatcher) Services() []Status {
	var all []Status
	for _, name := range slices.Sorted(maps.Keys(d.targets)) {
		status := d.targets[name].health.status()
		status.Name = name
		all = append(all, status)
	}
	return all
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
