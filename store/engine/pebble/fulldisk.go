package pebble

import (
	"errors"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// failurePause is the wait between a flush or a compaction that failed to write and the next. Pebble has none.
const failurePause = time.Second

// Pebble tells the file system what each file is written for.
const (
	forFlush       vfs.DiskWriteCategory = "pebble-memtable-flush"
	forCompaction  vfs.DiskWriteCategory = "pebble-compaction"
	forBlobRewrite vfs.DiskWriteCategory = "pebble-blob-file-rewrite"
)

func isDiskFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

// fullDiskFS answers a full disk by giving up ballast until the write succeeds. A failed fsync is never repeated,
// because the kernel may have dropped the data.
type fullDiskFS struct {
	vfs.FS
	space *space

	flushFailed, compactionFailed atomic.Bool
}

// retry calls write until it does not find the disk full, or there is no more ballast for it. A compaction can wait, so
// it leaves what commits and flushes need.
func (fs *fullDiskFS) retry(category vfs.DiskWriteCategory, write func() error) error {
	for {
		err := write()
		if err == nil {
			return nil
		}
		var keep int64
		if category == forCompaction || category == forBlobRewrite {
			keep = fs.space.keptFromCompactions()
		}
		fs.space.lookAgain()
		if isDiskFull(err) && fs.space.ballast.release(keep) {
			continue
		}
		if failed := fs.failureFlag(category); failed != nil {
			failed.Store(true)
		}
		return err
	}
}

// failureFlag returns nil for the files that are not written in the background.
func (fs *fullDiskFS) failureFlag(category vfs.DiskWriteCategory) *atomic.Bool {
	switch category {
	case forFlush:
		return &fs.flushFailed
	case forCompaction, forBlobRewrite:
		return &fs.compactionFailed
	}
	return nil
}

func (fs *fullDiskFS) open(category vfs.DiskWriteCategory, open func() (vfs.File, error)) (vfs.File, error) {
	if failed := fs.failureFlag(category); failed != nil && failed.Swap(false) {
		time.Sleep(failurePause)
	}
	file := &fullDiskFile{fs: fs, category: category}
	err := fs.retry(category, func() (err error) {
		file.File, err = open()
		return err
	})
	if err != nil {
		return nil, err
	}
	return file, nil
}

func (fs *fullDiskFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return fs.open(category, func() (vfs.File, error) { return fs.FS.Create(name, category) })
}

func (fs *fullDiskFS) ReuseForWrite(old, name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return fs.open(category, func() (vfs.File, error) { return fs.FS.ReuseForWrite(old, name, category) })
}

func (fs *fullDiskFS) Rename(old, name string) error {
	return fs.retry(vfs.WriteCategoryUnspecified, func() error { return fs.FS.Rename(old, name) })
}

// Remove puts the file's space back in the ballast at once, before whatever is filling the disk can take it.
func (fs *fullDiskFS) Remove(name string) error {
	err := fs.FS.Remove(name)
	if fs.space.isLow() {
		_ = fs.space.growBallast(fs.space.ballastSize()) // reclaimLoop tries again
	}
	return err
}

func (fs *fullDiskFS) Unwrap() vfs.FS { return fs.FS }

type fullDiskFile struct {
	vfs.File
	fs       *fullDiskFS
	category vfs.DiskWriteCategory
}

func (f *fullDiskFile) Write(p []byte) (written int, err error) {
	err = f.fs.retry(f.category, func() error {
		n, err := f.File.Write(p[written:])
		written += n
		return err
	})
	return written, err
}

func (f *fullDiskFile) WriteAt(p []byte, offset int64) (written int, err error) {
	err = f.fs.retry(f.category, func() (err error) {
		written, err = f.File.WriteAt(p, offset)
		return err
	})
	return written, err
}

// Preallocate does nothing on a low disk, where a log must not take space that it may never use.
func (f *fullDiskFile) Preallocate(offset, length int64) error {
	if f.fs.space.isLow() {
		return nil
	}
	return f.File.Preallocate(offset, length)
}
