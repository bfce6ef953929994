package store

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidwall/btree"

	"wsrgate/store/engine"
	"wsrgate/store/internal/keys"
	"wsrgate/store/selector"
)

// readAhead is how many free messages a cursor looks for at a time.
const readAhead = 512

// A Cursor finds the next messages of one queue that pass one filter. It reads
// each record once, and remembers the matches until they are gone, so neither
// a backlog that it does not want nor one that must wait is ever read again.
//
// A cursor may list a message that is no longer free, but never misses one that
// is: records are only ever appended, what a filter reads never changes, and what
// is gone stays gone. The transaction that takes a message checks it again.
type Cursor struct {
	store  *Store
	queue  *queue
	filter func(*Record) bool
	// selector, if set, is the same as the filter, in the form that a scan can apply sooner.
	selector *selector.Selector
	// ignoresOrder is for a taker that keeps the order of all that it takes.
	ignoresOrder bool
	gateOf       func(*Record) Gate

	mu      sync.Mutex
	now     time.Time     // of the last look
	state   queueState    // as of the last change applied
	next    [ranks]uint64 // the first turn not yet examined
	entries map[Position]*entry
	runs    map[*entry]bool
	tails   map[uint64]*entry // the last entry with each order key
	free    map[Gate]*freeList
	busy    btree.Map[string, *entry] // by the time that each is busy until
	// runBytes is the size of the runs' positions.
	runBytes int
	// lastRepeat is the repeat that was last picked in rotation.
	lastRepeat Position

	blockedAt    uint64 // the version at which a take last found a serial queue busy
	blockedSince time.Time

	// footprint is about how many bytes the cursor held after its last plan.
	footprint atomic.Int64
	empty     atomic.Bool
	used      time.Time // under the lock of the cursorCache
}

// An entry is a message that passed the filter, or a run of them.
type entry struct {
	at            Position
	keys          orderKeys
	before, after [len(orderKeys{})]*entry // its neighbours under each key
	list          *freeList                // where it goes when it is free
	run           *run                     // nil for a single message
	until         int64                    // it is busy until this Unix microsecond; 0 if not busy
	repeat        bool                     // a call for it has failed
	picked        bool                     // a take is under way
	passed        bool                     // by the plan being made, so that its successors can join it
	gone          bool
}

// A freeList has the free entries that are behind one gate.
type freeList struct {
	// firsts and repeats differ in whether a call for the message has failed before.
	firsts, repeats btree.Map[Position, *entry]
	// closed is as of the last plan.
	closed bool
	// run is the latest run of unordered messages, or nil.
	run *entry
}

// Cursor returns a new cursor. The filter, which may be nil, must give the same answer for a message every time.
func (s *Store) Cursor(queue string, filter func(*Record) bool) (*Cursor, error) {
	shape, err := s.shape(queue)
	if err != nil {
		return nil, err
	}
	c := &Cursor{store: s, queue: shape.queue, filter: filter}
	c.rewind()
	return c, nil
}

// IsEmpty reports whether the queue had no match at the cursor's last look, be it free or not.
func (c *Cursor) IsEmpty() bool { return c.empty.Load() }

func (c *Cursor) examine(at Position, r *Record) {
	c.next[at.rank()] = at.turn() + 1
	if r == nil || c.filter != nil && !c.filter(r) {
		return
	}
	var hashes orderKeys
	if !c.ignoresOrder {
		hashes = r.orderKeys()
	}
	if !c.addToRun(at, hashes, r) {
		e := c.newEntry(at, hashes, r)
		c.link(e, nil)
		c.setBusy(e, c.store.busyUntil(r))
	}
}

func (c *Cursor) newEntry(at Position, hashes orderKeys, r *Record) *entry {
	e := &entry{at: at, keys: hashes, repeat: r.HasFailed(), list: c.listOf(r)}
	c.entries[at] = e
	return e
}

func (c *Cursor) listOf(r *Record) *freeList {
	if c.gateOf == nil {
		return c.listBehind(NoGate)
	}
	return c.listBehind(c.gateOf(r))
}

func (c *Cursor) listBehind(gate Gate) *freeList {
	list := c.free[gate]
	if list == nil {
		list = &freeList{closed: c.isClosed(gate)}
		c.free[gate] = list
	}
	return list
}

// link puts an entry in the order of each of its keys: just before next, which has the same keys, or with nil at the end.
func (c *Cursor) link(e, next *entry) {
	for i, key := range e.keys {
		switch {
		case key == 0:
			continue
		case next == nil:
			e.before[i], c.tails[key] = c.tails[key], e
		default:
			e.before[i], e.after[i], next.before[i] = next.before[i], next, e
		}
		if e.before[i] != nil {
			e.before[i].after[i] = e
		}
	}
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
	e.place()
}

// place puts an entry among the free ones, or takes it out. It does nothing for nil.
func (e *entry) place() {
	if e == nil {
		return
	}
	isFree := !e.gone && !e.picked && e.until == 0
	for _, before := range e.before {
		isFree = isFree && (before == nil || before.passed)
	}
	if isFree {
		e.tree().Set(e.at, e)
	} else {
		e.tree().Delete(e.at)
	}
}

func (e *entry) tree() *btree.Map[Position, *entry] {
	if e.repeat {
		return &e.list.repeats
	}
	return &e.list.firsts
}

func (e *entry) placeSuccessors() {
	for _, after := range e.after {
		after.place()
	}
}

func (c *Cursor) forget(e *entry) {
	e.gone = true
	c.setBusy(e, time.Time{})
	if e.run == nil {
		delete(c.entries, e.at)
	} else {
		delete(c.runs, e)
	}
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
	e.placeSuccessors()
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
		if ch.kind != arrived {
			c.apply(ch)
			continue
		}
		// Once one arrival is left for a scan, all later ones are, to keep each key's order.
		behind = behind || ch.record == nil || c.hasReadAhead()
		if !behind {
			c.examine(ch.at, ch.record)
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

// apply ignores a change to a message inside a run, whose record is read again when it leaves the run.
func (c *Cursor) apply(ch *change) {
	switch e := c.entries[ch.at]; {
	case e == nil:
	case ch.kind == removed:
		c.forget(e)
	case ch.kind == leased:
		c.setBusy(e, ch.until)
	case ch.kind == released || ch.kind == failed:
		e.tree().Delete(e.at)
		e.repeat = ch.kind == failed
		c.setBusy(e, ch.until)
	}
}

// hasReadAhead reports whether there are enough first tries at hand.
func (c *Cursor) hasReadAhead() bool {
	if len(c.entries) < readAhead {
		return false
	}
	count := 0
	for _, list := range c.free {
		if !list.closed {
			count += list.firsts.Len()
		}
	}
	return count >= readAhead
}

// rewind forgets all entries, and goes back to where the first of them was.
func (c *Cursor) rewind() {
	drop := func(e *entry) {
		e.gone, e.until = true, 0
		e.before, e.after = [len(e.keys)]*entry{}, [len(e.keys)]*entry{}
		c.next[e.at.rank()] = min(c.next[e.at.rank()], e.at.turn())
	}
	for _, e := range c.entries {
		drop(e)
	}
	for e := range c.runs {
		drop(e)
	}
	c.entries, c.runs, c.tails, c.free = map[Position]*entry{}, map[*entry]bool{}, map[uint64]*entry{}, map[Gate]*freeList{}
	c.busy.Clear()
	c.runBytes = 0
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
		err := c.queue.siftRank(snap, rank, max(from.turn(), c.next[rank]), c.state.Last[rank], c.selector, func(at Position, r *Record) bool {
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
