package store

import (
	"bytes"
	"context"
	"sync"
	"time"

	"wsrgate/store/codec"
	"wsrgate/store/engine"
)

// A NoteKind is what a note is for. Each kind has its own names.
type NoteKind string

// The kinds of note.
const (
	NoteIdempotency NoteKind = "i" // the result of a send, under its sender's key
	NoteAnswer      NoteKind = "a" // a service's answer, for a caller who waits
	NoteResponse    NoteKind = "r" // the number that the answer to a request has in its WS-RM sequence
	NoteUser        NoteKind = "u" // the password hash of a user that the gateway made itself
	NoteStopped     NoteKind = "s" // a service that an operator has stopped
	NoteUnproven    NoteKind = "p" // a service's UnprovenDeath
)

// A note is a value that is committed along with messages, and is not one.
type note struct {
	until time.Time // zero is never
	value []byte
}

func (n *note) Code(c *codec.Coder) {
	c.Time(&n.until)
	c.Bytes(&n.value)
}

func noteKey(kind NoteKind, name string) string { return keyNote + string(kind) + name }

// SetNote keeps a value, which is not empty, at least until a time: zero for ever.
func (tx *Tx) SetNote(kind NoteKind, name string, value []byte, until time.Time) {
	k := noteKey(kind, name)
	tx.save(k, &note{until, value})
	if !until.IsZero() {
		tx.arm(latest(until, tx.now), k)
	}
	tx.kv.After(func() { tx.store.signals.signal(k) })
}

// Note returns a note's value, or nil.
func (tx *Tx) Note(kind NoteKind, name string) []byte {
	var n note
	tx.load(noteKey(kind, name), &n)
	return bytes.Clone(n.value)
}

// DeleteNote drops a note before its time.
func (tx *Tx) DeleteNote(kind NoteKind, name string) { tx.kv.Delete(noteKey(kind, name), 0) }

func (tx *Tx) reviewNote(k string) {
	var n note
	if tx.load(k, &n) && !n.until.IsZero() && !n.until.After(tx.now) {
		tx.kv.Delete(k, len(n.value))
	}
}

// Note returns a note's value, or nil.
func (s *Store) Note(kind NoteKind, name string) ([]byte, error) {
	var n note
	err := s.engine.View(func(snap engine.Snapshot) error {
		_, err := read(snap, noteKey(kind, name), &n)
		return err
	})
	return n.value, err
}

// AwaitNote returns a note's value as soon as there is one.
func (s *Store) AwaitNote(ctx context.Context, kind NoteKind, name string) ([]byte, error) {
	set, stop := s.signals.watch(noteKey(kind, name))
	defer stop()
	for pause := time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		if value, err := s.Note(kind, name); value != nil || err != nil {
			return value, err
		}
		if !s.engine.Shared() {
			pause = time.Hour // no other process can set it
		}
		if err := sleep(ctx, pause, set); err != nil {
			return nil, err
		}
	}
}

// signals tell those who wait in this process that a key has changed.
type signals struct {
	mu       sync.Mutex
	watchers map[string]map[chan struct{}]bool
}

func (s *signals) watch(key string) (changed <-chan struct{}, stop func()) {
	ch := make(chan struct{}, 1)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.watchers == nil {
		s.watchers = map[string]map[chan struct{}]bool{}
	}
	if s.watchers[key] == nil {
		s.watchers[key] = map[chan struct{}]bool{}
	}
	s.watchers[key][ch] = true
	return ch, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if delete(s.watchers[key], ch); len(s.watchers[key]) == 0 {
			delete(s.watchers, key)
		}
	}
}

func (s *signals) signal(key string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for ch := range s.watchers[key] {
		select {
		case ch <- struct{}{}:
		default:
		}
	}
}
