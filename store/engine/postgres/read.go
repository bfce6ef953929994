package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"

	"wsrgate/store/engine"
)

const (
	lookupWorkers = 2
	// maxLookupKeys ends the gathering of lookups for one round trip.
	maxLookupKeys = 128
)

// A sender is a pool or one of its connections.
type sender interface {
	SendBatch(context.Context, *pgx.Batch) pgx.BatchResults
}

// fetch reads the head and keys at one instant, after the batch's statements and in the same round trip.
// Before is a head that was confirmed before that instant.
func (d *DB) fetch(ctx context.Context, to sender, batch *pgx.Batch, keys []string, before head) (h head, values [][]byte, err error) {
	values = make([][]byte, len(keys))
	asked := rowKeys(keys)
	batch.Queue(`SELECT 0, `+headSQL+`, NULL::bytea FROM wsrgate_head WHERE id = 1 UNION ALL
		SELECT n, 0, 0, 0, value FROM unnest($1::bytea[]) WITH ORDINALITY asked (key, n) JOIN wsrgate_keys USING (key)`, asked).Query(func(rows pgx.Rows) error {
		var n int64
		var row head
		var value []byte
		_, err := pgx.ForEachRow(rows, []any{&n, &row.version, &row.stamp, &row.server, &value}, func() error {
			if n == 0 {
				h = row
			} else {
				_, values[n-1] = fromRow(asked[n-1], value)
			}
			return nil
		})
		return err
	})
	if err = to.SendBatch(ctx, batch).Close(); err == nil {
		err = d.confirmed.check(h, before)
	}
	return h, values, err
}

type lookup struct {
	keys   []string
	values [][]byte
	done   chan error
}

// Lookup implements engine.Backend. Those that wait together share a round trip.
func (d *DB) Lookup(keys ...string) ([][]byte, error) {
	l, ctx := &lookup{keys: keys, done: make(chan error, 1)}, d.uptime.Load()
	var err error
	select {
	case d.lookups <- l:
		err = <-l.done
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		return nil, d.failed(engine.ErrUnavailable, err)
	}
	return l.values, nil
}

func (d *DB) serveLookups(lifetime context.Context) {
	for {
		select {
		case <-lifetime.Done():
			return
		case first := <-d.lookups:
			d.serve(first)
		}
	}
}

func (d *DB) serve(l *lookup) {
	var all []*lookup
	var keys []string
	index := map[string]int{}
	for l != nil {
		for _, key := range l.keys {
			if _, ok := index[key]; !ok {
				index[key], keys = len(keys), append(keys, key)
			}
		}
		all, l = append(all, l), nil
		if len(keys) < maxLookupKeys {
			select {
			case l = <-d.lookups:
			default:
			}
		}
	}
	ctx, cancel := d.exchange()
	defer cancel()
	h, values, err := d.fetch(ctx, d.maintenancePool, &pgx.Batch{}, keys, d.confirmed.latest())
	if err == nil {
		err = d.confirm(ctx, h)
	}
	for _, l := range all {
		for _, key := range l.keys {
			l.values = append(l.values, values[index[key]])
		}
		l.done <- err
	}
}
