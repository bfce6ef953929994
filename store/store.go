// Package store keeps queues, topics, leases, dead letters, protocol state and
// history. All of its rules are written once, above the engine's transactions.
//
// A call that returns without error has made its effect, and all that it read,
// durable. A call that is refused has stored nothing. What is in memory is only
// ever a hint: each hand-out is decided again inside a transaction.
package store

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"wsrgate/store/codec"
	"wsrgate/store/engine"
)

// Format is the version of the stored keys and records. A store with a higher one is refused.
const Format = 1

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
	Now    func() time.Time // time.Now by default
}

// A Store is safe for concurrent use.
type Store struct {
	engine *engine.Engine
	log    *zap.Logger
	now    func() time.Time
	id     string // sets this store's message ids apart from any other's
	epoch  uint64 // counts the times that the store has been opened

	coder codec.Coder // for transactions, which never overlap

	layout  atomic.Pointer[layout]
	signals signals

	stop       context.CancelFunc
	background sync.WaitGroup
}

// Open starts a store on a backend, which it owns from now on, even if it fails.
func Open(backend engine.Backend, o Options) (*Store, error) {
	s := &Store{engine: engine.New(backend), log: cmp.Or(o.Log, zap.NewNop()), now: o.Now}
	if s.now == nil {
		s.now = time.Now
	}
	s.layout.Store(&layout{shared: backend.Shared()})
	backend.Listen(s.hear)
	err := s.Update(s.begin)
	if err == nil {
		err = s.Configure(o.Layout)
	}
	if err != nil {
		return nil, errors.Join(err, s.engine.Close())
	}
	var ctx context.Context
	ctx, s.stop = context.WithCancel(context.Background())
	s.background.Go(func() { s.sweepLoop(ctx) })
	s.background.Go(func() { s.forgetLoop(ctx) })
	return s, nil
}

func (s *Store) begin(tx *Tx) error {
	if stored := tx.kv.Get(keyFormat); stored == nil {
		tx.kv.Set(keyFormat, []byte(strconv.Itoa(Format)))
	} else if bytes.HasPrefix(stored, []byte(unfinishedRestore)) {
		return errors.New("the store is an unfinished restore: run wsrgate restore again")
	} else if format, err := strconv.Atoi(string(stored)); err != nil || format > Format {
		return fmt.Errorf("the store has format %.20s, and this release reads up to format %d: run a newer wsrgate", stored, Format)
	}
	m := tx.changeMeta()
	if m.ID == "" {
		m.ID = fmt.Sprintf("%012x", rand.Uint64()>>16)
	}
	m.Epoch++
	s.id, s.epoch = m.ID, m.Epoch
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

// Health returns why the store takes no new messages just now, or nil.
func (s *Store) Health() error { return s.engine.Health() }

// meta is the store's own record.
type meta struct {
	ID     string
	Epoch  uint64
	Serial uint64 // the last one minted
	// Horizon is the latest expiry that has been forgotten. Receiving never
	// takes the time to be earlier, or a clock set back would let duplicates in.
	Horizon time.Time
}

func (m *meta) Code(c *codec.Coder) {
	codec.String(c, &m.ID)
	codec.Uint(c, &m.Epoch)
	codec.Uint(c, &m.Serial)
	c.Time(&m.Horizon)
}

// read decodes a key of a snapshot, and reports whether it is there.
func read(snap engine.Snapshot, key string, r codec.Record) (bool, error) {
	data, err := snap.Get(key)
	if data == nil || err != nil {
		return false, err
	}
	return true, decode(key, data, r)
}

func decode(key string, data []byte, r codec.Record) error {
	return damaged(key, codec.Decode(data, r))
}

// damaged adds the key to an error from decoding its value.
func damaged(key string, err error) error {
	if err != nil {
		return fmt.Errorf("key %q: %w", key, err)
	}
	return nil
}
