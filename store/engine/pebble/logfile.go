package pebble

import (
	"errors"

	"github.com/cockroachdb/errors/oserror"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/wal"
)

const (
	preallocateSize = 1 << 20
	// Nothing is preallocated after a commit larger than smallCommit, because writing its own bytes takes most of its
	// time.
	smallCommit = 128 << 10
)

var zeros [preallocateSize]byte

// preallocatingFS writes zeros ahead of the end of each write-ahead log. A sync that only overwrites those need not
// also store the file's size and extents, and takes half the time. Without this, Pebble gains that only once it has
// full-sized logs to reuse. Each sync is also recorded in the syncMark.
type preallocatingFS struct {
	vfs.FS
	syncMark *syncMark
}

func (fs preallocatingFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := fs.FS.Create(name, category)
	number, _, isLog := wal.ParseLogFilename(fs.PathBase(name))
	if err != nil || !isLog {
		return file, err
	}
	return &preallocatedLog{File: file, syncMark: fs.syncMark, number: number}, nil
}

func (fs preallocatingFS) ReuseForWrite(old, name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := fs.FS.ReuseForWrite(old, name, category)
	if oserror.IsNotExist(err) {
		return fs.Create(name, category) // flushAndDropLogs has removed it
	}
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	number, _, _ := wal.ParseLogFilename(fs.PathBase(name)) // only logs are reused
	return &preallocatedLog{File: file, syncMark: fs.syncMark, number: number, size: info.Size()}, nil
}

func (fs preallocatingFS) Unwrap() vfs.FS { return fs.FS }

type preallocatedLog struct {
	vfs.File
	syncMark              *syncMark
	number                wal.NumWAL
	size, written, synced int64
}

func (l *preallocatedLog) Write(p []byte) (int, error) {
	n, err := l.File.Write(p)
	l.written += int64(n)
	return n, err
}

func (l *preallocatedLog) SyncData() error {
	if l.written > l.size && l.written-l.synced <= smallCommit {
		if _, err := l.WriteAt(zeros[:], l.written); err != nil {
			return err
		}
		l.size = l.written + preallocateSize
	}
	if err := l.File.SyncData(); err != nil {
		return err
	}
	l.synced = l.written
	return l.syncMark.update(l.number, l.synced)
}
