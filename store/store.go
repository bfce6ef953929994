// Package store keeps queues, topics, leases, dead letters and history. It knows
// no protocol: the package reliable keeps groups and sequences on its transactions. All of its rules are written once, above the engine's transactions.
//
// A call that returns without error has made its effect, and all that it read,
// durable. A call that is refused has stored nothing. What is in memory is only
// ever a hint: each hand-out is decided again inside a transaction.
package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"wsrgate/store/engine"
	"wsrgate/store/internal/codec"
	"wsrgate/store/internal/keys"
)

// Reasons for a refusal.
var (
	ErrNotFound = errors.New("does not exist")
	ErrFull     = errors.New("is full")
	ErrPaused   = errors.New("is paused")
	// ErrWrongKind refuses what this kind of queue is not for, such as a send to the dead queue.
	ErrWrongKind = errors.New("cannot be used for this")
	// ErrStale refuses a receipt whose lease has ended.
	ErrStale = errors.New("is stale: its lease has ended, or its message is gone")
)

// Options set a store up.
type Options struct {
	Layout Layout
	Log    *zap.Logger
	// Clock is watched for jumps. Now, if set, takes its place and is believed whatever it does.
	Clock Clock
	Now   func() time.Time
	// MaxTakeBytes is DefaultMaxTakeBytes by default.
	MaxTakeBytes int
	// OnTimer is called when a timer fires for a key that is not the store's own.
	OnTimer func(tx *Tx, key string)
	// OnPurge is called when a message that is leased to a peer is purged.
	OnPurge func(tx *Tx, queue string, at Position)
}

// A Store is safe for concurrent use.
type Store struct {
	engine   *engine.Engine
	sharing  sharing
	onTimer  func(*Tx, string)
	onPurge  func(*Tx, string, Position)
	log      *zap.Logger
	clock    *clock
	id       string // sets this store's message ids apart from any other's
	epoch    uint64 // counts the times that the store has been opened
	restores uint64

	maxTakeBytes int
	// entriesBeforeRuns is the constant of that name, but in tests.
	entriesBeforeRuns int

	coder  codec.Coder // for transactions, which never overlap
	stamps stamper     // likewise

	layout  atomic.Pointer[layout]
	signals signals

	stop       context.CancelFunc
	background sync.WaitGroup
}

// Open starts a store on a backend, which it owns from now on, even if it fails.
func Open(backend engine.Backend, o Options) (*Store, error) {
	log := cmp.Or(o.Log, zap.NewNop())
	if err := migrate(backend, log); err != nil {
		return nil, errors.Join(err, backend.Close())
	}
	s := &Store{engine: engine.New(backend), sharing: sharingOf(backend), entriesBeforeRuns: entriesBeforeRuns,
		maxTakeBytes: cmp.Or(o.MaxTakeBytes, DefaultMaxTakeBytes), onTimer: o.OnTimer, onPurge: o.OnPurge, stamps: stamper{}, log: log, clock: newClock(o, log)}
	if s.onTimer == nil {
		s.onTimer = func(tx *Tx, key string) { tx.SetTimer(tx.now.Add(time.Hour), key) } // it is kept for whoever knows the key
	}
	s.layout.Store(&layout{})
	backend.Listen(s.onAnnounce)
	err := s.resumeClock()
	if err == nil {
		err = s.Update(s.begin)
	}
	if err == nil {
		err = s.Configure(o.Layout)
	}
	if err != nil {
		return nil, errors.Join(err, s.engine.Close())
	}
	var ctx context.Context
	ctx, s.stop = context.WithCancel(context.Background())
	s.background.Go(func() { s.sweepLoop(ctx) })
	s.background.Go(func() { s.sharing.watch(ctx, s) })
	return s, nil
}

func (s *Store) begin(tx *Tx) error {
	m := tx.changeMeta()
	if m.ID == "" {
		m.ID = fmt.Sprintf("%012x", rand.Uint64()>>16)
	}
	m.Epoch++
	var r Restore
	if tx.Load(keys.Restored, &r) {
		m.skipPast(r)
		tx.Delete(keys.Restored)
	}
	s.id, s.epoch, s.restores = m.ID, m.Epoch, m.Restores
	return nil
}

// Close waits for the transactions under way. Calls after it fail.
func (s *Store) Close() error {
	s.stop()
	s.background.Wait()
	return s.engine.Close()
}

// ID returns the name that the store was given when it was created.
func (s *Store) ID() string { return s.id }

// Epoch counts the times that the store has been opened, by any process.
func (s *Store) Epoch() uint64 { return s.epoch }

// HasEnded reports whether the process that opened the store at an epoch is known to have ended, and its work with it.
func (s *Store) HasEnded(epoch uint64) bool { return s.sharing.hasEnded(epoch, s.epoch) }

// Restores counts the times that the store has been restored from a backup.
func (s *Store) Restores() uint64 { return s.restores }

// Now returns the time by the store's clock.
func (s *Store) Now() time.Time { return s.now() }

func (s *Store) now() time.Time { return s.clock.read().now }

// View calls read with a snapshot of all that has been committed. It is for the packages under store.
func (s *Store) View(read func(engine.Snapshot) error) error { return s.engine.View(read) }

// Health returns why the store takes no new messages just now, or nil.
func (s *Store) Health() error { return s.engine.Health() }
