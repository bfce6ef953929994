// Package budget bounds how many bytes of messages are in memory at once.
//
// Whoever is about to hold a message reserves its size first, and releases it
// afterwards. Reservations are granted in the order in which they were asked for.
// One that cannot be granted in time fails with ErrExhausted, and holds nothing.
package budget

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/semaphore"
)

// ErrExhausted means that there was no room in time. The same request may succeed later.
var ErrExhausted = errors.New("large messages in flight has been reached: try again")

// A Budget is a number of bytes that several users share.
type Budget struct {
	free *semaphore.Weighted
	size int64
}

// New returns a budget of so many bytes.
func New(size int64) *Budget { return &Budget{semaphore.NewWeighted(size), size} }

// A Reservation is part of a budget. The zero Reservation holds nothing.
type Reservation struct {
	budget *Budget
	size   int64
}

// Reserve waits for room until ctx ends. A size beyond the whole budget gets the whole budget.
func (b *Budget) Reserve(ctx context.Context, size int64) (Reservation, error) {
	size = min(size, b.size)
	if b.free.Acquire(ctx, size) != nil {
		return Reservation{}, fmt.Errorf("the limit of %d MiB of %w", b.size>>20, ErrExhausted)
	}
	return Reservation{b, size}, nil
}

// Shrink gives back all but so many bytes.
func (r *Reservation) Shrink(size int64) {
	if size < r.size {
		r.budget.free.Release(r.size - size)
		r.size = size
	}
}

// Release gives everything back. It may be called again.
func (r *Reservation) Release() { r.Shrink(0) }

// The size classes of a Tiered budget.
const (
	// Small bodies need no reservation.
	Small  = 128 << 10
	Medium = 2 << 20

	mediumBudget = 64 << 20
	largeBudget  = 90 << 20
	tieredWait   = 30 * time.Second
)

// A Tiered budget keeps medium and large bodies apart, so that a queue of large ones never holds up the rest.
type Tiered struct {
	medium, large *Budget
}

// NewTiered returns the budget for bodies that go one way, such as those of requests.
func NewTiered() *Tiered { return &Tiered{New(mediumBudget), New(largeBudget)} }

// Reserve waits up to 30 seconds for room.
func (t *Tiered) Reserve(ctx context.Context, size int64) (Reservation, error) {
	if size <= Small {
		return Reservation{}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, tieredWait)
	defer cancel()
	if size <= Medium {
		return t.medium.Reserve(ctx, size)
	}
	return t.large.Reserve(ctx, size)
}
