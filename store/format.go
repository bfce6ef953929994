package store

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"go.uber.org/zap"

	"wsrgate/store/engine"
	"wsrgate/store/internal/format1"
	"wsrgate/store/internal/keys"
)

// Format is the version of the stored keys and records. A store with a higher one is refused.
const Format = 2

// While a store is not whole, its format is no number, so that every release that cannot finish the job refuses it.
const (
	// UnfinishedRestore starts the format until a restore's last commit.
	UnfinishedRestore = "(unfinished restore)"
	// migrating starts the format during the migration from format 1. The first key that is still to be converted follows, in hex.
	migrating = "2, not yet finished from "
)

// parseFormat refuses a format that this release cannot read.
func parseFormat(what string, stored []byte) (int, error) {
	format, err := strconv.Atoi(string(stored))
	if err != nil || format < 1 || format > Format {
		return 0, fmt.Errorf("the %s has format %.20s, and this release reads up to format %d: run a newer wsrgate", what, stored, Format)
	}
	return format, nil
}

const (
	// migrationBatch bounds the bytes of one commit, and so the memory of the migration.
	migrationBatch = 4 << 20
	// maxResumeKey is the longest key that a batch may end at. PostgreSQL sorts much longer ones by a hash.
	maxResumeKey     = 2000
	progressInterval = 2 * time.Second
)

// migrate brings a backend to the current format, or gives a new one that format.
//
// Each commit converts a run of keys and notes how far it got, so after a crash the next start goes on from
// there. A commit applies only if that note is still as it was read, so nodes that start together share the work.
func migrate(backend engine.Backend, log *zap.Logger) error {
	converted, logged := 0, time.Time{}
	for {
		b, err := convertBatch(backend)
		if err != nil {
			return err
		}
		if b.writes == nil {
			break
		}
		if b.format != nil && time.Since(logged) > progressInterval {
			log.Info("migrating the store; it is safe to stop, and the next start goes on", zap.Int("format", Format), zap.Int("keys_done", converted))
			logged = time.Now()
		}
		applied, err := CommitIfFormat(backend, b.format, b.writes)
		if err != nil {
			return fmt.Errorf("migrating the store to format %d: %w", Format, err)
		}
		if applied {
			converted += len(b.writes.Keys) - 1
		}
	}
	if converted > 0 {
		log.Info("the store has been migrated", zap.Int("format", Format), zap.Int("keys", converted))
	}
	return nil
}

// migrationPoint returns the first key that is still in format 1.
func migrationPoint(stored []byte) (from string, done bool, err error) {
	rest, begun := strings.CutPrefix(string(stored), migrating)
	switch {
	case stored == nil:
		return keys.All().To, false, nil // a new store has nothing to convert
	case begun:
		key, err := hex.DecodeString(rest)
		return string(key), false, err
	case strings.HasPrefix(string(stored), UnfinishedRestore):
		return "", false, errors.New("the store is an unfinished restore: run wsrgate restore again")
	}
	format, err := parseFormat("store", stored)
	return keys.All().From, format == Format, err
}

// A batch is the next step of a migration.
type batch struct {
	// format is the format's value that it rests on.
	format []byte
	// writes has converted keys and the format's next value. It is nil if nothing is left to do.
	writes *engine.Writes
}

func convertBatch(backend engine.Backend) (b batch, err error) {
	err = backend.View(func(snap engine.Snapshot) (err error) {
		b = batch{}
		if b.format, err = snap.Get(keys.Format); err != nil {
			return err
		}
		from, done, err := migrationPoint(b.format)
		if done || err != nil {
			return err
		}
		b.writes = &engine.Writes{}
		next, size := strconv.Itoa(Format), 0
		var damage error
		err = snap.Scan(engine.Span{From: from, To: keys.All().To}, func(key, value []byte) bool {
			var converted []byte
			converted, damage = format1.Convert(string(key), value)
			if converted != nil {
				b.writes.Keys = append(b.writes.Keys, engine.Write{Key: string(key), Value: converted})
			}
			size += len(key) + len(converted) + 64
			if size >= migrationBatch && len(key) <= maxResumeKey {
				next = migrating + hex.EncodeToString(key) + "00"
				return false
			}
			return damage == nil
		})
		b.writes.Keys = append(b.writes.Keys, engine.Write{Key: keys.Format, Value: []byte(next)})
		return errors.Join(err, damage)
	})
	return b, err
}

// CommitIfFormat applies writes to a backend that is not open as a store, unless another process has changed the format's value.
func CommitIfFormat(backend engine.Backend, format []byte, writes *engine.Writes) (applied bool, err error) {
	var errGet error
	err = backend.Commit(func(get engine.Getter) *engine.Writes {
		var stored []byte
		stored, errGet = get(keys.Format)
		applied = errGet == nil && bytes.Equal(stored, format)
		if !applied {
			return &engine.Writes{}
		}
		return writes
	})
	return applied, errors.Join(err, errGet)
}
