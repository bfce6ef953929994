package service

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"wsrgate/gateway/config"
	"wsrgate/store/engine/postgres"
	"wsrgate/store/message"
)

// The request is removed from its queue on the strength of one commit, so that commit must survive a crash and a failover.
const (
	// setUpSession sets synchronous_commit even where it is right already, so that a reload of the server cannot lower it.
	// Warnings must reach us, because one is the only sign of a commit that the standby has not confirmed.
	setUpSession = `
		SELECT set_config('synchronous_commit', CASE WHEN level IN ('off', 'local') THEN 'on' ELSE level END, false),
			set_config('client_min_messages', 'warning', false)
		FROM current_setting('synchronous_commit') AS level`

	// insertRow returns the setting fsync, and writes nothing if that is off.
	//
	// A retry finds its key, and adds no row. But the first attempt may not have reached the standby yet, and a commit
	// that writes nothing waits for no standby. So a retry writes the throw-away key $15, which the next clean-up deletes.
	// The write-ahead log is one sequence: when the standby has that key, it has the row too.
	insertRow = `
		WITH server AS (SELECT current_setting('fsync')::boolean AS fsync),
		fresh AS (INSERT INTO %[2]s (key) SELECT $1::text FROM server WHERE fsync ON CONFLICT DO NOTHING RETURNING key),
		added AS (
			INSERT INTO %[1]s (key, message_id, correlation_id, type, reply_to, priority, sent_at, properties,
				body_type, content_type, text, bytes, attachments, header_blocks)
			SELECT key, nullif($2, ''), nullif($3, ''), nullif($4, ''), nullif($5, ''), $6, $7, $8, $9, nullif($10, ''), $11, $12, $13, $14 FROM fresh),
		retried AS (INSERT INTO %[2]s (key, seen_at) SELECT $15::text, '-infinity' FROM server WHERE fsync AND NOT EXISTS (SELECT FROM fresh))
		SELECT fsync FROM server`

	// confirmRow is what insertRow does on a retry. It leaves the table of messages alone, so not even a statement-level trigger fires.
	confirmRow = `INSERT INTO %[2]s (key, seen_at) SELECT $2::text, '-infinity' FROM %[2]s WHERE key = $1`
)

var (
	errFsyncOff    = errors.New("the database has fsync off, so a power cut would lose its rows: set it to on")
	errUnconfirmed = errors.New("the row is committed, but the synchronous standby has not confirmed it")
)

// An sqlAdapter is an asynchronous service behind a PostgreSQL table.
type sqlAdapter struct {
	table string // as the configuration spells it
	pool  func() (*pgxpool.Pool, error)
	// tables is nil until a call has found or made them, and again when one may have been dropped.
	tables  atomic.Pointer[sqlTables]
	cleaner *keyCleaner
}

func newSQL(c *config.SQLService, connections int) (*sqlAdapter, error) {
	settings, err := pgxpool.ParseConfig(c.URL)
	if err != nil {
		return nil, err
	}
	settings.MaxConns = int32(connections)
	settings.ConnConfig.Password = cmp.Or(c.Password.Value(), settings.ConnConfig.Password)
	// By default the server takes our UTF-8 for the database's own encoding.
	settings.ConnConfig.RuntimeParams["client_encoding"] = "UTF8"
	settings.ConnConfig.OnNotice = postgres.NoteWarning
	settings.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, setUpSession)
		return err
	}
	a := &sqlAdapter{
		table: c.Table,
		pool:  sync.OnceValues(func() (*pgxpool.Pool, error) { return pgxpool.NewWithConfig(context.Background(), settings) }),
	}
	a.cleaner = &keyCleaner{settings: settings.ConnConfig, tables: a.tables.Load}
	return a, nil
}

func (a *sqlAdapter) Synchronous() bool { return false }

func (a *sqlAdapter) Close() {
	a.cleaner.close()
	if pool, err := a.pool(); err == nil {
		pool.Close()
	}
}

func (a *sqlAdapter) Call(ctx context.Context, request *Request) (*Response, error) {
	values, err := row(request)
	if err != nil {
		return nil, &Failure{Err: err}
	}
	pool, err := a.pool()
	if err != nil {
		return nil, Outage(err)
	}
	conn, err := pool.Acquire(ctx)
	if err != nil {
		return nil, Outage(err)
	}
	defer conn.Release()
	tables := a.tables.Load()
	if tables == nil {
		tables, err = openTables(ctx, conn.Conn(), a.table)
		if err != nil {
			return nil, Outage(err)
		}
		a.tables.Store(tables)
		a.cleaner.start()
	}

	var fsync bool
	warned := postgres.WatchWarnings(conn.Conn().PgConn())
	if err := conn.QueryRow(ctx, tables.format(insertRow), append(values, rand.Text())...).Scan(&fsync); err != nil {
		if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.Code == undefinedTable {
			a.tables.Store(nil)
		}
		return nil, classifySQL(err)
	}
	if !fsync {
		return nil, Outage(errFsyncOff)
	}
	if warned() != nil {
		if err := confirm(ctx, conn.Conn(), tables, request.Key); err != nil {
			return nil, err
		}
	}
	return &Response{Outcome: Empty}, nil
}

// confirm waits for the standby again after a warning, which may have come from a trigger or from a cancelled wait.
// The row has been committed by then, so any error leaves the outcome unclear.
func confirm(ctx context.Context, conn *pgx.Conn, tables *sqlTables, key string) error {
	warned := postgres.WatchWarnings(conn.PgConn())
	result, err := conn.Exec(ctx, tables.format(confirmRow), key, rand.Text())
	if err != nil {
		return fmt.Errorf("%w: %w", errUnconfirmed, err)
	}
	if warned() != nil || result.RowsAffected() == 0 {
		return errUnconfirmed
	}
	return nil
}

// SQLSTATE codes, from appendix A of PostgreSQL's manual.
const (
	foreignKeyViolation   = "23503"
	insufficientPrivilege = "42501"
	undefinedTable        = "42P01"
)

// classifySQL says who is to blame for an error from insertRow. What it returns unchanged leaves the outcome unclear.
func classifySQL(err error) error {
	if _, unprepared := errors.AsType[*pgconn.PrepareError](err); unprepared || pgconn.SafeToRetry(err) {
		return Outage(err)
	}
	// Only the severity ERROR says that the statement was rolled back. A session that is lost or terminated may have committed first.
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || refusal.SeverityUnlocalized != "ERROR" {
		return err
	}
	switch refusal.Code {
	case insufficientPrivilege, undefinedTable:
		return Outage(err)
	case foreignKeyViolation: // the row that it refers to may yet arrive
		return &Failure{Err: err, Fault: &message.Body{}}
	}
	switch refusal.Code[:2] {
	case "08", "25", "28", "3D", "3F", "53", "57", "58": // connection, read-only, login, database, schema, resources, operator, system
		return Outage(err)
	case "22", "23", "54": // bad data, a constraint, a limit
		return Rejection(err)
	case "P0": // a trigger's exception
		return &Failure{Err: err, Fault: &message.Body{}}
	}
	return err
}
