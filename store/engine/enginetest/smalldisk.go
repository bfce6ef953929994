package enginetest

import (
	"maps"
	"math/rand/v2"
	"sync"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// A SmallDisk is a file system in memory that runs out of space.
type SmallDisk struct {
	*vfs.MemFS

	mu        sync.Mutex
	free      int64
	allocated map[string]int64 // by file name
}

// NewSmallDisk returns an empty disk of so many bytes.
func NewSmallDisk(size int64) *SmallDisk {
	return &SmallDisk{MemFS: vfs.NewCrashableMem(), free: size, allocated: map[string]int64{}}
}

// SetFree stands for another program that takes space or gives it back.
func (d *SmallDisk) SetFree(bytes int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.free = bytes
}

// Free returns the bytes that are free.
func (d *SmallDisk) Free() int64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.free
}

// AfterKill returns a copy of the disk, as a process that was killed now would leave it.
func (d *SmallDisk) AfterKill() *SmallDisk {
	d.mu.Lock()
	defer d.mu.Unlock()
	files := d.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 100, RNG: rand.New(rand.NewPCG(0, 0))})
	return &SmallDisk{MemFS: files, free: d.free, allocated: maps.Clone(d.allocated)}
}

// GetDiskUsage implements vfs.FS.
func (d *SmallDisk) GetDiskUsage(string) (vfs.DiskUsage, error) {
	return vfs.DiskUsage{AvailBytes: uint64(d.Free())}, nil
}

// Create implements vfs.FS.
func (d *SmallDisk) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	d.release(name)
	file, err := d.MemFS.Create(name, category)
	return d.limit(name, file, err)
}

// OpenReadWrite implements vfs.FS.
func (d *SmallDisk) OpenReadWrite(name string, category vfs.DiskWriteCategory, o ...vfs.OpenOption) (vfs.File, error) {
	file, err := d.MemFS.OpenReadWrite(name, category, o...)
	return d.limit(name, file, err)
}

// ReuseForWrite implements vfs.FS.
func (d *SmallDisk) ReuseForWrite(old, name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := d.MemFS.ReuseForWrite(old, name, category)
	d.move(old, name)
	return d.limit(name, file, err)
}

// Rename implements vfs.FS.
func (d *SmallDisk) Rename(old, name string) error {
	d.move(old, name)
	return d.MemFS.Rename(old, name)
}

// Remove implements vfs.FS.
func (d *SmallDisk) Remove(name string) error {
	d.release(name)
	return d.MemFS.Remove(name)
}

func (d *SmallDisk) release(name string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.free += d.allocated[name]
	delete(d.allocated, name)
}

func (d *SmallDisk) move(old, name string) {
	d.release(name)
	d.mu.Lock()
	defer d.mu.Unlock()
	d.allocated[name] = d.allocated[old]
	delete(d.allocated, old)
}

// allocate gives a file space up to end.
func (d *SmallDisk) allocate(name string, end int64) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	more := max(end-d.allocated[name], 0)
	if more > d.free {
		return syscall.ENOSPC
	}
	d.free -= more
	d.allocated[name] += more
	return nil
}

func (d *SmallDisk) limit(name string, file vfs.File, err error) (vfs.File, error) {
	if err != nil {
		return nil, err
	}
	return &limitedFile{File: file, disk: d, name: name}, nil
}

type limitedFile struct {
	vfs.File
	disk   *SmallDisk
	name   string
	offset int64
}

func (f *limitedFile) Write(p []byte) (int, error) {
	if err := f.disk.allocate(f.name, f.offset+int64(len(p))); err != nil {
		return 0, err
	}
	f.offset += int64(len(p))
	return f.File.Write(p)
}

func (f *limitedFile) WriteAt(p []byte, offset int64) (int, error) {
	if err := f.disk.allocate(f.name, offset+int64(len(p))); err != nil {
		return 0, err
	}
	return f.File.WriteAt(p, offset)
}

func (f *limitedFile) Preallocate(offset, length int64) error {
	return f.disk.allocate(f.name, offset+length)
}
