package store

import (
	"sync"
	"sync/atomic"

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
	recent  changeLog
	changed chan struct{}
	// waiters are the queues that have a message which waits for room in this one.
	waiters map[*queue]bool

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
		q.recent.add(c)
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
	for waiter := range q.waiters {
		go waiter.lockAndWake() // two queues may wait for each other, so one's lock is never taken under the other's
	}
	q.waiters = nil
}

func (q *queue) lockAndWake() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.wake()
}

// alsoWake has the next wake-up of q wake another queue too.
func (q *queue) alsoWake(waiter *queue) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.waiters == nil {
		q.waiters = map[*queue]bool{}
	}
	q.waiters[waiter] = true
}

// freeIdleMemory is called once a minute.
func (q *queue) freeIdleMemory() {
	q.cursors.evictIdle()
	q.mu.Lock()
	defer q.mu.Unlock()
	q.recent.dropIfIdle()
}

// watch returns a channel that is closed when there may be something new to take.
func (q *queue) watch() <-chan struct{} {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.recent.wanted = true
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
	changes, known := q.recent.appendRange(changes, version+1, q.told.Version)
	return q.told, changes, known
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
