package pebble

import (
	"errors"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	fillAhead = 1 << 20
	// A commit larger than smallCommit spends its time on its own bytes, and gains nothing.
	smallCommit = 128 << 10
)

var zeros [fillAhead]byte

// filledLogs writes zeros ahead of a log's end. A sync that only overwrites need not also store the file's
// size and extents, and takes half the time. Pebble gets that only once it has full-sized logs to reuse.
type filledLogs struct{ vfs.FS }

func (fs filledLogs) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := fs.FS.Create(name, category)
	if err != nil || !logFile.MatchString(fs.PathBase(name)) {
		return file, err
	}
	return &filledLog{File: file}, nil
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
	return &filledLog{File: file, size: info.Size()}, nil
}

func (fs filledLogs) Unwrap() vfs.FS { return fs.FS }

type filledLog struct {
	vfs.File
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
	l.synced = l.written
	return l.File.SyncData()
}
