// Package dispatch takes messages from queues to services, and their answers to reply queues.
//
// One attempt is a lease, the call, and then one commit that checks the lease,
// removes the request and enqueues the reply. So a reply is enqueued exactly
// once. A request leaves its queue only when it has been answered, when its
// waiting caller has been told of an error, or for the dead queue.
//
// After an error, the service.Class of the result decides what it costs the
// message (rollback.go), a pacer decides when the service is called again
// (pacer.go), and a message with unclear results is judged on evidence (evidence.go).
package dispatch

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"wsrgate/gateway/config"
	"wsrgate/gateway/internal/budget"
	"wsrgate/gateway/service"
	"wsrgate/store"
)

// DrainTime is how long calls under way get to finish when the dispatcher is closed.
const DrainTime = 20 * time.Second

// A Dispatcher serves every dispatched queue. Configure and Close are for one goroutine at a time.
type Dispatcher struct {
	store   *store.Store
	memory  *budget.Budget
	log     *zap.Logger
	current atomic.Pointer[routing]
	// throttles has every service that has ever been configured, by name.
	throttles map[string]*throttle
	// stopping orders the reads and writes of which services are stopped.
	stopping sync.Mutex

	// closing ends when Close is called, and calls when the calls under way have had their drainTime.
	closing, calls context.Context
	beginClosing   context.CancelFunc
	abortCalls     context.CancelCauseFunc
	running        sync.WaitGroup

	// leaseLength is short, so that another node soon takes over from a dead one. A slow call renews it.
	leaseLength time.Duration
	drainTime   time.Duration
}

// New returns a dispatcher that calls nothing until it is configured. It must be closed.
func New(s *store.Store, memory *budget.Budget, log *zap.Logger) *Dispatcher {
	d := &Dispatcher{store: s, memory: memory, log: log, throttles: map[string]*throttle{}, leaseLength: 15 * time.Second, drainTime: DrainTime}
	d.closing, d.beginClosing = context.WithCancel(context.Background())
	d.calls, d.abortCalls = context.WithCancelCause(context.Background())
	d.current.Store(&routing{retire: func() {}})
	d.running.Go(d.watchStopped)
	return d
}

// Configure dispatches by a configuration from now on. Calls under way run to their end
// under the earlier one, and count towards the new limits. With an error, nothing has changed.
func (d *Dispatcher) Configure(c *config.Config) error {
	r, err := d.newRouting(c)
	if err != nil {
		return err
	}
	for name, t := range r.targets {
		t.throttle.setLimits(c.Services[name].Concurrency, c.Services[name].Rate.Interval)
	}
	var ctx context.Context
	ctx, r.retire = context.WithCancel(d.closing)
	d.current.Swap(r).retire()
	d.running.Go(func() { r.run(ctx) })
	return nil
}

// Close takes no more messages, and waits for the calls under way. It cuts off those that outlast DrainTime.
func (d *Dispatcher) Close() {
	d.beginClosing()
	defer d.abortCalls(errAborted)
	defer time.AfterFunc(d.drainTime, func() { d.abortCalls(errAborted) }).Stop()
	d.running.Wait()
}

// watchStopped learns of the services that an operator has stopped or started at another node.
func (d *Dispatcher) watchStopped() {
	for tick := time.Tick(time.Second); ; {
		select {
		case <-d.closing.Done():
			return
		case <-tick:
			_ = d.readStopped(d.current.Load()) // the lanes report a store that fails
		}
	}
}

func (d *Dispatcher) readStopped(r *routing) error {
	d.stopping.Lock()
	defer d.stopping.Unlock()
	stopped, err := d.store.NoteNames(store.NoteStopped)
	if err != nil {
		return err
	}
	for name, t := range r.targets {
		t.throttle.setStopped(stopped[name])
	}
	return nil
}

// SetStopped stops or starts a service, until told otherwise. Its messages wait meanwhile.
func (d *Dispatcher) SetStopped(name string, stopped bool) error {
	t, ok := d.current.Load().targets[name]
	if !ok {
		return fmt.Errorf("the service %.100q %w", name, store.ErrNotFound)
	}
	// An operator who starts a service knows better than its last Retry-After.
	t.throttle.change(func() { t.throttle.pacer.retryAfter = time.Time{} })
	d.stopping.Lock()
	defer d.stopping.Unlock()
	err := d.store.Update(func(tx *store.Tx) error {
		if stopped {
			tx.SetNote(store.NoteStopped, name, []byte{1}, time.Time{})
		} else {
			tx.DeleteNote(store.NoteStopped, name)
		}
		return nil
	})
	if err == nil {
		t.throttle.setStopped(stopped)
	}
	return err
}

// Adapter returns a service's adapter, or nil. It is for asking about the service: calls go through a queue.
func (d *Dispatcher) Adapter(name string) service.Adapter {
	if t := d.current.Load().targets[name]; t != nil {
		return t.adapter
	}
	return nil
}

// Services returns each service's state, by name.
func (d *Dispatcher) Services() []Status {
	var all []Status
	targets := d.current.Load().targets
	for _, name := range slices.Sorted(maps.Keys(targets)) {
		status := targets[name].throttle.status()
		status.Name = name
		all = append(all, status)
	}
	return all
}
