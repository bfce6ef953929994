package backup

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"wsrgate/store"
	"wsrgate/store/engine"
	"wsrgate/store/internal/codec"
	"wsrgate/store/internal/keys"
)

// ErrNotEmpty refuses a restore over a store that has been used.
var ErrNotEmpty = errors.New("the store already has data, which a restore would destroy: restore into a new folder or database")

// A restoration fills a backend, in commits of bounded size.
type restoration struct {
	backend engine.Backend
	// claim is the format's value meanwhile. It is random, so that of two restores into one database only the later goes on.
	claim   []byte
	pending engine.Writes
	bytes   int

	format []byte
}

// Restore fills a backend that is empty, or that holds only an unfinished restore.
// Whatever goes wrong, it leaves nothing that store.Open accepts. A backup in an older format is migrated at the first start.
func Restore(ctx context.Context, backend engine.Backend, backup io.Reader, now time.Time) (Info, error) {
	r := &restoration{backend: backend, claim: []byte(store.UnfinishedRestore + rand.Text())}
	if err := r.begin(); err != nil {
		return Info{}, err
	}
	info, err := walkBackup(ctx, backup, r.add)
	if err != nil {
		return info, err
	}
	// Serials follow the clock, so the ids given out since the backup lie between its time and now.
	if now.Before(info.Taken) {
		return info, fmt.Errorf("the backup was taken at %s, which is %v ahead of this machine's clock: set the clock, or message ids could repeat",
			info.Taken.UTC().Format(time.RFC3339), info.Taken.Sub(now).Round(time.Millisecond))
	}
	mark := codec.Encode(&store.Restore{Taken: info.Taken, Done: now}, 32)
	r.pending.Keys = append(r.pending.Keys, engine.Write{Key: keys.Restored, Value: mark}, engine.Write{Key: keys.Format, Value: r.format})
	return info, r.commit(r.claim)
}

func (r *restoration) begin() error {
	var format []byte
	used := false
	err := r.backend.View(func(snap engine.Snapshot) (err error) {
		format, err = snap.Get(keys.Format)
		return cmp.Or(err, snap.Scan(keys.All(), func(_, _ []byte) bool {
			used = true
			return false
		}))
	})
	switch {
	case err != nil:
		return err
	case strings.HasPrefix(string(format), store.UnfinishedRestore):
		r.pending.Dropped = []engine.Span{keys.All()}
	case used:
		return ErrNotEmpty
	}
	r.pending.Keys = []engine.Write{{Key: keys.Format, Value: r.claim}}
	return r.commit(format)
}

func (r *restoration) add(key, value []byte) error {
	k, value := string(key), bytes.Clone(value)
	if k == keys.Format {
		r.format = value
		return nil
	}
	r.pending.Keys = append(r.pending.Keys, engine.Write{Key: k, Value: value})
	r.bytes += len(k) + len(value) + 64
	if r.bytes < 4<<20 {
		return nil
	}
	return r.commit(r.claim)
}

// commit writes what is pending, unless someone else has changed the format's value.
func (r *restoration) commit(format []byte) error {
	applied, err := store.CommitIfFormat(r.backend, format, &r.pending)
	r.pending, r.bytes = engine.Writes{}, 0
	if err == nil && !applied {
		return errors.New("another process has begun to use the store")
	}
	return err
}
