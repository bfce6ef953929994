package store

import (
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"wsrgate/store/codec"
	"wsrgate/store/engine"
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
	c.Time(&e.Time)
	codec.String(c, &e.Kind)
	codec.String(c, &e.Queue)
	codec.String(c, &e.Service)
	codec.String(c, &e.Detail)
	codec.Int(c, &e.Delivery)
	codec.String(c, &e.id)
	codec.String(c, &e.correlationID)
	codec.String(c, &e.user)
	codec.String(c, &e.cscCorrelationID)
}

// clip bounds text that others wrote, such as a fault string.
func clip(s string) string {
	if len(s) > 1000 {
		s = s[:1000] + "…"
	}
	return strings.ToValidUTF8(s, "")
}

// Tags are grouped by the hour, so that their random keys land among recent
// data only, and old ones go with a single range deletion.
func hourOf(serial uint64) uint64 { return serial / uint64(time.Hour) }

// record adds an event to r's history. The caller stores r afterwards, or is done with it.
func (tx *Tx) record(r *Record, e Event) {
	if tx.layout.history == 0 {
		return
	}
	e.Time, e.Detail, e.Delivery = tx.now, clip(e.Detail), r.Deliveries
	if r.events == 0 {
		e.correlationID, e.user = r.CorrelationID, r.User
		e.cscCorrelationID = r.Properties.Get(message.PropCorrelationID).String()
		if r.ID != tx.store.messageID(r.Serial) {
			e.id = r.ID
		}
		for _, tag := range [...]string{e.id, e.correlationID, e.cscCorrelationID} {
			if tag != "" {
				tx.kv.Set(key(keyEventTag, hourOf(r.Serial), xxhash.Sum64String(tag), r.Serial), []byte{0})
			}
		}
	}
	write := tx.kv.Set
	if r.events == 0 {
		write = tx.kv.Insert
	}
	write(key(keyEvent, r.Serial, r.events), tx.store.coder.Encode(&e))
	r.events++
}

// TrimHistory drops the trails of messages that were accepted before the retention began.
func (s *Store) TrimHistory() error {
	cutoff := uint64(max(s.now().Add(-s.layout.Load().history).UnixNano(), 0))
	return s.Update(func(tx *Tx) error {
		tx.kv.Drop(engine.Span{From: keyEvent, To: key(keyEvent, cutoff)})
		tx.kv.Drop(engine.Span{From: keyEventTag, To: key(keyEventTag, hourOf(cutoff))})
		return nil
	})
}
