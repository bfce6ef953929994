package store

import (
	"context"
	"fmt"
	"time"

	"github.com/cespare/xxhash/v2"

	"wsrgate/store/codec"
	"wsrgate/store/engine"
	"wsrgate/wsr"
)

// An Arrival is one copy of a reliable message.
type Arrival struct {
	// User owns the group. Each user's groupIds are apart from everyone else's.
	User    string
	Request *wsr.Request
	// Destination is a queue or a topic.
	Destination string
	// Service is the service that was addressed, where there is no Draft to say so.
	Service string
	// Draft is nil if the message is Invalid, or is one of WS-RM's own that only uses up a number.
	Draft   *Draft
	Invalid *wsr.Fault
	// Unfit sends the Draft of a sequence's message to the dead queue, for this reason.
	Unfit error
}

// A Reception is what came of an arrival.
type Reception struct {
	wsr.Verdict
	// Placed is set if this copy was stored. A held one has no position yet.
	Placed Placed
	// Callbacks has the addresses at which released messages asked for their Acks.
	Callbacks []string
	// Standing is set if the message is of a sequence that is known.
	Standing *wsr.Standing
}

func groupKey(user, id string) string { return keyGroup + user + "\x00" + id }

func heldKey(group string, number uint64) string {
	return key(named(keyHeld, group[len(keyGroup):]), number)
}

// A heldMessage waits for its turn. With no destination it only keeps a number's place.
type heldMessage struct {
	destination, callback, via string
	Record
}

func (h *heldMessage) Code(c *codec.Coder) {
	codec.String(c, &h.destination)
	codec.String(c, &h.callback)
	codec.String(c, &h.via)
	h.Record.Code(c)
}

// Arrive applies the receiving rules to a message. The duplicate record, the
// message, and any held ones that follow it are stored in one commit.
func (s *Store) Arrive(a Arrival) (r Reception, err error) {
	k, route := groupKey(a.User, a.Request.Group), Route{Destination: a.Destination, Service: a.Service}
	if a.Draft != nil {
		s.MatchSubscriptions(a.Draft, a.Destination)
		if a.Request.Flags.Has(wsr.MessageOrder) {
			a.Draft.Origin.Group = xxhash.Sum64String(k) | 3
		}
		route.Service = a.Draft.Origin.Service
	}
	boundTo := route.String()
	err = s.Update(func(tx *Tx) error {
		g := storedGroup{Group: wsr.Group{ID: a.Request.Group}}
		tx.load(k, &g)
		arrival := wsr.Arrival{Request: a.Request, Destination: boundTo, Invalid: a.Invalid}
		var targets []string
		if a.Draft != nil {
			targets = tx.targets(a.Destination, a.Draft)
			if err := tx.admit(targets); err != nil {
				arrival.Unavailable = &wsr.Fault{Code: wsr.MessageProcessingFailure, Reason: err.Error()}
			} else {
				arrival.Unavailable = tx.overdrawn(a.User, &g, a.Request)
			}
		} else if g.Protocol.IsRM() {
			arrival.Unavailable = tx.overdrawn(a.User, &g, a.Request)
		}
		wasOpen := g.isOpen()
		r = Reception{Verdict: g.Receive(arrival, tx.receiverTime())}
		if r.Forget {
			return nil
		}
		if !wasOpen && g.isOpen() {
			tx.charge(k, usage{openGroups: 1})
		}
		tx.abandon(k, &g, r.Abandoned)
		var err error
		switch {
		case r.Action != wsr.Deliver && r.Action != wsr.Hold:
		case a.Draft == nil || a.Unfit != nil:
			err = tx.setAside(k, &a, &r)
		case r.Action == wsr.Deliver:
			if r.Placed, err = tx.deliver(targets, tx.keep(a.Draft), a.Draft.Via); err == nil {
				r.Callbacks, err = tx.releaseHeld(k, r.Released)
			}
		default:
			h := heldMessage{destination: a.Destination, callback: a.Request.ReplyTo, via: a.Draft.Via, Record: *tx.keep(a.Draft)}
			tx.record(&h.Record, Event{Kind: Held, Queue: a.Destination, Detail: fmt.Sprintf("%s waits for number %d", h.via, g.Next())})
			tx.save(heldKey(k, a.Request.Number), &h)
			tx.charge(k, usage{heldBytes: h.weight()})
			r.Placed.ID = h.ID
		}
		if a.Request.Protocol.IsRM() && (r.Fault == nil || r.Fault.Code != wsr.UnknownSequence) {
			r.Standing = new(g.Standing())
		}
		tx.saveGroup(k, &g)
		return err
	})
	return r, err
}

func (tx *Tx) receiverTime() time.Time { return latest(tx.now, tx.readMeta().Horizon) }

// takeHeld removes held messages, in order, and hands each over.
func (tx *Tx) takeHeld(group string, numbers wsr.Ranges, take func(*heldMessage) error) error {
	freed := 0
	for _, run := range numbers {
		for n := run.From; ; n++ {
			h, k := &heldMessage{}, heldKey(group, n)
			if !tx.load(k, h) {
				return fmt.Errorf("key %q is missing: %w", k, codec.ErrDamaged)
			}
			tx.kv.Delete(k, 0)
			freed += h.weight()
			if h.destination != "" {
				if err := take(h); err != nil {
					return err
				}
			}
			if n == run.To {
				break
			}
		}
	}
	if len(numbers) > 0 {
		tx.charge(group, usage{heldBytes: -freed})
		tx.kv.After(func() { tx.store.signals.signal(group) })
	}
	return nil
}

// releaseHeld delivers held messages. They have been stored already, so no capacity refuses them.
func (tx *Tx) releaseHeld(group string, numbers wsr.Ranges) (callbacks []string, err error) {
	err = tx.takeHeld(group, numbers, func(h *heldMessage) error {
		if n := len(callbacks); h.callback != "" && (n == 0 || callbacks[n-1] != h.callback) {
			callbacks = append(callbacks, h.callback)
		}
		_, err := tx.deliver(tx.layout.targets(h.destination, &h.Header), &h.Record, h.via)
		return err
	})
	return callbacks, err
}

// abandon keeps, in the dead queue, held messages that will never be delivered. A sequence has none such.
func (tx *Tx) abandon(group string, g *storedGroup, numbers wsr.Ranges) {
	if len(numbers) > 0 && g.Protocol.IsRM() {
		tx.kv.Fail(tx.strand(group, g, numbers))
		return
	}
	tx.kv.Fail(tx.takeHeld(group, numbers, func(h *heldMessage) error {
		detail := fmt.Sprintf("%s was never acknowledged, so its sender may have sent it again; its group closed because %s", h.via, g.Closed)
		tx.bury(&h.Record, h.destination, Death{Reason: GroupClosed, Detail: detail})
		return nil
	}))
}

// saveGroup moves a group's timer only to bring it forward. One that fires early is simply set again.
// A singleton gets none: see forgetSingletons.
func (tx *Tx) saveGroup(k string, g *storedGroup) {
	if deadline := latest(g.Deadline(), tx.now); g.Numbered && (g.armed.IsZero() || deadline.Before(g.armed)) {
		tx.disarm(g.armed, k)
		g.armed = deadline
		tx.arm(deadline, k)
	}
	tx.countClosing(k, g)
	tx.save(k, g)
}

func (tx *Tx) reviewGroup(k string) {
	var g storedGroup
	if !tx.load(k, &g) {
		return
	}
	tx.disarm(g.armed, k)
	tx.abandon(k, &g, g.Advance(tx.now))
	if g.Removable(tx.now) {
		tx.countClosing(k, &g)
		tx.kv.Delete(k, 0)
		m := tx.changeMeta()
		m.Horizon = latest(m.Horizon, g.Remember.Add(time.Microsecond))
		return
	}
	g.armed = time.Time{}
	tx.saveGroup(k, &g)
}

// Replies returns the Acks and faults that a user's groups have for the messages named.
func (s *Store) Replies(user string, refs []wsr.Ref) (replies []wsr.Reply, err error) {
	err = s.engine.View(func(snap engine.Snapshot) error {
		replies = nil
		for _, ref := range refs {
			g := storedGroup{Group: wsr.Group{ID: ref.Group}}
			if _, err := read(snap, groupKey(user, ref.Group), &g); err != nil {
				return err
			}
			replies = append(replies, g.Replies(ref.Ranges)...)
		}
		return nil
	})
	return replies, err
}

// AwaitTurn waits for a held message to be delivered, and returns its Ack. It reports false if it gave up.
func (s *Store) AwaitTurn(ctx context.Context, user string, id wsr.MessageID) (wsr.Reply, bool) {
	k := groupKey(user, id.Group)
	changed, stop := s.signals.watch(k)
	defer stop()
	for pause := 2 * time.Millisecond; ; pause *= 2 {
		var g storedGroup
		err := s.engine.View(func(snap engine.Snapshot) error {
			_, err := read(snap, k, &g)
			return err
		})
		ack, delivered := id.Reply(""), false
		if ack.Range, delivered = g.Delivered.Find(id.Number); delivered || err != nil || !g.Held.Contains(id.Number) {
			return ack, delivered && err == nil
		}
		if !s.engine.Shared() {
			pause = time.Hour // no other process can release it
		}
		if sleep(ctx, pause, changed) != nil {
			return ack, false
		}
	}
}
