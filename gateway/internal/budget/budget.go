// Package budget keeps the messages in memory within the process's limit.
//
// Memory is reserved only for work that needs no other party, such as parsing,
// encoding and committing. A body that waits for the network does so in a Buffer,
// which moves to a temporary file when memory is short. So a slow sender, reader or
// service holds nobody up. No one user, queue or service gets more than half of the room.
//
// A message that would fit later waits its turn. One that can never fit is refused at once with ErrTooLarge.
package budget

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"golang.org/x/sync/semaphore"

	"wsrgate/store"
)

// Reasons for a refusal.
var (
	// ErrExhausted means that there was no room in time. The same request may succeed later.
	ErrExhausted = errors.New("the limit on large messages in memory has been reached: try again")
	ErrTooLarge  = store.ErrNeverFits
)

// ContainerLimit returns the memory limit of the process's control group, or zero if it has none.
var ContainerLimit = sync.OnceValue(func() int64 {
	limit, _ := memlimit.FromCgroup() // it fails where there is no limit
	return int64(min(limit, 1<<50))
})

// Limit returns the memory that the gateway plans for. More than a gibibyte would gain nothing, since commits take turns anyway.
func Limit() int64 {
	if limit := ContainerLimit(); limit > 0 && limit < 1<<30 {
		return limit
	}
	return 1 << 30
}

const (
	// Free is the size up to which a message needs no reservation. The limits on connections and on concurrency bound those.
	Free = 16 << 10
	// Messages up to smallMessage have a pool of their own, so that they never queue behind large ones.
	smallMessage = 1 << 20
	// workCopies is how many copies of a message there are while it is worked on: as it came, parsed, encoded, and in the commit.
	workCopies = 4
	// heldCopies is how many a process or a custom adapter is taken to keep while it waits.
	heldCopies = 2
	// baseline is the memory that the gateway needs with no large message.
	baseline = 160 << 20
	// peakCopies adds to workCopies those that the storage engine and the garbage collector make for a while.
	peakCopies = 9
)

// A Budget is the memory of one gateway.
type Budget struct {
	limit              int64
	small, large, held *pool

	// buffered is the bytes that Buffers have in memory.
	buffered atomic.Int64
	dir      string
	diskRoom func() error
}

// New divides up so many bytes. Buffers spill to files in dir, or with "" the system's temporary folder.
// DiskRoom returns an error while the disk should take nothing new.
func New(limit int64, dir string, diskRoom func() error) *Budget {
	spare := max(limit-baseline, peakCopies*smallMessage)
	return &Budget{limit: limit, small: newPool(limit / 16), large: newPool(spare * 2 / 5), held: newPool(spare / 5), dir: dir, diskRoom: diskRoom}
}

// MaxMessage returns the size of the largest message that can ever fit.
func (b *Budget) MaxMessage() int64 { return max(smallMessage, (b.limit-baseline)/peakCopies) }

// MaxTake returns the bytes at which a receive or a page of several messages should end.
func (b *Budget) MaxTake() int64 { return min(b.limit/32, b.MaxMessage()) }

// CheckStored refuses a stored message that can never fit. It allows more than CheckSize, since a message
// gains headers and may grow as it becomes UTF-8, and since handing one out takes fewer copies than storing it.
func (b *Budget) CheckStored(size int64) error {
	if size <= b.MaxMessage()*3/2+smallMessage {
		return nil
	}
	return b.CheckSize(size)
}

// CheckSize refuses an arriving message that can never fit.
func (b *Budget) CheckSize(size int64) error {
	if size <= b.MaxMessage() {
		return nil
	}
	return fmt.Errorf("%w: it has %d MiB or more, and a gateway whose memory limit is %d MiB takes up to %d MiB",
		ErrTooLarge, size>>20, b.limit>>20, b.MaxMessage()>>20)
}

// A pool is bytes that are handed out in the order in which they are asked for. Each owner first draws
// on an allowance of half the pool, so one with a long line of requests takes turns with the others.
type pool struct {
	size int64
	free *semaphore.Weighted

	mu     sync.Mutex
	owners map[string]*allowance
}

type allowance struct {
	free  *semaphore.Weighted
	users int
}

func newPool(size int64) *pool {
	return &pool{size: size, free: semaphore.NewWeighted(size), owners: map[string]*allowance{}}
}

// A share is part of a pool. The zero share is nothing.
type share struct {
	pool      *pool
	owner     string
	allowance *allowance
	size      int64
}

// take gets a share by acquire, which either waits or does not. A size beyond the whole pool gets the whole pool.
func (p *pool) take(owner string, size int64, acquire func(*semaphore.Weighted, int64) bool) (share, bool) {
	p.mu.Lock()
	a := p.owners[owner]
	if a == nil {
		a = &allowance{free: semaphore.NewWeighted(p.size / 2)}
		p.owners[owner] = a
	}
	a.users++
	p.mu.Unlock()
	s := share{p, owner, a, min(size, p.size)}
	if acquire(a.free, s.ofAllowance()) {
		if acquire(p.free, s.size) {
			return s, true
		}
		a.free.Release(s.ofAllowance())
	}
	s.leave()
	return share{}, false
}

func (p *pool) await(ctx context.Context, owner string, size int64) (share, error) {
	s, ok := p.take(owner, size, func(free *semaphore.Weighted, n int64) bool { return free.TryAcquire(n) || free.Acquire(ctx, n) == nil })
	if !ok {
		return s, ErrExhausted
	}
	return s, nil
}

func (s *share) ofAllowance() int64 { return min(s.size, s.pool.size/2) }

func (s *share) leave() {
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	s.allowance.users--
	if s.allowance.users == 0 {
		delete(s.pool.owners, s.owner)
	}
}

func (s *share) release() {
	if s.pool == nil {
		return
	}
	s.pool.free.Release(s.size)
	s.allowance.free.Release(s.ofAllowance())
	s.leave()
	*s = share{}
}
