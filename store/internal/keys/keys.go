// Package keys lays out the store's key space. It holds no state, and cannot fail.
package keys

import (
	"encoding/binary"

	"wsrgate/store/engine"
)

// The first byte of a key says what it holds. Numbers in keys are big-endian, so that they sort.
const (
	Answer   = "a" // serial: the service's answer that a dead message keeps
	Body     = "b" // serial: a message's body, written once
	Changes  = "c" // queue, slot: a page of recent changes, for the cursors of other processes
	Restored = "e" // a restore has filled the store, and it has not been opened since
	Format   = "f" // the format version
	Group    = "g" // user, groupId: an incoming group
	Event    = "h" // serial, number: one event of a message's history
	Meta     = "i" // the store's identity and counters
	Step     = "j" // serial, number: a committed step of a message's process
	Order    = "k" // queue, order key: how many messages have the key, and their rank
	Record   = "m" // queue, position: a message's header and delivery state
	Note     = "n" // kind, name: a small value that may expire
	Sender   = "o" // queue: a transfer queue's outgoing groups
	Queue    = "q" // queue: its counters
	Shares   = "r" // serial: how many records share a body
	Timer    = "t" // time, key: that key needs attention then
	Usage    = "u" // user: how much of its limits on groups is in use
	Held     = "w" // group, number: a message that waits for its turn
	EventTag = "x" // hour, hash of an id, serial: finds a message's history
)

// Make returns prefix followed by numbers.
func Make(prefix string, numbers ...uint64) string {
	b := append(make([]byte, 0, 96), prefix...)
	for _, n := range numbers {
		b = binary.BigEndian.AppendUint64(b, n)
	}
	return string(b)
}

// Named returns the prefix of a name's keys. No name holds a zero byte.
func Named(kind, name string) string { return kind + name + "\x00" }

// LastNumber returns the number at the end of a key.
func LastNumber[K string | []byte](k K) uint64 {
	return binary.BigEndian.Uint64([]byte(k[len(k)-8:]))
}

// Under returns the span of the keys that have this prefix, which does not end in 0xFF.
func Under(prefix string) engine.Span {
	last := len(prefix) - 1
	return engine.Span{From: prefix, To: prefix[:last] + string([]byte{prefix[last] + 1})}
}

// All spans every key, each of which starts with a letter. Pebble's own checks trip on an empty bound.
func All() engine.Span { return engine.Span{From: "\x00", To: "\xff"} }
