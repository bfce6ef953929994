package pebble

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/wal"

	"wsrgate/store/engine"
)

// Pebble frees disk space by compacting, and compacts only as writes come in. A store whose queues have drained gets
// no writes, so it would never give the space back, and one that had run low would go on refusing messages. So
// reclaimLoop asks for compactions when the store is quiet or its disk is low. It finds what to compact in the tables
// themselves, so a restart forgets nothing.
const (
	reclaimInterval = time.Second
	// With more than quietDeletes deletions or minReclaim deleted bytes in an interval, Pebble has enough writes to
	// compact by itself.
	quietDeletes = 500
	minReclaim   = 16 << 20
	// recordSize stands for a value whose size the deletion does not give.
	recordSize = 100
)

// Data is rewritten only if this share of it is garbage, so the work is bounded by what has been deleted.
const (
	garbageWhenBusy  = 0.5
	garbageWhenQuiet = 0.2
	garbageWhenLow   = 0.05
	// Once blob files are being rewritten, that goes on down to this share.
	garbageLeft = 0.02
)

// garbage tracks what has been deleted.
type garbage struct {
	bytes                        atomic.Int64 // since the last reclaim
	latestBytes, latestDeletions atomic.Int64 // in this interval
	rewritingBlobs               atomic.Bool
}

func (g *garbage) add(writes *engine.Writes) {
	bytes, deletions := len(writes.Dropped)*recordSize, 0
	for _, w := range writes.Keys {
		if w.Value == nil {
			bytes += len(w.Key) + max(w.Freed, recordSize)
			deletions++
		}
	}
	g.bytes.Add(int64(bytes))
	g.latestBytes.Add(int64(bytes))
	g.latestDeletions.Add(int64(deletions))
}

// endInterval reports whether the interval was a quiet one.
func (g *garbage) endInterval() (quiet bool) {
	bytes, deletions := g.latestBytes.Swap(0), g.latestDeletions.Swap(0)
	return bytes < minReclaim && deletions < quietDeletes
}

// blobTarget returns the share of garbage above which Pebble rewrites blob files, the emptiest first.
func (g *garbage) blobTarget() float64 {
	if g.rewritingBlobs.Load() {
		return garbageLeft
	}
	return garbageWhenBusy
}

func (d *DB) reclaimLoop(ctx context.Context) {
	// The first pass is for what the last run deleted.
	d.garbage.bytes.Add(minReclaim)
	wasLow := false
	for tick := time.Tick(reclaimInterval); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		_ = d.space.restoreBallast() // it is tried again at each tick, and Open has warned
		if d.garbage.rewritingBlobs.Load() && d.blobGarbage() <= garbageLeft {
			d.garbage.rewritingBlobs.Store(false)
		}
		low, quiet, deleted := d.space.isLow(), d.garbage.endInterval(), d.garbage.bytes.Load()
		var err error
		switch {
		case low && (deleted > 0 || !wasLow):
			err = d.reclaim(ctx, garbageWhenLow)
		case quiet && deleted >= minReclaim:
			err = d.reclaim(ctx, garbageWhenQuiet)
		}
		wasLow = low
		if err != nil && ctx.Err() == nil {
			d.garbage.bytes.Add(max(deleted, 1)) // so that it is tried again
			d.failures.add(fmt.Errorf("giving back disk space: %w", err))
		}
	}
}

// reclaim gives back the space of deleted data, wherever that is at least the given share.
func (d *DB) reclaim(ctx context.Context, share float64) error {
	d.garbage.bytes.Store(0)
	if err := d.flushAndDropLogs(ctx); err != nil {
		return err
	}
	for {
		compacted, err := d.compactTombstones(ctx, share)
		if err != nil {
			return err
		}
		if !compacted {
			break
		}
	}
	if d.blobGarbage() >= share {
		d.garbage.rewritingBlobs.Store(true)
	}
	// Pebble looks for blob files to rewrite after a flush. This one also drops the old log that the first has reused.
	return d.flushAndDropLogs(ctx)
}

// flush moves all that has been committed from the log to tables. It stops waiting for that when ctx ends.
func (d *DB) flush(ctx context.Context) error {
	// A flush starts a new log, and failing to would end the process.
	if !d.space.has(minRoom / 2) {
		return d.space.errLow()
	}
	flushed, err := d.db.AsyncFlush()
	if err != nil {
		return err
	}
	select {
	case <-flushed:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// flushAndDropLogs flushes, which makes every log obsolete, and removes them. Pebble would keep five for reuse, each
// as large as the largest message that it has held.
func (d *DB) flushAndDropLogs(ctx context.Context) error {
	logs, err := wal.Scan(wal.Dir{FS: d.fs, Dirname: d.dir})
	if err != nil {
		return err
	}
	if err := d.flush(ctx); err != nil {
		return err
	}
	for _, log := range logs {
		_, path := log.SegmentLocation(0)
		_ = d.fs.Remove(path) // Pebble may just have reused or removed it
	}
	return nil
}

// compactTombstones moves down each table whose tombstones cover enough, and reports whether there was one. It names a
// single key, so each compaction takes one table and needs little space. What is left over is found by the next call.
func (d *DB) compactTombstones(ctx context.Context, share float64) (compacted bool, err error) {
	levels, err := d.db.SSTables(pebble.WithProperties())
	if err != nil {
		return false, err
	}
	// Tombstones in the last level cover nothing.
	for _, level := range levels[:len(levels)-1] {
		for _, table := range level {
			if table.Properties.NumDeletions == 0 {
				continue
			}
			first, last := table.Smallest.UserKey, table.Largest.UserKey
			covered := table.Properties.RawPointTombstoneValueSize + table.Properties.NumDeletions*recordSize
			size, err := d.db.EstimateDiskUsage(first, last)
			if err != nil {
				return false, err
			}
			if float64(covered) < share*float64(size) {
				continue
			}
			err = d.db.Compact(ctx, first, append(first[:len(first):len(first)], 0), false)
			if err := errors.Join(err, ctx.Err()); err != nil {
				return false, err
			}
			compacted = true
		}
	}
	return compacted, nil
}

// blobGarbage returns the share of the blob files that no table refers to.
func (d *DB) blobGarbage() float64 {
	blobs := d.db.Metrics().BlobFiles
	return float64(blobs.ValueSize-blobs.ReferencedValueSize) / float64(max(blobs.ValueSize, 1))
}
