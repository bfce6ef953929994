package store

import (
	"sync"
	"time"

	"github.com/tidwall/btree"

	"wsrgate/store/engine"
	"wsrgate/store/internal/keys"
	"wsrgate/store/selector"
)

const (
	// readAhead is how many free messages a cursor looks for at a time.
	readAhead = 512
	// MaxLookAhead is how many leased, waiting or order-blocked messages a cursor looks past.
	MaxLookAhead = 250_000
)

// A Cursor finds the next messages of one queue that pass one filter. It reads
// each record once, and remembers the matches until they are gone, so neither
// a backlog that it does not want nor one that must wait is ever read again.
//
// What it knows may be out of date, but only by listing too much: records are
// only ever appended, what a filter reads never changes, and what is gone
// stays gone. Each pick is checked in the transaction that takes it.
type Cursor struct {
	store  *Store
	queue  *queue
	filter func(*Record) bool
	// selector, if set, is the same as the filter, in the form that a scan can apply sooner.
	selector *selector.Selector
	// ignoresOrder ignores order keys, for a taker that keeps the order of all that it takes.
	ignoresOrder bool

	mu      sync.Mutex
	now     time.Time     // of the last look
	state   queueState    // as of the last change applied
	next    [ranks]uint64 // the first turn not yet examined
	entries map[Position]*entry
	tails   map[uint64]*entry // the last entry with each order key
	// firsts and repeats are the free entries, by whether a call for the message has failed before.
	firsts, repeats btree.Map[Position, *entry]
	lastRepeat      Position                  // the one that was last picked in rotation
	busy            btree.Map[string, *entry] // by the time that each is busy until

	blockedAt    uint64 // the version at which a take last found a serial queue busy
	blockedSince time.Time

	used time.Time // under the lock of the cursorCache
}

// An entry is a message that passed the filter.
type entry struct {
	at            Position
	keys          orderKeys
	before, after [len(orderKeys{})]*entry // its neighbours under each key
	until         int64                    // it is busy until this Unix microsecond; 0 if not busy
	repeat        bool                     // a call for it has failed
	picked        bool                     // a take is under way
	passed        bool                     // by the plan being made, so that its successors can join it
	gone          bool
}

// Cursor returns a new cursor. The filter, which may be nil, must give the same answer for a message every time.
func (s *Store) Cursor(queue string, filter func(*Record) bool) (*Cursor, error) {
	shape, err := s.shape(queue)
	if err != nil {
		return nil, err
	}
	return &Cursor{
		store: s, queue: shape.queue, filter: filter, entries: map[Position]*entry{}, tails: map[uint64]*entry{},
	}, nil
}

func (c *Cursor) examine(at Position, r *Record) {
	c.next[at.rank()] = at.turn() + 1
	if r == nil || c.filter != nil && !c.filter(r) {
		return
	}
	e := &entry{at: at, repeat: r.HasFailed()}
	if !c.ignoresOrder {
		e.keys = r.orderKeys()
	}
	for i, key := range e.keys {
		if key != 0 {
			e.before[i] = c.tails[key]
			if e.before[i] != nil {
				e.before[i].after[i] = e
			}
			c.tails[key] = e
		}
	}
	c.entries[at] = e
	c.setBusy(e, c.store.busyUntil(r))
}

func (e *entry) busyKey() string { return keys.Make("", uint64(e.until), uint64(e.at)) }

func (c *Cursor) setBusy(e *entry, until time.Time) {
	if e.until != 0 {
		c.busy.Delete(e.busyKey())
	}
	e.until = 0
	if until.After(c.now) {
		e.until = until.UnixMicro()
		c.busy.Set(e.busyKey(), e)
	}
	c.place(e)
}

// place puts an entry among the free ones, or takes it out.
func (c *Cursor) place(e *entry) {
	if e == nil {
		return
	}
	isFree := !e.gone && !e.picked && e.until == 0
	for _, before := range e.before {
		isFree = isFree && (before == nil || before.passed)
	}
	if isFree {
		c.freeList(e).Set(e.at, e)
	} else {
		c.freeList(e).Delete(e.at)
	}
}

func (c *Cursor) freeList(e *entry) *btree.Map[Position, *entry] {
	if e.repeat {
		return &c.repeats
	}
	return &c.firsts
}

func (c *Cursor) placeSuccessors(e *entry) {
	for _, after := range e.after {
		c.place(after)
	}
}

func (c *Cursor) forget(e *entry) {
	e.gone = true
	c.setBusy(e, time.Time{})
	delete(c.entries, e.at)
	for i, key := range e.keys {
		before, after := e.before[i], e.after[i]
		if before != nil {
			before.after[i] = after
		}
		switch {
		case after != nil:
			after.before[i] = before
		case before != nil:
			c.tails[key] = before
		default:
			delete(c.tails, key)
		}
	}
	c.placeSuccessors(e)
	e.before, e.after = [len(e.keys)]*entry{}, [len(e.keys)]*entry{}
}

// changeLists are lent to cursors. With one each, hundreds of waiting selectors would crowd the processor's cache.
var changeLists = sync.Pool{New: func() any { return new([]change) }}

// catchUp applies what has happened to the queue since the last look.
func (c *Cursor) catchUp(now time.Time) {
	list := changeLists.Get().(*[]change)
	state, changes, known := c.queue.since(c.state.Version, (*list)[:0])
	_, behind := c.frontier()
	c.now = now
	if !known {
		c.rewind()
		changes = changes[:0]
	}
	for i := range changes {
		ch := &changes[i]
		if ch.kind == arrived {
			// Once one arrival is left for a scan, all later ones are, to keep each key's order.
			behind = behind || ch.record == nil || c.firsts.Len() >= readAhead || len(c.entries) >= MaxLookAhead
			if !behind {
				c.examine(ch.at, ch.record)
			}
			continue
		}
		switch e := c.entries[ch.at]; {
		case e == nil:
		case ch.kind == removed:
			c.forget(e)
		case ch.kind == leased:
			c.setBusy(e, ch.until)
		case ch.kind == released || ch.kind == failed:
			c.freeList(e).Delete(e.at)
			e.repeat = ch.kind == failed
			c.setBusy(e, ch.until)
		}
	}
	clear(changes)
	c.state, *list = state, changes
	changeLists.Put(list)
	for {
		_, e, ok := c.busy.Min()
		if !ok || e.until > now.UnixMicro() {
			return
		}
		c.setBusy(e, time.Time{})
	}
}

// rewind forgets all entries, and goes back to where the first of them was.
func (c *Cursor) rewind() {
	for at, e := range c.entries {
		e.gone, e.until = true, 0
		e.before, e.after = [len(e.keys)]*entry{}, [len(e.keys)]*entry{}
		c.next[at.rank()] = min(c.next[at.rank()], at.turn())
	}
	c.entries, c.tails = map[Position]*entry{}, map[uint64]*entry{}
	c.firsts.Clear()
	c.repeats.Clear()
	c.busy.Clear()
}

// frontier returns the first position at which there may be a record that has not been examined.
func (c *Cursor) frontier() (Position, bool) {
	for rank, next := range c.next {
		if c.state.Count[rank] > 0 && next <= c.state.Last[rank] {
			return position(rank, next), true
		}
	}
	return 0, false
}

// scan examines some more records, from the frontier.
func (c *Cursor) scan(from Position) error {
	// A snapshot pins old data, so a long search takes a new one now and then.
	rank, enough, budget := from.rank(), len(c.entries)+readAhead, 100_000
	return c.store.engine.View(func(snap engine.Snapshot) error {
		more := true
		err := c.queue.siftRank(snap, rank, from.turn(), c.state.Last[rank], c.selector, func(at Position, r *Record) bool {
			c.examine(at, r)
			budget--
			more = budget > 0 && len(c.entries) < enough
			return more
		})
		if err == nil && more {
			c.next[rank] = c.state.Last[rank] + 1
		}
		return err
	})
}
