package budget

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"
)

// An Account is the memory of one request or one call, for one goroutine at a time.
type Account struct {
	budget *Budget
	owner  string
	work   share
}

// Account returns an empty account. The owner is the user, queue or service that the work is for.
func (b *Budget) Account(owner string) Account { return Account{budget: b, owner: owner} }

// Reserve waits for room to work on a message of so many bytes, until ctx ends. It first gives back
// what the account had, so that nobody waits for memory while holding some. Do not wait for another party before Release.
func (a *Account) Reserve(ctx context.Context, size int64) (err error) {
	a.Release()
	if size <= Free {
		return nil
	}
	if err := a.budget.CheckStored(size); err != nil {
		return err
	}
	from := a.budget.large
	if size <= smallMessage {
		from = a.budget.small
	}
	a.work, err = from.await(ctx, a.owner, workCopies*size)
	return err
}

// IsReserved reports whether the account has any memory.
func (a *Account) IsReserved() bool { return a.work.pool != nil }

// Release gives the memory back. It may be called again.
func (a *Account) Release() { a.work.release() }

// A Hold is memory for messages that have to stay in memory while another party is waited for, as a process's variables
// do. It comes from a pool of its own, so it delays only other holds. It is safe for concurrent use.
type Hold struct {
	budget *Budget
	owner  string

	mu     sync.Mutex
	shares []share
}

// Hold waits for room to keep so many bytes. Call it before any Reserve for the same work. It returns a Hold even with an error.
func (b *Budget) Hold(ctx context.Context, owner string, size int64) (*Hold, error) {
	h := &Hold{budget: b, owner: owner}
	if size <= Free {
		return h, nil
	}
	s, err := b.held.await(ctx, owner, heldCopies*size)
	h.shares = append(h.shares, s)
	return h, err
}

// TryAdd keeps more bytes if there is room now. It never waits, since two holds could then wait for each other.
func (h *Hold) TryAdd(size int64) bool {
	if size <= Free {
		return true
	}
	s, ok := h.budget.held.take(h.owner, heldCopies*size, (*semaphore.Weighted).TryAcquire)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.shares = append(h.shares, s)
	return ok
}

// Release gives the memory back. It works on nil.
func (h *Hold) Release() {
	if h == nil {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	for i := range h.shares {
		h.shares[i].release()
	}
}
