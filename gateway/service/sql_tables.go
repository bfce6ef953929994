package service

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
)

// sqlTables has the quoted names of an sql service's tables.
type sqlTables struct {
	messages string
	// keys has the keys that have been seen, so that a retry adds no row even after a consumer has deleted the first.
	keys string
}

func tablesNamed(name string) *sqlTables {
	quote := func(name string) string { return pgx.Identifier(strings.Split(name, ".")).Sanitize() }
	return &sqlTables{messages: quote(name), keys: quote(name + "_keys")}
}

// format fills in a statement, in which %[1]s is the table of messages and %[2]s is that of keys.
func (t *sqlTables) format(statement string) string {
	return fmt.Sprintf(statement, t.messages, t.keys)
}

const (
	createMessages = `
		CREATE TABLE IF NOT EXISTS %[1]s (
			seq bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, key text NOT NULL,
			message_id text, correlation_id text, type text, reply_to text, priority smallint NOT NULL,
			sent_at timestamptz NOT NULL, properties json NOT NULL, body_type text NOT NULL, content_type text,
			text text, bytes bytea, attachments json, header_blocks text[])`
	// PostgreSQL names the index, since the table's name may leave no room for a suffix.
	createKeys = `
		CREATE TABLE IF NOT EXISTS %[2]s (key text PRIMARY KEY, seen_at timestamptz NOT NULL DEFAULT now());
		CREATE INDEX ON %[2]s (seen_at)`
)

// openTables finds the tables, and makes those that are missing. Where both exist, it needs no right to create any.
//
// The name is folded to lower case, as PostgreSQL folds one that is not quoted. But a table that has
// the exact spelling is preferred: wsrgate 0.1.0 made such tables, and their consumers read them.
func openTables(ctx context.Context, conn *pgx.Conn, name string) (*sqlTables, error) {
	tables, exact := tablesNamed(strings.ToLower(name)), tablesNamed(name)
	err := pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
		// Without the lock, two sessions would both find a table missing, and one would fail to create it.
		if _, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock(hashtext($1))`, tables.keys); err != nil {
			return err
		}
		hasExact, err := tableExists(ctx, tx, exact.messages)
		if err != nil {
			return err
		}
		if hasExact {
			tables = exact
		}
		if err := createIfMissing(ctx, tx, tables.messages, tables.format(createMessages)); err != nil {
			return err
		}
		return createIfMissing(ctx, tx, tables.keys, tables.format(createKeys))
	})
	return tables, err
}

func tableExists(ctx context.Context, tx pgx.Tx, table string) (exists bool, err error) {
	err = tx.QueryRow(ctx, `SELECT to_regclass($1) IS NOT NULL`, table).Scan(&exists)
	return exists, err
}

func createIfMissing(ctx context.Context, tx pgx.Tx, table, create string) error {
	exists, err := tableExists(ctx, tx, table)
	if err == nil && !exists {
		_, err = tx.Exec(ctx, create)
	}
	return err
}
