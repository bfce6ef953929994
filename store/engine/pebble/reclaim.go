package pebble

import (
	"context"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"wsrgate/store/engine"
)

// Pebble frees disk space by compacting, and compacts only as writes come in. A store whose queues have drained gets
// no writes, so it would never give the space back, and one that had run low would go on refusing messages. So
// reclaimLoop asks for compactions when the store is quiet.
const (
	reclaimInterval = 2 * time.Second
	// With more deletions than quietDeletes in an interval, Pebble has enough writes to compact by itself.
	quietDeletes = 1000
	minReclaim   = 16 << 20
	// recordSize stands for a value whose size the deletion does not give.
	recordSize = 100
)

// garbage tracks the range and size of the keys that have been deleted, for each kind of key. A key's first byte is
// its kind.
type garbage struct {
	mu     sync.Mutex
	byKind [256]deleted
	latest int // deletions since the last call of take
}

type deleted struct {
	first, last string
	bytes       uint64
}

func (g *garbage) add(writes []engine.Write) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, w := range writes {
		if w.Value != nil {
			continue
		}
		d := &g.byKind[w.Key[0]]
		if d.bytes == 0 {
			d.first = w.Key
		}
		d.first, d.last = min(d.first, w.Key), max(d.last, w.Key)
		d.bytes += uint64(len(w.Key) + max(w.Freed, recordSize))
		g.latest++
	}
}

// take returns the spans to compact now, and forgets them. It returns none unless the store has been quiet since the
// last call.
func (g *garbage) take(isWorthCompacting func(deleted) bool) (spans []deleted) {
	g.mu.Lock()
	all, quiet := g.byKind, g.latest < quietDeletes
	g.latest = 0
	g.mu.Unlock()
	for kind, d := range all {
		if quiet && d.bytes >= minReclaim && isWorthCompacting(d) {
			g.mu.Lock()
			spans, g.byKind[kind] = append(spans, g.byKind[kind]), deleted{}
			g.mu.Unlock()
		}
	}
	return spans
}

// reclaimLoop compacts only spans that are mostly garbage, so it never rewrites a backlog for little gain.
func (d *DB) reclaimLoop(ctx context.Context, log pebble.Logger) {
	isMostlyGarbage := func(span deleted) bool {
		size, err := d.db.EstimateDiskUsage([]byte(span.first), []byte(span.last))
		return err == nil && size <= 2*span.bytes
	}
	for tick := time.Tick(reclaimInterval); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		for _, span := range d.garbage.take(isMostlyGarbage) {
			if err := d.db.Compact(ctx, []byte(span.first), []byte(span.last+"\x00"), true); err != nil && ctx.Err() == nil {
				log.Errorf("giving back disk space failed: %v", err)
			}
		}
	}
}
