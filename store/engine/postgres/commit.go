package postgres

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"wsrgate/store/engine"
)

const (
	// stall is how long a node may hold the lock without a word to the server before another ends its session.
	stall = "2s"
	// maxGuesses is how often a commit is run on guesses under the lock. After that each miss is fetched as it comes.
	maxGuesses = 3
)

// A commit is one call of Commit.
type commit struct {
	*DB
	ctx  context.Context
	conn *pgxpool.Conn
	run  func(engine.Getter) *engine.Writes

	// These are of the latest run.
	writes  *engine.Writes
	read    map[string][]byte
	guessed []string // those of read that memory was not sure of

	unfinished []engine.Span // those of its dropped spans that still have keys
	// sent means that writes are on their way, and the server has not refused them.
	sent bool
}

// Commit implements engine.Backend. It runs the transactions on what memory
// has. A node that is alone then needs one round trip, in which the server
// checks that nothing has changed. Otherwise it takes the lock and fetches all
// that the run read in one round trip, runs again, and writes in another.
func (d *DB) Commit(run func(engine.Getter) *engine.Writes) (err error) {
	ctx, cancel := d.exchange()
	defer cancel()
	defer d.memory.trim()
	c := &commit{DB: d, ctx: ctx, run: run, read: map[string][]byte{}}
	for lost := 0; lost < 2; {
		switch err = c.attempt(); {
		case err == nil:
			return nil
		case c.sent:
			d.memory.moveTo(head{})
			return d.failed(engine.ErrUnknown, err)
		case isLockTimeout(err):
			d.evictStalled(ctx)
		default:
			lost++ // a new connection may do: the server ends that of a node which was frozen
		}
	}
	return d.failed(engine.ErrUnavailable, err)
}

func (c *commit) attempt() (err error) {
	if c.conn, err = c.commits.Acquire(c.ctx); err != nil {
		return err
	}
	defer func() {
		if c.conn.Conn().PgConn().TxStatus() != 'I' {
			_, _ = c.conn.Exec(c.ctx, "ROLLBACK") // if that fails, the pool drops the connection
		}
		c.conn.Release()
	}()
	c.guess()
	if !c.hasWrites() {
		// Most such commits stay without writes, and need no lock.
		if err := c.verify(&pgx.Batch{}, slices.Collect(maps.Keys(c.read))); err != nil {
			return err
		}
		if !c.hasWrites() && len(c.guessed) == 0 {
			return c.confirm(c.ctx, c.memory.head)
		}
	}
	if c.isGoodBet() {
		if done, err := c.write(false); done || err != nil {
			return err
		}
	}
	return c.underLock()
}

func (c *commit) hasWrites() bool { return len(c.writes.Keys)+len(c.writes.Dropped) > 0 }

// isGoodBet reports whether to write without taking the lock first. The only guesses that the write can check are that keys are absent.
func (c *commit) isGoodBet() bool {
	m := &c.memory
	return len(c.writes.Keys) > 0 && len(c.writes.Dropped) == 0 && !m.contended && m.head.stamp != 0 &&
		!slices.ContainsFunc(c.guessed, func(key string) bool { return m.missesExist || c.read[key] != nil })
}

// guess runs the transactions without the database.
func (c *commit) guess() {
	clear(c.read)
	c.guessed = c.guessed[:0]
	c.writes = c.run(func(key string) ([]byte, error) {
		value, again := c.read[key]
		if !again {
			var exact bool
			if value, exact = c.memory.get(key); !exact {
				c.guessed = append(c.guessed, key)
			}
			c.read[key] = value
		}
		return value, nil
	})
}

// verify fetches keys, after the batch's statements, and guesses again unless the last run had them all right.
func (c *commit) verify(batch *pgx.Batch, keys []string) error {
	h, values, err := c.fetch(c.ctx, c.conn, batch, keys, c.confirmed.latest())
	if err != nil {
		return err
	}
	c.memory.moveTo(h)
	right := true
	for i, key := range keys {
		right = right && bytes.Equal(values[i], c.read[key])
		c.memory.put(key, values[i])
	}
	if len(c.guessed) > 0 {
		c.memory.missesExist = !right
	}
	if c.guessed = c.guessed[:0]; !right {
		c.guess()
	}
	return nil
}

// underLock takes the table's lock and not the row's, because its waiters are served strictly in turn.
func (c *commit) underLock() error {
	lock, stamp := &pgx.Batch{}, c.memory.head.stamp
	lock.Queue("BEGIN")
	lock.Queue("LOCK TABLE wsrgate_head IN EXCLUSIVE MODE")
	err := c.verify(lock, slices.Collect(maps.Keys(c.read)))
	c.memory.contended = c.memory.head.stamp != stamp
	for n := 1; err == nil && len(c.guessed) > 0; n++ {
		if n < maxGuesses {
			err = c.verify(&pgx.Batch{}, c.guessed)
		} else {
			err = c.runExactly()
		}
	}
	if err != nil {
		return err
	}
	if !c.hasWrites() {
		if _, err := c.conn.Exec(c.ctx, "ROLLBACK"); err != nil {
			return err
		}
		return c.confirm(c.ctx, c.memory.head)
	}
	if err := c.drop(); err != nil {
		return err
	}
	done, err := c.write(true)
	if err == nil && !done {
		err = errors.New("the head moved while it was locked")
	}
	return err
}

// runExactly is for transactions that stop at their first miss, and so show one
// more key each time. They mostly work through neighbours, so it reads ahead.
func (c *commit) runExactly() (err error) {
	c.guessed = c.guessed[:0]
	c.writes = c.run(func(key string) ([]byte, error) {
		if value, exact := c.memory.get(key); exact || err != nil {
			return value, err
		}
		c.memory.put(key, nil)
		var k, v []byte
		rows, _ := c.conn.Query(c.ctx, `SELECT key, value FROM (SELECT * FROM wsrgate_keys WHERE key >= $1 ORDER BY key LIMIT 128) ahead
			WHERE key = $1 OR octet_length(value) < 4096`, rowKey(key))
		if _, err = pgx.ForEachRow(rows, []any{&k, &v}, func() error {
			k, v := fromRow(k, v)
			c.memory.put(string(k), v)
			return nil
		}); err != nil {
			c.memory.moveTo(head{})
		}
		value, _ := c.memory.get(key)
		return value, err
	})
	return err
}

func isLockTimeout(err error) bool {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	return ok && refusal.Code == "55P03"
}

// evictStalled ends the session of a node that has the lock and has gone quiet. No timeout of the
// server's would: none runs while it waits for the rest of a pipeline, or for room to send an answer.
func (d *DB) evictStalled(ctx context.Context) {
	evicted, err := d.chores.Exec(ctx, `SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
		WHERE relation = 'wsrgate_head'::regclass AND database = datid AND granted AND mode IN ('ExclusiveLock', 'RowExclusiveLock')
		AND wait_event_type = 'Client' AND state_change < clock_timestamp() - interval '`+stall+`' * 0.9`)
	if err == nil && evicted.RowsAffected() > 0 {
		d.log.Warn("another node stalled in the middle of a commit, and its session was ended")
	}
}
