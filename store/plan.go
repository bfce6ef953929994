package store

import (
	"cmp"
	"context"
	"slices"
	"time"
)

// A Quota limits a take by whether a call for each message has failed before.
type Quota struct {
	// Max bounds the messages in all. Firsts bounds those that have not failed, and Repeats those that have.
	Max, Firsts, Repeats int
	// Rotate is for a service that fails every call. First tries go before any
	// repeat, and repeats take turns, so that no few messages bear all the failures.
	Rotate bool
}

// anyOf is a quota of n messages in delivery order.
func anyOf(n int) Quota { return Quota{Max: n, Firsts: n, Repeats: n} }

// left returns the count that an entry draws on.
func (q *Quota) left(e *entry) *int {
	if e.repeat {
		return &q.Repeats
	}
	return &q.Firsts
}

// A plan is the messages that a take will try, in delivery order.
type plan struct {
	picks []pick
	// version is the queue's version that the plan rests on.
	version uint64
	// wake is when a busy message will be free: zero if none is busy.
	wake time.Time
}

type pick struct {
	*entry
	// follows are the picks that must be taken, or gone, for this one to be taken.
	follows [len(orderKeys{})]*entry
	stale   bool // the transaction found it gone or busy
}

// plan picks free messages within a quota. With together, a message may be picked along with those that it must follow.
func (c *Cursor) plan(ctx context.Context, quota Quota, together bool) (p plan, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for gate, list := range c.free {
		list.closed = c.isClosed(gate)
	}
	c.catchUp(c.store.now())
	p.version = c.state.Version
	options, _ := c.store.Options(c.queue.name) // the transaction reports a queue that has gone
	for len(p.picks) < quota.Max && c.state.Paused&PauseDelivery == 0 && err == nil {
		best, searchOn := c.choose(quota, options.Serial)
		edge, unexamined := c.frontier()
		if unexamined && (searchOn || best != nil && edge < best.at) {
			err = cmp.Or(ctx.Err(), c.scan(edge))
			continue
		}
		if best == nil {
			break
		}
		if best.run != nil {
			err = cmp.Or(ctx.Err(), c.unfold(best, max(minUnfold, quota.Max-len(p.picks))))
			continue
		}
		*quota.left(best)--
		p.picks = append(p.picks, pick{entry: best, follows: best.before})
		best.picked, best.passed = true, together
		best.place()
		best.placeSuccessors()
	}
	for _, pick := range p.picks {
		pick.passed, pick.picked = false, err == nil
		pick.place()
		pick.placeSuccessors()
	}
	if _, e, ok := c.busy.Min(); ok {
		p.wake = time.UnixMicro(e.until)
	}
	c.measure()
	return p, err
}

// choose returns the next free entry that a quota allows, or nil. SearchOn means that a record not yet examined could be a better choice.
func (c *Cursor) choose(quota Quota, serial bool) (best *entry, searchOn bool) {
	var first, repeat, nextInTurn *entry
	for _, list := range c.free {
		if list.closed && !serial {
			continue
		}
		_, e, _ := list.firsts.Min()
		first = earlier(first, e)
		_, e, _ = list.repeats.Min()
		repeat = earlier(repeat, e)
		if quota.Rotate {
			list.repeats.Ascend(c.lastRepeat+1, func(_ Position, e *entry) bool {
				nextInTurn = earlier(nextInTurn, e)
				return false
			})
		}
	}
	if serial { // nothing overtakes the front of a serial queue
		front := earlier(first, repeat)
		if front != nil && (front.list.closed || *quota.left(front) == 0) {
			return nil, false
		}
		return front, front == nil
	}
	// With first tries at hand that must wait, a search for repeats would only read the whole backlog.
	searchOn = first == nil
	if quota.Firsts == 0 {
		first = nil
	}
	if quota.Repeats == 0 {
		repeat, nextInTurn = nil, nil
	}
	if quota.Rotate {
		return cmp.Or(first, nextInTurn, repeat), searchOn
	}
	best = earlier(first, repeat)
	return best, searchOn && best == nil
}

func earlier(a, b *entry) *entry {
	if a == nil || b != nil && b.at < a.at {
		return b
	}
	return a
}

// rotatePast has the next rotation start after the repeats that a plan picked.
func (c *Cursor) rotatePast(p *plan) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, pick := range p.picks {
		if pick.repeat {
			c.lastRepeat = pick.at
		}
	}
}

// finish ends a plan. What its transaction changed reaches the cursor like any other change.
func (c *Cursor) finish(p *plan) {
	if len(p.picks) == 0 {
		return
	}
	if c.queue.hasGap() || slices.ContainsFunc(p.picks, func(p pick) bool { return p.stale }) {
		_ = c.store.sharing.follow(c.queue) // without it the cursor only has more to read again
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.catchUp(c.store.now())
	unexplained := false
	for _, pick := range p.picks {
		pick.picked = false
		if !pick.gone {
			unexplained = unexplained || pick.stale && pick.until == 0
			pick.place()
		}
	}
	if unexplained {
		c.rewind() // no change that it knows of says why
	}
}
