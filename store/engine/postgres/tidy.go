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
	// A vacuum reads the whole index, so it waits for so many deleted rows, and for a tenth of the table.
	vacuumRows = 50_000
)

// litter is what commits have left to be cleared away.
type litter struct {
	rows atomic.Int64 // deleted since the last vacuum

	mu    sync.Mutex
	spans []engine.Span
}

func (l *litter) add(spans []engine.Span) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.spans = append(l.spans, spans...)
}

func (l *litter) take() (spans []engine.Span) {
	l.mu.Lock()
	defer l.mu.Unlock()
	spans, l.spans = l.spans, nil
	return spans
}

// tidy finishes drops, and vacuums. Autovacuum comes once a minute, in which a busy queue leaves a gigabyte of dead rows.
func (d *DB) tidy(life context.Context) {
	for pause(life, time.Second, nil) {
		ctx := d.link.Load()
		var err error
		for _, span := range d.litter.take() {
			if err = d.finishDrop(ctx, span); err != nil {
				d.litter.add([]engine.Span{span})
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
		err := d.chores.QueryRow(ctx, `WITH gone AS (`+dropSQL+` RETURNING key) SELECT count(*), (SELECT key FROM gone ORDER BY key DESC LIMIT 1) FROM gone`,
			from, rowKey(span.To), dropRows).Scan(&n, &from)
		if err != nil {
			return err
		}
		d.litter.rows.Add(n)
	}
	return nil
}

func (d *DB) vacuum(ctx context.Context) error {
	dead := d.litter.rows.Load()
	if dead < vacuumRows {
		return nil
	}
	var live float64
	if err := d.chores.QueryRow(ctx, `SELECT reltuples FROM pg_class WHERE oid = 'wsrgate_keys'::regclass`).Scan(&live); err != nil || float64(dead) < live/10 {
		return err
	}
	d.litter.rows.Add(-dead)
	_, err := d.chores.Exec(ctx, `VACUUM (SKIP_LOCKED, INDEX_CLEANUP ON) wsrgate_keys`)
	return err
}
