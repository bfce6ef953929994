package postgres

import (
	"bytes"
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"wsrgate/store/engine"
)

// A scan reads pages that grow, since most stop early. Large values are fetched one by one, which bounds a page's bytes.
const (
	firstPage, maxPage = 16, 1024
	pageSQL            = `SELECT key, CASE WHEN octet_length(value) <= 32768 THEN value END FROM wsrgate_keys WHERE key >= $1 AND key < $2 ORDER BY key`
)

// A snapshot is a transaction that begins with its first read, to save a round trip.
type snapshot struct {
	*DB
	conn   *pgxpool.Conn
	before head // what was confirmed when it began
}

// View implements engine.Backend.
func (d *DB) View(read func(engine.Snapshot) error) error {
	s := &snapshot{DB: d}
	defer func() {
		if s.conn != nil {
			ctx, cancel := d.exchange()
			defer cancel()
			_, _ = s.conn.Exec(ctx, "ROLLBACK") // if that fails, the pool drops the connection
			s.conn.Release()
		}
	}()
	return read(s)
}

// query makes one round trip: for the statement that more queues, if any, and for keys.
func (s *snapshot) query(keys []string, more func(*pgx.Batch)) (values [][]byte, err error) {
	ctx, cancel := s.exchange()
	defer cancel()
	values, err = s.send(ctx, keys, more)
	if err != nil {
		return nil, s.failed(engine.ErrUnavailable, err)
	}
	return values, nil
}

func (s *snapshot) send(ctx context.Context, keys []string, more func(*pgx.Batch)) (_ [][]byte, err error) {
	batch, first := &pgx.Batch{}, s.conn == nil
	if first {
		s.conn, err = s.viewPool.Acquire(ctx)
		if err != nil {
			return nil, err
		}
		batch.Queue("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
		s.before = s.confirmed.latest()
	}
	if more != nil {
		more(batch)
	}
	h, values, err := s.fetch(ctx, s.conn, batch, keys, s.before)
	if err == nil {
		err = s.confirm(ctx, h)
	}
	return values, err
}

func (s *snapshot) Get(key string) ([]byte, error) {
	values, err := s.query([]string{key}, nil)
	if err != nil {
		return nil, err
	}
	return values[0], nil
}

type row struct{ Key, Value []byte }

func (s *snapshot) Scan(span engine.Span, visit func(key, value []byte) bool) error {
	// The index orders only the first maxKey bytes of a key. So the query's bounds are widened to every key that
	// starts like them, and the loop leaves out those that are outside the span.
	from, to, sql := []byte(span.From[:min(len(span.From), maxKey)]), []byte(span.To), pageSQL+" LIMIT $3"
	if len(to) > maxKey {
		to = append(to[:maxKey], bytes.Repeat([]byte{0xff}, 33)...)
	}
	if span.Reverse {
		sql = pageSQL + " DESC LIMIT $3"
	}
	for size := firstPage; ; size = min(16*size, maxPage) {
		var page []row
		_, err := s.query(nil, func(batch *pgx.Batch) {
			batch.Queue(sql, from, to, size).Query(func(rows pgx.Rows) error {
				var r row
				_, err := pgx.ForEachRow(rows, []any{&r.Key, &r.Value}, func() error {
					page = append(page, r)
					return nil
				})
				return err
			})
		})
		for i := 0; i < len(page) && err == nil; i++ {
			r := page[i]
			if r.Value == nil {
				_, err = s.query(nil, func(batch *pgx.Batch) {
					batch.Queue(`SELECT value FROM wsrgate_keys WHERE key = $1`, r.Key).QueryRow(func(row pgx.Row) error { return row.Scan(&r.Value) })
				})
			}
			if key, value := fromRow(r.Key, r.Value); err == nil && string(key) >= span.From && string(key) < span.To && !visit(key, value) {
				return nil
			}
		}
		if err != nil || len(page) < size {
			return err
		}
		last := page[size-1].Key
		if span.Reverse {
			to = last
		} else {
			from = append(last, 0)
		}
	}
}
