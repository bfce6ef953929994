package store

import (
	"cmp"
	"fmt"
	"time"

	"wsrgate/store/internal/keys"
)

// A Lease is a message whose receipt has been found good in this transaction.
// One of its methods may be called, once, but for Journal.
type Lease struct {
	*Record
	queue *queueTx
	at    Position
}

// Lease checks a receipt. A worker's lease is good by its token alone, whatever
// the clocks say; a consumer's also ends at its time.
func (tx *Tx) Lease(receipt Receipt) (*Lease, error) {
	q, err := tx.queue(receipt.Queue)
	if err != nil {
		return nil, err
	}
	r, found := q.get(receipt.Position)
	if !found || r.Holder == Nobody || r.token != receipt.token || r.Holder == Consumer && tx.now.After(r.NotBefore) {
		return nil, fmt.Errorf("the receipt %s %w", receipt, ErrStale)
	}
	return &Lease{Record: r, queue: q, at: receipt.Position}, nil
}

// Delivery returns the message with its receipt.
func (l *Lease) Delivery() *Delivery { return l.queue.delivery(l.at, l.Record) }

// Remove ends the message. The event is the last of its history.
func (l *Lease) Remove(last Event) { l.queue.remove(l.at, l.Record, last) }

// Extend has the lease end after so long from now.
func (l *Lease) Extend(length time.Duration) { l.queue.lease(l.at, l.Record, length) }

// A Rollback says why, and for how long, a message goes back to its queue.
type Rollback struct {
	Event // with no Kind, history gets no entry
	Delay time.Duration
	// Free means that the delivery does not count towards the queue's limit.
	Free bool
	// Unclear counts the call in Record.Unclear.
	Unclear bool
}

// Release ends the lease, and reports whether that was the message's last delivery, so that it is now dead.
func (l *Lease) Release(r Rollback) (dead bool) {
	l.Holder, l.token, l.NotBefore = Nobody, 0, time.Time{}
	if r.Delay > 0 {
		l.NotBefore = l.queue.tx.now.Add(r.Delay)
	}
	if r.Free {
		l.Spent--
	}
	if r.Unclear {
		l.Unclear++
		l.UnclearSince = cmp.Or(l.UnclearSince, l.queue.tx.now)
	}
	if r.Kind == Failed {
		l.FailedAt = l.queue.tx.now
	}
	if r.Kind == Failed || r.Kind == Waiting {
		// An outage of any length is one line of history.
		if r.Free && !r.Unclear && l.LastError == Clip(r.Detail) {
			r.Kind = ""
		}
		l.LastError = Clip(r.Detail)
	}
	if r.Kind != "" {
		l.queue.record(l.Record, r.Event)
	}
	if l.queue.killIfDone(l.at, l.Record) {
		return true
	}
	l.queue.rewrite(l.at, l.Record)
	return false
}

// HoldsOthersUp reports whether the queue has messages that may not overtake this one.
func (l *Lease) HoldsOthersUp() bool {
	if l.queue.Serial {
		return l.queue.state.depth() > 1
	}
	for _, hash := range l.orderKeys() {
		var o orderState
		if hash != 0 && l.queue.tx.Load(keys.Make(keys.Named(keys.Order, l.queue.name), hash), &o) && o.count > 1 {
			return true
		}
	}
	return false
}

// Kill moves the message to the dead queue now.
func (l *Lease) Kill(d Death) { l.queue.kill(l.at, l.Record, d) }

// Settle is a transaction that does the same with each receipt. If one is stale, it does nothing.
func (s *Store) Settle(receipts []Receipt, do func(*Lease)) error {
	return s.Update(func(tx *Tx) error { return tx.Settle(receipts, do) })
}

// Settle does the same with each receipt. One that is listed twice counts once.
func (tx *Tx) Settle(receipts []Receipt, do func(*Lease)) error {
	done := make(map[Receipt]bool, len(receipts))
	for _, receipt := range receipts {
		if done[receipt] {
			continue
		}
		l, err := tx.Lease(receipt)
		if err != nil {
			return err
		}
		do(l)
		done[receipt] = true
	}
	return nil
}
