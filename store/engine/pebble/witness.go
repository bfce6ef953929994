package pebble

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/record"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/wal"
)

const (
	witnessFile = "HAS-LOG"
	witnessSize = 16
	// logTrailer is the most that follows a log's last record: padding, and the mark of its end. Any record is longer.
	logTrailer = 18 + 11
)

var errLogLost = errors.New("commits that were confirmed are missing")

// A witness is a file that says which log was synced last, and how far. Pebble would take a
// missing log for an empty one, and one that is cut short or damaged near its end for a write that never finished.
//
// It is written after each sync and never synced itself, so it costs no wait and never claims too much.
// It is absent after a clean stop, and during recovery, when Pebble has no log for a moment.
type witness struct {
	fs  vfs.FS
	dir string

	mu   sync.Mutex
	file vfs.File
	note [witnessSize]byte
}

func (w *witness) path() string { return w.fs.PathJoin(w.dir, witnessFile) }

// hear refuses a store whose logs hold less than the last run saw, and otherwise dismisses that run's witness.
// Names are the files in the folder.
func (w *witness) hear(names []string) error {
	if !slices.Contains(names, witnessFile) {
		return nil
	}
	// A store that another process has open must keep the file.
	lock, err := w.fs.Lock(w.fs.PathJoin(w.dir, "LOCK"))
	if err != nil {
		return err
	}
	if err = w.check(); err == nil {
		err = w.remove()
	}
	return errors.Join(err, lock.Close())
}

func (w *witness) check() error {
	file, err := w.fs.Open(w.path())
	if err != nil {
		return err
	}
	var note [witnessSize]byte
	if _, err = io.ReadFull(file, note[:]); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		note, err = [witnessSize]byte{}, nil // a power cut took it
	}
	logs, errScan := wal.Scan(wal.Dir{FS: w.fs, Dirname: w.dir})
	if err := errors.Join(err, errScan, file.Close()); err != nil {
		return err
	}
	number, synced := wal.NumWAL(binary.BigEndian.Uint64(note[:])), int64(binary.BigEndian.Uint64(note[8:]))
	if len(logs) == 0 || logs[len(logs)-1].Num < number {
		return fmt.Errorf("%w: the .log file that held the latest is gone", errLogLost)
	}
	log, ok := logs.Get(number)
	if !ok {
		return nil // it had been flushed
	}
	sound, err := soundLength(log)
	if err == nil && sound+logTrailer < synced {
		err = fmt.Errorf("%w: %s.log had %d bytes, and only %d can be read", errLogLost, number, synced, sound)
	}
	return err
}

// soundLength returns where a log's last whole record ends.
func soundLength(log wal.LogicalLog) (int64, error) {
	r := log.OpenForRead()
	for {
		_, at, err := r.NextRecord()
		// Not record.IsInvalidRecord, which misses the wrapped error of a flipped bit.
		if errors.Is(err, io.EOF) || errors.Is(err, record.ErrUnexpectedEOF) || errors.Is(err, record.ErrInvalidChunk) ||
			errors.Is(err, record.ErrZeroedChunk) || pebble.IsCorruptionError(err) {
			return at.Physical, r.Close()
		} else if err != nil {
			return 0, errors.Join(err, r.Close())
		}
	}
}

// begin follows recovery.
func (w *witness) begin() error {
	file, err := w.fs.Create(w.path(), vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	w.mu.Lock()
	w.file = file
	w.mu.Unlock()
	return syncDir(w.fs, w.dir)
}

func (w *witness) saw(log wal.NumWAL, synced int64) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.file == nil {
		return nil
	}
	binary.BigEndian.PutUint64(w.note[:], uint64(log))
	binary.BigEndian.PutUint64(w.note[8:], uint64(synced))
	_, err := w.file.WriteAt(w.note[:], 0)
	return err
}

// end is for when nothing lives only in the log.
func (w *witness) end() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	file := w.file
	w.file = nil
	return errors.Join(file.Close(), w.remove())
}

func (w *witness) remove() error { return errors.Join(w.fs.Remove(w.path()), syncDir(w.fs, w.dir)) }
