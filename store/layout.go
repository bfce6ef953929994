package store

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"

	"wsrgate/store/engine"
	"wsrgate/store/internal/codec"
	"wsrgate/store/internal/keys"
	"wsrgate/store/selector"
)

// A Layout lists the queues and topics.
type Layout struct {
	Queues map[string]QueueOptions
	Topics map[string][]Subscription
	// DeadQueue names one of Queues.
	DeadQueue string
	// History is how long a message's trail is kept after it was accepted. Zero keeps none.
	History time.Duration
}

// A Subscription puts a topic's messages that match in one of the queues.
type Subscription struct {
	Queue    string
	Selector *selector.Selector
}

// QueueOptions are the rules of one queue. Zero is no limit.
type QueueOptions struct {
	Capacity      uint64
	Lifetime      time.Duration
	MaxDeliveries int
	Retry         Backoff
	// Serial hands nothing out while an earlier hand-out is unsettled.
	Serial bool
	// Transfer keeps the messages for the peer: consumers cannot take them.
	Transfer bool
}

type layout struct {
	queues  map[string]*queueShape
	topics  map[string][]Subscription
	dead    string
	history time.Duration
}

// A queueShape is a queue with its options under one layout.
type queueShape struct {
	*queue
	QueueOptions
	isDead bool
	// retired queues are no longer in the layout. They take nothing, and give out what they hold.
	retired bool
}

// Configure replaces the layout. A queue that it leaves out, but that still
// holds messages, stays readable until a later layout finds it empty.
func (s *Store) Configure(l Layout) error {
	if _, ok := l.Queues[l.DeadQueue]; !ok {
		return unknownQueue(l.DeadQueue)
	}
	// Queues that are left out stop taking messages first. Only then can one be known to be empty.
	old := s.layout.Load()
	closing := newLayout(l, old, slices.Collect(maps.Keys(old.queues)))
	s.layout.Store(closing)
	if err := s.Update(func(*Tx) error { return nil }); err != nil {
		return err
	}
	states := map[string]queueState{}
	var holding []string
	err := s.scanQueueStates(func(name string, state queueState) {
		if _, listed := l.Queues[name]; !listed && state.depth() > 0 {
			holding = append(holding, name)
			s.log.Warn("a queue that is no longer configured still holds messages; they can be browsed and received",
				zap.String("queue", name), zap.Uint64("depth", state.depth()))
		}
		states[name] = state
	})
	if err != nil {
		return fmt.Errorf("reading the queues: %w", err)
	}
	next := newLayout(l, closing, holding)
	for name, shape := range next.queues {
		shape.skipTo(states[name])
	}
	s.layout.Store(next)
	return nil
}

// newLayout keeps what is in memory about each queue that the old layout has too.
func newLayout(l Layout, old *layout, retired []string) *layout {
	next := &layout{queues: map[string]*queueShape{}, topics: l.Topics, dead: l.DeadQueue, history: l.History}
	for _, name := range slices.AppendSeq(retired, maps.Keys(l.Queues)) {
		options, listed := l.Queues[name]
		shape := &queueShape{queue: newQueue(name), QueueOptions: options, isDead: name == l.DeadQueue, retired: !listed}
		if before, ok := old.queues[name]; ok {
			shape.queue = before.queue
		}
		if shape.isDead {
			shape.Capacity, shape.Lifetime, shape.MaxDeliveries = 0, 0, 0 // there is nowhere further to go
		}
		next.queues[name] = shape
	}
	return next
}

func (s *Store) scanQueueStates(visit func(name string, state queueState)) error {
	return s.engine.View(func(snap engine.Snapshot) error {
		return codec.Scan(snap, keys.Under(keys.Queue), &queueState{}, func(key []byte, state *queueState) bool {
			fresh := *state
			fresh.LastTake = slices.Clone(fresh.LastTake)
			visit(string(key[len(keys.Queue):]), fresh)
			return true
		})
	})
}

// Queues returns the names of the queues, sorted.
func (s *Store) Queues() []string { return slices.Sorted(maps.Keys(s.layout.Load().queues)) }

// QueueNames yields the names of the queues, in no order.
func (s *Store) QueueNames() iter.Seq[string] { return maps.Keys(s.layout.Load().queues) }

// IsDestination reports whether a queue or a topic has this name.
func (s *Store) IsDestination(name string) bool { return s.layout.Load().isDestination(name) }

func (l *layout) isDestination(name string) bool {
	_, isTopic := l.topics[name]
	return isTopic || l.queues[name] != nil
}

// Options returns a queue's rules.
func (s *Store) Options(name string) (QueueOptions, error) {
	shape, err := s.shape(name)
	if err != nil {
		return QueueOptions{}, err
	}
	return shape.QueueOptions, nil
}

func (s *Store) shape(name string) (*queueShape, error) {
	if shape, ok := s.layout.Load().queues[name]; ok {
		return shape, nil
	}
	return nil, unknownQueue(name)
}
