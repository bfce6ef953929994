package store

import (
	"time"

	"wsrgate/store/internal/codec"
)

// An UnprovenDeath is the last time that one of a service's messages went to the dead queue with no evidence against it,
// only because it held others up. It is stored so that neither a restart nor a second node makes an outage cost more.
type UnprovenDeath struct {
	At time.Time
	// Waited is how long that message was given.
	Waited time.Duration
}

// Code implements codec.Record.
func (u *UnprovenDeath) Code(c *codec.Coder) {
	codec.Time(c, 1, &u.At)
	codec.Int(c, 2, &u.Waited)
}

// UnprovenDeath returns a service's last one, which is zero if there is none.
func (tx *Tx) UnprovenDeath(service string) (u UnprovenDeath) {
	tx.kv.Fail(codec.Decode(tx.Note(NoteUnproven, service), &u))
	return u
}

// SetUnprovenDeath replaces a service's last one.
func (tx *Tx) SetUnprovenDeath(service string, u UnprovenDeath) {
	tx.SetNote(NoteUnproven, service, codec.Encode(&u, 20), time.Time{})
}
