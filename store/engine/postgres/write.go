package postgres

import (
	"cmp"
	"errors"
	"math/rand/v2"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// writeSQL does nothing unless the head has the stamp $1 and none of the keys $3 exists.
const writeSQL = `
	WITH head AS (
		UPDATE wsrgate_head SET version = version + 1, stamp = $2
		WHERE id = 1 AND stamp = $1 AND NOT EXISTS (SELECT FROM wsrgate_keys WHERE key = ANY ($3::bytea[]))
		RETURNING version, stamp
	), deleted AS (
		DELETE FROM wsrgate_keys WHERE key = ANY ($4::bytea[]) AND EXISTS (SELECT FROM head)
	), written AS (
		INSERT INTO wsrgate_keys SELECT unnest($5::bytea[]), unnest($6::bytea[]) FROM head
		ON CONFLICT (key) DO UPDATE SET value = excluded.value
	)
	SELECT ` + headSQL + ` FROM head`

// write commits the latest run, after the batch's statements. It reports false if the run rested on something untrue.
func (c *commit) write(batch *pgx.Batch, locked bool) (done bool, err error) {
	var deleted [][]byte
	keys, values := make([][]byte, 0, len(c.writes.Keys)), make([][]byte, 0, len(c.writes.Keys))
	for _, w := range c.writes.Keys {
		if w.Value == nil {
			deleted = append(deleted, rowKey(w.Key))
		} else {
			keys, values = append(keys, rowKey(w.Key)), append(values, rowValue(w.Key, w.Value))
		}
	}
	h := head{stamp: rand.Int64() | 1}
	defer c.confirmed.begin(h.stamp)()
	batch.Queue(writeSQL, c.memory.head.stamp, h.stamp, rowKeys(c.guessed), deleted, keys, values).Query(func(rows pgx.Rows) error {
		if done = rows.Next(); done {
			return rows.Scan(&h.version, &h.stamp, &h.server)
		}
		return nil
	})
	if locked {
		batch.Queue("COMMIT")
	}
	warned := watchWarnings(c.conn.Conn().PgConn())
	if err = cmp.Or(c.conn.SendBatch(c.ctx, batch).Close(), warned()); err != nil {
		// An ERROR has rolled the transaction back. After anything else, such as FATAL or silence, nobody knows.
		refusal, refused := errors.AsType[*pgconn.PgError](err)
		c.sent = !refused || refusal.SeverityUnlocalized != "ERROR"
		return false, err
	}
	if done {
		c.remember(h, len(deleted))
	}
	return done, nil
}

// remember takes a commit that has been confirmed.
func (c *commit) remember(h head, deleted int) {
	m := &c.memory
	if m.head = h; len(c.writes.Dropped) > 0 {
		m.era++
	}
	for _, key := range c.guessed {
		m.put(key, nil)
	}
	for _, w := range c.writes.Keys {
		m.update(w.Key, w.Value)
	}
	c.confirmed.advance(h)
	c.news.add(c.writes.Announced)
	c.litter.rows.Add(int64(deleted))
	if c.writes.Gradual {
		c.litter.add(c.unfinished)
	}
}

// drops returns the statements that go before the writes. A large span would hold the lock for minutes, so it is left to tidy if it may be.
func (c *commit) drops() *pgx.Batch {
	batch := &pgx.Batch{}
	c.unfinished = nil
	for _, span := range c.writes.Dropped {
		var limit *int
		if c.writes.Gradual {
			limit = new(dropRows)
		}
		batch.Queue(dropSQL, rowKey(span.From), rowKey(span.To), limit).Exec(func(tag pgconn.CommandTag) error {
			if c.litter.rows.Add(tag.RowsAffected()); tag.RowsAffected() == dropRows {
				c.unfinished = append(c.unfinished, span)
			}
			return nil
		})
	}
	return batch
}
