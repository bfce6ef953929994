// Package format1 converts the values of store format 1, which release 0.1.0 wrote, to format 2.
//
// Format 1 wrote a record's fields one after another, with no numbers. Format 2
// numbers them, from 1 and in the same order, and keeps the keys. So this
// package needs only each record's list of fields, and none of the code that
// gives them meaning. A value that does not fit its list gives codec.ErrDamaged.
package format1

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/klauspost/compress/s2"
	"google.golang.org/protobuf/encoding/protowire"

	"wsrgate/store/internal/codec"
	"wsrgate/store/internal/keys"
	"wsrgate/store/message"
)

// The records of format 1. Booleans, times and integers are all numbers, and are written the same in both formats.
var (
	property = fields{text, number, number, text}
	header   = fields{text, text, text, text, number, number, number, number, text, number, list(property)}
	body     = fields{number, text, text, list(property), list(fields{text, text, list(fields{text}), text}), list(fields{text}), text}
	record   = fields{
		number, nested(header), text, text, number, text, caller, number, // from the serial to IsReply
		number, number, number, number, number, number, number, text, text, // from Arrived to DeadFrom
		number, number, number, number, number, number, number,
	}
	held       = fields{text, text, text, nested(record)}
	event      = fields{number, text, text, text, text, number, text, text, text, text}
	meta       = fields{text, number, number, number}
	queueState = append(numbers(23), list(fields{number}))
	changePage = fields{number, list(numbers(4))}
	callResult = fields{text, nested(body)}
	step       = fields{text, stepResult, number}
	note       = fields{number, text}
	answerNote = fields{number, embedded(callResult)}

	ranges = list(numbers(2))
	group  = fields{
		text, number, number, number, number, number, number, ranges, ranges, ranges, list(fields{number}), list(fields{number, text}),
		number, number, number, text, number, ifSequence(fields{text, text, text, number, number}),
	}
	flight   = fields{number, number, number, number, number, number, number, number, text, text}
	outGroup = fields{
		text, text, text, number, number, text, number, number, number, number, number, list(flight),
		ifSequence(fields{text, number, text, number, number, number, number, number, text, number, number, number, number}),
	}
	sender = fields{number, number, list(outGroup)}

	byKind = map[string]fields{
		keys.Changes: changePage, keys.Group: group, keys.Event: event, keys.Meta: meta, keys.Step: step, keys.Order: numbers(2), keys.Record: record,
		keys.Note: note, keys.Sender: sender, keys.Queue: queueState, keys.Shares: numbers(1), keys.Usage: numbers(2), keys.Held: held,
	}
)

// packedMark starts a body whose rest is an S2 block, in both formats.
const packedMark = 0x7F

// Convert returns a key's value in format 2. It returns nil for a value that is the same in both.
func Convert(key string, value []byte) (converted []byte, err error) {
	layout := byKind[key[:1]]
	switch {
	case strings.HasPrefix(key, keys.Body):
		converted, err = convertBody(value)
	case strings.HasPrefix(key, keys.Note+"a"):
		converted, err = answerNote.convert(value)
	case layout != nil:
		converted, err = layout.convert(value)
	}
	return converted, codec.AtKey(key, err)
}

func convertBody(value []byte) ([]byte, error) {
	block, packed := bytes.CutPrefix(value, []byte{packedMark})
	if !packed {
		return body.convert(value)
	}
	if size, err := s2.DecodedLen(block); err != nil || size > 2*message.MaxSize {
		return nil, codec.ErrDamaged
	}
	plain, err := s2.Decode(nil, block)
	if err != nil {
		return nil, codec.ErrDamaged
	}
	plain, err = body.convert(plain)
	return append([]byte{packedMark}, s2.Encode(nil, plain)...), err
}

// A field reads one field of format 1, and appends it to out under a number.
type field func(in *reader, out []byte, n codec.Field) []byte

type fields []field

func (layout fields) convert(value []byte) ([]byte, error) {
	in := &reader{rest: value}
	out := layout.append(in, make([]byte, 0, len(value)+64), 1)
	switch {
	case in.damaged || len(in.rest) > 0:
		return nil, codec.ErrDamaged
	case len(out) == 0:
		return codec.AppendEmpty(out), nil
	}
	return out, nil
}

func (layout fields) append(in *reader, out []byte, first codec.Field) []byte {
	for i, f := range layout {
		out = f(in, out, first+codec.Field(i))
	}
	return out
}

type reader struct {
	rest    []byte
	damaged bool
}

// varint returns zero at the end of the value, where format 1 could lack its last fields.
func (in *reader) varint() uint64 {
	if len(in.rest) == 0 {
		return 0
	}
	v, n := protowire.ConsumeVarint(in.rest)
	if n < 0 {
		in.rest, in.damaged = nil, true
		return 0
	}
	in.rest = in.rest[n:]
	return v
}

func (in *reader) bytes() []byte {
	n := in.varint()
	if n > uint64(len(in.rest)) {
		in.rest, in.damaged = nil, true
		return nil
	}
	content := in.rest[:n]
	in.rest = in.rest[n:]
	return content
}

func appendNumber(out []byte, n codec.Field, v uint64) []byte {
	if v == 0 {
		return out
	}
	return protowire.AppendVarint(protowire.AppendTag(out, n, protowire.VarintType), v)
}

func appendBytes(out []byte, n codec.Field, content []byte) []byte {
	if len(content) == 0 {
		return out
	}
	return protowire.AppendBytes(protowire.AppendTag(out, n, protowire.BytesType), content)
}

func number(in *reader, out []byte, n codec.Field) []byte { return appendNumber(out, n, in.varint()) }
func text(in *reader, out []byte, n codec.Field) []byte   { return appendBytes(out, n, in.bytes()) }

func numbers(count int) (layout fields) {
	for range count {
		layout = append(layout, number)
	}
	return layout
}

// nested is a record whose fields format 1 wrote in line with its parent's.
func nested(layout fields) field {
	return func(in *reader, out []byte, n codec.Field) []byte {
		return appendBytes(out, n, layout.append(in, nil, 1))
	}
}

// list is a count, and then so many records.
func list(layout fields) field {
	return func(in *reader, out []byte, n codec.Field) []byte {
		for count := in.varint(); count > 0 && !in.damaged; count-- {
			in.damaged = len(in.rest) == 0
			out = protowire.AppendBytes(protowire.AppendTag(out, n, protowire.BytesType), layout.append(in, nil, 1))
		}
		return out
	}
}

// embedded is a record that was kept in a field of bytes.
func embedded(layout fields) field {
	return func(in *reader, out []byte, n codec.Field) []byte {
		converted, err := layout.convert(in.bytes())
		in.damaged = in.damaged || err != nil
		return appendBytes(out, n, converted)
	}
}

// ifSequence is the protocol, and then fields that only WS-ReliableMessaging has.
func ifSequence(layout fields) field {
	return func(in *reader, out []byte, n codec.Field) []byte {
		protocol := in.varint()
		if protocol == 0 {
			return out
		}
		return layout.append(in, appendNumber(out, n, protocol), n+1)
	}
}

// stepResult is the result of an invoke, which starts with its outcome, or else the deadline of a wait as text.
func stepResult(in *reader, out []byte, n codec.Field) []byte {
	ahead := *in
	switch outcome := string((&reader{rest: ahead.bytes()}).bytes()); outcome {
	case "response", "empty", "fault":
		return embedded(callResult)(in, out, n)
	}
	return text(in, out, n)
}

// caller was a line of text, and is now a record.
func caller(in *reader, out []byte, n codec.Field) []byte {
	line := in.bytes()
	if len(line) == 0 {
		return out
	}
	var once bool
	var untilMillis int64
	var epoch uint64
	var name string
	if _, err := fmt.Sscanf(string(line), "%t %d %d %q", &once, &untilMillis, &epoch, &name); err != nil {
		in.damaged = true
	}
	c := appendNumber(appendBytes(nil, 1, []byte(name)), 2, protowire.EncodeBool(once))
	c = appendNumber(appendNumber(c, 3, protowire.EncodeZigZag(untilMillis*1000)), 4, epoch)
	return appendBytes(out, n, c)
}
