// Package pebble keeps the store in a Pebble database on the local disk.
//
// A commit returns only after its fsync. A failed write or fsync ends the process: after one, what is in memory no
// longer says what is on disk, and only recovery from the log can. Open refuses a store that is damaged or has lost
// acknowledged writes, and leaves it as it is.
//
// A full disk is no such failure. Commits are refused with engine.ErrUnavailable before they could fail, and those
// that delete are the last to be refused. A ballast keeps space for them, whatever else fills the disk.
package pebble

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"wsrgate/store/engine"
)

const maxRoomWait = 5 * time.Second

// A DB is an engine.Backend.
type DB struct {
	db          *pebble.DB
	fs          vfs.FS
	dir         string
	syncMark    *syncMark
	batch       *pebble.Batch
	key         []byte
	pointReader pointReader
	readCache   readCache

	// Pebble shows a batch to readers before its fsync. So views get the
	// snapshot that was taken when the last commit had finished.
	mu      sync.Mutex
	durable *snapshot
	views   sync.WaitGroup

	garbage     garbage
	reclaiming  sync.WaitGroup
	stopReclaim context.CancelFunc

	space     *space
	failures  failures
	outOfRoom bool // a commit has waited for room in vain, so the next does not wait
}

type snapshot struct {
	*pebble.Snapshot
	users int
}

// Commit implements engine.Backend. A commit that writes nothing needs no
// fsync: commits do not overlap, so all that it read is durable already.
func (d *DB) Commit(run func(engine.Getter) *engine.Writes) error {
	defer d.space.dropClaims()
	writes := run(d.get)
	d.pointReader.close()
	if len(writes.Keys)+len(writes.Dropped) == 0 {
		return nil
	}
	defer d.batch.Reset()
	var err error
	for _, span := range writes.Dropped {
		err = errors.Join(err, d.batch.DeleteRange([]byte(span.From), []byte(span.To), nil))
	}
	// In key order, each insert into the memtable starts where the last one ended.
	slices.SortFunc(writes.Keys, func(a, b engine.Write) int { return strings.Compare(a.Key, b.Key) })
	for _, w := range writes.Keys {
		d.key = append(d.key[:0], w.Key...)
		switch {
		case err != nil:
		case w.Value != nil:
			err = d.batch.Set(d.key, w.Value, nil)
		case w.Freed > 0:
			err = d.batch.DeleteSized(d.key, uint32(w.Freed), nil)
		default:
			err = d.batch.Delete(d.key, nil)
		}
	}
	if err == nil {
		err = d.awaitRoom(writes)
	}
	if err == nil {
		err = d.db.Apply(d.batch, pebble.Sync)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", engine.ErrUnavailable, err)
	}
	d.publish(&snapshot{Snapshot: d.db.NewSnapshot(), users: 1})
	d.garbage.add(writes)
	d.readCache.update(writes)
	return nil
}

// awaitRoom admits the batch to the disk. A long purge can use up the room before its deletions have been compacted,
// so it waits while space is being given back, up to maxRoomWait.
func (d *DB) awaitRoom(writes *engine.Writes) error {
	deletes := len(writes.Dropped) > 0 || slices.ContainsFunc(writes.Keys, func(w engine.Write) bool { return w.Value == nil })
	for waited := time.Duration(0); !d.space.admit(int64(d.batch.Len()), deletes); waited += lookInterval {
		if d.outOfRoom || waited >= maxRoomWait {
			d.outOfRoom = true
			return d.space.errLow()
		}
		time.Sleep(lookInterval)
	}
	d.outOfRoom = d.outOfRoom && d.space.isLow() && !deletes
	return nil
}

func (d *DB) get(key string) ([]byte, error) {
	if value, ok := d.readCache.values[key]; ok {
		return value, nil
	}
	value, err := d.pointReader.get(key)
	d.readCache.add(key, value)
	return value, err
}

func (d *DB) publish(s *snapshot) {
	d.mu.Lock()
	old := d.durable
	d.durable = s
	d.mu.Unlock()
	if old != nil {
		d.release(old)
	}
}

func (d *DB) release(s *snapshot) {
	d.mu.Lock()
	s.users--
	last := s.users == 0
	d.mu.Unlock()
	if last {
		_ = s.Close() // closing a snapshot cannot fail
	}
}

// View implements engine.Backend.
func (d *DB) View(read func(engine.Snapshot) error) error {
	d.mu.Lock()
	s := d.durable
	if s == nil {
		d.mu.Unlock()
		return engine.ErrClosed
	}
	s.users++
	d.views.Add(1)
	d.mu.Unlock()
	defer d.views.Done()
	defer d.release(s)
	return read(s)
}

func (s *snapshot) Get(key string) ([]byte, error) {
	r := pointReader{from: s.Snapshot}
	defer r.close()
	return r.get(key)
}

func (s *snapshot) Scan(span engine.Span, visit func(key, value []byte) bool) error {
	if span.From >= span.To {
		return nil
	}
	// No key is empty, and an empty bound trips a check in Pebble's race builds.
	it, err := s.NewIter(&pebble.IterOptions{LowerBound: []byte(max(span.From, "\x00")), UpperBound: []byte(span.To)})
	if err != nil {
		return err
	}
	first, next := it.First, it.Next
	if span.Reverse {
		first, next = it.Last, it.Prev
	}
	for ok := first(); ok; ok = next() {
		value, err := it.ValueAndErr()
		if err != nil || !visit(it.Key(), value) {
			break
		}
	}
	return it.Close()
}

// Shared implements engine.Backend: Pebble locks its folder against other processes.
func (d *DB) Shared() bool { return false }

// Health implements engine.Backend. It keeps a reserve of disk free, because deleting needs space too.
func (d *DB) Health() error {
	if d.space.isLow() {
		return d.space.errLow()
	}
	return d.failures.recent()
}

// Claim implements engine.Backend.
func (d *DB) Claim(bytes int) error {
	if err := d.space.claim(int64(bytes)); err != nil {
		return fmt.Errorf("%w: %w", engine.ErrUnavailable, err)
	}
	return nil
}

// FreeBytes returns the space left on the store's disk, if the file system can tell.
func (d *DB) FreeBytes() (uint64, bool) {
	usage, err := d.fs.GetDiskUsage(d.dir)
	return usage.AvailBytes, err == nil
}

// Close implements engine.Backend. It first flushes the log to tables, so that a stopped store does not depend on its
// log. If the disk cannot take them it says so, and leaves the log for the next start.
func (d *DB) Close() error {
	d.stopReclaim()
	d.reclaiming.Wait()
	d.publish(nil)
	d.views.Wait()
	err := d.lastFlush()
	if err == nil {
		err = d.syncMark.end()
	}
	return errors.Join(err, d.batch.Close(), d.db.Close())
}

// lastFlush gives up when a flush fails, where Pebble would try for ever.
func (d *DB) lastFlush() error {
	ctx, fail := context.WithCancelCause(context.Background())
	defer fail(nil)
	d.failures.onFlushFailure(fail)
	if err := d.flush(ctx); err != nil {
		return fmt.Errorf("the latest messages stay in the store's log, from which the next start recovers them: %w", err)
	}
	return nil
}
