package store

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

	"wsrgate/store/codec"
	"wsrgate/store/engine"
)

// unfinishedRestore stands in the place of the format until a restore's last commit, so that Open refuses the store.
const unfinishedRestore = "(unfinished restore)"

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
	meta   meta
}

// Restore fills a backend that is empty, or that holds only an unfinished restore.
// Whatever goes wrong, it leaves nothing that Open accepts.
func Restore(ctx context.Context, backend engine.Backend, backup io.Reader, now time.Time) (BackupInfo, error) {
	r := &restoration{backend: backend, claim: []byte(unfinishedRestore + rand.Text())}
	if err := r.begin(); err != nil {
		return BackupInfo{}, err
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
	if r.meta.Serial > uint64(info.Taken.UnixNano()) {
		r.meta.Serial += 1 << 36 // they had run ahead of the clock, and went on one by one
	}
	r.meta.Serial = max(r.meta.Serial, uint64(now.UnixNano()))
	r.pending.Keys = append(r.pending.Keys, engine.Write{Key: keyMeta, Value: codec.Encode(&r.meta, 64)}, engine.Write{Key: keyFormat, Value: r.format})
	return info, r.commit(r.claim)
}

func (r *restoration) begin() error {
	var format []byte
	used := false
	err := r.backend.View(func(snap engine.Snapshot) (err error) {
		format, err = snap.Get(keyFormat)
		return cmp.Or(err, snap.Scan(everything(), func(_, _ []byte) bool {
			used = true
			return false
		}))
	})
	switch {
	case err != nil:
		return err
	case strings.HasPrefix(string(format), unfinishedRestore):
		r.pending.Dropped = []engine.Span{everything()}
	case used:
		return ErrNotEmpty
	}
	r.pending.Keys = []engine.Write{{Key: keyFormat, Value: r.claim}}
	return r.commit(format)
}

func (r *restoration) add(key, value []byte) error {
	k, value := string(key), bytes.Clone(value)
	switch {
	case k == keyFormat:
		r.format = value
		return nil
	case k == keyMeta:
		return decode(k, value, &r.meta)
	case strings.HasPrefix(k, keySender):
		var sender storedSender
		if err := decode(k, value, &sender); err != nil {
			return err
		}
		sender.CloseGroups()
		for _, g := range sender.Groups {
			for i := range g.Flights {
				g.Flights[i].Unknown++ // it may have been sent again since the backup
			}
		}
		value = codec.Encode(&sender, len(value)+16)
	}
	r.pending.Keys = append(r.pending.Keys, engine.Write{Key: k, Value: value})
	if r.bytes += len(k) + len(value) + 64; r.bytes < 4<<20 {
		return nil
	}
	return r.commit(r.claim)
}

// commit writes what is pending, unless someone else has changed the format's value.
func (r *restoration) commit(format []byte) error {
	var failure error
	err := r.backend.Commit(func(get engine.Getter) *engine.Writes {
		var stored []byte
		if stored, failure = get(keyFormat); failure == nil && !bytes.Equal(stored, format) {
			failure = errors.New("another process has begun to use the store")
		}
		if failure != nil {
			return &engine.Writes{}
		}
		return &r.pending
	})
	r.pending, r.bytes = engine.Writes{}, 0
	return cmp.Or(err, failure)
}
