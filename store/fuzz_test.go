package store

import (
	"errors"
	"testing"
	"time"

	"wsrgate/store/internal/codec"
	"wsrgate/store/internal/codec/codectest"
	"wsrgate/store/internal/format1"
	"wsrgate/store/message"
)

// FuzzRecords reads any bytes as every kind of record. What is taken must be safe to use, and stable once written again.
func FuzzRecords(f *testing.F) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	fields := message.Fields{{Name: "s", Value: message.String("茶")}, {Name: "b", Value: message.Boolean(true)}}
	record := Record{Serial: 7, Header: message.Header{ID: "ID:1", Priority: 4, Timestamp: now, Properties: fields}, Arrived: now, Holder: Worker}
	for _, r := range []codec.Record{
		&record, &Event{Kind: Accepted, Queue: "q"}, &note{now, []byte("v")}, &meta{ID: "s", Epoch: 1},
		&message.Body{BodyType: message.Map, Entries: fields, Attachments: []message.Attachment{{ContentID: "a", Data: []byte{1}}}},
	} {
		f.Add(codec.Encode(r, 0))
	}
	packed, _ := packBody(&message.Body{BodyType: message.Bytes, Data: make([]byte, minPacked)})
	f.Add(packed)
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, err := unpackBody(data); err != nil && !errors.Is(err, codec.ErrDamaged) {
			t.Fatalf("a body: %v is not reported as damage", err)
		}
		codectest.Reread[Event](t, data)
		codectest.Reread[note](t, data)
		codectest.Reread[meta](t, data)
		codectest.Reread[Step](t, data)
		codectest.Reread[queueState](t, data)
		codectest.Reread[orderState](t, data)
		codectest.Reread[shares](t, data)
		codectest.Reread[CallResult](t, data)
		if r := codectest.Reread[Record](t, data); r != nil {
			_, _ = r.orderKeys(), (&message.Message{Header: r.Header}).Check()
		}
		if b := codectest.Reread[message.Body](t, data); b != nil {
			_ = (&message.Message{Body: *b}).Check()
		}
		for kind := 'a'; kind <= 'z'; kind++ {
			if _, err := format1.Convert(string(kind)+"a", data); err != nil && !errors.Is(err, codec.ErrDamaged) {
				t.Fatalf("in format 1: %v is not reported as damage", err)
			}
		}
	})
}
