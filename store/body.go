package store

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/klauspost/compress/s2"

	"wsrgate/store/internal/codec"
	"wsrgate/store/internal/keys"
	"wsrgate/store/message"
)

// A body is compressed once, by the goroutine that brought it, so that the log, the
// tables and the committer all handle less. A small one packs better with its neighbours, and
// a very large one is mostly compressed already and would be in memory once more.
const (
	minPacked = 4 << 10
	maxPacked = 1 << 20
	// packedMark starts a stored body whose rest is an S2 block. Any other starts with its type.
	packedMark = 0x7F
)

type packer struct {
	plain, packed []byte
}

var packers = sync.Pool{New: func() any { return &packer{} }}

// packBody returns a body as it is stored, and the size that it will have when it is read.
func packBody(b *message.Body) (stored []byte, size int) {
	size = b.Size()
	if size < minPacked || size > maxPacked {
		stored = codec.Encode(b, size+64+128*len(b.Attachments))
		return stored, len(stored)
	}
	p := packers.Get().(*packer)
	defer packers.Put(p)
	p.plain = codec.Append(p.plain[:0], b)
	if room := 1 + s2.MaxEncodedLen(len(p.plain)); len(p.packed) < room {
		p.packed = make([]byte, room+room/8)
	}
	p.packed[0] = packedMark
	stored = p.packed[:1+len(s2.Encode(p.packed[1:], p.plain))]
	if len(stored) >= len(p.plain) {
		stored = p.plain
	}
	return bytes.Clone(stored), len(p.plain)
}

func unpackBody(stored []byte) (*message.Body, error) {
	if block, packed := bytes.CutPrefix(stored, []byte{packedMark}); packed {
		size, err := s2.DecodedLen(block)
		if err != nil || size > 2*message.MaxSize {
			return nil, codec.ErrDamaged
		}
		if stored, err = s2.Decode(nil, block); err != nil {
			return nil, codec.ErrDamaged
		}
	}
	var b message.Body
	return &b, codec.Decode(stored, &b)
}

// A Reserve function waits until there is memory for messages of so many bytes. With a nil one there is no limit.
type Reserve func(ctx context.Context, bytes int) error

// ErrNeverFits is the error of a Reserve for which waiting is no use.
var ErrNeverFits = errors.New("the message can never fit in memory")

// MemoryPatience is how long work waits for memory before its client is told to try again.
const MemoryPatience = 60 * time.Second

// withBodies waits for room, then reads the bodies, and leaves out the messages that have since been removed.
func (s *Store) withBodies(ctx context.Context, reserve Reserve, deliveries []*Delivery) ([]*Delivery, error) {
	size := 0
	for _, d := range deliveries {
		size += d.Size + d.Header.Size()
	}
	if reserve != nil {
		if err := reserve(ctx, size); err != nil {
			return nil, err
		}
	}
	if err := s.LoadBodies(deliveries...); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(deliveries, func(d *Delivery) bool { return d.Body == nil }), nil
}

// LoadBodies reads the bodies that are still missing. It leaves nil that of a message which has since been removed.
func (s *Store) LoadBodies(deliveries ...*Delivery) error {
	var wanted []string
	var missing []*Delivery
	for _, d := range deliveries {
		if d.Body != nil {
			continue
		}
		wanted, missing = append(wanted, keys.Make(keys.Body, d.body)), append(missing, d)
		if d.answerSize > 0 {
			wanted, missing = append(wanted, keys.Make(keys.Answer, d.Serial)), append(missing, d)
		}
	}
	if len(wanted) == 0 {
		return nil
	}
	values, err := s.engine.Lookup(wanted...)
	if err != nil {
		return err
	}
	for i, stored := range values {
		if stored == nil {
			continue
		}
		body, err := unpackBody(stored)
		if err != nil {
			return codec.AtKey(wanted[i], err)
		}
		switch d := missing[i]; {
		case wanted[i][:1] == keys.Body:
			d.Body = body
		case d.Body != nil:
			d.Body.Attachments = append(d.Body.Attachments, message.Attachment{ContentID: AnswerContentID, ContentType: body.ContentType, Data: body.Data})
		}
	}
	return nil
}
