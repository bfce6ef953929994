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
	*Dispatcher
	queue    string
	defaults *config.Dispatch
	retry    store.Backoff
	target   *target
	cursor   *store.Cursor
}

// run takes messages until ctx ends. Their calls run under calls.
func (l *lane) run(ctx, calls context.Context, running *sync.WaitGroup) {
	var lastProbe store.Position
	for ctx.Err() == nil {
		taken, probe, err := l.take(ctx, lastProbe)
		if err != nil && ctx.Err() == nil {
			l.log.Error("taking messages to dispatch failed", zap.String("queue", l.queue), zap.Error(err))
			select {
			case <-ctx.Done():
			case <-time.After(time.Second):
			}
		}
		l.loadSmall(taken)
		for _, d := range taken {
			if probe {
				lastProbe = d.Receipt.Position
			}
			a := &attempt{lane: l, Delivery: d, probe: probe, draining: ctx}
			running.Go(func() { a.run(calls) })
		}
	}
}

// loadSmall reads at once the bodies that are quick to read. If that fails, each attempt reads its own.
func (l *lane) loadSmall(taken []*store.Delivery) {
	_ = l.store.LoadBodies(slices.DeleteFunc(slices.Clone(taken), func(d *store.Delivery) bool { return d.Size > smallRequest/16 })...)
}

// take holds none of the service's places while the queue is empty: other queues may need them.
func (l *lane) take(ctx context.Context, lastProbe store.Position) (taken []*store.Delivery, probe bool, err error) {
	if err := l.cursor.Await(ctx); err != nil {
		return nil, false, err
	}
	places, probe, err := l.target.health.admit(ctx)
	if err != nil {
		return nil, false, err
	}
	o := store.TakeOptions{Max: places, Lease: l.leaseLength, Holder: store.Worker, Service: l.target.name}
	if probe {
		o.After = lastProbe // a different message each time, in case the last was to blame
	}
	taken, err = l.cursor.Take(ctx, o)
	l.target.health.leave(places-len(taken), probe && len(taken) == 0)
	return taken, probe, err
}

// pace spaces the tries that count against nothing: probes, and waits for room.
func (l *lane) pace() store.Backoff {
	return store.Backoff{First: min(l.retry.First, 100*time.Millisecond), Max: min(l.retry.Max, 5*time.Second)}
}
