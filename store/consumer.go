package store

import (
	"context"
	"errors"
	"sync"
	"time"

	"wsrgate/store/selector"
)

// A queue remembers the search of up to maxCursors selectors, in about maxCursorMemory besides the one that is in use.
const (
	maxCursors      = 512
	maxCursorMemory = 16 << 20
)

// cursorCache lets consumers with the same selector share one search, from one call to the next.
type cursorCache struct {
	mu         sync.Mutex
	bySelector map[string]*Cursor
}

// Receive leases a consumer the next messages that match a selector, with their bodies.
func (s *Store) Receive(ctx context.Context, queue string, sel *selector.Selector, o TakeOptions) ([]*Delivery, error) {
	c, err := s.consumerCursor(queue, sel)
	if err != nil {
		return nil, err
	}
	o.Holder = Consumer
	taken, err := c.Take(ctx, o)
	if err != nil || len(taken) == 0 {
		return nil, err
	}
	if o.Reserve == nil {
		return s.withBodies(ctx, nil, taken)
	}
	return s.withBodies(ctx, func(ctx context.Context, bytes int) error { return s.awaitMemory(ctx, o, bytes, taken) }, taken)
}

// awaitMemory sees that a wait for room costs the consumer neither a delivery nor any of its lease.
func (s *Store) awaitMemory(ctx context.Context, o TakeOptions, bytes int, taken []*Delivery) error {
	briefly, cancel := context.WithTimeout(ctx, min(o.Lease/10, 100*time.Millisecond))
	defer cancel()
	began := s.now()
	err := o.Reserve(briefly, bytes)
	switch {
	case err == nil && s.now().Sub(began) < time.Second:
		return nil
	case errors.Is(err, ErrNeverFits):
		return err // the lease runs its course, so that the messages behind are handed out meanwhile
	case err != nil:
		ctx, cancel = context.WithTimeout(ctx, MemoryPatience)
		defer cancel()
		err = s.extend(taken, MemoryPatience+o.Lease)
		if err == nil {
			err = o.Reserve(ctx, bytes)
		}
	}
	if err == nil {
		return s.extend(taken, o.Lease)
	}
	// If this fails too, the leases run out.
	_ = s.Settle(receiptsOf(taken), func(l *Lease) {
		l.Deliveries--
		l.Release(Rollback{Free: true})
	})
	return err
}

// extend makes leases end so long from now.
func (s *Store) extend(taken []*Delivery, length time.Duration) error {
	var end time.Time
	err := s.Settle(receiptsOf(taken), func(l *Lease) {
		l.Extend(length)
		end = l.NotBefore
	})
	for _, d := range taken {
		d.NotBefore = end
	}
	return err
}

func receiptsOf(deliveries []*Delivery) []Receipt {
	receipts := make([]Receipt, len(deliveries))
	for i, d := range deliveries {
		receipts[i] = d.Receipt
	}
	return receipts
}

func (s *Store) consumerCursor(queue string, sel *selector.Selector) (*Cursor, error) {
	shape, err := s.shape(queue)
	if err != nil {
		return nil, err
	}
	if shape.Transfer {
		return nil, forPeerOnly(queue)
	}
	cache, text := &shape.cursors, ""
	if sel != nil {
		text = sel.String()
	}
	cache.mu.Lock()
	defer cache.mu.Unlock()
	c := cache.bySelector[text]
	if c == nil {
		if c, err = s.Cursor(queue, func(r *Record) bool { return sel.Match(&r.Header) }); err != nil {
			return nil, err
		}
		c.selector = sel
		if cache.bySelector == nil {
			cache.bySelector = map[string]*Cursor{}
		}
		for len(cache.bySelector) >= maxCursors || cache.footprint() > maxCursorMemory {
			cache.evictOldest()
		}
		cache.bySelector[text] = c
	}
	c.used = time.Now()
	return c, nil
}

func (cache *cursorCache) footprint() (bytes int64) {
	for _, c := range cache.bySelector {
		bytes += c.footprint.Load()
	}
	return bytes
}

func (cache *cursorCache) evictOldest() {
	var oldest string
	var used time.Time
	for text, c := range cache.bySelector {
		if used.IsZero() || c.used.Before(used) {
			oldest, used = text, c.used
		}
	}
	delete(cache.bySelector, oldest)
}

// evictIdle frees the cursors of selectors that nobody has used for a while.
func (cache *cursorCache) evictIdle() {
	cache.mu.Lock()
	defer cache.mu.Unlock()
	for text, c := range cache.bySelector {
		if time.Since(c.used) > 10*time.Minute {
			delete(cache.bySelector, text)
		}
	}
}
