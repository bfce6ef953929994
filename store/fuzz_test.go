package store

import (
	"bytes"
	"errors"
	"testing"
	"time"

	"wsrgate/store/codec"
	"wsrgate/store/message"
	"wsrgate/wsr"
)

// FuzzRecords reads any bytes as every kind of record. What is taken must be safe to use, and stable once written again.
func FuzzRecords(f *testing.F) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	fields := message.Fields{{Name: "s", Value: message.String("茶")}, {Name: "b", Value: message.Boolean(true)}}
	record := Record{Serial: 7, Header: message.Header{ID: "ID:1", Priority: 4, Timestamp: now, Properties: fields}, Arrived: now, Holder: Worker}
	for _, r := range []codec.Record{
		&record, &heldMessage{destination: "q", Record: record}, &Event{Kind: Accepted, Queue: "q"}, &note{now, []byte("v")}, &meta{ID: "s", Epoch: 1},
		&message.Body{BodyType: message.Map, Entries: fields, Attachments: []message.Attachment{{ContentID: "a", Data: []byte{1}}}},
		&storedGroup{Group: wsr.Group{Destination: "q", Numbered: true, Delivered: wsr.Ranges{{To: 3}}, Held: wsr.Ranges{{From: 5, To: 6}}, HeldExpiry: []time.Time{now}}},
	} {
		f.Add(codec.Encode(r, 0))
	}
	packed, _ := packBody(&message.Body{BodyType: message.Bytes, Data: make([]byte, minPacked)})
	f.Add(packed)
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, err := unpackBody(data); err != nil && !errors.Is(err, codec.ErrDamaged) {
			t.Fatalf("a body: %v is not reported as damage", err)
		}
		for _, fresh := range []func() codec.Record{
			func() codec.Record { return &Record{} }, func() codec.Record { return &heldMessage{} }, func() codec.Record { return &message.Body{} },
			func() codec.Record { return &storedGroup{} }, func() codec.Record { return &storedSender{} }, func() codec.Record { return &Event{} },
			func() codec.Record { return &note{} }, func() codec.Record { return &meta{} }, func() codec.Record { return &Step{} },
			func() codec.Record { return &queueState{} }, func() codec.Record { return &orderState{} }, func() codec.Record { return new(shares) },
			func() codec.Record { return &usage{} },
		} {
			first, second := fresh(), fresh()
			if err := codec.Decode(data, first); errors.Is(err, codec.ErrDamaged) {
				continue
			} else if err != nil {
				t.Fatalf("%T: %v is not reported as damage", first, err)
			}
			written := codec.Encode(first, 0)
			if err := codec.Decode(written, second); err != nil || !bytes.Equal(codec.Encode(second, 0), written) {
				t.Fatalf("%#v was read back as %#v, %v", first, second, err)
			}
			switch r := first.(type) {
			case *Record:
				_, _ = r.orderKeys(), (&message.Message{Header: r.Header}).Check()
			case *message.Body:
				_ = (&message.Message{Body: *r}).Check()
			case *storedGroup:
				_, _ = r.Replies(wsr.Ranges{{To: 9}}), r.Advance(now)
			}
		}
	})
}
