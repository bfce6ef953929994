package reliable

import (
	"context"
	"fmt"

	"github.com/cespare/xxhash/v2"

	"wsrgate/store"
	"wsrgate/store/engine"
	"wsrgate/store/internal/codec"
	"wsrgate/wsr"
)

// An Incoming message is one copy of a reliable message.
type Incoming struct {
	Address
	Request *wsr.Request
	// Draft is nil if the message is Invalid, or is one of WS-RM's own that only uses up a number.
	Draft   *store.Draft
	Invalid *wsr.Fault
	// Unfit sends the Draft of a sequence's message to the dead queue, for this reason.
	Unfit error
	// TwoWay is set for a request of a sequence that gets a response.
	TwoWay bool
	// Stream, Batch and Index are set if the sender is a wsrgate. Stream names the messages whose order this one keeps,
	// in whatever group each comes. The other two are its store.Stamp.
	Stream, Batch string
	Index         int
}

// stamp returns what the message is remembered by, apart from its group and number.
func (in *Incoming) stamp() stamp {
	if in.Batch == "" {
		return stamp{}
	}
	return stamp{in.User + "\x00" + in.String() + "\x00" + in.Batch, in.Index}
}

// A stamp is a store.Stamp as its receiver knows it. The zero stamp is none.
type stamp struct {
	batch string
	index int
}

// deliverOnce reports whether the message is to be delivered, and remembers that it was.
func (s stamp) deliverOnce(tx *store.Tx) bool { return s.batch == "" || tx.AddStamp(s.batch, s.index) }

func (s stamp) isDelivered(tx *store.Tx) bool { return s.batch != "" && tx.HasStamp(s.batch, s.index) }

// A Result is what came of an incoming message.
type Result struct {
	wsr.Verdict
	// Placed is set if this copy was stored. A held one has no position yet.
	Placed store.Placed
	// Callbacks has the addresses at which released messages asked for their Acks.
	Callbacks []string
}

// Arrive applies the receiving rules to a message. The duplicate record, the
// message, and any held ones that follow it are stored in one commit.
func (s *Store) Arrive(in Incoming) (r Result, err error) {
	k, address := groupKey(in.User, in.Request.Group), in.String()
	if in.Draft != nil {
		s.Queues.MatchSubscriptions(in.Draft, in.Destination)
		if in.Stream != "" {
			in.Draft.Origin.Group = xxhash.Sum64String(in.User+"\x00\x00"+in.Stream) | 3
		} else if in.Request.Flags.Has(wsr.MessageOrder) {
			in.Draft.Origin.Group = xxhash.Sum64String(k) | 3
		}
	}
	err = s.Queues.Update(func(tx *store.Tx) error {
		g := storedGroup{Group: wsr.Group{ID: in.Request.Group}}
		tx.Load(k, &g)
		wasOpen := g.isOpen()
		arrival := wsr.Arrival{Request: in.Request, Destination: address, Invalid: in.Invalid, Unavailable: in.refusal(tx, &g), TwoWay: in.TwoWay}
		arrival.ExpiryInDoubt = !in.Request.Protocol.IsRM() && tx.IsInDoubt(in.Request.Expires())
		r = Result{Verdict: g.Receive(arrival, tx.ProvenTime())}
		if r.Forget {
			return nil
		}
		if !wasOpen && g.isOpen() {
			charge(tx, k, usage{openGroups: 1})
		}
		settleLeftovers(tx, k, &g, r.Leftovers)
		saveGroup(tx, k, &g)
		if r.Action != wsr.Deliver && r.Action != wsr.Hold {
			return nil
		}
		return in.store(tx, k, &g, &r)
	})
	return r, err
}

// refusal returns why a new message could not be taken just now, or nil.
func (in *Incoming) refusal(tx *store.Tx, g *storedGroup) *wsr.Fault {
	if in.Draft != nil {
		if err := tx.Refusal(in.Destination, in.Draft); err != nil {
			return &wsr.Fault{Code: wsr.MessageProcessingFailure, Reason: err.Error()}
		}
	}
	return checkUsage(tx, in.User, g, in.Request)
}

// store delivers or holds a message that the rules have taken.
func (in *Incoming) store(tx *store.Tx, group string, g *storedGroup, r *Result) (err error) {
	var h heldMessage
	switch {
	case in.Draft == nil:
	case in.Unfit != nil:
		detail := fmt.Sprintf("%s was acknowledged, and gave up its place in the order: %v", in.Draft.Via, in.Unfit)
		tx.DeadLetter(tx.Keep(in.Draft), in.Destination, store.Death{Reason: store.Unreadable, Detail: detail})
	case r.Action == wsr.Deliver:
		if in.stamp().deliverOnce(tx) {
			r.Placed, err = tx.PutAdmitted(in.Destination, in.Draft)
		}
	case in.stamp().isDelivered(tx):
	default:
		h = heldMessage{destination: in.Destination, callback: in.Request.ReplyTo, via: in.Draft.Via, stamp: in.stamp(), Record: *tx.Keep(in.Draft)}
		tx.AddEvent(&h.Record, store.Event{Kind: store.Held, Queue: in.Destination, Detail: fmt.Sprintf("%s waits for number %d", h.via, g.Next())})
		r.Placed.ID = h.ID
	}
	if r.Action == wsr.Hold {
		hold(tx, group, in.Request.Number, new(h))
	} else if err == nil {
		r.Callbacks, err = releaseHeld(tx, group, r.Released)
	}
	return err
}

// Replies returns the Acks and faults that a user's groups have for the messages named.
func (s *Store) Replies(user string, refs []wsr.Ref) (replies []wsr.Reply, err error) {
	err = s.Queues.View(func(snap engine.Snapshot) error {
		replies = nil
		for _, ref := range refs {
			g := storedGroup{Group: wsr.Group{ID: ref.Group}}
			if _, err := codec.Read(snap, groupKey(user, ref.Group), &g); err != nil {
				return err
			}
			replies = append(replies, g.Replies(ref.Ranges)...)
		}
		return nil
	})
	return replies, err
}

// AwaitTurn waits for a held message to be delivered, and returns its Ack. It reports false if it gave up.
func (s *Store) AwaitTurn(ctx context.Context, user string, id wsr.MessageID) (ack wsr.Reply, delivered bool) {
	k := groupKey(user, id.Group)
	ack = id.Reply("")
	err := s.Queues.Await(ctx, k, func() (bool, error) {
		var g storedGroup
		err := s.Queues.View(func(snap engine.Snapshot) error {
			_, err := codec.Read(snap, k, &g)
			return err
		})
		ack.Range, delivered = g.Delivered.Find(id.Number)
		return !g.Held.Contains(id.Number), err
	})
	return ack, delivered && err == nil
}
