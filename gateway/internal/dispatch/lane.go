package dispatch

import (
	"context"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"wsrgate/gateway/config"
	"wsrgate/store"
)

// A lane is one queue's messages for one service. Each has its own cursor, so none waits for another.
type lane struct {
	*routing
	queue         string
	defaults      *config.Dispatch
	retry         store.Backoff
	maxDeliveries int
	target        *target
	// callersWait marks the extra lane that lets waiting callers pass the reception's backlog.
	callersWait bool
	cursor      *store.Cursor
}

// run takes messages until ctx ends. Their attempts go on after that.
func (l *lane) run(ctx context.Context, running *sync.WaitGroup) {
	for ctx.Err() == nil {
		taken, calls, err := l.take(ctx)
		if err != nil && ctx.Err() == nil {
			l.log.Error("taking messages to dispatch failed", zap.String("queue", l.queue), zap.Error(err))
			pause(ctx, time.Second)
		}
		l.loadSmall(taken)
		for i, d := range taken {
			a := &attempt{lane: l, Delivery: d}
			running.Go(func() { a.run(calls[i]) })
		}
	}
}

// loadSmall reads at once the bodies that are quick to read. If that fails, each attempt reads its own.
func (l *lane) loadSmall(taken []*store.Delivery) {
	_ = l.store.LoadBodies(slices.DeleteFunc(slices.Clone(taken), func(d *store.Delivery) bool { return d.Size > smallRequest/16 })...)
}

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
	found, err := l.cursor.Await(ctx, offer.Quota, offer.next, offer.changed)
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
