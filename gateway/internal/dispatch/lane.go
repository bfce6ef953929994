package dispatch

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"wsrgate/gateway/internal/budget"
	"wsrgate/gateway/service"
	"wsrgate/store"
	"wsrgate/store/message"
)

// A lane is one queue's messages for one service. Each has its own cursor, so none waits for another.
type lane struct {
	*source
	laneKey
	cursor *store.Cursor
	// running is set while the lane has a goroutine. Woken is set when a message has come since that last thought of ending.
	running, woken atomic.Bool
}

// idleTime is how long a lane with no messages keeps its goroutine.
const idleTime = 10 * time.Second

// wake tells the lane that it has a message.
func (l *lane) wake(ctx context.Context, running *sync.WaitGroup) {
	l.woken.Store(true)
	if l.running.CompareAndSwap(false, true) {
		running.Go(func() { l.run(ctx, running) })
	}
}

// mayEnd reports whether the lane's goroutine may end, which it then must.
func (l *lane) mayEnd() bool {
	l.running.Store(false)
	return !l.woken.Swap(false) || !l.running.CompareAndSwap(false, true)
}

// run takes messages until ctx ends or the lane is idle. Their attempts go on after that.
func (l *lane) run(ctx context.Context, running *sync.WaitGroup) {
	if l.cursor == nil {
		cursor, err := l.store.Cursor(l.queue, func(r *store.Record) bool { return l.laneOf(r) == l.laneKey })
		if err != nil {
			return // a reload has just removed the queue
		}
		cursor.GateBy(l.gateOf)
		l.cursor = cursor
	}
	for ctx.Err() == nil {
		taken, calls, err := l.take(ctx)
		switch {
		case errors.Is(err, errIdle):
			if l.mayEnd() {
				return
			}
		case err != nil:
			l.reportFailure(ctx, err)
		}
		l.loadSmall(taken)
		for i, d := range taken {
			a := &attempt{lane: l, Delivery: d}
			running.Go(func() { a.run(calls[i]) })
		}
	}
}

// loadSmall reads at once the bodies that need no reservation. If that fails, each attempt reads its own.
func (l *lane) loadSmall(taken []*store.Delivery) {
	_ = l.store.LoadBodies(slices.DeleteFunc(slices.Clone(taken), func(d *store.Delivery) bool { return d.Size > budget.Free })...)
}

var errIdle = errors.New("the lane has no messages")

// take leases as many messages as the service may be given now. It may wait, and may then return none.
// It holds no grant while it waits for a message, since other queues may have one for the service.
func (l *lane) take(ctx context.Context) (taken []*store.Delivery, calls []call, err error) {
	throttle, demand := l.target.throttle, l.demand(l.callersWait)
	offer := throttle.peek(demand)
	if offer.Max == 0 {
		offer.wait(ctx.Done())
		return nil, nil, nil
	}
	if offer.Firsts > 0 && offer.Repeats > 0 {
		offer.changed = nil // any message will do, so no better offer is worth waking for
	}
	idleAt := time.Now().Add(idleTime)
	found, err := l.cursor.Await(ctx, offer.Quota, cmp.Or(offer.next, idleAt), offer.changed)
	if !found && err == nil && l.cursor.IsEmpty() && !time.Now().Before(idleAt) {
		return nil, nil, errIdle
	}
	if !found || err != nil {
		return nil, nil, err
	}
	quota := throttle.grant(demand)
	if quota.Max == 0 {
		return nil, nil, nil
	}
	taken, err = l.cursor.Take(ctx, store.TakeOptions{Quota: quota, Lease: l.leaseLength, Holder: store.Worker, Service: l.target.name})
	now := time.Now()
	for _, d := range taken {
		calls = append(calls, call{message: d.Serial, repeat: d.HasFailed(), began: now})
	}
	throttle.begin(calls)
	return taken, calls, err
}

// gateOf returns the room that a message's attempt will need, so that no service is called for an answer that could not be kept.
func (l *lane) gateOf(r *store.Record) store.Gate {
	if l.target.adapter == nil {
		return store.NoGate
	}
	if destination := l.replyQueueOf(r); destination != "" && l.target.adapter.Synchronous() {
		return l.store.GateFor(destination, l.possibleReplies(r, destination)...)
	}
	if r.Caller.Waits() || l.target.isProcess() {
		return store.DiskGate
	}
	return store.NoGate
}

// possibleReplies returns each header that the reply to a request can have, if the destination is a topic, which selects by them.
func (l *lane) possibleReplies(r *store.Record, destination string) (headers []*message.Header) {
	if !l.store.IsTopic(destination) {
		return nil
	}
	for _, outcome := range []service.Outcome{service.Responded, service.Empty, service.UserFault} {
		for _, bodyType := range []message.BodyType{message.Text, message.Bytes} {
			headers = append(headers, &reply(&r.Header, &service.Response{Outcome: outcome, Body: message.Body{BodyType: bodyType}}).Header)
		}
	}
	return headers
}

func (l *lane) demand(callerWaits bool) demand {
	return demand{callerWaits: callerWaits, longestGap: min(l.retry.Max, maxGap)}
}

// shortRetry spaces the tries that cost no delivery, such as those that wait for room in a queue.
func (l *lane) shortRetry() store.Backoff {
	return store.Backoff{First: min(l.retry.First, 100*time.Millisecond), Max: min(l.retry.Max, maxGap)}
}

// pause waits for so long, and reports false if ctx ends first.
func pause(ctx context.Context, length time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(length):
		return true
	}
}
