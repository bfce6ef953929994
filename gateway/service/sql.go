package service

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"wsrgate/gateway/config"
	"wsrgate/store/message"
)

// In these, %[1]s is the table of messages. %[2]s has the keys that have been
// seen, so that a retry adds no row even after a consumer has deleted the first.
const (
	createTables = `
		CREATE TABLE IF NOT EXISTS %[1]s (
			seq bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, key text NOT NULL,
			message_id text, correlation_id text, type text, reply_to text, priority smallint NOT NULL,
			sent_at timestamptz NOT NULL, properties json NOT NULL, body_type text NOT NULL, content_type text,
			text text, bytes bytea, attachments json, header_blocks text[]);
		CREATE TABLE IF NOT EXISTS %[2]s (key text PRIMARY KEY, seen_at timestamptz NOT NULL DEFAULT now())`
	insertRow = `
		WITH fresh AS (INSERT INTO %[2]s (key) VALUES ($1) ON CONFLICT DO NOTHING RETURNING key)
		INSERT INTO %[1]s (key, message_id, correlation_id, type, reply_to, priority, sent_at, properties,
			body_type, content_type, text, bytes, attachments, header_blocks)
		SELECT key, nullif($2, ''), nullif($3, ''), nullif($4, ''), nullif($5, ''), $6, $7, $8, $9, nullif($10, ''), $11, $12, $13, $14 FROM fresh`
	forgetKeys = `DELETE FROM %[2]s WHERE seen_at < now() - interval '30 days'`
)

// An sqlAdapter is an asynchronous service behind a PostgreSQL table.
type sqlAdapter struct {
	table, keys string // quoted
	pool        func() (*pgxpool.Pool, error)
	// tendAt is the Unix time from which a call first sees to the tables.
	tendAt atomic.Int64
}

func newSQL(c *config.SQLService, connections int) (*sqlAdapter, error) {
	settings, err := pgxpool.ParseConfig(c.URL)
	if err != nil {
		return nil, err
	}
	settings.MaxConns = int32(connections)
	settings.ConnConfig.Password = cmp.Or(c.Password.Value(), settings.ConnConfig.Password)
	// The request is removed on the strength of this commit.
	settings.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, `SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'`)
		return err
	}
	quote := func(name string) string { return pgx.Identifier(strings.Split(name, ".")).Sanitize() }
	return &sqlAdapter{
		table: quote(c.Table), keys: quote(c.Table + "_keys"),
		pool: sync.OnceValues(func() (*pgxpool.Pool, error) { return pgxpool.NewWithConfig(context.Background(), settings) }),
	}, nil
}

func (a *sqlAdapter) Synchronous() bool { return false }

func (a *sqlAdapter) Close() {
	if pool, err := a.pool(); err == nil {
		pool.Close()
	}
}

func (a *sqlAdapter) statement(format string) string { return fmt.Sprintf(format, a.table, a.keys) }

func (a *sqlAdapter) Call(ctx context.Context, request *Request) (*Response, error) {
	values, err := row(request)
	if err != nil {
		return nil, &Failure{Err: err}
	}
	pool, err := a.pool()
	if err == nil && time.Now().Unix() >= a.tendAt.Load() {
		err = pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error { return a.tend(ctx, tx) })
		if err == nil {
			a.tendAt.Store(time.Now().Add(time.Hour).Unix())
		}
	}
	if err != nil {
		return nil, err
	}
	if _, err = pool.Exec(ctx, a.statement(insertRow), values...); err == nil {
		return &Response{Outcome: Empty}, nil
	}
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		switch refusal.Code[:2] {
		case "22", "23", "54", "P0": // bad data, a constraint, a limit, a trigger's exception
			return nil, &Failure{Err: err, Fault: &message.Body{}}
		case "42": // a table may have been dropped
			a.tendAt.Store(0)
		}
	}
	return nil, err
}

// tend makes the tables that are missing, and forgets old keys. Where both exist, it needs no right to create any.
func (a *sqlAdapter) tend(ctx context.Context, tx pgx.Tx) error {
	var exist bool
	_, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock(hashtext($1))`, a.keys) // two at once would both create
	if err == nil {
		err = tx.QueryRow(ctx, `SELECT to_regclass($1) IS NOT NULL AND to_regclass($2) IS NOT NULL`, a.table, a.keys).Scan(&exist)
	}
	if err == nil && !exist {
		_, err = tx.Exec(ctx, a.statement(createTables))
	}
	if err == nil {
		_, err = tx.Exec(ctx, a.statement(forgetKeys))
	}
	return err
}

// row returns the parameters of insertRow.
func row(r *Request) ([]any, error) {
	type property struct {
		Type  string `json:"type"`
		Value string `json:"value"`
	}
	type attachment struct {
		ContentID   string   `json:"content_id"`
		ContentType string   `json:"content_type"`
		Headers     []string `json:"headers,omitempty"`
		Data        []byte   `json:"bytes"`
	}
	properties := map[string]property{}
	for _, p := range r.Properties.Without(message.PropServiceName, message.PropReplyToQueue) {
		properties[p.Name] = property{p.Value.Kind().String(), p.Value.String()}
	}
	propertiesJSON, err := json.Marshal(properties, json.Deterministic(true))
	var attachmentsJSON []byte
	if err == nil && len(r.Attachments) > 0 {
		var list []attachment
		for _, a := range r.Attachments {
			list = append(list, attachment(a))
		}
		attachmentsJSON, err = json.Marshal(list)
	}
	var blocks []string
	for _, block := range r.Blocks {
		blocks = append(blocks, string(block))
	}
	var text *string
	contentType, data := content(&r.Body)
	// PostgreSQL's text cannot hold U+0000.
	if t := r.BodyType; (t == message.Text || t == message.Map || t == message.Stream) && bytes.IndexByte(data, 0) < 0 {
		text, data = new(string(data)), nil
	}
	return []any{
		r.Key, r.ID, r.CorrelationID, r.Type, r.ReplyTo, int16(r.Priority), r.Timestamp, propertiesJSON,
		r.BodyType.String(), contentType, text, data, attachmentsJSON, blocks,
	}, err
}
