// Package reliable keeps the state of WS-Reliability and WS-ReliableMessaging in a store.
//
// The rules are those of the package wsr. This package loads a group or a
// sender, lets wsr decide, and stores the new state in the same commit as the
// messages that the decision moves. A call that returns without error has made
// its effect durable, so its caller may then tell the peer. A call that fails has
// changed nothing, unless the error is engine.ErrUnknown.
package reliable

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"go.uber.org/zap"

	"wsrgate/store"
	"wsrgate/store/engine"
)

// A Store is the groups and sequences that belong to a store of queues. It is safe for concurrent use.
type Store struct {
	// Queues is configured and closed through this Store, and is otherwise used directly.
	Queues *store.Store

	log        *zap.Logger
	stop       context.CancelFunc
	background sync.WaitGroup
}

// Open is store.Open for a store that also has groups and sequences.
func Open(backend engine.Backend, o store.Options) (*Store, error) {
	o.OnTimer, o.OnPurge = reviewGroup, withdrawFlight
	queues, err := store.Open(backend, o)
	if err != nil {
		return nil, err
	}
	s := &Store{Queues: queues, log: cmp.Or(o.Log, zap.NewNop())}
	if err := s.endTransfers(); err != nil {
		return nil, errors.Join(err, queues.Close())
	}
	var ctx context.Context
	ctx, s.stop = context.WithCancel(context.Background())
	s.background.Go(func() { s.forgetLoop(ctx) })
	return s, nil
}

// Configure replaces the layout. The unacknowledged messages of a queue that stops being a transfer queue become ordinary ones.
func (s *Store) Configure(l store.Layout) error {
	if err := s.Queues.Configure(l); err != nil {
		return err
	}
	return s.endTransfers()
}

// Sweep does now what the store does by itself as time passes: it expires messages, and closes and forgets groups.
func (s *Store) Sweep(ctx context.Context) error {
	_, _, err := s.forgetSingletons(ctx)
	return cmp.Or(err, s.Queues.Sweep(ctx))
}

// Close also closes Queues.
func (s *Store) Close() error {
	s.stop()
	s.background.Wait()
	return s.Queues.Close()
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
