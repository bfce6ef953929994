package gateway

import (
	"context"
	"net/http"
	"runtime"
	"time"

	"golang.org/x/sync/semaphore"

	"wsrgate/gateway/route"
)

const (
	// A body up to smallBody needs no share of a budget, so large ones never hold up the rest.
	smallBody  = 128 << 10
	mediumBody = 2 << 20
	hugeBody   = 16 << 20
	// These bound the bodies in memory at once.
	mediumBudget = 64 << 20
	largeBudget  = maxJSONSize
	budgetWait   = 30 * time.Second
)

// A memory is the room for bodies that go one way: in requests, or in answers.
type memory struct {
	medium, large budget
}

func newMemory() *memory {
	return &memory{medium: newBudget(mediumBudget), large: newBudget(largeBudget)}
}

// reserve waits for room for a body of a known size, and returns a function that gives it back.
func (m *memory) reserve(ctx context.Context, size int64) (release func(), err error) {
	from := m.large
	if size <= smallBody {
		return func() {}, nil
	} else if size <= mediumBody {
		from = m.medium
	}
	share := min(size, from.size)
	if err := from.reserve(ctx, share); err != nil {
		return nil, err
	}
	return func() { from.free(share) }, nil
}

// A budget is bytes of memory, handed out in the order in which they were asked for.
type budget struct {
	*semaphore.Weighted
	size int64
}

func newBudget(size int64) budget { return budget{semaphore.NewWeighted(size), size} }

func (b budget) reserve(ctx context.Context, share int64) error {
	if b.TryAcquire(share) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, budgetWait)
	defer cancel()
	if b.Acquire(ctx, share) != nil {
		return route.Errorf(http.StatusServiceUnavailable, "the limit of %d MiB of large messages in flight has been reached: try again", b.size>>20)
	}
	return nil
}

// free gives back a share that was used. A huge body and its copies are collected
// first: left to its own pace, the collector would let the heap grow to twice the budget's worth.
func (b budget) free(share int64) {
	if share >= hugeBody {
		runtime.GC()
	}
	b.Release(share)
}
