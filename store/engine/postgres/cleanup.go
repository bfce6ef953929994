package postgres

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"wsrgate/store/engine"
)

const (
	// dropRows is how many keys of a span one statement deletes.
	dropRows = 5000
	dropSQL  = `DELETE FROM wsrgate_keys WHERE key = ANY (ARRAY (SELECT key FROM wsrgate_keys WHERE key >= $1 AND key < $2 ORDER BY key LIMIT $3))`
	// A vacuum reads the whole index, so it runs only when vacuumRows rows, and at least a tenth of the table, have
	// been deleted.
	vacuumRows = 50_000
)

// pendingCleanup is the work that commits have left for cleanupLoop.
type pendingCleanup struct {
	rows atomic.Int64 // deleted since the last vacuum

	mu    sync.Mutex
	spans []engine.Span
}

func (p *pendingCleanup) add(spans []engine.Span) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.spans = append(p.spans, spans...)
}

func (p *pendingCleanup) take() (spans []engine.Span) {
	p.mu.Lock()
	defer p.mu.Unlock()
	spans, p.spans = p.spans, nil
	return spans
}

// cleanupLoop deletes the rest of large dropped spans, and vacuums the table. Autovacuum is not enough: it runs once a
// minute, and in that time a busy queue leaves a gigabyte of dead rows.
func (d *DB) cleanupLoop(lifetime context.Context) {
	for pause(lifetime, time.Second, nil) {
		ctx := d.uptime.Load()
		var err error
		for _, span := range d.pendingCleanup.take() {
			if err = d.finishDrop(ctx, span); err != nil {
				d.pendingCleanup.add([]engine.Span{span})
			}
		}
		if err == nil {
			err = d.vacuum(ctx)
		}
		if err != nil && ctx.Err() == nil {
			d.log.Warn("clearing away deleted rows failed", zap.Error(err))
		}
	}
}

func (d *DB) finishDrop(ctx context.Context, span engine.Span) error {
	for from := rowKey(span.From); from != nil; {
		var n int64
		err := d.maintenancePool.QueryRow(ctx, `WITH gone AS (`+dropSQL+` RETURNING key) SELECT count(*), (SELECT key FROM gone ORDER BY key DESC LIMIT 1) FROM gone`,
			from, rowKey(span.To), dropRows).Scan(&n, &from)
		if err != nil {
			return err
		}
		d.pendingCleanup.rows.Add(n)
	}
	return nil
}

func (d *DB) vacuum(ctx context.Context) error {
	dead := d.pendingCleanup.rows.Load()
	if dead < vacuumRows {
		return nil
	}
	var live float64
	if err := d.maintenancePool.QueryRow(ctx, `SELECT reltuples FROM pg_class WHERE oid = 'wsrgate_keys'::regclass`).Scan(&live); err != nil || float64(dead) < live/10 {
		return err
	}
	d.pendingCleanup.rows.Add(-dead)
	_, err := d.maintenancePool.Exec(ctx, `VACUUM (SKIP_LOCKED, INDEX_CLEANUP ON) wsrgate_keys`)
	return err
}
