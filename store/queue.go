package store

import (
	"sync"
	"sync/atomic"
	"time"

	"wsrgate/store/engine"
	"wsrgate/store/internal/codec"
	"wsrgate/store/internal/keys"
	"wsrgate/store/selector"
)

// queueState is a queue's stored counters.
type queueState struct {
	// Version counts the changes to the queue's records. An arrival's version is its turn.
	Version uint64
	Count   [ranks]uint64
	Last    [ranks]uint64 // the turn of each rank's latest arrival
	In      uint64        // messages ever put
	Paused  Pause
	// LastTake is what a serial queue handed out last.
	LastTake []Position
}

func (s *queueState) Code(c *codec.Coder) {
	codec.Uint(c, 1, &s.Version)
	for rank := range codec.Field(ranks) {
		codec.Uint(c, 2+2*rank, &s.Count[rank])
		codec.Uint(c, 3+2*rank, &s.Last[rank])
	}
	codec.Uint(c, 22, &s.In)
	codec.Uint(c, 23, &s.Paused)
	codec.List(c, 24, &s.LastTake, func(p *Position, c *codec.Coder) { codec.Uint(c, 1, p) })
}

func (s *queueState) depth() (n uint64) {
	for _, count := range s.Count {
		n += count
	}
	return n
}

// A change is one step of a queue's version.
type change struct {
	version uint64
	kind    changeKind
	at      Position
	until   time.Time // of a deferral
	record  *Record   // of an arrival; nil if it is too large to keep in memory
}

// A changeKind's number is stored.
type changeKind uint8

const (
	arrived  changeKind = iota
	leased              // it is busy until a time
	released            // it is free from a time
	removed
	wakeOnly // no record changed, but those who wait should look again
	failed   // it is free from a time, and its next call is a repeat
)

// recentChanges is how many changes are kept for cursors. One that falls further behind reads the store again.
const recentChanges = 8192

// A queue is what this process keeps in memory about a queue. It outlives changes of layout.
type queue struct {
	name     string
	prefix   string // of its records' keys
	stateKey string
	// heads has a turn for each rank before which no record is left. Starting a
	// scan there spares it a walk over every deleted record.
	heads [ranks]atomic.Uint64

	mu    sync.RWMutex
	state queueState // the latest seen
	// told is the state that cursors are told of. It waits behind a gap in recent, which follow fills.
	told    queueState
	recent  []change // by version; nil until a cursor wants it
	changed chan struct{}

	cursors cursorCache
}

func newQueue(name string) *queue {
	return &queue{name: name, prefix: keys.Named(keys.Record, name), stateKey: keys.Queue + name}
}

func (q *queue) recordKey(p Position) string { return keys.Make(q.prefix, uint64(p)) }

// publish takes what a commit did.
func (q *queue) publish(state queueState, changes []change) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if state.Version <= q.told.Version {
		return
	}
	gap := state.Version > q.told.Version+uint64(len(changes))
	if state.Version > q.state.Version {
		q.state = state
	}
	if !gap {
		q.told = state
	}
	wake := gap
	for _, c := range changes {
		wake = wake || c.kind != leased
		if q.recent != nil && q.recent[c.version%recentChanges].version < c.version {
			q.recent[c.version%recentChanges] = c
		}
	}
	if wake {
		q.wake()
	}
}

// wake is called under the lock.
func (q *queue) wake() {
	if q.changed != nil {
		close(q.changed)
		q.changed = nil
	}
}

// watch returns a channel that is closed when there may be something new to take.
func (q *queue) watch() <-chan struct{} {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.recent == nil {
		q.recent = make([]change, recentChanges)
	}
	if q.changed == nil {
		q.changed = make(chan struct{})
	}
	return q.changed
}

func (q *queue) current() queueState {
	q.mu.RLock()
	defer q.mu.RUnlock()
	return q.state
}

// since appends the changes after a version. It reports false if some are no longer known.
func (q *queue) since(version uint64, changes []change) (queueState, []change, bool) {
	q.mu.RLock()
	defer q.mu.RUnlock()
	for v := version + 1; v <= q.told.Version; v++ {
		if q.recent == nil || q.recent[v%recentChanges].version != v {
			return q.told, changes, false
		}
	}
	for v := version + 1; v <= q.told.Version; {
		run := q.recent[v%recentChanges:]
		run = run[:min(uint64(len(run)), q.told.Version+1-v)]
		changes, v = append(changes, run...), v+uint64(len(run))
	}
	return q.told, changes, true
}

// scanRank visits a rank's records with turns from one to another, in a record that it reuses.
// The snapshot must hold the version "to".
func (q *queue) scanRank(snap engine.Snapshot, rank int, from, to uint64, visit func(Position, *Record) bool) error {
	return q.siftRank(snap, rank, from, to, nil, visit)
}

// siftRank is scanRank, but a record that the selector does not match is visited as nil.
func (q *queue) siftRank(snap engine.Snapshot, rank int, from, to uint64, sel *selector.Selector, visit func(Position, *Record) bool) error {
	head := q.heads[rank].Load()
	first := to + 1
	span := engine.Span{From: q.recordKey(position(rank, max(from, head))), To: q.recordKey(position(rank, to+1))}
	err := codec.Scan(snap, span, &sifted{selector: sel}, func(key []byte, s *sifted) bool {
		at := Position(keys.LastNumber(key))
		first = min(first, at.turn())
		if !s.matches {
			return visit(at, nil)
		}
		return visit(at, &s.Record)
	})
	if err == nil && from <= head && first > head {
		q.heads[rank].CompareAndSwap(head, first)
	}
	return err
}

// scanAfter visits the records that follow a position, in delivery order.
func (q *queue) scanAfter(snap engine.Snapshot, after Position, visit func(Position, *Record) bool) error {
	var state queueState
	_, err := codec.Read(snap, q.stateKey, &state)
	from, more := after.turn()+1, true
	if after == 0 {
		from = 0
	}
	for rank := after.rank(); rank < ranks && more && err == nil; rank, from = rank+1, 0 {
		if state.Count[rank] > 0 {
			err = q.scanRank(snap, rank, from, state.Last[rank], func(at Position, r *Record) bool {
				more = visit(at, r)
				return more
			})
		}
	}
	return err
}
