package postgres

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// A head names the state of all keys after one commit.
type head struct {
	version int64
	// stamp is random. Unlike a version it is not used again when a failover loses an unconfirmed commit.
	stamp int64
	// server is when the server that showed it was started, which tells a primary from its successor.
	server int64
}

const (
	serverSQL = `(date_part('epoch', pg_postmaster_start_time()) * 1e6)::bigint`
	headSQL   = `commits, stamp, ` + serverSQL
)

var (
	errRewound   = errors.New("the database has lost commits that it had confirmed, as after a failover to an asynchronous standby: restart this gateway")
	errFailover  = errors.New("another server has taken over")
	errCancelled = errors.New("the wait for the synchronous standby was cancelled")
)

// confirmed is the latest head known to be on disk, and on the synchronous standby if there is one.
type confirmed struct {
	mu   sync.Mutex
	head head
	// rewound identifies a server that has shown an older head than was confirmed. That server has lost commits, so
	// this node must not use it.
	rewound int64
	// writing is the stamp of this node's latest commit, and written is closed when that has ended.
	writing int64
	written chan struct{}

	// notifiedStamp is a stamp that another node says it has confirmed. Any user of the database can send a
	// notification, but a false one does no harm, because it would have to guess a random stamp.
	notifiedStamp atomic.Int64
	fencing       chan struct{} // full while a reader sets a fence
}

func (c *confirmed) latest() head {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.head
}

func (c *confirmed) advance(h head) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if h.version >= c.head.version {
		c.head = h
	}
}

// check fails if the server has lost commits. That is so if h is older than before, which was already confirmed when h
// was asked for.
func (c *confirmed) check(h, before head) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if h.version < before.version {
		c.rewound = h.server
	}
	if h.server == c.rewound {
		return errRewound
	}
	return nil
}

// covers reports whether h is confirmed. If h is this node's own latest commit, it also returns a channel that is
// closed when that commit ends.
func (c *confirmed) covers(h head) (ok bool, own <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if h.stamp == c.writing {
		own = c.written
	}
	if h.stamp == c.notifiedStamp.Load() && h.version >= c.head.version {
		c.head = h
	}
	return h.server == c.head.server && h.version <= c.head.version || h.stamp == c.head.stamp, own
}

// begin notes a commit that is about to be sent, and returns what to call at its end.
func (c *confirmed) begin(stamp int64) (end func()) {
	written := make(chan struct{})
	c.mu.Lock()
	defer c.mu.Unlock()
	c.writing, c.written = stamp, written
	return func() { close(written) }
}

// confirm returns once a head that was read can no longer be lost. Usually the node that wrote it has already said so.
// Otherwise confirm commits a fence, and one fence serves all the readers that are waiting.
func (d *DB) confirm(ctx context.Context, h head) error {
	c := &d.confirmed
	if ok, own := c.covers(h); ok {
		return nil
	} else if own != nil {
		pause(ctx, time.Second, own)
	}
	select {
	case c.fencing <- struct{}{}:
		defer func() { <-c.fencing }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if ok, _ := c.covers(h); ok {
		return nil
	}
	if err := d.fence(ctx); err != nil {
		return err
	}
	if ok, _ := c.covers(h); !ok {
		return errFailover
	}
	return nil
}

// fence commits a dummy write. The write-ahead log is one sequence, so once that write has reached the standby, so has
// every commit that was visible before it.
func (d *DB) fence(ctx context.Context) error {
	conn, err := d.maintenancePool.Acquire(ctx)
	if err != nil {
		return err
	}
	defer conn.Release()
	var h head
	var s settings
	before, warned := d.confirmed.latest(), WatchWarnings(conn.Conn().PgConn())
	err = conn.QueryRow(ctx, `WITH fence AS (UPDATE wsrgate_fence SET count = count + 1 WHERE id = 1 RETURNING id)
		SELECT `+headSQL+`, `+settingsSQL+` FROM wsrgate_head JOIN fence USING (id)`).
		Scan(&h.version, &h.stamp, &h.server, &s.fsync, &s.commit, &s.standbys)
	if err == nil {
		err = errors.Join(warned(), s.check(), d.confirmed.check(h, before))
	}
	if err == nil {
		d.confirmed.advance(h)
	}
	return err
}

// NoteWarning is a connection's OnNotice. A commit whose wait for the standby is cancelled reports success, with only a warning.
// Its code is the general one and its text is translated, so every warning counts.
func NoteWarning(conn *pgconn.PgConn, n *pgconn.Notice) {
	if n.SeverityUnlocalized == "WARNING" && conn.CustomData() != nil {
		conn.CustomData()["warned"] = true
	}
}

// WatchWarnings returns a function that fails if there has been a warning since this call.
func WatchWarnings(conn *pgconn.PgConn) (warned func() error) {
	clear(conn.CustomData())
	return func() error {
		if len(conn.CustomData()) > 0 {
			return errCancelled
		}
		return nil
	}
}
