// Package postgres keeps the store in a PostgreSQL database that several gateways share.
//
// All keys are rows of one table. A second table has a single row, the head, which every commit locks and advances. So
// all nodes see the commits in the same order.
//
// If a commit's wait for the synchronous standby is cut short, PostgreSQL shows it to readers although a failover may
// still lose it. So nothing that was read is passed on until its head is known to be safe: see confirm.
//
// While the database is unreachable every call fails at once, with engine.ErrUnavailable, and work resumes by itself
// when it is back. A commit that was cut off in flight fails with engine.ErrUnknown.
package postgres

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"go.uber.org/zap"

	"wsrgate/store/engine"
)

// exchangeTimeout bounds one exchange with the database. The monitor notices an outage much sooner.
const exchangeTimeout = time.Minute

// A DB is an engine.Backend.
type DB struct {
	// Each kind of work has its own connections, so that none waits for a slower kind.
	commitPool, viewPool, maintenancePool *pgxpool.Pool
	log                                   *zap.Logger
	channel                               string // of this store's notifications
	name                                  string // of this node in them

	uptime         atomic.Pointer[uptime]
	probeNow       chan struct{} // makes the monitor probe the database at once
	confirmed      confirmed
	cache          cache  // the committer's own
	arrays         arrays // the committer's own
	lookups        chan *lookup
	notifier       notifier
	pendingCleanup pendingCleanup

	stop       context.CancelCauseFunc
	background sync.WaitGroup
}

// IsURL reports whether data names a PostgreSQL database.
func IsURL(data string) bool {
	return strings.HasPrefix(data, "postgres://") || strings.HasPrefix(data, "postgresql://")
}

// Open connects to the database at a URL, and creates the tables if it has none. No error quotes the URL.
func Open(url string, log *zap.Logger) (_ *DB, err error) {
	config, err := parse(url)
	if err != nil {
		return nil, err
	}
	d := &DB{log: cmp.Or(log, zap.NewNop()), name: rand.Text(), probeNow: make(chan struct{}, 1), lookups: make(chan *lookup)}
	d.notifier.due, d.confirmed.fencing = make(chan struct{}, 1), make(chan struct{}, 1)
	lifetime, stop := context.WithCancelCause(context.Background())
	d.stop = stop
	d.uptime.Store(newUptime(lifetime))
	pool := func(size int32) *pgxpool.Pool {
		own := config.Copy()
		own.MaxConns, own.MinConns, own.MinIdleConns = size, 0, 0
		p, errPool := pgxpool.NewWithConfig(lifetime, own)
		err = cmp.Or(err, errPool)
		return p
	}
	d.commitPool, d.viewPool, d.maintenancePool = pool(1), pool(6), pool(lookupWorkers+4)
	if err != nil {
		stop(err)
		return nil, err
	}
	ctx, cancel := d.exchange()
	defer cancel()
	if err = d.prepare(ctx); err == nil {
		err = d.fence(ctx)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("opening the store in PostgreSQL: %w", err), d.Close())
	}
	for _, job := range []func(context.Context){d.monitor, d.announce, d.cleanupLoop, func(ctx context.Context) { d.listen(ctx, config.ConnConfig) }} {
		d.background.Go(func() { job(lifetime) })
	}
	for range lookupWorkers {
		d.background.Go(func() { d.serveLookups(lifetime) })
	}
	return d, nil
}

// parse reads the URL. It does not pass on the driver's errors, because those quote the URL, and hide its password
// only if the URL is well formed.
func parse(url string) (*pgxpool.Config, error) {
	const advice = "write it as postgres://user:password@host:port/database?name=value, with any @ / ? # % & inside a part percent-encoded"
	_, rest, _ := strings.Cut(url, "://")
	// Here a piece of the password would be taken for a host or a database, and errors name those.
	if user, after, found := strings.Cut(rest, "@"); found && (strings.ContainsAny(user, "/?#") || strings.Contains(after, "@")) {
		return nil, errors.New("the data URL has an @ that does not end the user and password: " + advice)
	}
	config, err := pgxpool.ParseConfig(url)
	if file, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("the data URL names a file that cannot be read: %w", file)
	} else if err != nil {
		return nil, errors.New("the data URL, or a PG… variable in the environment, is not valid: " + advice)
	}
	c := config.ConnConfig
	c.ConnectTimeout = cmp.Or(c.ConnectTimeout, 2*time.Second)
	c.RuntimeParams["application_name"] = cmp.Or(c.RuntimeParams["application_name"], "wsrgate")
	c.DefaultQueryExecMode = pgx.QueryExecModeCacheStatement
	c.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite // of several hosts, the primary
	c.OnNotice = NoteWarning
	config.AfterConnect = setUpSession
	return config, nil
}

// The best plan for every statement is a scan of the primary key. Other plans are turned off, because the statistics
// of a table that fills and empties would mislead the planner.
const sessionSQL = `
	SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_sort = off; SET enable_hashjoin = off; SET enable_mergejoin = off;
	SET jit = off; SET plan_cache_mode = force_generic_plan; SET max_parallel_workers_per_gather = 0;
	SET default_transaction_isolation = 'read committed'; SET client_min_messages = warning;
	SET statement_timeout = 0; SET lock_timeout = '` + stallTimeout + `'; SET idle_in_transaction_session_timeout = '2min'`

func setUpSession(ctx context.Context, conn *pgx.Conn) error {
	if _, err := conn.Exec(ctx, sessionSQL); err != nil {
		return err
	}
	var s settings
	if err := conn.QueryRow(ctx, "SELECT "+settingsSQL).Scan(&s.fsync, &s.commit, &s.standbys); err != nil {
		return err
	}
	return s.check()
}

// settings are those of the server on which durability depends.
type settings struct{ fsync, commit, standbys string }

const settingsSQL = `current_setting('fsync'), current_setting('synchronous_commit'), current_setting('synchronous_standby_names')`

func (s settings) check() error {
	switch {
	case s.fsync == "off":
		return errors.New("fsync is off, so a power cut would lose acknowledged messages: set it to on")
	case s.commit == "off":
		return errors.New("synchronous_commit is off, so a crash would lose acknowledged messages: set it to on")
	case s.commit == "local" && s.standbys != "":
		return errors.New("synchronous_commit is local, so a failover would lose acknowledged messages: set it to on")
	}
	return nil
}

// Shared implements engine.Backend.
func (d *DB) Shared() bool { return true }

// Claim implements engine.Backend. The database looks after its own disk.
func (d *DB) Claim(int) error { return nil }

// Close implements engine.Backend.
func (d *DB) Close() error {
	d.stop(engine.ErrClosed)
	d.background.Wait()
	for _, p := range d.pools() {
		p.Close()
	}
	return nil
}

func (d *DB) pools() []*pgxpool.Pool {
	return []*pgxpool.Pool{d.commitPool, d.viewPool, d.maintenancePool}
}

// pause waits for the given time or for a wake-up, and reports whether ctx is still live.
func pause(ctx context.Context, length time.Duration, wake <-chan struct{}) bool {
	select {
	case <-ctx.Done():
	case <-wake:
	case <-time.After(length):
	}
	return ctx.Err() == nil
}

func wakeUp(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
