package store

import (
	"fmt"
	"time"

	"go.uber.org/zap"

	"wsrgate/store/internal/keys"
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
	// Unreadable is for a message of a WS-RM sequence that breaks a rule or a limit. It is
	// taken all the same: refused, it would be resent for ever, and hold up all behind it.
	Unreadable DeadReason = "unreadable"
	// UnreadableAnswer is for a request that its service carried out, and answered with something that cannot be used.
	UnreadableAnswer DeadReason = "unreadable_answer"
	// UnclaimedFault is for a request that drew a user-defined exception, with nobody to tell of it.
	UnclaimedFault DeadReason = "unclaimed_fault"
	// OutcomeUnknown is for a request that a service which is not repeatable may or may not have carried out.
	OutcomeUnknown DeadReason = "outcome_unknown"
	// NoReplyQueue is for a reply whose queue left the configuration during the call.
	NoReplyQueue DeadReason = "no_reply_queue"
)

// A Death is what the dead queue says of a message.
type Death struct {
	Reason DeadReason
	Detail string
	// PeerMayHave is for a message of a transfer queue: whether the peer may have the message all the same.
	PeerMayHave bool
	// Answer is what the service said, if that must not be lost.
	Answer *message.Body
}

// AnswerContentID names the attachment in which a dead message shows its service's answer. A redrive removes it.
const AnswerContentID = "answer@wsrgate"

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
		r.Holder, r.token, r.LastError, r.NotBefore = Nobody, 0, Clip(d.Detail), q.tx.now.Add(q.Retry.Max)
		q.rewrite(at, r)
		return
	}
	q.unlink(at, r)
	if r.IsOrdered() {
		d.Detail += "; it gave up its place in the order"
	}
	q.tx.DeadLetter(r, q.name, d)
}

// DeadLetter puts a record that is in no queue into the dead queue.
func (tx *Tx) DeadLetter(r *Record, from string, d Death) {
	dead, err := tx.queue(tx.layout.dead)
	if err != nil {
		tx.Fail(err)
		return
	}
	r.DeadFrom, r.Properties = from, append(r.Properties.Without(deadProperties...),
		message.Field{Name: message.PropDeadReason, Value: message.String(string(d.Reason))},
		message.Field{Name: message.PropDeadDetail, Value: message.String(Clip(d.Detail))},
		message.Field{Name: message.PropOriginalQueue, Value: message.String(from)})
	if d.Reason == TransferFailed || d.PeerMayHave {
		r.Properties = append(r.Properties, message.Field{Name: message.PropPeerMayHave, Value: message.Boolean(d.PeerMayHave)})
	}
	if d.Answer != nil {
		tx.keepAnswer(r, d.Answer)
	}
	tx.AddEvent(r, Event{Kind: Died, Queue: from, Detail: string(d.Reason) + ": " + d.Detail})
	dead.add(r)
	id := r.ID
	tx.kv.After(func() {
		tx.store.log.Warn("a message went to the dead queue", zap.String("id", id), zap.String("queue", from),
			zap.String("reason", string(d.Reason)), zap.String("detail", d.Detail))
	})
}

// keepAnswer stores an answer apart from the message's body, which other messages may share and which a redrive needs unchanged.
// It keeps as much as leaves the message within the limit on size.
func (tx *Tx) keepAnswer(r *Record, answer *message.Body) {
	data := answer.Data[:min(len(answer.Data), max(0, message.MaxSize-r.Size))]
	if len(data) == 0 {
		return
	}
	tx.kv.Claim(len(data))
	tx.Save(keys.Make(keys.Answer, r.Serial), &message.Body{ContentType: answer.ContentType, Data: data})
	r.answerSize = len(data)
	r.Size += r.answerSize
}

func (tx *Tx) discardAnswer(r *Record) {
	if r.answerSize > 0 {
		tx.kv.Delete(keys.Make(keys.Answer, r.Serial), r.answerSize)
		r.Size -= r.answerSize
		r.answerSize = 0
	}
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
	r.Spent, r.Hops, r.LastError, r.OpenCalls = 0, 0, "", nil
	r.forgetFailures()
	q.tx.discardAnswer(r)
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
