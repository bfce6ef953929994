package store

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strconv"
	"time"

	"wsrgate/store/engine"
)

// everything spans all keys, each of which starts with a letter. Pebble's own checks trip on an empty bound.
func everything() engine.Span { return engine.Span{From: "\x00", To: "\xff"} }

// Backup writes one snapshot, which holds all that was committed before the
// call, in a form that any engine can restore. It delays no transaction.
func (s *Store) Backup(ctx context.Context, w io.Writer) error {
	begun := false
	return s.engine.View(func(snap engine.Snapshot) error {
		if begun {
			return fmt.Errorf("%w: the snapshot was lost part of the way through", engine.ErrUnavailable)
		}
		begun = true
		out, failure := newBackupWriter(w, s.now())
		if failure != nil {
			return failure
		}
		err := snap.Scan(everything(), func(key, value []byte) bool {
			failure = cmp.Or(out.field(key), out.field(value), ctx.Err())
			return failure == nil
		})
		if err = cmp.Or(failure, err); err != nil {
			return err
		}
		return out.finish()
	})
}

// A BackupInfo describes a backup that is whole.
type BackupInfo struct {
	Taken   time.Time
	StoreID string
	// Messages counts those in queues, and those held for their turn.
	Messages uint64
}

// VerifyBackup reads a backup to its end.
func VerifyBackup(ctx context.Context, r io.Reader) (BackupInfo, error) {
	return walkBackup(ctx, r, func(_, _ []byte) error { return nil })
}

// walkBackup is readBackup for a store that this release can serve, and counts what it holds.
func walkBackup(ctx context.Context, r io.Reader, visit func(key, value []byte) error) (info BackupInfo, err error) {
	var format, identity []byte
	info.Taken, err = readBackup(r, func(key, value []byte) error {
		switch string(key[:1]) {
		case keyRecord, keyHeld:
			info.Messages++
		case keyFormat:
			format = append(format, value...)
		case keyMeta:
			identity = append(identity, value...)
		}
		return cmp.Or(ctx.Err(), visit(key, value))
	})
	if err != nil {
		return info, err
	}
	if n, err := strconv.Atoi(string(format)); err != nil || n > Format {
		return info, fmt.Errorf("the backup has format %.20q, and this release reads up to format %d: run a newer wsrgate", format, Format)
	}
	var m meta
	err = decode(keyMeta, identity, &m)
	info.StoreID = m.ID
	return info, err
}
