package pebble

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"regexp"
	"slices"
	"syscall"
	"time"

	"github.com/cockroachdb/errors/oserror"
	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/vfs"
	"go.uber.org/zap"
)

// DefaultReserve is the disk space below which no new message is taken.
const DefaultReserve = 512 << 20

// Bounds on the memory of Pebble's cache and memtables together.
const (
	minMemory = 24 << 20
	maxMemory = 96 << 20
)

// Options are optional.
type Options struct {
	FS  vfs.FS // the real disk by default
	Log *zap.Logger
	// Reserve replaces DefaultReserve. An eighth of it is held as ballast.
	Reserve uint64
	// Memory is the bytes that Pebble may use for its cache and memtables together. It takes at least 24 MiB and at most
	// 96 MiB, which is also the default.
	Memory int64
}

var dataFile = regexp.MustCompile(`^\d{6,}\.(sst|log|blob)$`)

// Open opens the database in dir, or creates one if dir holds no trace of one.
func Open(dir string, o Options) (*DB, error) {
	log, disk := logger{cmp.Or(o.Log, zap.NewNop()).Sugar()}, cmp.Or(o.FS, vfs.Default)
	space := &space{fs: disk, dir: dir, reserve: int64(cmp.Or(o.Reserve, DefaultReserve)), ballast: findBallast(disk, dir)}
	d := &DB{fs: &fullDiskFS{FS: disk, space: space}, dir: dir, space: space, failures: failures{log: log}}
	if o.FS == nil {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, fmt.Errorf("creating the store's folder: %w", err)
		}
	}
	names, _ := d.fs.List(dir) // Pebble reports a folder that it cannot use
	d.syncMark = &syncMark{fs: d.fs, dir: dir}
	if err := d.syncMark.checkAndRemove(names); err != nil {
		return nil, explain(dir, err)
	}
	memory := min(max(cmp.Or(o.Memory, maxMemory), minMemory), maxMemory)
	options := &pebble.Options{
		FS:     preallocatingFS{markerSyncFS{d.fs}, d.syncMark},
		Logger: log,
		// The format is named, because pebble.FormatNewest would upgrade users' data with each new release of Pebble.
		FormatMajorVersion: pebble.FormatValueSeparation,
		// Data files without a manifest are a damaged store, not an empty one.
		ErrorIfNotExists:            slices.ContainsFunc(names, dataFile.MatchString),
		CacheSize:                   memory, // the memtables, at least two, are charged to it
		MemTableSize:                uint64(memory / 6),
		MemTableStopWritesThreshold: 4,
		L0StopWritesThreshold:       1000,
		// Duplicate records have random keys, so each compaction out of L0 rewrites all of the next level's.
		// L0's own threshold must stay at its default. A queue's tables each overlap only the one before,
		// which a higher one does not count as depth: they would stack up by the hundred, and slow every read.
		LBaseMaxBytes:         8 << 20,
		FlushDelayDeleteRange: time.Minute,
		EventListener: &pebble.EventListener{BackgroundError: d.failures.add, FlushEnd: d.flushEnded, DataCorruption: func(info pebble.DataCorruptionInfo) {
			log.Fatalf("the store is damaged in %s; restore a backup: %v", info.Path, info.Details)
		}},
	}
	// Most look-ups for a duplicate find nothing, which a Bloom filter can tell without reading a block.
	options.Levels[0] = pebble.LevelOptions{BlockSize: 16 << 10, FilterPolicy: bloom.FilterPolicy(10)}
	// Most kinds of key are only ever appended to. In tables of their own they overlap nothing older, and are not rewritten.
	options.Experimental.SpanPolicyFunc = func(start []byte) (policy pebble.SpanPolicy, end []byte, err error) {
		if len(start) > 0 && start[0] < 0xFF {
			end = []byte{start[0] + 1}
		}
		return policy, end, nil
	}
	options.Experimental.ReadSamplingMultiplier = -1 // what has just been read is about to be deleted
	// Small tables keep each compaction small enough to fit in the ballast.
	for level := range options.TargetFileSizes {
		options.TargetFileSizes[level] = 4 << 20
	}
	options.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return pebble.DBCompressionFastest })
	// Larger values go in files of their own, which compactions neither rewrite nor hold in memory.
	options.Experimental.ValueSeparationPolicy = func() pebble.ValueSeparationPolicy {
		return pebble.ValueSeparationPolicy{
			Enabled: true, MinimumSize: 4 << 10, MaxBlobReferenceDepth: 1000,
			// A file of any age may be rewritten, even one that the clock puts in the future.
			RewriteMinimumAge: math.MinInt64, TargetGarbageRatio: d.garbage.blobTarget(),
		}
	}

	// Recovery flushes the log, and Pebble would try that for ever.
	d.failures.onFlushFailure(func(err error) {
		if isDiskFull(err) {
			log.Fatalf("the disk is full, and the store in %s needs some space to recover its log; nothing is lost: %v", dir, err)
		}
	})
	var err error
	d.db, err = pebble.Open(dir, options)
	if err != nil {
		return nil, explain(dir, err)
	}
	// A new database's first log has an old format, in which damage reads as the end of the log. Flushing starts a new
	// log.
	if err := cmp.Or(d.db.Flush(), d.syncMark.begin()); err != nil {
		return nil, errors.Join(explain(dir, err), d.db.Close())
	}
	d.failures.onFlushFailure(nil)
	space.ballast.reallocate()
	if err := space.restoreBallast(); err != nil {
		log.log.Warnf("the store cannot set disk space aside, so it may stop if another program fills the disk: %v", err)
	}
	d.pointReader.from = d.db
	d.batch = d.db.NewBatch(pebble.WithMaxRetainedSizeBytes(8 << 20))
	d.publish(&snapshot{Snapshot: d.db.NewSnapshot(), users: 1})
	var ctx context.Context
	ctx, d.stopReclaim = context.WithCancel(context.Background())
	d.reclaiming.Go(func() { d.reclaimLoop(ctx) })
	return d, nil
}

func (d *DB) flushEnded(info pebble.FlushInfo) {
	// Pebble also sets Err for a flush that succeeded and had nothing to write.
	if info.Err == nil || info.Err.Error() == "pebble: empty table" {
		d.space.flushed(int64(info.InputBytes))
	} else {
		d.failures.addFlush(info.Err)
	}
}

func explain(dir string, err error) error {
	switch {
	case errors.Is(err, syscall.EAGAIN):
		return fmt.Errorf("the store in %s is in use by another process", dir)
	case pebble.IsCorruptionError(err) || errors.Is(err, errLogLost) || errors.Is(err, pebble.ErrDBDoesNotExist) || oserror.IsNotExist(err):
		return fmt.Errorf("the store in %s is damaged, and was left as it is; restore a backup: %w", dir, err)
	}
	return fmt.Errorf("opening the store in %s: %w", dir, err)
}

type logger struct{ log *zap.SugaredLogger }

func (l logger) Infof(format string, args ...any)  { l.log.Debugf("pebble: "+format, args...) }
func (l logger) Errorf(format string, args ...any) { l.log.Errorf("pebble: "+format, args...) }

// Fatalf exits by itself, whatever the logger is set up to do: if it returned,
// Pebble would report the failed write as a success.
func (l logger) Fatalf(format string, args ...any) {
	l.log.Errorf("stopping, because the store failed: "+format, args...)
	_ = l.log.Sync()
	os.Exit(1)
}
