package dispatch

import (
	"cmp"
	"context"
	"sync"
	"time"

	"go.uber.org/zap"

	"wsrgate/gateway/config"
	"wsrgate/store"
	"wsrgate/store/message"
)

// A source is a dispatched queue. It watches for messages, and starts the lane of each. A lane exists only
// once a message has needed it, and runs only while it has messages, so services that a queue does not use cost nothing.
type source struct {
	*routing
	queue         string
	defaults      *config.Dispatch
	retry         store.Backoff
	maxDeliveries int
}

// A laneKey says which of a queue's lanes a message is in. The zero key is for messages that are not dispatched.
type laneKey struct {
	target *target
	// callersWait marks the extra lane that lets waiting callers pass a backlog.
	callersWait bool
}

func (s *source) laneOf(r *store.Record) laneKey {
	if r.Service == "" && !s.defaults.Selector.Compiled.Match(&r.Header) {
		return laneKey{}
	}
	// A caller's message that is ordered stays in the lane that has the rest of its order.
	return laneKey{cmp.Or(s.targets[s.serviceOf(r)], s.unknown), r.Caller.Waits() && !r.IsOrdered()}
}

// run shows each of the queue's messages to its lane, until ctx ends.
func (s *source) run(ctx context.Context, running *sync.WaitGroup) {
	lanes := map[laneKey]*lane{}
	cursor, err := s.store.Cursor(s.queue, func(r *store.Record) bool {
		key := s.laneOf(r)
		if key.target == nil {
			return false
		}
		if lanes[key] == nil {
			lanes[key] = &lane{source: s, laneKey: key}
		}
		lanes[key].wake(ctx, running)
		return false // so this cursor remembers nothing, and Await never finds anything
	})
	for err == nil && ctx.Err() == nil {
		if _, err := cursor.Await(ctx, store.Quota{Firsts: 1}, time.Time{}, nil); err != nil {
			s.reportFailure(ctx, err)
		}
	}
}

// reportFailure logs a failure of the store, and waits a little before the next try.
func (s *source) reportFailure(ctx context.Context, err error) {
	if ctx.Err() == nil {
		s.log.Error("taking messages to dispatch failed", zap.String("queue", s.queue), zap.Error(err))
		pause(ctx, time.Second)
	}
}

// serviceOf returns the service that a message is for, or "".
func (s *source) serviceOf(r *store.Record) string {
	if r.Service != "" || r.IsReply {
		return cmp.Or(r.Service, s.defaults.Service)
	}
	return cmp.Or(r.Properties.Get(message.PropServiceName).String(), s.defaults.Service)
}

// replyQueueOf returns the queue that a message's reply is for, or "".
func (s *source) replyQueueOf(r *store.Record) string {
	switch {
	case r.Service != "":
		return "" // its caller gets the answer, or wants none
	case r.IsReply:
		return s.defaults.ReplyTo
	}
	return cmp.Or(r.ReplyQueue(), s.defaults.ReplyTo)
}
