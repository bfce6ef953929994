package store

import (
	"fmt"
	"time"

	"go.uber.org/zap"

	"wsrgate/store/message"
)

// A DeadReason is why a message is in the dead queue.
type DeadReason string

// The reasons.
const (
	Expired        DeadReason = "expired"
	MaxDeliveries  DeadReason = "max_deliveries"
	TransferFailed DeadReason = "transfer_failed"
	// GroupClosed is for a message that was held, unacknowledged, behind a gap that never filled.
	GroupClosed DeadReason = "group_closed"
	HopLimit    DeadReason = "hop_limit"
)

// A Death is what the dead queue says of a message.
type Death struct {
	Reason DeadReason
	Detail string
	// PeerMayHave is for a failed transfer: whether the peer may have the message all the same.
	PeerMayHave bool
}

var deadProperties = []string{message.PropDeadReason, message.PropDeadDetail, message.PropOriginalQueue, message.PropPeerMayHave}

func (q *queueTx) exhausted(r *Record) bool {
	return q.MaxDeliveries > 0 && r.Spent >= q.MaxDeliveries && !q.Transfer
}

// killIfDone kills a message that nobody holds, if it has expired or run out of deliveries.
func (q *queueTx) killIfDone(at Position, r *Record) bool {
	switch {
	case q.isDead:
		return false
	case r.expired(q.tx.now):
		q.kill(at, r, Death{Reason: Expired, Detail: "it expired at " + r.deadline.Format(time.RFC3339)})
	case q.exhausted(r):
		last := r.LastError
		if r.Holder != Nobody {
			last = "its lease ended with no answer"
		} else if last == "" {
			last = "it was released"
		}
		q.kill(at, r, Death{Reason: MaxDeliveries, Detail: fmt.Sprintf("after %d deliveries: %s", r.Spent, last)})
	default:
		return false
	}
	return true
}

func (q *queueTx) kill(at Position, r *Record, d Death) {
	if q.isDead {
		// There is nowhere further to go, so it stays and is tried again.
		r.Holder, r.token, r.LastError, r.NotBefore = Nobody, 0, clip(d.Detail), q.tx.now.Add(q.Retry.Max)
		q.rewrite(at, r)
		return
	}
	q.unlink(at, r)
	if r.orderKeys() != (orderKeys{}) {
		d.Detail += "; it gave up its place in the order"
	}
	q.tx.bury(r, q.name, d)
}

// bury puts a record that is in no queue into the dead queue.
func (tx *Tx) bury(r *Record, from string, d Death) {
	dead, err := tx.queue(tx.layout.dead)
	if err != nil {
		tx.kv.Fail(err)
		return
	}
	r.DeadFrom, r.Properties = from, append(r.Properties.Without(deadProperties...),
		message.Field{Name: message.PropDeadReason, Value: message.String(string(d.Reason))},
		message.Field{Name: message.PropDeadDetail, Value: message.String(clip(d.Detail))},
		message.Field{Name: message.PropOriginalQueue, Value: message.String(from)})
	if d.Reason == TransferFailed {
		r.Properties = append(r.Properties, message.Field{Name: message.PropPeerMayHave, Value: message.Boolean(d.PeerMayHave)})
	}
	tx.record(r, Event{Kind: Died, Queue: from, Detail: string(d.Reason) + ": " + d.Detail})
	dead.add(r)
	id := r.ID
	tx.kv.After(func() {
		tx.store.log.Warn("a message went to the dead queue", zap.String("id", id), zap.String("queue", from),
			zap.String("reason", string(d.Reason)), zap.String("detail", d.Detail))
	})
}

// redrive puts a dead message back where it came from, with all its deliveries and its history.
func (q *queueTx) redrive(at Position, r *Record, by string) error {
	origin := r.DeadFrom
	targets := q.tx.layout.targets(origin, &r.Header)
	if err := q.tx.admit(targets); err != nil {
		return err
	}
	q.unlink(at, r)
	r.DeadFrom, r.Properties = "", r.Properties.Without(deadProperties...)
	r.Spent, r.Hops, r.FailedAt, r.LastError = 0, 0, time.Time{}, ""
	if !r.Expiration.After(q.tx.now) {
		r.Expiration = time.Time{} // or it would only die again
	}
	if to, err := q.tx.queue(origin); err == nil {
		to.record(r, Event{Kind: Redriven, Detail: by})
		to.add(r)
		return nil
	}
	// It was held for a topic and never published, so its body is its own.
	_, err := q.tx.deliver(targets, r, "redriven "+by)
	return err
}
