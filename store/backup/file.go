package backup

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"io"
	"slices"
	"time"

	"github.com/klauspost/compress/zstd"

	"wsrgate/store/internal/keys"
	"wsrgate/store/message"
)

// A backup is one Zstandard stream of: backupMagic; the time, in nanoseconds and 8 bytes; each
// key and its value, in key order and each after its length; a zero length; and the SHA-256 of all that.
const (
	backupMagic  = "wsrgate backup 1\n"
	backupWindow = 4 << 20
	// maxBackupField keeps a damaged length from exhausting memory.
	maxBackupField = 4 * message.MaxSize
)

// ErrDamaged refuses a file that is not exactly what Write wrote.
var ErrDamaged = errors.New("the backup is cut off or damaged")

// A backupWriter keeps its first error, which each later call returns.
type backupWriter struct {
	buffer     *bufio.Writer
	compressor *zstd.Encoder
	sum        hash.Hash
}

func newBackupWriter(w io.Writer, taken time.Time) (*backupWriter, error) {
	// One core at most: the gateway is serving meanwhile.
	compressor, err := zstd.NewWriter(w, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(backupWindow))
	if err != nil {
		return nil, err
	}
	b := &backupWriter{compressor: compressor, sum: sha256.New()}
	b.buffer = bufio.NewWriterSize(io.MultiWriter(b.sum, compressor), 64<<10)
	_, err = b.buffer.Write(binary.BigEndian.AppendUint64([]byte(backupMagic), uint64(taken.UnixNano())))
	return b, err
}

func (b *backupWriter) field(data []byte) error {
	_, _ = b.buffer.Write(binary.AppendUvarint(b.buffer.AvailableBuffer(), uint64(len(data))))
	_, err := b.buffer.Write(data)
	return err
}

// finish is called only when every key has been written: without its checksum, a backup is refused.
func (b *backupWriter) finish() error {
	if err := cmp.Or(b.field(nil), b.buffer.Flush()); err != nil {
		return err
	}
	_, err := b.compressor.Write(b.sum.Sum(nil))
	return cmp.Or(err, b.compressor.Close())
}

// A backupReader sums what it reads. After an error it reads nothing.
type backupReader struct {
	in      *bufio.Reader
	sum     hash.Hash
	scratch [binary.MaxVarintLen64]byte
	err     error
}

func (b *backupReader) take(into []byte, n int) []byte {
	if b.err != nil {
		return nil
	}
	into = slices.Grow(into[:0], n)[:n]
	_, b.err = io.ReadFull(b.in, into)
	b.sum.Write(into)
	return into
}

func (b *backupReader) field(into []byte) []byte {
	var n uint64
	if b.err == nil {
		n, b.err = binary.ReadUvarint(b.in)
	}
	b.sum.Write(binary.AppendUvarint(b.scratch[:0], n))
	if n > maxBackupField {
		b.err = fmt.Errorf("it has a value of %d bytes", n)
	}
	return b.take(into, int(n))
}

// readBackup visits each key and value, which last only for the call. They can be trusted only once it has returned no error.
func readBackup(r io.Reader, visit func(key, value []byte) error) (taken time.Time, err error) {
	decompressor, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(backupWindow))
	if err != nil {
		return taken, err
	}
	defer decompressor.Close()
	b := &backupReader{in: bufio.NewReaderSize(decompressor, 64<<10), sum: sha256.New()}
	head := b.take(nil, len(backupMagic)+8)
	switch {
	case errors.Is(b.err, zstd.ErrMagicMismatch) || b.err == nil && !bytes.HasPrefix(head, []byte(backupMagic)):
		return taken, fmt.Errorf("%w, or is not one that this release reads", ErrDamaged)
	case b.err == nil:
		taken = time.Unix(0, int64(keys.LastNumber(head)))
	}
	var key, value []byte
	for key = b.field(key); len(key) > 0 && b.err == nil; key = b.field(key) {
		value = b.field(value)
		if b.err == nil {
			if err := visit(key, value); err != nil {
				return taken, err
			}
		}
	}
	if want := b.sum.Sum(nil); !bytes.Equal(want, b.take(nil, len(want))) && b.err == nil {
		b.err = errors.New("its checksum does not match")
	}
	if b.err == nil {
		if _, err := b.in.ReadByte(); err != io.EOF {
			b.err = cmp.Or(err, errors.New("something follows its end"))
		}
	}
	if b.err != nil {
		return taken, fmt.Errorf("%w: %w", ErrDamaged, b.err)
	}
	return taken, nil
}
