package broker

import (
	"context"
	"errors"
	"fmt"

	"wsrgate/gateway/config"
	"wsrgate/gateway/internal/soapmap"
	"wsrgate/store"
	"wsrgate/store/message"
)

// An Outgoing message is one that a client wants stored.
type Outgoing struct {
	// Destination is a queue or a topic.
	Destination string
	Message     *message.Message
	// Via says how the message came, for its history.
	Via string

	// Service is set if the client has addressed a service and not a queue. It then needs no right on Destination.
	Service string
	// Caller is set if the client waits for that service's answer.
	Caller store.Caller
	// Forwarded are the HTTP headers for that service.
	Forwarded []string
	// IsReply marks a reply that another gateway passes on, which is not routed by the properties that it inherited.
	IsReply bool
}

// Prepare checks a message and the client's right to send it. The draft is for store.Tx.Put, or for a reliable arrival.
func (b *Broker) Prepare(c Client, o Outgoing) (*store.Draft, error) {
	if err := checkSendRights(c, &o); err != nil {
		return nil, err
	}
	if err := soapmap.CheckWireSize(o.Message); err != nil {
		return nil, invalid(err)
	}
	origin := store.Origin{User: c.User.Name, Trace: c.Trace, Service: o.Service, Caller: o.Caller, Forwarded: o.Forwarded, IsReply: o.IsReply}
	draft, err := store.NewDraft(o.Message, origin, o.Via)
	return draft, invalid(err)
}

func checkSendRights(c Client, o *Outgoing) error {
	switch {
	case o.Service == "" && o.IsReply:
		return c.User.OnQueue(config.Send, o.Destination)
	case o.Service == "":
		return c.User.MaySend(o.Destination, &o.Message.Header)
	}
	err := c.User.OnService(config.Send, o.Service)
	if replyQueue := o.Message.ReplyQueue(); err == nil && replyQueue != "" {
		err = c.User.OnQueue(config.Send, replyQueue) // a queue adapter would pass the name on
	}
	return err
}

// Send stores one message, and returns once it is durable.
func (b *Broker) Send(_ context.Context, c Client, o Outgoing) (store.Placed, error) {
	draft, err := b.Prepare(c, o)
	if err != nil {
		return store.Placed{}, err
	}
	return b.store.Send(o.Destination, draft)
}

// A Transaction acknowledges some messages and sends others, all or none (JMS 1.1, section 4.4.7).
type Transaction struct {
	// Queue is the one that the receipts are from. It is also the scope of the idempotency key.
	Queue    string
	Receipts []string
	Sends    []Outgoing
	// IdempotencyKey, if set, makes the transaction safe to repeat: a repeat gets the same ids and does nothing.
	IdempotencyKey string
	// Fingerprint is the same for a repeat of the request, and differs for any other.
	Fingerprint string
}

// ErrKeyReused refuses a different request under an idempotency key. Answering it with the first one's ids would lose it.
var ErrKeyReused = errors.New("the idempotency key was used before for a different request")

const maxKeyLength = 255

// Commit runs a transaction, and returns the ids of the messages that it sent.
func (b *Broker) Commit(_ context.Context, c Client, t Transaction) (ids []string, err error) {
	if len(t.Sends) > MaxBatch || len(t.IdempotencyKey) > maxKeyLength {
		return nil, invalid(fmt.Errorf("the limits are %d messages a call and %d bytes an idempotency key", MaxBatch, maxKeyLength))
	}
	var receipts []store.Receipt
	if len(t.Receipts) > 0 || len(t.Sends) == 0 {
		if receipts, err = b.readReceipts(c, t.Queue, t.Receipts); err != nil {
			return nil, err
		}
	}
	drafts := make([]*store.Draft, len(t.Sends))
	for i, o := range t.Sends {
		if drafts[i], err = b.Prepare(c, o); err != nil {
			return nil, err
		}
		b.store.MatchSubscriptions(drafts[i], o.Destination)
	}
	key := store.IdempotencyKey{User: c.User.Name, Queue: t.Queue, Key: t.IdempotencyKey}
	err = b.store.Update(func(tx *store.Tx) error {
		ids = nil
		if earlier, found := tx.SendResult(key); found {
			if earlier.Fingerprint != t.Fingerprint {
				return ErrKeyReused
			}
			ids = earlier.IDs
			return nil
		}
		err := tx.Settle(receipts, func(l *store.Lease) { l.Remove(store.Event{Kind: store.Consumed, Detail: c.signature()}) })
		if err != nil {
			return err
		}
		for i, draft := range drafts {
			placed, err := tx.Put(t.Sends[i].Destination, draft)
			if err != nil {
				return err
			}
			ids = append(ids, placed.ID)
		}
		tx.SetSendResult(key, store.SendResult{Fingerprint: t.Fingerprint, IDs: ids}, tx.Now().Add(IdempotencyWindow))
		return nil
	})
	return ids, err
}
