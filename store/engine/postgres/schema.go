package postgres

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// schemaVersion is that of the tables. What the keys mean has a version of its own, in the store.
const schemaVersion = 2

// The room left in each page lets a counter be rewritten in place, with no new index entry.
// Truncation is off because it locks the whole table.
const schemaSQL = `
	CREATE TABLE wsrgate_keys (key bytea PRIMARY KEY, value bytea COMPRESSION lz4 NOT NULL)
		WITH (fillfactor = 90, vacuum_truncate = off, toast.vacuum_truncate = off);
	CREATE TABLE wsrgate_head (id int PRIMARY KEY, schema int NOT NULL, commits bigint NOT NULL, stamp bigint NOT NULL)
		WITH (vacuum_truncate = off);
	CREATE TABLE wsrgate_fence (id int PRIMARY KEY, count bigint NOT NULL) WITH (vacuum_truncate = off);
	INSERT INTO wsrgate_head VALUES (1, %d, 0, 1);
	INSERT INTO wsrgate_fence VALUES (1, 0)`

// upgradeFrom1 renames a column that each of release 0.1.0's reads and writes names. That release checks the
// versions only when it starts, so this is what stops a node which is still running from writing the old format.
const upgradeFrom1 = `ALTER TABLE wsrgate_head RENAME COLUMN version TO commits; UPDATE wsrgate_head SET schema = 2`

// prepare creates the tables, or brings them up to date. Nodes that start together take turns.
func (d *DB) prepare(ctx context.Context) error {
	return pgx.BeginFunc(ctx, d.maintenancePool, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, `SET LOCAL lock_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = '10s';
			SELECT pg_advisory_xact_lock(hashtext('wsrgate schema'))`); err != nil {
			return err
		}
		var exists bool
		var s settings
		// Not to_regclass, whose cache may not yet have what another node created while we waited.
		err := tx.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_class WHERE relname = 'wsrgate_head' AND pg_table_is_visible(oid)), `+settingsSQL).
			Scan(&exists, &s.fsync, &s.commit, &s.standbys)
		if err == nil && !exists {
			_, err = tx.Exec(ctx, fmt.Sprintf(schemaSQL, schemaVersion))
		}
		if err != nil {
			return err
		}
		if s.standbys == "" {
			d.log.Warn("PostgreSQL has no synchronous standby: the loss of its disk, or a failover, would lose acknowledged messages")
		}
		var version int
		err = tx.QueryRow(ctx, `SELECT schema, 'wsrgate_' || tableoid FROM wsrgate_head WHERE id = 1`).Scan(&version, &d.channel)
		if version > schemaVersion {
			return fmt.Errorf("its tables have version %d, and this release reads up to version %d: run a newer wsrgate", version, schemaVersion)
		}
		if version == 1 {
			_, err = tx.Exec(ctx, upgradeFrom1)
		}
		return err
	})
}

// maxKey is the most bytes of a key that go in the index. A longer key is cut there and followed by its hash, and the
// whole key is stored in front of the value. So keys that share their first maxKey bytes sort in no useful order among
// themselves.
const maxKey = 2500

func rowKey(key string) []byte {
	if len(key) <= maxKey {
		return []byte(key)
	}
	sum := sha256.Sum256([]byte(key))
	return append([]byte(key[:maxKey]), sum[:]...)
}

func rowKeys(keys []string) [][]byte {
	rows := make([][]byte, len(keys))
	for i, key := range keys {
		rows[i] = rowKey(key)
	}
	return rows
}

func rowValue(key string, value []byte) []byte {
	if len(key) <= maxKey {
		return value
	}
	return append(append(binary.BigEndian.AppendUint32(nil, uint32(len(key))), key...), value...)
}

// fromRow undoes rowKey and rowValue.
func fromRow(key, value []byte) (_, _ []byte) {
	if len(key) <= maxKey || value == nil {
		return key, value
	}
	end := 4 + binary.BigEndian.Uint32(value)
	return value[4:end], value[end:]
}
