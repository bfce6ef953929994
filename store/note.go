package store

import (
	"bytes"
	"time"

	"wsrgate/store/engine"
	"wsrgate/store/internal/codec"
	"wsrgate/store/internal/keys"
)

// A NoteKind is what a note is for. Each kind has its own names.
type NoteKind string

// The kinds of note.
const (
	NoteIdempotency NoteKind = "i" // the result of a send, under its sender's key
	NoteAnswer      NoteKind = "a" // a service's answer, for a caller who waits
	NoteAnswerSize  NoteKind = "z" // the size of a NoteAnswer that is large
	NoteResponse    NoteKind = "r" // the number that the answer to a request has in its WS-RM sequence
	NoteUser        NoteKind = "u" // the password hash of a user that the gateway made itself
	NoteStopped     NoteKind = "s" // a service that an operator has stopped
	NoteStamps      NoteKind = "t" // which messages of a Stamp's batch another gateway has delivered here
	NoteOffer       NoteKind = "o" // the WS-RM sequence whose responses travel in an offered one
	NoteUnproven    NoteKind = "p" // a service's UnprovenDeath
)

// A note is a value that is committed along with messages, and is not one.
type note struct {
	until time.Time // zero is never
	value []byte
}

func (n *note) Code(c *codec.Coder) {
	codec.Time(c, 1, &n.until)
	codec.Bytes(c, 2, &n.value)
}

func noteKey(kind NoteKind, name string) string { return keys.Note + string(kind) + name }

// SetNote keeps a value, which is not empty, at least until a time: zero for ever.
func (tx *Tx) SetNote(kind NoteKind, name string, value []byte, until time.Time) {
	k := noteKey(kind, name)
	if kind == NoteAnswer {
		tx.kv.Claim(len(value))
	}
	tx.Save(k, &note{until, value})
	if !until.IsZero() {
		tx.SetTimer(latest(until, tx.now), k)
	}
	if kind == NoteAnswer {
		tx.Signal(k)
	}
}

// Note returns a note's value, or nil.
func (tx *Tx) Note(kind NoteKind, name string) []byte {
	var n note
	tx.Load(noteKey(kind, name), &n)
	return bytes.Clone(n.value)
}

// DeleteNote drops a note before its time.
func (tx *Tx) DeleteNote(kind NoteKind, name string) { tx.kv.Delete(noteKey(kind, name), 0) }

func (tx *Tx) reviewNote(k string) {
	var n note
	if tx.Load(k, &n) && !n.until.IsZero() && !n.until.After(tx.now) {
		tx.kv.Delete(k, len(n.value))
	}
}

// NoteNames returns the names of all notes of a kind.
func (s *Store) NoteNames(kind NoteKind) (names map[string]bool, err error) {
	prefix := noteKey(kind, "")
	err = s.engine.View(func(snap engine.Snapshot) error {
		names = map[string]bool{}
		return snap.Scan(keys.Under(prefix), func(key, _ []byte) bool {
			names[string(key[len(prefix):])] = true
			return true
		})
	})
	return names, err
}

// Note returns a note's value, or nil.
func (s *Store) Note(kind NoteKind, name string) ([]byte, error) {
	var n note
	err := s.engine.View(func(snap engine.Snapshot) error {
		_, err := codec.Read(snap, noteKey(kind, name), &n)
		return err
	})
	return n.value, err
}
