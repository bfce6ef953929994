package pebble

import (
	"errors"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	ballastFolder = "ballast"
	ballastPiece  = 1 << 20
)

// A ballast is disk space that the store holds for the day when the disk is full. It is a folder of empty files, each
// with space allocated past its end, so making it writes no data. It is given up a piece at a time, so that a program
// which goes on filling the disk gets little of it.
type ballast struct {
	fs  vfs.FS
	dir string

	mu     sync.Mutex
	pieces []int // the numbers that name the files, in order
	size   atomic.Int64
}

// findBallast returns the ballast that an earlier run left in the store's folder. It writes nothing.
func findBallast(fs vfs.FS, storeDir string) *ballast {
	b := &ballast{fs: fs, dir: fs.PathJoin(storeDir, ballastFolder)}
	names, _ := fs.List(b.dir) // a new store has no such folder
	for _, name := range names {
		if number, err := strconv.Atoi(name); err == nil {
			b.pieces = append(b.pieces, number)
		}
	}
	slices.Sort(b.pieces)
	b.size.Store(int64(len(b.pieces)) * ballastPiece)
	return b
}

func (b *ballast) path(piece int) string { return b.fs.PathJoin(b.dir, strconv.Itoa(piece)) }

func (b *ballast) allocate(piece int) error {
	file, err := b.fs.OpenReadWrite(b.path(piece), vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	return errors.Join(file.Preallocate(0, ballastPiece), file.Close())
}

// reallocate gives the pieces their space again, which they lack if the folder has been copied.
func (b *ballast) reallocate() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, piece := range b.pieces {
		_ = b.allocate(piece) // on a full disk this can fail for a piece that has its space
	}
}

// grow adds pieces until the ballast has the given size or the disk has no more to give.
func (b *ballast) grow(size int64) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	usage, err := b.fs.GetDiskUsage(b.fs.PathDir(b.dir))
	if err != nil {
		return err
	}
	size = min(size, b.size.Load()+int64(usage.AvailBytes))
	for b.size.Load()+ballastPiece <= size {
		piece := 0
		if len(b.pieces) > 0 {
			piece = b.pieces[len(b.pieces)-1] + 1
		} else if err := b.fs.MkdirAll(b.dir, 0o700); err != nil {
			return err
		}
		if err := b.allocate(piece); err != nil {
			return errors.Join(err, b.fs.Remove(b.path(piece)))
		}
		b.pieces = append(b.pieces, piece)
		b.size.Add(ballastPiece)
	}
	return nil
}

// release gives up one piece unless less than keep bytes would be left, and reports whether it did.
func (b *ballast) release(keep int64) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.size.Load()-ballastPiece < keep {
		return false
	}
	last := len(b.pieces) - 1
	_ = b.fs.Remove(b.path(b.pieces[last])) // if that frees nothing, the caller asks for another
	b.pieces = b.pieces[:last]
	b.size.Add(-ballastPiece)
	return true
}
