package store

import (
	"encoding/binary"
	"time"

	"wsrgate/store/engine"
	"wsrgate/store/message"
)

// The first byte of a key says what it holds. Numbers in keys are big-endian, so that they sort.
const (
	keyAnswer   = "a" // serial: the service's answer that a dead message keeps
	keyBody     = "b" // serial: a message's body, written once
	keyChanges  = "c" // queue, slot: a page of recent changes, for the cursors of other processes
	keyFormat   = "f" // the format version
	keyGroup    = "g" // user, groupId: an incoming group
	keyEvent    = "h" // serial, number: one event of a message's history
	keyMeta     = "i" // the store's identity and counters
	keyStep     = "j" // serial, number: a committed step of a message's process
	keyOrder    = "k" // queue, order key: how many messages have the key, and their rank
	keyRecord   = "m" // queue, position: a message's header and delivery state
	keyNote     = "n" // kind, name: a small value that may expire
	keySender   = "o" // queue: a transfer queue's outgoing groups
	keyQueue    = "q" // queue: its counters
	keyShares   = "r" // serial: how many records share a body
	keyTimer    = "t" // time, key: that key needs attention then
	keyUsage    = "u" // user: how much of its limits on groups is in use
	keyHeld     = "w" // group, number: a message that waits for its turn
	keyEventTag = "x" // hour, hash of an id, serial: finds a message's history
)

// key returns prefix followed by numbers.
func key(prefix string, numbers ...uint64) string {
	b := append(make([]byte, 0, 96), prefix...)
	for _, n := range numbers {
		b = binary.BigEndian.AppendUint64(b, n)
	}
	return string(b)
}

// named returns the prefix of a name's keys. No name holds a zero byte.
func named(kind, name string) string { return kind + name + "\x00" }

func lastNumber[K string | []byte](k K) uint64 {
	return binary.BigEndian.Uint64([]byte(k[len(k)-8:]))
}

// under returns the span of the keys that have this prefix, which does not end in 0xFF.
func under(prefix string) engine.Span {
	last := len(prefix) - 1
	return engine.Span{From: prefix, To: prefix[:last] + string([]byte{prefix[last] + 1})}
}

func timerKey(at time.Time, target string) string {
	return key(keyTimer, uint64(max(at.UnixMilli(), 0))) + target
}

// A Position is a message's place in its queue: its rank, then its turn.
// Positions sort in delivery order, and a queue never uses one twice.
type Position uint64

// A rank is a priority turned round, so that the first to go sorts first.
const (
	ranks     = message.MaxPriority + 1
	rankShift = 60
)

func position(rank int, turn uint64) Position { return Position(uint64(rank)<<rankShift | turn) }

func (p Position) rank() int    { return int(p >> rankShift) }
func (p Position) turn() uint64 { return uint64(p) & (1<<rankShift - 1) }
