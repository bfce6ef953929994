package pebble

import (
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	// lookInterval is how long a reading of the free space is used.
	lookInterval = 100 * time.Millisecond
	// writeFactor is there because each byte is written twice, to the log and then to a table, before the log can go.
	writeFactor = 2
	// minRoom is left by every commit, for the zeros ahead of the log's end, the manifest and the next start.
	minRoom = 4 << 20
	// graceBytes may be written by commits that delete nothing, after they have reached their floor. It lets the
	// gateway start, and an operator pause a queue.
	graceBytes = 1 << 20
	// unlimited is the room on a file system that cannot tell its free space.
	unlimited = math.MaxInt64 / 2
)

// space decides which writes the disk has room for. The room is the free space and the ballast, less what it will take
// to flush the memtables. As it shrinks, writes stop in this order:
//
//	reserve      new messages, which ask Health first
//	reserve/4    other new data, such as the reply to a call that was under way
//	reserve/16   commits that delete nothing
//	reserve/32   compactions, once they have to draw on the ballast
//	minRoom      commits that delete
//
// The ballast is an eighth of the reserve, so the last three go on even if another program has filled the disk.
type space struct {
	fs      vfs.FS
	dir     string
	reserve int64
	ballast *ballast

	unflushed atomic.Int64 // the bytes that are only in the log
	noBallast atomic.Bool
	graceUsed int64 // only the committer uses it

	mu       sync.Mutex
	lookedAt time.Time
	// left is the room at the last look, less what commits have cost since. So no rate of writing outruns it.
	left    int64
	claimed int64 // the cost of the new data in the commit that is being put together
}

func (s *space) ballastSize() int64 { return s.reserve / 8 }

func (s *space) keptFromCompactions() int64 { return s.unflushed.Load() + s.reserve/32 }

func (s *space) room() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	if now := time.Now(); now.Sub(s.lookedAt) >= lookInterval {
		// This is read before the disk, so that a flush which ends in between is counted twice and not missed.
		unflushed := s.unflushed.Load()
		s.lookedAt, s.left = now, unlimited
		if usage, err := s.fs.GetDiskUsage(s.dir); err == nil {
			s.left = int64(usage.AvailBytes) + s.ballast.size.Load() - unflushed
		}
	}
	return s.left - s.claimed
}

// has reports whether there are so many bytes of room. It looks at the disk again before it says no.
func (s *space) has(bytes int64) bool {
	if s.room() >= bytes {
		return true
	}
	s.lookAgain()
	return s.room() >= bytes
}

// lookAgain has the next call of room read the free space anew.
func (s *space) lookAgain() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lookedAt = time.Time{}
}

func (s *space) isLow() bool { return s.room() < s.reserve }

func (s *space) errLow() error {
	return fmt.Errorf("the disk is low: %d MiB are free, and %d MiB are kept in reserve", max(s.room(), 0)>>20, s.reserve>>20)
}

// claim counts new data against the room, until dropClaims.
func (s *space) claim(bytes int64) error {
	if !s.has(writeFactor*bytes + s.reserve/4) {
		return s.errLow()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.claimed += writeFactor * bytes
	return nil
}

func (s *space) dropClaims() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.claimed = 0
}

// admit reports whether a commit of so many bytes may be written, and if so makes sure of the space for it.
func (s *space) admit(bytes int64, deletes bool) bool {
	s.mu.Lock()
	cost := writeFactor * bytes
	unclaimed := cost - s.claimed
	s.mu.Unlock()
	switch {
	case s.has(unclaimed + max(s.reserve/16, minRoom)):
		s.graceUsed = 0
	case !s.has(unclaimed + minRoom):
		return false
	case deletes:
	case s.graceUsed+bytes > graceBytes:
		return false
	default:
		s.graceUsed += bytes
	}
	// Another program could take the free space before this commit has been flushed, but not the ballast.
	_ = s.growBallast(s.unflushed.Load() + cost + s.reserve/32) // the commit has its room all the same
	s.unflushed.Add(bytes)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.left, s.claimed = s.left-cost, 0
	return true
}

// flushed records that memtables of this size are now in tables. Their size includes their index, so it is a little
// more than admit counted.
func (s *space) flushed(bytes int64) {
	for {
		was := s.unflushed.Load()
		if s.unflushed.CompareAndSwap(was, max(was-bytes, 0)) {
			return
		}
	}
}

// restoreBallast brings the ballast back to its usual size, as far as the disk allows.
func (s *space) restoreBallast() error {
	size := max(s.ballastSize(), s.unflushed.Load()+s.reserve/32)
	for s.ballast.release(size) {
	}
	return s.growBallast(size)
}

// growBallast does nothing on a file system that cannot tell its free space, or has shown that it cannot allocate any.
func (s *space) growBallast(size int64) error {
	if s.ballast.size.Load()+ballastPiece > size || s.noBallast.Load() || s.room() > unlimited/2 {
		return nil
	}
	err := s.ballast.grow(size)
	s.noBallast.Store(errors.Is(err, errors.ErrUnsupported))
	return err
}
