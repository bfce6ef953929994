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
	// stallTimeout is how long a node may hold the lock without sending anything to the server. After that, another
	// node ends its session.
	stallTimeout = "2s"
	// maxGuesses is how many times the transactions are run on the cache while the lock is held. If they still read
	// keys that it lacks, runExactly fetches each as it is asked for.
	maxGuesses = 3
)

// A commit is one call of Commit.
type commit struct {
	*DB
	ctx  context.Context
	conn *pgxpool.Conn
	run  func(engine.Getter) *engine.Writes

	// These fields describe the latest run of the transactions.
	writes  *engine.Writes
	read    map[string][]byte
	guessed []string // the keys of read that the cache lacked, or had from an earlier epoch

	unfinished []engine.Span // those of its dropped spans that still have keys
	// outcomeUnknown is set if the writes were sent, and the server neither confirmed nor refused them.
	outcomeUnknown bool
}

// Commit implements engine.Backend. It first runs the transactions on the cache, guessing that any key which the cache
// lacks is absent. If no other node has been writing, it then commits optimistically in one round trip, in which the
// server checks that the head has not moved and that the guesses were right. Otherwise it takes the lock and fetches
// all the keys that were read in one round trip, runs the transactions again if a value differed, and writes in a
// second round trip.
func (d *DB) Commit(run func(engine.Getter) *engine.Writes) (err error) {
	ctx, cancel := d.exchange()
	defer cancel()
	defer d.cache.trim()
	c := &commit{DB: d, ctx: ctx, run: run, read: map[string][]byte{}}
	for lost := 0; lost < 2; {
		switch err = c.attempt(); {
		case err == nil:
			return nil
		case c.outcomeUnknown:
			d.cache.moveTo(head{})
			return d.failed(engine.ErrUnknown, err)
		case isLockTimeout(err):
			d.evictStalled(ctx)
		default:
			lost++ // try a new connection: if this node was frozen, another has ended its session
		}
	}
	return d.failed(engine.ErrUnavailable, err)
}

func (c *commit) attempt() (err error) {
	c.conn, err = c.commitPool.Acquire(c.ctx)
	if err != nil {
		return err
	}
	defer func() {
		if c.conn.Conn().PgConn().TxStatus() != 'I' {
			_, _ = c.conn.Exec(c.ctx, "ROLLBACK") // if that fails, the pool drops the connection
		}
		c.conn.Release()
	}()
	c.runOnCache()
	if !c.hasWrites() {
		// Most such commits stay without writes, and need no lock.
		if err := c.verify(&pgx.Batch{}, slices.Collect(maps.Keys(c.read))); err != nil {
			return err
		}
		if !c.hasWrites() && len(c.guessed) == 0 {
			return c.confirm(c.ctx, c.cache.head)
		}
	}
	if c.canCommitOptimistically() {
		if done, err := c.write(false); done || err != nil {
			return err
		}
	}
	return c.underLock()
}

func (c *commit) hasWrites() bool { return len(c.writes.Keys)+len(c.writes.Dropped) > 0 }

// canCommitOptimistically reports whether to try the write without taking the lock first. The write can check only one
// kind of guess, that a key is absent, so a run that used an old cached value needs the lock.
func (c *commit) canCommitOptimistically() bool {
	m := &c.cache
	return len(c.writes.Keys) > 0 && len(c.writes.Dropped) == 0 && !m.contended && m.head.stamp != 0 &&
		!slices.ContainsFunc(c.guessed, func(key string) bool { return m.lastGuessWrong || c.read[key] != nil })
}

// runOnCache runs the transactions without the database, and notes the keys whose values were guesses.
func (c *commit) runOnCache() {
	clear(c.read)
	c.guessed = c.guessed[:0]
	c.writes = c.run(func(key string) ([]byte, error) {
		value, again := c.read[key]
		if !again {
			var exact bool
			value, exact = c.cache.get(key)
			if !exact {
				c.guessed = append(c.guessed, key)
			}
			c.read[key] = value
		}
		return value, nil
	})
}

// verify runs the batch's statements and then fetches keys. If any differs from what the last run read, it runs the
// transactions again.
func (c *commit) verify(batch *pgx.Batch, keys []string) error {
	h, values, err := c.fetch(c.ctx, c.conn, batch, keys, c.confirmed.latest())
	if err != nil {
		return err
	}
	c.cache.moveTo(h)
	right := true
	for i, key := range keys {
		right = right && bytes.Equal(values[i], c.read[key])
		c.cache.put(key, values[i])
	}
	if len(c.guessed) > 0 {
		c.cache.lastGuessWrong = !right
	}
	c.guessed = c.guessed[:0]
	if !right {
		c.runOnCache()
	}
	return nil
}

// underLock commits while holding the lock. It locks the head's table and not its row, because PostgreSQL grants a
// table's lock strictly in turn, so that no node starves.
func (c *commit) underLock() error {
	lock, stamp := &pgx.Batch{}, c.cache.head.stamp
	lock.Queue("BEGIN")
	lock.Queue("LOCK TABLE wsrgate_head IN EXCLUSIVE MODE")
	err := c.verify(lock, slices.Collect(maps.Keys(c.read)))
	c.cache.contended = c.cache.head.stamp != stamp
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
		return c.confirm(c.ctx, c.cache.head)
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

// runExactly runs the transactions and fetches each unknown key as they ask for it. It is for transactions that stop
// at the first missing key, and so would reveal only one more key with each run on the cache. They mostly read
// neighbouring keys, so it reads ahead.
func (c *commit) runExactly() (err error) {
	c.guessed = c.guessed[:0]
	c.writes = c.run(func(key string) ([]byte, error) {
		if value, exact := c.cache.get(key); exact || err != nil {
			return value, err
		}
		c.cache.put(key, nil)
		var k, v []byte
		rows, _ := c.conn.Query(c.ctx, `SELECT key, value FROM (SELECT * FROM wsrgate_keys WHERE key >= $1 ORDER BY key LIMIT 128) ahead
			WHERE key = $1 OR octet_length(value) < 4096`, rowKey(key))
		if _, err = pgx.ForEachRow(rows, []any{&k, &v}, func() error {
			k, v := fromRow(k, v)
			c.cache.put(string(k), v)
			return nil
		}); err != nil {
			c.cache.moveTo(head{})
		}
		value, _ := c.cache.get(key)
		return value, err
	})
	return err
}

func isLockTimeout(err error) bool {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	return ok && refusal.Code == "55P03"
}

// evictStalled ends the session of a node that holds the lock and has gone quiet. None of the server's timeouts can do
// this, because none runs while the server waits for the rest of a pipeline, or for room to send an answer.
func (d *DB) evictStalled(ctx context.Context) {
	evicted, err := d.maintenancePool.Exec(ctx, `SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
		WHERE relation = 'wsrgate_head'::regclass AND database = datid AND granted AND mode IN ('ExclusiveLock', 'RowExclusiveLock')
		AND wait_event_type = 'Client' AND state_change < clock_timestamp() - interval '`+stallTimeout+`' * 0.9`)
	if err == nil && evicted.RowsAffected() > 0 {
		d.log.Warn("another node stalled in the middle of a commit, and its session was ended")
	}
}
