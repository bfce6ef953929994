package store

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"
)

// DefaultMaxTakeBytes ends a take or a page early. A larger message still goes, alone.
const DefaultMaxTakeBytes = 32 << 20

// fitsAfter reports whether a take or a page that has so many bytes has room for a message. Its first always fits.
func (s *Store) fitsAfter(bytes, size int) bool { return bytes == 0 || bytes+size <= s.maxTakeBytes }

// TakeOptions say what to take.
type TakeOptions struct {
	Max   int
	Lease time.Duration
	// Wait is how long to wait for a first message.
	Wait time.Duration
	// Holder is Consumer or Worker. A consumer may get several messages of one
	// order key at once, in order; a worker gets one at a time.
	Holder Holder
	// Quota, if set, takes the place of Max.
	Quota Quota
	// Service, if set, has nothing taken while an operator has stopped that service, at whichever node.
	Service string
	// Reserve is asked before Receive reads the bodies.
	Reserve Reserve

	// maxBytes, if set, ends the take once the bodies come to so many.
	maxBytes int
}

// Take leases the next messages. The delivery count is durable before it
// returns, so a message that crashes its taker still runs out of deliveries.
func (c *Cursor) Take(ctx context.Context, o TakeOptions) (taken []*Delivery, err error) {
	o.Quota = cmp.Or(o.Quota, anyOf(o.Max))
	o.Max = o.Quota.Max
	_, err = c.await(ctx, time.Now().Add(o.Wait), nil, func() (found bool, wake time.Time, err error) {
		taken, wake, err = c.takeNow(ctx, o)
		return len(taken) > 0, wake, err
	})
	return taken, err
}

// Await reports true once there seems to be something to take within a quota. It leases nothing.
// It reports false at the deadline, if that is not zero, or when interrupt is closed.
func (c *Cursor) Await(ctx context.Context, quota Quota, deadline time.Time, interrupt <-chan struct{}) (bool, error) {
	quota.Max = 1
	return c.await(ctx, cmp.Or(deadline, never), interrupt, func() (bool, time.Time, error) {
		if err := c.store.sharing.follow(c.queue); err != nil {
			return false, time.Time{}, err
		}
		p, err := c.plan(ctx, quota, false)
		c.finish(&p)
		return len(p.picks) > 0 && !c.isBlocked(), p.wake, err
	})
}

// isBlocked reports whether the last take found a serial queue busy or its service stopped, and nothing has happened since.
func (c *Cursor) isBlocked() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.blockedAt == c.state.Version && time.Since(c.blockedSince) < 100*time.Millisecond
}

// await looks until it finds, the deadline has passed or interrupt is closed.
func (c *Cursor) await(ctx context.Context, deadline time.Time, interrupt <-chan struct{}, look func() (found bool, wake time.Time, err error)) (bool, error) {
	for misses := 0; ; misses++ {
		changed := c.queue.watch()
		found, wake, err := look()
		wait := time.Until(deadline)
		if found || err != nil || wait <= 0 {
			return found, err
		}
		if !wake.IsZero() {
			wait = min(wait, wake.Sub(c.store.now()))
		}
		// Not all that frees a message wakes us: another taker's pick may fail, or the disk may get room again.
		if !c.IsEmpty() {
			wait = min(wait, time.Second)
		}
		began := time.Now()
		select {
		case <-changed:
		case <-time.After(wait):
		case <-interrupt:
			return false, nil
		case <-ctx.Done():
			return false, ctx.Err()
		}
		if time.Since(began) > 100*time.Millisecond {
			misses = 0
		}
		// A taker that keeps being woken for others' messages lets changes pile up between looks.
		if misses > 16 {
			if err := sleep(ctx, min(time.Duration(misses)*100*time.Microsecond, 40*time.Millisecond), nil); err != nil {
				return false, err
			}
		}
	}
}

func sleep(ctx context.Context, d time.Duration, wake <-chan struct{}) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-wake:
	case <-ctx.Done():
	}
	return ctx.Err()
}

func (c *Cursor) takeNow(ctx context.Context, o TakeOptions) (taken []*Delivery, wake time.Time, err error) {
	if err := c.store.sharing.follow(c.queue); err != nil {
		return nil, wake, err
	}
	for {
		p, err := c.plan(ctx, o.Quota, o.Holder == Consumer)
		if err != nil || len(p.picks) == 0 {
			return nil, p.wake, err
		}
		blocked := false
		err = c.store.Update(func(tx *Tx) error {
			q, err := tx.queue(c.queue.name)
			if err != nil {
				return err
			}
			if q.Transfer {
				return forPeerOnly(q.name)
			}
			stopped := o.Service != "" && tx.Note(NoteStopped, o.Service) != nil
			taken, blocked = nil, stopped || q.blocked()
			if !blocked {
				taken = q.claim(&p, o)
			}
			return nil
		})
		if o.Quota.Rotate {
			c.rotatePast(&p)
		}
		c.finish(&p)
		if err != nil {
			return nil, wake, err
		}
		if blocked {
			c.mu.Lock()
			c.blockedAt, c.blockedSince = p.version, time.Now()
			c.mu.Unlock()
		}
		if len(taken) > 0 || blocked {
			return taken, p.wake, nil
		}
	}
}

func forPeerOnly(queue string) error {
	return fmt.Errorf("the queue %q %w: it is a transfer queue, and only its peer gets its messages", queue, ErrWrongKind)
}

// blocked reports whether the queue as a whole hands nothing out just now.
func (q *queueTx) blocked() bool {
	return q.state.Paused&PauseDelivery != 0 || q.Serial && slices.ContainsFunc(q.state.LastTake, func(at Position) bool {
		r, found := q.get(at)
		return found && q.tx.store.busyUntil(r).After(q.tx.now)
	})
}

// claim leases those of a plan's picks that really are free.
func (q *queueTx) claim(p *plan, o TakeOptions) (taken []*Delivery) {
	if q.Serial && o.Holder == Worker {
		o.Max = 1
	}
	var held map[*entry]bool // picks that stay where they are, and keep their successors there
	bytes := 0
	for i := range p.picks {
		p.picks[i].stale = false // whatever an earlier run of the transaction found
	}
	for i := range p.picks {
		pick := &p.picks[i]
		if len(taken) >= o.Max || o.maxBytes > 0 && bytes >= o.maxBytes {
			break
		}
		r, found := q.get(pick.at)
		if o.Holder == Consumer && !q.tx.store.fitsAfter(bytes, r.Size+r.Header.Size()) {
			break
		}
		busy := found && q.tx.store.busyUntil(r).After(q.tx.now)
		pick.stale = !found || busy
		switch {
		case busy || slices.ContainsFunc(pick.follows[:], func(e *entry) bool { return held[e] }):
			if held == nil {
				held = map[*entry]bool{}
			}
			held[pick.entry] = true
		case found && !q.killIfDone(pick.at, r):
			r.Deliveries, r.Spent = r.Deliveries+1, r.Spent+1
			r.Holder, r.token, r.epoch = o.Holder, rand.Uint64()|1, q.tx.store.epoch
			q.lease(pick.at, r, o.Lease)
			taken = append(taken, q.delivery(pick.at, r))
			bytes += r.Size + r.Header.Size()
		}
	}
	if q.Serial && len(taken) > 0 {
		q.state.LastTake = nil
		for _, d := range taken {
			q.state.LastTake = append(q.state.LastTake, d.Receipt.Position)
		}
	}
	return taken
}

func (q *queueTx) lease(at Position, r *Record, length time.Duration) {
	r.NotBefore = q.tx.now.Add(length)
	if r.Holder == Peer {
		r.NotBefore = never
	} else if q.exhausted(r) {
		q.tx.SetTimer(r.NotBefore, q.recordKey(at)) // it must die even if nobody comes to take it
	}
	q.rewrite(at, r)
}

func (q *queueTx) delivery(at Position, r *Record) *Delivery {
	return &Delivery{Record: *r, Receipt: Receipt{Queue: q.name, Position: at, token: r.token}}
}
