package broker

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"wsrgate/gateway/config"
	"wsrgate/store"
)

const maxReceipts = 10 * MaxBatch

// readReceipts checks the client's right to settle a queue's messages, and parses their receipts.
func (b *Broker) readReceipts(c Client, queue string, texts []string) ([]store.Receipt, error) {
	if err := c.User.OnQueue(config.Receive, queue); err != nil {
		return nil, err
	}
	if _, err := b.store.Options(queue); err != nil {
		return nil, err
	}
	if len(texts) > maxReceipts {
		return nil, invalid(fmt.Errorf("there are more than the limit of %d receipts", maxReceipts))
	}
	receipts := make([]store.Receipt, len(texts))
	for i, text := range texts {
		var err error
		if receipts[i], err = store.ParseReceipt(queue, text); err != nil {
			return nil, err
		}
	}
	return receipts, nil
}

// Release gives leased messages back, to be delivered again after a delay. To remove them, see Commit.
func (b *Broker) Release(_ context.Context, c Client, queue string, receipts []string, delay time.Duration) error {
	leases, err := b.readReceipts(c, queue, receipts)
	if err != nil {
		return err
	}
	back := store.Rollback{Event: store.Event{Kind: store.Released, Detail: c.signature()}, Delay: delay}
	return b.store.Settle(leases, func(l *store.Lease) { l.Release(back) })
}

// Extend has leases end after so long from now, or with zero after DefaultLease.
func (b *Broker) Extend(_ context.Context, c Client, queue string, receipts []string, lease time.Duration) error {
	leases, err := b.readReceipts(c, queue, receipts)
	if err := cmp.Or(err, checkDuration("lease", lease, MaxLease)); err != nil {
		return err
	}
	return b.store.Settle(leases, func(l *store.Lease) { l.Extend(cmp.Or(lease, DefaultLease)) })
}
