// Package codec gives stored records their bytes, in the wire format of Protocol Buffers.
//
// A record describes its fields once, in a Code method that serves both
// directions. Each field has a number, and Code lists them in rising order. A
// field that is zero is not written, one that is missing reads as zero, and one
// that is not known is skipped. So any record, nested or not, can gain or lose a
// field, as long as no number is ever given a new meaning.
//
// Bytes that cannot be read give ErrDamaged, and never a panic.
package codec

import (
	"bytes"
	"errors"
	"math"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
)

// ErrDamaged reports bytes that no release wrote.
var ErrDamaged = errors.New("a stored record is damaged")

// A Record lists its fields to a Coder.
type Record interface {
	Code(c *Coder)
}

// A Field is a field's number.
type Field = protowire.Number

// noField comes after every field. It stands for the end of a record that is being decoded.
const noField Field = math.MaxInt32

// A Coder either writes the fields that it is shown or fills them in.
type Coder struct {
	buf      []byte
	decoding bool
	damaged  bool
	// text is a string copy of the input, made once so that each decoded
	// string is a slice of it and not an allocation.
	text string
	// The record being decoded ends at end. Its next field has this number and type, and a value that starts at read.
	read, end int
	field     Field
	fieldType protowire.Type

	scratch []byte
}

const smallRecord = 4096

// Encode returns the bytes of r. Capacity is a guess at their length.
func Encode(r Record, capacity int) []byte { return Append(make([]byte, 0, capacity), r) }

// Append appends the bytes of r.
func Append(b []byte, r Record) []byte {
	c := Coder{buf: b}
	r.Code(&c)
	if len(c.buf) == len(b) {
		return AppendEmpty(b)
	}
	return c.buf
}

// AppendEmpty appends a record whose fields are all zero. An engine stores no empty value, so it is one field that no record has.
func AppendEmpty(b []byte) []byte {
	return append(protowire.AppendTag(b, 1000, protowire.VarintType), 0)
}

// Encode is the package's Encode for many small records: it allocates only their bytes.
func (c *Coder) Encode(r Record) []byte {
	*c = Coder{buf: c.scratch[:0]}
	r.Code(c)
	if len(c.buf) == 0 {
		c.buf = AppendEmpty(c.buf)
	}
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
	*c = Coder{buf: data, end: len(data), decoding: true, scratch: c.scratch}
	if len(data) <= smallRecord {
		c.text = string(data)
	}
	c.advance()
	r.Code(c)
	c.skipTo(noField)
	c.buf = nil
	if c.damaged {
		return ErrDamaged
	}
	return nil
}

// Uint codes an unsigned integer of any width.
func Uint[T ~uint8 | ~uint32 | ~uint64](c *Coder, f Field, p *T) {
	if c.decoding {
		*p = T(c.readVarint(f))
	} else {
		c.writeVarint(f, uint64(*p))
	}
}

// Int codes a signed integer of any width.
func Int[T ~int | ~int64](c *Coder, f Field, p *T) {
	if c.decoding {
		*p = T(protowire.DecodeZigZag(c.readVarint(f)))
	} else {
		c.writeVarint(f, protowire.EncodeZigZag(int64(*p)))
	}
}

// Bool codes a boolean.
func Bool(c *Coder, f Field, p *bool) {
	if c.decoding {
		*p = c.readVarint(f) != 0
	} else {
		c.writeVarint(f, protowire.EncodeBool(*p))
	}
}

// Time codes an instant to the microsecond, which unlike the nanosecond
// reaches the year 9999 that senders write for "never".
func Time(c *Coder, f Field, p *time.Time) {
	if !c.decoding {
		if !p.IsZero() {
			c.writeVarint(f, protowire.EncodeZigZag(p.UnixMicro()))
		}
		return
	}
	*p = time.Time{}
	if micros := protowire.DecodeZigZag(c.readVarint(f)); micros != 0 {
		*p = time.UnixMicro(micros).UTC()
	}
}

// Bytes codes a byte slice.
func Bytes(c *Coder, f Field, p *[]byte) {
	if !c.decoding {
		if len(*p) > 0 {
			c.buf = protowire.AppendBytes(protowire.AppendTag(c.buf, f, protowire.BytesType), *p)
		}
		return
	}
	*p = nil
	if from, to := c.readBytes(f); from < to {
		*p = c.buf[from:to:to]
	}
}

// String codes a string.
func String[T ~string](c *Coder, f Field, p *T) {
	if !c.decoding {
		if len(*p) > 0 {
			c.buf = protowire.AppendString(protowire.AppendTag(c.buf, f, protowire.BytesType), string(*p))
		}
		return
	}
	from, to := c.readBytes(f)
	if c.text == "" {
		*p = T(c.buf[from:to])
	} else {
		*p = T(c.text[from:to])
	}
}

// Nested codes a record inside another.
func Nested[T any](c *Coder, f Field, p *T, code func(*T, *Coder)) {
	if c.decoding {
		readNested(c, f, p, code)
		return
	}
	start := len(c.buf)
	if writeNested(c, f, p, code) == 0 {
		c.buf = c.buf[:start]
	}
}

// List codes a slice, each element as a nested record. Decoding reuses its array.
func List[T any](c *Coder, f Field, p *[]T, code func(*T, *Coder)) {
	if !c.decoding {
		for i := range *p {
			writeNested(c, f, &(*p)[i], code)
		}
		return
	}
	*p = (*p)[:0]
	for c.seek(f, protowire.BytesType) {
		var zero T
		*p = append(*p, zero)
		readNested(c, f, &(*p)[len(*p)-1], code)
	}
}

// Strings codes a list of strings.
func Strings(c *Coder, f Field, p *[]string) {
	List(c, f, p, func(s *string, c *Coder) { String(c, 1, s) })
}

// Skip passes over the rest of a record that is being decoded, and leaves those fields as they were.
func (c *Coder) Skip() { c.read, c.field = c.end, noField }

func (c *Coder) writeVarint(f Field, v uint64) {
	if v != 0 {
		c.buf = protowire.AppendVarint(protowire.AppendTag(c.buf, f, protowire.VarintType), v)
	}
}

// writeNested leaves one byte for the length, and moves the content along if the length needs more.
func writeNested[T any](c *Coder, f Field, p *T, code func(*T, *Coder)) (length int) {
	c.buf = append(protowire.AppendTag(c.buf, f, protowire.BytesType), 0)
	start := len(c.buf)
	code(p, c)
	length = len(c.buf) - start
	if more := protowire.SizeVarint(uint64(length)) - 1; more > 0 {
		c.buf = append(c.buf, make([]byte, more)...)
		copy(c.buf[start+more:], c.buf[start:start+length])
	}
	protowire.AppendVarint(c.buf[:start-1], uint64(length))
	return length
}

func readNested[T any](c *Coder, f Field, p *T, code func(*T, *Coder)) {
	from, to := c.readBytes(f)
	read, end, field, fieldType := c.read, c.end, c.field, c.fieldType
	c.read, c.end = from, to
	c.advance()
	code(p, c)
	c.skipTo(noField)
	c.read, c.end, c.field, c.fieldType = read, end, field, fieldType
}

// advance reads the tag of the next field.
func (c *Coder) advance() {
	if c.read == c.end {
		c.field = noField
		return
	}
	var n int
	c.field, c.fieldType, n = protowire.ConsumeTag(c.buf[c.read:c.end])
	if c.consume(n) && c.field == noField {
		c.fail()
	}
}

// consume takes the length that a protowire function returns, which is negative for an error.
func (c *Coder) consume(n int) bool {
	if n < 0 {
		c.fail()
		return false
	}
	c.read += n
	return true
}

func (c *Coder) fail() {
	c.damaged = true
	c.Skip()
}

// skipTo passes over the fields before f, which this release does not know.
func (c *Coder) skipTo(f Field) {
	for c.field < f {
		c.consume(protowire.ConsumeFieldValue(c.field, c.fieldType, c.buf[c.read:c.end]))
		c.advance()
	}
}

// seek reports whether the next field is f.
func (c *Coder) seek(f Field, t protowire.Type) bool {
	if c.field < f {
		c.skipTo(f)
	}
	if c.field == f && c.fieldType != t {
		c.fail()
	}
	return c.field == f
}

func (c *Coder) readVarint(f Field) uint64 {
	if c.field > f || !c.seek(f, protowire.VarintType) {
		return 0
	}
	v, n := protowire.ConsumeVarint(c.buf[c.read:c.end])
	c.consume(n)
	c.advance()
	return v
}

// readBytes returns where a field's content is.
func (c *Coder) readBytes(f Field) (from, to int) {
	if c.field > f || !c.seek(f, protowire.BytesType) {
		return 0, 0
	}
	content, n := protowire.ConsumeBytes(c.buf[c.read:c.end])
	c.consume(n)
	to = c.read
	c.advance()
	return to - len(content), to
}
