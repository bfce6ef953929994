package service

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
)

const (
	cleanUpInterval = time.Hour
	// deleteBatch keeps each transaction short, however many old keys have piled up.
	deleteBatch = 5000

	deleteOldKeys = `DELETE FROM %[2]s WHERE key = ANY (ARRAY(SELECT key FROM %[2]s WHERE seen_at < now() - interval '30 days' LIMIT $1))`
	listIndexes   = `
		SELECT indexrelid::regclass::text, indisvalid FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = indkey[0]
		WHERE indrelid = to_regclass($1) AND attname = 'seen_at' AND indnatts = 1 AND indpred IS NULL ORDER BY indisvalid DESC`
)

// A keyCleaner deletes an sql service's old keys. It has a goroutine and a connection of its own, so that it never delays a call.
type keyCleaner struct {
	settings *pgx.ConnConfig
	tables   func() *sqlTables // which gives nil while they are not known

	starting sync.Once
	stop     context.CancelFunc // nil until it has started
	running  sync.WaitGroup
}

// start cleans up now and then every hour. Later calls do nothing.
func (c *keyCleaner) start() {
	c.starting.Do(func() {
		var ctx context.Context
		ctx, c.stop = context.WithCancel(context.Background())
		c.running.Go(func() {
			for ctx.Err() == nil {
				// Keys that stay too long cost only space, so a failure waits for the next round.
				_ = c.cleanUp(ctx)
				select {
				case <-ctx.Done():
				case <-time.After(cleanUpInterval):
				}
			}
		})
	})
}

// close interrupts a clean-up, and waits for the goroutine. It must not overlap start.
func (c *keyCleaner) close() {
	if c.stop != nil {
		c.stop()
	}
	c.running.Wait()
}

func (c *keyCleaner) cleanUp(ctx context.Context) error {
	tables := c.tables()
	if tables == nil {
		return nil
	}
	conn, err := pgx.ConnectConfig(ctx, c.settings)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	// One gateway cleans up at a time, or it would take another's unfinished index for a leftover. The lock ends with the session.
	var isOurTurn bool
	err = conn.QueryRow(ctx, `SELECT pg_try_advisory_lock(hashtext('clean ' || to_regclass($1)::oid))`, tables.keys).Scan(&isOurTurn)
	if err != nil || !isOurTurn {
		return err
	}
	// A timeout that suits the role's other statements could cut the index short every time.
	if _, err := conn.Exec(ctx, `SET statement_timeout = 0`); err != nil {
		return err
	}
	// Only the table's owner may index it. Without the index, deleting is slower but still works.
	errIndex := indexKeys(ctx, conn, tables)
	for {
		result, err := conn.Exec(ctx, tables.format(deleteOldKeys), deleteBatch)
		if err != nil || result.RowsAffected() < deleteBatch {
			return errors.Join(errIndex, err)
		}
	}
}

// indexKeys indexes seen_at in a table that was made without that index, and blocks no insert meanwhile.
func indexKeys(ctx context.Context, conn *pgx.Conn, tables *sqlTables) error {
	type index struct {
		Name    string // quoted
		IsValid bool
	}
	rows, _ := conn.Query(ctx, listIndexes, tables.keys) // CollectRows reports the error
	indexes, err := pgx.CollectRows(rows, pgx.RowToStructByPos[index])
	if err != nil {
		return err
	}
	for _, i := range indexes {
		if i.IsValid {
			return nil
		}
		// A concurrent build that was interrupted leaves an index that no query uses.
		if _, err := conn.Exec(ctx, `DROP INDEX CONCURRENTLY `+i.Name); err != nil {
			return err
		}
	}
	_, err = conn.Exec(ctx, tables.format(`CREATE INDEX CONCURRENTLY ON %[2]s (seen_at)`))
	return err
}
