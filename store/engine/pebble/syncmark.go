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
	syncMarkFile = "HAS-LOG"
	syncMarkSize = 16
	// logTrailer is the most bytes that can follow a log's last record: padding, and the mark of the log's end. Every
	// record is longer than this, so allowing for it cannot hide a lost record.
	logTrailer = 18 + 11
)

var errLogLost = errors.New("commits that were confirmed are missing")

// A syncMark is the file HAS-LOG, which says which write-ahead log was synced last, and up to what length. It lets
// Open notice that acknowledged writes are gone. Pebble alone would not: it takes a missing log for an empty one, and
// a log that is cut short or damaged near its end for a write that never finished.
//
// The file is written after each sync of the log, and is never synced itself. So it adds no wait to a commit, and
// after a power cut it may say less than was synced, but never more. It is absent after a clean stop, and during
// recovery, when Pebble has no log for a moment.
type syncMark struct {
	fs  vfs.FS
	dir string

	mu      sync.Mutex
	file    vfs.File
	content [syncMarkSize]byte
}

func (m *syncMark) path() string { return m.fs.PathJoin(m.dir, syncMarkFile) }

// checkAndRemove fails if the log is shorter than the last run's HAS-LOG says, which means that acknowledged writes
// are gone. Otherwise it removes the file, ready for recovery. Names are the files in the store's folder.
func (m *syncMark) checkAndRemove(names []string) error {
	if !slices.Contains(names, syncMarkFile) {
		return nil
	}
	// Take Pebble's lock first, so as not to remove the file of a store that another process has open.
	lock, err := m.fs.Lock(m.fs.PathJoin(m.dir, "LOCK"))
	if err != nil {
		return err
	}
	if err = m.check(); err == nil {
		err = m.remove()
	}
	return errors.Join(err, lock.Close())
}

func (m *syncMark) check() error {
	file, err := m.fs.Open(m.path())
	if err != nil {
		return err
	}
	var content [syncMarkSize]byte
	if _, err = io.ReadFull(file, content[:]); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		content, err = [syncMarkSize]byte{}, nil // the file's content was lost in a power cut
	}
	logs, errScan := wal.Scan(wal.Dir{FS: m.fs, Dirname: m.dir})
	if err := errors.Join(err, errScan, file.Close()); err != nil {
		return err
	}
	number, synced := wal.NumWAL(binary.BigEndian.Uint64(content[:])), int64(binary.BigEndian.Uint64(content[8:]))
	if len(logs) == 0 || logs[len(logs)-1].Num < number {
		return fmt.Errorf("%w: the .log file that held the latest is gone", errLogLost)
	}
	log, ok := logs.Get(number)
	if !ok {
		return nil // a newer log exists, so this one was flushed to tables and deleted
	}
	readable, err := readableLength(log)
	if err == nil && readable+logTrailer < synced {
		err = fmt.Errorf("%w: %s.log had %d bytes, and only %d can be read", errLogLost, number, synced, readable)
	}
	return err
}

// readableLength returns where a log's last whole record ends.
func readableLength(log wal.LogicalLog) (int64, error) {
	r := log.OpenForRead()
	for {
		_, at, err := r.NextRecord()
		// record.IsInvalidRecord would not do here, because it misses the wrapped error that a flipped bit causes.
		if errors.Is(err, io.EOF) || errors.Is(err, record.ErrUnexpectedEOF) || errors.Is(err, record.ErrInvalidChunk) ||
			errors.Is(err, record.ErrZeroedChunk) || pebble.IsCorruptionError(err) {
			return at.Physical, r.Close()
		} else if err != nil {
			return 0, errors.Join(err, r.Close())
		}
	}
}

// begin creates the file. It is called once Pebble has finished recovery.
func (m *syncMark) begin() error {
	file, err := m.fs.Create(m.path(), vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	m.mu.Lock()
	m.file = file
	m.mu.Unlock()
	return syncDir(m.fs, m.dir)
}

// update records that a log has been synced up to a length.
func (m *syncMark) update(log wal.NumWAL, synced int64) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.file == nil {
		return nil
	}
	binary.BigEndian.PutUint64(m.content[:], uint64(log))
	binary.BigEndian.PutUint64(m.content[8:], uint64(synced))
	_, err := m.file.WriteAt(m.content[:], 0)
	return err
}

// end removes the file. It is called at a clean stop, once everything in the log has been flushed to tables.
func (m *syncMark) end() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	file := m.file
	m.file = nil
	return errors.Join(file.Close(), m.remove())
}

func (m *syncMark) remove() error { return errors.Join(m.fs.Remove(m.path()), syncDir(m.fs, m.dir)) }
