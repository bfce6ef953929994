package budget

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
)

// ErrNoDisk means that a body which memory has no room for could not be written to a temporary file.
var ErrNoDisk = errors.New("there is no room for the message just now")

// A Buffer keeps a body while it crosses the network: in memory if there is room, and otherwise in a temporary file.
// It never waits for memory. It must be closed.
type Buffer struct {
	budget *Budget
	// respectsReserve is for a body that would add to the store, and so should not take the disk's last room.
	respectsReserve bool

	data    []byte
	charged int64 // of the budget's buffered bytes
	file    *os.File
	size    int64
}

// Buffer returns an empty buffer.
func (a *Account) Buffer() Buffer { return Buffer{budget: a.budget} }

// IntakeBuffer returns an empty buffer that does not use the disk while that is low.
func (a *Account) IntakeBuffer() Buffer { return Buffer{budget: a.budget, respectsReserve: true} }

// charge reports whether the buffer may have so many bytes in memory. Buffers get a sixteenth of the limit, and each an eighth of that.
func (b *Buffer) charge(size int64) bool {
	all, more := b.budget.limit/16, size-b.charged
	switch {
	case size <= Free || more <= 0:
		return true
	case size > all/8:
		return false
	case b.budget.buffered.Add(more) > all:
		b.budget.buffered.Add(-more)
		return false
	}
	b.charged = size
	return true
}

func (b *Buffer) dropMemory() {
	if b.charged > 0 {
		b.budget.buffered.Add(-b.charged)
	}
	b.data, b.charged = nil, 0
}

// Write implements io.Writer. It takes all of p or none.
func (b *Buffer) Write(p []byte) (int, error) {
	if needed := len(b.data) + len(p); b.file == nil && needed > cap(b.data) {
		room := max(needed, 2*cap(b.data))
		if b.charge(int64(room)) {
			b.data = append(make([]byte, 0, room), b.data...)
		} else if err := b.spill(); err != nil {
			return 0, err
		}
	}
	if b.file == nil {
		b.data = append(b.data, p...)
	} else if err := b.writeFile(b.file, p, b.size); err != nil {
		return 0, err
	}
	b.size += int64(len(p))
	return len(p), nil
}

// spill moves the content to a file. The file has no name, so that nothing is left of it after a crash.
func (b *Buffer) spill() error {
	file, err := os.CreateTemp(b.budget.dir, "buffer-*.tmp")
	if err != nil {
		return fmt.Errorf("%w: %w", ErrNoDisk, err)
	}
	_ = os.Remove(file.Name()) // if this fails, the file only stays behind
	if err := b.writeFile(file, b.data, 0); err != nil {
		return errors.Join(err, file.Close())
	}
	b.file = file
	b.dropMemory()
	return nil
}

func (b *Buffer) writeFile(file *os.File, p []byte, at int64) (err error) {
	if b.respectsReserve {
		err = b.budget.diskRoom()
	}
	if err == nil {
		_, err = file.WriteAt(p, at)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrNoDisk, err)
	}
	return nil
}

// Keep fills an empty buffer with bytes that the caller no longer changes.
func (b *Buffer) Keep(data []byte) error {
	if b.charge(int64(len(data))) {
		b.data, b.size = data, int64(len(data))
		return nil
	}
	_, err := b.Write(data)
	return err
}

// maxRecycled is the size up to which the memory of one request's body is used again for another's.
const maxRecycled = 128 << 10

var recycled = sync.Pool{New: func() any { return new([]byte) }}

// Fill reads a body into an empty buffer. Its length is negative if that is not known, and it then reads one byte past limit at most.
func (b *Buffer) Fill(r io.Reader, length, limit int64) error {
	if err := b.budget.CheckSize(length); err != nil {
		return err
	}
	if length >= 0 && b.charge(length) {
		b.data, b.size = b.allocate(int(length)), length
		_, err := io.ReadFull(r, b.data)
		return err
	}
	if _, err := io.Copy(b, io.LimitReader(r, min(limit, b.budget.MaxMessage())+1)); err != nil {
		return err
	}
	return b.budget.CheckSize(b.size)
}

func (b *Buffer) allocate(length int) []byte {
	if b.respectsReserve && length <= maxRecycled {
		if room := *recycled.Get().(*[]byte); cap(room) >= length {
			return room[:length]
		}
	}
	return make([]byte, length)
}

// Size returns how many bytes have been written.
func (b *Buffer) Size() int64 { return b.size }

// Reader returns a reader of the whole content.
func (b *Buffer) Reader() io.Reader {
	if b.file == nil {
		return bytes.NewReader(b.data)
	}
	return io.NewSectionReader(b.file, 0, b.size)
}

// Load reserves memory to work on the content, and returns it.
func (b *Buffer) Load(ctx context.Context, a *Account) ([]byte, error) {
	if err := a.Reserve(ctx, b.size); err != nil {
		return nil, err
	}
	if b.file == nil {
		return b.data[:b.size:b.size], nil
	}
	data := make([]byte, b.size)
	if _, err := b.file.ReadAt(data, 0); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNoDisk, err)
	}
	b.Close()
	return data, nil
}

// Close frees the buffer. What Load returned stays valid. It may be called again.
func (b *Buffer) Close() {
	b.dropMemory()
	if b.file != nil {
		_ = b.file.Close() // nothing in it is needed any more
		b.file = nil
	}
}

// Recycle is Close for a buffer whose content nobody refers to any more.
func (b *Buffer) Recycle() {
	if b.data != nil && cap(b.data) <= maxRecycled {
		recycled.Put(new(b.data))
	}
	b.Close()
}
