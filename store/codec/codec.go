// Package codec gives stored records their bytes.
//
// A record describes its fields once, in a Code method that serves both
// directions. Fields are positional: a new one goes at the end, where older
// records read it as zero.
package codec

import (
	"bytes"
	"encoding/binary"
	"errors"
	"time"
)

// ErrDamaged reports bytes that no release wrote.
var ErrDamaged = errors.New("a stored record is damaged")

// A Record lists its fields to a Coder, always in the same order.
type Record interface {
	Code(c *Coder)
}

// A Coder either writes the fields that it is shown or fills them in.
type Coder struct {
	buf      []byte
	decoding bool
	damaged  bool
	// text is a string copy of the input, made once so that each decoded
	// string is a slice of it and not an allocation.
	text string
	read int // how much of buf has been decoded

	scratch []byte
}

const smallRecord = 4096

// Encode returns the bytes of r. Capacity is a guess at their length.
func Encode(r Record, capacity int) []byte { return Append(make([]byte, 0, capacity), r) }

// Append appends the bytes of r.
func Append(b []byte, r Record) []byte {
	c := Coder{buf: b}
	r.Code(&c)
	return c.buf
}

// Encode is the package's Encode for many small records: it allocates only their bytes.
func (c *Coder) Encode(r Record) []byte {
	*c = Coder{buf: c.scratch[:0]}
	r.Code(c)
	data := bytes.Clone(c.buf)
	if cap(c.buf) <= smallRecord {
		c.scratch = c.buf
	}
	c.buf = nil
	return data
}

// Decode fills r from data. Byte slices in r point into data; strings do not.
func Decode(data []byte, r Record) error {
	var c Coder
	return c.Decode(data, r)
}

// Decode is the package's Decode for loops that would allocate a Coder a turn.
func (c *Coder) Decode(data []byte, r Record) error {
	*c = Coder{buf: data, decoding: true, scratch: c.scratch}
	if len(data) <= smallRecord {
		c.text = string(data)
	}
	r.Code(c)
	whole := !c.damaged && c.read == len(c.buf)
	if c.buf = nil; !whole {
		return ErrDamaged
	}
	return nil
}

// Uint codes an unsigned integer of any width.
func Uint[T ~uint8 | ~uint32 | ~uint64](c *Coder, p *T) {
	if c.decoding {
		*p = T(c.uvarint())
	} else {
		c.buf = binary.AppendUvarint(c.buf, uint64(*p))
	}
}

// Int codes a signed integer of any width.
func Int[T ~int | ~int64](c *Coder, p *T) {
	if c.decoding {
		u := c.uvarint()
		*p = T(int64(u>>1) ^ -int64(u&1))
	} else {
		c.buf = binary.AppendVarint(c.buf, int64(*p))
	}
}

// Bool codes a boolean.
func (c *Coder) Bool(p *bool) {
	var n uint8
	if *p {
		n = 1
	}
	Uint(c, &n)
	if c.decoding {
		*p = n != 0
	}
}

// Time codes an instant to the microsecond, which unlike the nanosecond
// reaches the year 9999 that senders write for "never".
func (c *Coder) Time(p *time.Time) {
	var micros int64
	if !p.IsZero() {
		micros = p.UnixMicro()
	}
	Int(c, &micros)
	switch {
	case !c.decoding:
	case micros == 0:
		*p = time.Time{}
	default:
		*p = time.UnixMicro(micros).UTC()
	}
}

// Bytes codes a byte slice.
func (c *Coder) Bytes(p *[]byte) {
	if !c.decoding {
		c.buf = append(binary.AppendUvarint(c.buf, uint64(len(*p))), *p...)
	} else if from, to := c.take(); from < to {
		*p = c.buf[from:to:to]
	} else {
		*p = nil
	}
}

// String codes a string.
func String[T ~string](c *Coder, p *T) {
	if !c.decoding {
		c.buf = append(binary.AppendUvarint(c.buf, uint64(len(*p))), *p...)
		return
	}
	if from, to := c.take(); c.text == "" {
		*p = T(c.buf[from:to])
	} else {
		*p = T(c.text[from:to])
	}
}

// List codes a slice, each element through code. Decoding reuses its array.
func List[T any](c *Coder, p *[]T, code func(*T, *Coder)) {
	n := uint64(len(*p))
	Uint(c, &n)
	if !c.decoding {
		for i := range *p {
			code(&(*p)[i], c)
		}
		return
	}
	*p = (*p)[:0]
	for ; n > 0; n-- {
		if c.read == len(c.buf) {
			c.fail()
			return
		}
		var zero T
		*p = append(*p, zero)
		code(&(*p)[len(*p)-1], c)
	}
}

// Skip passes over the rest of a record that is being decoded, and leaves those fields as they were.
func (c *Coder) Skip() { c.read = len(c.buf) }

// uvarint makes no call for a field of one byte, as most are.
func (c *Coder) uvarint() uint64 {
	if i := c.read; i < len(c.buf) && c.buf[i] < 0x80 {
		c.read++
		return uint64(c.buf[i])
	}
	return c.longUvarint()
}

func (c *Coder) longUvarint() uint64 {
	v, n := binary.Uvarint(c.buf[c.read:])
	if c.read += max(n, 0); n <= 0 && c.read < len(c.buf) {
		c.fail()
	}
	return v
}

func (c *Coder) fail() {
	c.damaged = true
	c.Skip()
}

// take passes over a counted run of bytes, and returns where it is.
func (c *Coder) take() (from, to int) {
	n := c.uvarint()
	if n > uint64(len(c.buf)-c.read) {
		c.fail()
		return 0, 0
	}
	c.read += int(n)
	return c.read - int(n), c.read
}
