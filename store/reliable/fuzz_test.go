package reliable

import (
	"testing"
	"time"

	"wsrgate/store"
	"wsrgate/store/internal/codec"
	"wsrgate/store/internal/codec/codectest"
	"wsrgate/wsr"
)

// FuzzRecords reads any bytes as every kind of record. What is taken must be safe to use, and stable once written again.
func FuzzRecords(f *testing.F) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	f.Add(codec.Encode(&heldMessage{destination: "q", Record: store.Record{Serial: 7, Arrived: now}}, 0))
	f.Add(codec.Encode(&storedGroup{Group: wsr.Group{
		Destination: "q", Numbered: true, Delivered: wsr.Ranges{{To: 3}}, Held: wsr.Ranges{{From: 5, To: 6}}, HeldExpiry: []time.Time{now},
	}}, 0))
	f.Fuzz(func(t *testing.T, data []byte) {
		codectest.Reread[heldMessage](t, data)
		codectest.Reread[storedSender](t, data)
		codectest.Reread[usage](t, data)
		if g := codectest.Reread[storedGroup](t, data); g != nil {
			_, _ = g.Replies(wsr.Ranges{{To: 9}}), g.Advance(now)
		}
	})
}
