package store

import (
	"context"
	"fmt"
	"time"
)

// An Outbox hands a transfer queue's messages to the one who sends them to the peer. Its transactions may not overlap.
type Outbox struct {
	cursor *Cursor
}

// Outbox returns a queue's outbox. A sender that keeps the order of all that it takes is given messages whatever their order keys.
func (s *Store) Outbox(queue string, keepsOrder bool) (*Outbox, error) {
	cursor, err := s.Cursor(queue, nil)
	if err != nil {
		return nil, err
	}
	cursor.ignoresOrder = keepsOrder
	return &Outbox{cursor}, nil
}

// Changed returns a channel that is closed when the queue next changes.
func (o *Outbox) Changed() <-chan struct{} { return o.cursor.queue.watch() }

// An OutboxTx is a transaction in which messages can be leased to the peer.
type OutboxTx struct {
	*Tx
	queue *queueTx
	plan  *plan
}

// Update looks for up to n free messages, and then runs f as a transaction.
func (o *Outbox) Update(ctx context.Context, n int, f func(*OutboxTx) error) error {
	s := o.cursor.store
	if err := s.sharing.follow(o.cursor.queue); err != nil {
		return err
	}
	p, err := o.cursor.plan(ctx, anyOf(n), false)
	if err != nil {
		return err
	}
	defer o.cursor.finish(&p)
	return s.Update(func(tx *Tx) error {
		q, err := tx.queue(o.cursor.queue.name)
		if err != nil {
			return err
		}
		if !q.Transfer {
			return fmt.Errorf("the queue %q %w: it is no longer a transfer queue", q.name, ErrWrongKind)
		}
		return f(&OutboxTx{tx, q, &p})
	})
}

// Paused reports whether an operator has stopped the queue's delivery.
func (tx *OutboxTx) Paused() bool { return tx.queue.state.Paused&PauseDelivery != 0 }

// Version returns the queue's version, which rises with every change.
func (tx *OutboxTx) Version() uint64 { return tx.queue.state.Version }

// Wake returns when a message that is not free now will be, or zero.
func (tx *OutboxTx) Wake() time.Time { return tx.plan.wake }

// Claim leases up to n of the messages that were found, until the sender settles them. It stops once their bodies come to so many bytes.
// It leases none if the search began before the queue had this version, and so may have missed earlier messages.
func (tx *OutboxTx) Claim(n, bytes int, sinceVersion uint64) []*Delivery {
	if tx.plan.version < sinceVersion {
		return nil
	}
	return tx.queue.claim(tx.plan, TakeOptions{Max: n, Holder: Peer, maxBytes: bytes})
}

// PeerLease returns the lease of a message that an outbox has handed out, or nil if the message has gone.
func (tx *Tx) PeerLease(queue string, at Position) *Lease {
	q, err := tx.queue(queue)
	if err != nil {
		tx.Fail(err)
		return nil
	}
	r, found := q.get(at)
	if !found {
		return nil
	}
	return &Lease{Record: r, queue: q, at: at}
}

// WakeQueue has those who wait on a queue look again, at every node.
func (tx *Tx) WakeQueue(queue string) error {
	q, err := tx.queue(queue)
	if err == nil {
		q.note(change{kind: wakeOnly})
	}
	return err
}
