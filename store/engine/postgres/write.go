package postgres

import (
	"cmp"
	"encoding/binary"
	"errors"
	"math/rand/v2"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
)

// writeSQL does nothing unless the head has the stamp $1 and none of the keys $3 exists.
const writeSQL = `
	WITH head AS (
		UPDATE wsrgate_head SET commits = commits + 1, stamp = $2
		WHERE id = 1 AND stamp = $1 AND NOT EXISTS (SELECT FROM wsrgate_keys WHERE key = ANY ($3::bytea[]))
		RETURNING commits, stamp
	), deleted AS (
		DELETE FROM wsrgate_keys WHERE key = ANY ($4::bytea[]) AND EXISTS (SELECT FROM head)
	), inserted AS (
		INSERT INTO wsrgate_keys SELECT unnest($5::bytea[]), unnest($6::bytea[]) FROM head
	), replaced AS (
		INSERT INTO wsrgate_keys SELECT unnest($7::bytea[]), unnest($8::bytea[]) FROM head
		ON CONFLICT (key) DO UPDATE SET value = excluded.value
	)
	SELECT ` + headSQL + ` FROM head`

// arrays are the parameters of writeSQL. They keep their memory from one commit to the next, which the driver's encoder does not.
type arrays struct {
	absent, deleted, freshKeys, freshValues, keys, values array
}

// An array is a bytea[] in PostgreSQL's binary format.
type array struct {
	data   []byte
	length int
}

// arrayHeader is the size of five numbers: dimensions, flags, element type, length and first index.
const arrayHeader = 20

func (a *array) add(element []byte) {
	a.length++
	if a.length == 1 {
		a.data = append(a.data[:0], make([]byte, arrayHeader)...)
	}
	a.data = append(binary.BigEndian.AppendUint32(a.data, uint32(len(element))), element...)
}

// take returns the array's bytes, which last until the next add, and empties it.
func (a *array) take() []byte {
	header := a.data[:0]
	for _, n := range [...]uint32{1, 0, pgtype.ByteaOID, uint32(a.length), 1} {
		header = binary.BigEndian.AppendUint32(header, n)
	}
	data := a.data
	if a.length == 0 {
		data, a.data = header, header
	}
	a.length = 0
	if cap(a.data) > 4<<20 {
		a.data = nil
	}
	return data
}

// parameters returns those of writeSQL for the latest run, and how many keys it deletes.
func (c *commit) parameters(stamp int64) (_ [][]byte, deleted int) {
	a := &c.arrays
	for _, key := range c.guessed {
		a.absent.add(rowKey(key))
	}
	for _, w := range c.writes.Keys {
		keys, values := &a.keys, &a.values
		if w.Value == nil {
			a.deleted.add(rowKey(w.Key))
			deleted++
			continue
		} else if w.Fresh {
			keys, values = &a.freshKeys, &a.freshValues
		}
		keys.add(rowKey(w.Key))
		values.add(rowValue(w.Key, w.Value))
	}
	return [][]byte{
		binary.BigEndian.AppendUint64(nil, uint64(c.cache.head.stamp)), binary.BigEndian.AppendUint64(nil, uint64(stamp)),
		a.absent.take(), a.deleted.take(), a.freshKeys.take(), a.freshValues.take(), a.keys.take(), a.values.take(),
	}, deleted
}

// write commits the latest run. It reports false, and writes nothing, if the head has moved or a key that was guessed
// to be absent exists.
func (c *commit) write(locked bool) (done bool, err error) {
	statement, err := c.conn.Conn().Prepare(c.ctx, "write", writeSQL)
	if err != nil {
		return false, err
	}
	conn, stamp, inBinary := c.conn.Conn().PgConn(), rand.Int64()|1, []int16{pgtype.BinaryFormatCode}
	defer c.confirmed.begin(stamp)()
	parameters, deleted := c.parameters(stamp)
	var batch pgconn.Batch
	batch.ExecStatement(statement, parameters, inBinary, inBinary)
	if locked {
		batch.ExecParams("COMMIT", nil, nil, nil, nil)
	}
	warned := WatchWarnings(conn)
	results, err := conn.ExecBatch(c.ctx, &batch).ReadAll()
	if err = cmp.Or(err, warned()); err != nil {
		// An ERROR has rolled the transaction back, unless it is a cancellation that came too late. After FATAL or silence, nobody knows.
		refusal, refused := errors.AsType[*pgconn.PgError](err)
		c.outcomeUnknown = !refused || refusal.SeverityUnlocalized != "ERROR" || refusal.Code == "57014"
		return false, err
	}
	if len(results[0].Rows) == 0 {
		return false, nil
	}
	column := func(i int) int64 { return int64(binary.BigEndian.Uint64(results[0].Rows[0][i])) }
	c.remember(head{column(0), column(1), column(2)}, deleted)
	return true, nil
}

// remember applies a confirmed commit to the cache, and hands its notifications and its cleanup to the background.
func (c *commit) remember(h head, deleted int) {
	m := &c.cache
	m.head = h
	if len(c.writes.Dropped) > 0 {
		m.epoch++
	}
	for _, key := range c.guessed {
		m.put(key, nil)
	}
	for _, w := range c.writes.Keys {
		m.update(w.Key, w.Value)
	}
	c.confirmed.advance(h)
	c.notifier.add(c.writes.Announced)
	c.pendingCleanup.rows.Add(int64(deleted))
	if c.writes.Gradual {
		c.pendingCleanup.add(c.unfinished)
	}
}

// drop deletes the latest run's spans. A large one would hold the lock for minutes, so if the writes are Gradual, only
// its start is deleted here and cleanupLoop does the rest.
func (c *commit) drop() error {
	var limit *int
	c.unfinished = nil
	if c.writes.Gradual {
		limit = new(dropRows)
	}
	for _, span := range c.writes.Dropped {
		tag, err := c.conn.Exec(c.ctx, dropSQL, rowKey(span.From), rowKey(span.To), limit)
		if err != nil {
			return err
		}
		c.pendingCleanup.rows.Add(tag.RowsAffected())
		if tag.RowsAffected() == dropRows {
			c.unfinished = append(c.unfinished, span)
		}
	}
	return nil
}
