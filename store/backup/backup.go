// Package backup copies a running store to a stream, and fills a new store from one.
//
// A backup is one snapshot of the keys, and any engine can restore it. One that
// is cut off or damaged in any byte is refused. A restore that fails leaves
// nothing that can be served, and can be run again.
package backup

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"time"

	"wsrgate/store"
	"wsrgate/store/engine"
	"wsrgate/store/internal/keys"
)

// Write writes one snapshot, which holds all that was committed before the
// call, in a form that any engine can restore. It delays no transaction.
func Write(ctx context.Context, s *store.Store, w io.Writer) error {
	begun := false
	return s.View(func(snap engine.Snapshot) error {
		if begun {
			return fmt.Errorf("%w: the snapshot was lost part of the way through", engine.ErrUnavailable)
		}
		begun = true
		out, failure := newBackupWriter(w, s.Now())
		if failure != nil {
			return failure
		}
		err := snap.Scan(keys.All(), func(key, value []byte) bool {
			failure = cmp.Or(out.field(key), out.field(value), ctx.Err())
			return failure == nil
		})
		if err = cmp.Or(failure, err); err != nil {
			return err
		}
		return out.finish()
	})
}

// An Info describes a backup that is whole.
type Info struct {
	Taken   time.Time
	StoreID string
	// Messages counts those in queues, and those held for their turn.
	Messages uint64
}

// Verify reads a backup to its end.
func Verify(ctx context.Context, r io.Reader) (Info, error) {
	return walkBackup(ctx, r, func(_, _ []byte) error { return nil })
}

// walkBackup is readBackup for a store that this release can serve, and counts what it holds.
func walkBackup(ctx context.Context, r io.Reader, visit func(key, value []byte) error) (info Info, err error) {
	var inventory store.Inventory
	info.Taken, err = readBackup(r, func(key, value []byte) error {
		inventory.Add(key, value)
		return cmp.Or(ctx.Err(), visit(key, value))
	})
	if err != nil {
		return info, err
	}
	info.Messages = inventory.Messages
	info.StoreID, err = inventory.StoreID()
	return info, err
}
