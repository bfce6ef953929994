package reliable

import (
	"context"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"

	"wsrgate/store"
	"wsrgate/wsr"
)

// A Transfer runs the sending rules on one transfer queue. Its turns may not overlap.
type Transfer struct {
	store  *Store
	queue  string
	outbox *store.Outbox
	policy wsr.Policy
	// names are minted for new groups, and the latest run of a turn's transaction has used the first few.
	// So a transaction that is run again opens the same groups.
	names []groupName
	used  int
}

type groupName struct{ id, secret string }

// Transfer prepares to send a queue's messages.
func (s *Store) Transfer(queue string, policy wsr.Policy) (*Transfer, error) {
	outbox, err := s.Queues.Outbox(queue, policy.Ordered)
	if err != nil {
		return nil, err
	}
	t := &Transfer{store: s, queue: queue, outbox: outbox, policy: policy}
	t.policy.NewGroup = func() (id, secret string) {
		t.used++
		if t.used > len(t.names) {
			id, secret = policy.NewGroup()
			t.names = append(t.names, groupName{id, secret})
		}
		return t.names[t.used-1].id, t.names[t.used-1].secret
	}
	return t, nil
}

// Due is what a turn leaves its caller to do. The group and the number of each send are durable.
type Due struct {
	wsr.Effects
	// Messages has the message of each of Sends, or nil for one that is Empty.
	Messages []*store.Delivery
	// Full means that a new message alone is no reason for another turn.
	Full bool
	// InFlight is set while any message has a number and is not settled.
	InFlight bool
}

// Changed returns a channel that is closed when the queue next changes.
func (t *Transfer) Changed() <-chan struct{} { return t.outbox.Changed() }

// Heard returns a channel that gets a value after each CallBack or ApplyReplies that changed something.
func (t *Transfer) Heard() (heard <-chan struct{}, stop func()) {
	return t.store.Queues.Watch(senderKey(t.queue))
}

// Turn commits what has been heard from the peer, and one wsr.Sender.Turn.
func (t *Transfer) Turn(ctx context.Context, events wsr.PeerEvents) (due Due, err error) {
	err = t.outbox.Update(ctx, t.policy.Window, func(tx *store.OutboxTx) error {
		t.used = 0
		sender, _ := t.store.loadSender(tx.Tx, t.queue)
		t.hear(&sender.Sender, events, tx.Now())
		due = Due{}
		due.Effects, due.Full = sender.Turn(&t.policy, queueOutbox{tx, t.queue, &sender}, tx.Paused(), tx.Now())
		due.Sends = slices.DeleteFunc(due.Sends, func(send wsr.Send) bool {
			if send.Empty {
				due.Messages = append(due.Messages, nil)
				return false
			}
			lease := tx.PeerLease(t.queue, store.Position(send.Ref))
			if lease != nil {
				due.Messages = append(due.Messages, lease.Delivery())
			}
			return lease == nil
		})
		due.InFlight = slices.ContainsFunc(sender.Groups, func(g wsr.OutGroup) bool { return len(g.Flights) > 0 })
		if wake := tx.Wake(); due.Wake.IsZero() || !wake.IsZero() && wake.Before(due.Wake) {
			due.Wake = wake
		}
		tx.SaveIfChanged(senderKey(t.queue), &sender)
		return nil
	})
	t.names, t.used = t.names[t.used:], 0
	if err != nil {
		return Due{}, err // the numbers may not be durable
	}
	return due, nil
}

// Report commits what has been heard and starts nothing. It is for a sender that is stopping.
func (t *Transfer) Report(events wsr.PeerEvents) error {
	return t.store.changeSender(t.queue, func(sender *wsr.Sender) { t.hear(sender, events, t.store.Queues.Now()) })
}

func (t *Transfer) hear(sender *wsr.Sender, events wsr.PeerEvents, now time.Time) {
	for i := range events.Exchanges {
		events.Exchanges[i].Error = store.Clip(events.Exchanges[i].Error)
	}
	sender.Hear(&t.policy, events, now)
}

// A queueOutbox is a transfer queue as a wsr.Outbox. A message's Ref is its position.
type queueOutbox struct {
	tx     *store.OutboxTx
	queue  string
	sender *storedSender
}

func (o queueOutbox) Next(n, bytes int) (next []wsr.Parcel) {
	for _, d := range o.tx.Claim(n, bytes, o.sender.returned) {
		next = append(next, wsr.Parcel{Ref: uint64(d.Receipt.Position), Size: d.Size + d.Header.Size(), Deadline: d.Deadline()})
	}
	return next
}

func (o queueOutbox) Settle(e *wsr.Effects) {
	settle(o.tx.Tx, o.queue, e)
	if len(e.Returned) > 0 {
		o.sender.returned = o.tx.Version()
	}
}

// settle removes the messages that the peer has, moves those that have failed to the dead queue, and frees those that need a new number.
func settle(tx *store.Tx, queue string, e *wsr.Effects) {
	with := func(ref uint64, do func(*store.Lease)) {
		if lease := tx.PeerLease(queue, store.Position(ref)); lease != nil {
			do(lease)
		}
	}
	for _, ref := range e.Acked {
		with(ref, func(l *store.Lease) { l.Remove(store.Event{Kind: store.Transferred}) })
	}
	for _, f := range e.Failed {
		with(f.Ref, func(l *store.Lease) {
			death := store.Death{Reason: store.TransferFailed, Detail: describeFailure(f), PeerMayHave: f.PeerMayHave}
			if f.Overdue {
				death.Reason = store.Expired
			}
			l.Kill(death)
		})
	}
	repeats := map[uint64]wsr.Repeat{}
	for _, r := range e.Repeats {
		repeats[r.Ref] = r
	}
	for _, ref := range e.Returned {
		with(ref, func(l *store.Lease) {
			back := store.Rollback{Free: true}
			if repeat, ok := repeats[ref]; ok {
				back.Event = reportRepeat(tx, queue, l.ID, repeat)
			}
			l.Release(back)
		})
	}
}

func describeFailure(f wsr.Failure) string {
	var detail string
	switch {
	case f.Overdue:
		detail = fmt.Sprintf("it expired before the peer had acknowledged it as %s", f.MessageID)
	case f.Refused:
		detail = fmt.Sprintf("the peer refused %s, and blamed the message", f.MessageID)
	case f.Fault != "":
		detail = fmt.Sprintf("%s drew the fault %s", f.MessageID, f.Fault)
	default:
		detail = fmt.Sprintf("%s expired with no Ack", f.MessageID)
	}
	if f.Error != "" {
		detail += "; the last exchange: " + f.Error
	}
	return detail
}

// reportRepeat logs a message that the peer may see twice, and returns the event for its history.
func reportRepeat(tx *store.Tx, queue, id string, r wsr.Repeat) store.Event {
	detail := fmt.Sprintf("it was sent as %s, and %s before it was known to be delivered; the peer may see it twice", r.MessageID, r.Why)
	tx.AfterCommit(func() {
		tx.Log().Warn("a message goes again in a new sequence, and the peer may see it twice",
			zap.String("queue", queue), zap.String("id", id), zap.String("detail", detail))
	})
	return store.Event{Kind: store.Repeated, Detail: detail}
}
