package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"wsrgate/gateway/config"
	"wsrgate/store"
	"wsrgate/store/message"
	"wsrgate/store/selector"
)

// A Batch is messages that have been read for a client.
type Batch struct {
	Deliveries []*store.Delivery
	// Leased is set if the messages were received and not only browsed, so that their receipts count.
	Leased bool
	// Next is the After of the following page of a browse, and "" at the end.
	Next string
}

// Header returns a message's header as an application sees it, and JMSRedelivered (JMS 1.1, sections 3.4.7 and 3.5.9).
func (batch *Batch) Header(d *store.Delivery) (h message.Header, redelivered bool) {
	h = d.Header
	if !batch.Leased {
		return h, d.Deliveries > 1 || d.Deliveries == 1 && d.Holder == store.Nobody
	}
	h.Properties = h.Properties.With(message.PropDeliveryCount, message.Int(int32(d.Deliveries)))
	return h, d.Deliveries > 1
}

// Reserve is the client's store.Reserve.
func (c Client) Reserve(ctx context.Context, bytes int) error {
	ctx, cancel := context.WithTimeout(ctx, store.MemoryPatience)
	defer cancel()
	return c.Memory.Reserve(ctx, int64(bytes))
}

// ReceiveOptions say what to receive. Zero fields take the defaults: one message, no wait and DefaultLease.
type ReceiveOptions struct {
	Max         int
	Wait, Lease time.Duration
	Selector    string
}

// Receive leases the next messages. If ctx ends while it waits, the batch is empty and there is no error.
func (b *Broker) Receive(ctx context.Context, c Client, queue string, o ReceiveOptions) (*Batch, error) {
	batch := &Batch{Leased: true}
	take := store.TakeOptions{Max: cmp.Or(o.Max, 1), Wait: o.Wait, Lease: cmp.Or(o.Lease, DefaultLease), Reserve: c.Reserve}
	sel, err := selector.Parse(o.Selector)
	err = cmp.Or(c.User.OnQueue(config.Receive, queue), invalid(err),
		CheckCount("max", take.Max), checkDuration("wait", take.Wait, MaxWait), checkDuration("lease", take.Lease, MaxLease))
	if err != nil {
		return batch, err
	}
	batch.Deliveries, err = b.store.Receive(ctx, queue, sel, take)
	if errors.Is(err, context.Canceled) {
		return batch, nil
	}
	return batch, err
}

// BrowseOptions say what to list.
type BrowseOptions struct {
	Selector string
	// After is the Next of the page before, or "" for the front of the queue.
	After    string
	Limit    int
	NoBodies bool
}

// Browse lists a page of messages in delivery order, and takes none.
func (b *Broker) Browse(ctx context.Context, c Client, queue string, o BrowseOptions) (*Batch, error) {
	batch := &Batch{}
	sel, err := selector.Parse(o.Selector)
	after, errAfter := strconv.ParseUint(cmp.Or(o.After, "0"), 16, 64)
	if errAfter != nil {
		errAfter = fmt.Errorf("after=%.40q is not the next of an earlier page", o.After)
	}
	options := store.BrowseOptions{Selector: sel, After: store.Position(after), Limit: cmp.Or(o.Limit, DefaultLimit), NoBodies: o.NoBodies, Reserve: c.Reserve}
	if err := cmp.Or(c.User.OnQueue(config.Receive, queue), invalid(cmp.Or(err, errAfter)), CheckCount("limit", options.Limit)); err != nil {
		return batch, err
	}
	var next store.Position
	batch.Deliveries, next, err = b.store.Browse(ctx, queue, options)
	if next != 0 {
		batch.Next = strconv.FormatUint(uint64(next), 16)
	}
	return batch, err
}

// Find returns a batch of the one message that has an id, and leaves it in its queue.
func (b *Broker) Find(ctx context.Context, c Client, queue, id string) (*Batch, error) {
	batch := &Batch{}
	if err := c.User.OnQueue(config.Receive, queue); err != nil {
		return batch, err
	}
	d, err := b.store.Find(ctx, queue, id, c.Reserve)
	if err == nil {
		batch.Deliveries = []*store.Delivery{d}
	}
	return batch, err
}
