package pebble

import (
	"errors"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/wal"
)

const (
	fillAhead = 1 << 20
	// A commit larger than smallCommit spends its time on its own bytes, and gains nothing.
	smallCommit = 128 << 10
)

var zeros [fillAhead]byte

// filledLogs writes zeros ahead of a log's end. A sync that only overwrites need not also store the file's
// size and extents, and takes half the time. Pebble gets that only once it has full-sized logs to reuse.
// It also tells the witness of each sync.
type filledLogs struct {
	vfs.FS
	witness *witness
}

func (fs filledLogs) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := fs.FS.Create(name, category)
	number, _, isLog := wal.ParseLogFilename(fs.PathBase(name))
	if err != nil || !isLog {
		return file, err
	}
	return &filledLog{File: file, witness: fs.witness, number: number}, nil
}

func (fs filledLogs) ReuseForWrite(old, name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := fs.FS.ReuseForWrite(old, name, category)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	number, _, _ := wal.ParseLogFilename(fs.PathBase(name)) // only logs are reused
	return &filledLog{File: file, witness: fs.witness, number: number, size: info.Size()}, nil
}

func (fs filledLogs) Unwrap() vfs.FS { return fs.FS }

type filledLog struct {
	vfs.File
	witness               *witness
	number                wal.NumWAL
	size, written, synced int64
}

func (l *filledLog) Write(p []byte) (int, error) {
	n, err := l.File.Write(p)
	l.written += int64(n)
	return n, err
}

func (l *filledLog) SyncData() error {
	if l.written > l.size && l.written-l.synced <= smallCommit {
		if _, err := l.WriteAt(zeros[:], l.written); err != nil {
			return err
		}
		l.size = l.written + fillAhead
	}
	if err := l.File.SyncData(); err != nil {
		return err
	}
	l.synced = l.written
	return l.witness.saw(l.number, l.synced)
}
