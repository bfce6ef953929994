package store

import (
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"wsrgate/store/engine"
	"wsrgate/store/internal/codec"
	"wsrgate/store/internal/keys"
	"wsrgate/store/message"
)

// An EventKind is what happened to a message.
type EventKind string

// The kinds of event.
const (
	Accepted    EventKind = "accepted"
	Held        EventKind = "held"     // it came early in an ordered group
	Failed      EventKind = "failed"   // an attempt failed, and it went back to its queue
	Released    EventKind = "released" // a consumer gave it back
	Stepped     EventKind = "step"     // its process committed a step
	Replied     EventKind = "replied"
	Completed   EventKind = "completed" // its service had it, and no reply was due
	Forwarded   EventKind = "forwarded"
	Consumed    EventKind = "consumed"
	Transferred EventKind = "transferred"
	Died        EventKind = "dead"
	Redriven    EventKind = "redriven"
	Deleted     EventKind = "deleted"
	Dropped     EventKind = "dropped"
	Waiting     EventKind = "waiting"  // it was put back through no failure, of its own or of its service
	Stranded    EventKind = "stranded" // it was delivered past a gap, because its WS-RM sequence ended
	Repeated    EventKind = "repeated" // it goes again in a new WS-RM sequence, and the peer may see it twice
)

// An Event is one line of a message's history. It holds no payload.
type Event struct {
	Time     time.Time
	Kind     EventKind
	Queue    string
	Service  string
	Detail   string
	Delivery int

	// Only a trail's first event has these.
	id, correlationID, user, cscCorrelationID string
}

// Code implements codec.Record.
func (e *Event) Code(c *codec.Coder) {
	codec.Time(c, 1, &e.Time)
	codec.String(c, 2, &e.Kind)
	codec.String(c, 3, &e.Queue)
	codec.String(c, 4, &e.Service)
	codec.String(c, 5, &e.Detail)
	codec.Int(c, 6, &e.Delivery)
	codec.String(c, 7, &e.id)
	codec.String(c, 8, &e.correlationID)
	codec.String(c, 9, &e.user)
	codec.String(c, 10, &e.cscCorrelationID)
}

// Clip bounds text that others wrote, such as a fault string, before it is stored.
func Clip(s string) string {
	if len(s) > 1000 {
		s = s[:1000] + "…"
	}
	return strings.ToValidUTF8(s, "")
}

// Tags are grouped by the hour, so that their random keys land among recent
// data only, and old ones go with a single range deletion.
func hourOf(serial uint64) uint64 { return serial / uint64(time.Hour) }

// AddEvent adds an event to r's history. The caller stores r afterwards, or is done with it.
func (tx *Tx) AddEvent(r *Record, e Event) {
	if tx.layout.history == 0 {
		return
	}
	e.Time, e.Detail, e.Delivery = tx.now, Clip(e.Detail), r.Deliveries
	if r.events == 0 {
		e.correlationID, e.user = r.CorrelationID, r.User
		e.cscCorrelationID = r.Properties.Get(message.PropCorrelationID).String()
		if r.ID != tx.store.messageID(r.Serial) {
			e.id = r.ID
		}
		for _, tag := range [...]string{e.id, e.correlationID, e.cscCorrelationID} {
			if tag != "" {
				tx.kv.Set(keys.Make(keys.EventTag, hourOf(r.Serial), xxhash.Sum64String(tag), r.Serial), []byte{0})
			}
		}
	}
	write := tx.kv.Set
	if r.events == 0 {
		write = tx.kv.Insert
	}
	write(keys.Make(keys.Event, r.Serial, r.events), tx.store.coder.Encode(&e))
	r.events++
}

// TrimHistory drops the trails of messages that were accepted before the retention began.
func (s *Store) TrimHistory() error {
	cutoff := uint64(max(s.ProvenTime().Add(-s.layout.Load().history).UnixNano(), 0))
	return s.Update(func(tx *Tx) error {
		tx.changeMeta() // so that an idle store notes the time too
		tx.kv.Drop(engine.Span{From: keys.Event, To: keys.Make(keys.Event, cutoff)})
		tx.kv.Drop(engine.Span{From: keys.EventTag, To: keys.Make(keys.EventTag, hourOf(cutoff))})
		return nil
	})
}
