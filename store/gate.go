package store

import (
	"errors"
	"slices"
	"strings"

	"wsrgate/store/engine"
	"wsrgate/store/message"
)

// A Gate stands for the room that the work on a message will need, such as room in its reply queue. A cursor
// hands out no message while its gate is closed, so waiting costs no leases and no writes. A gate is only a hint.
type Gate string

// The gates that name no queue. Any other is DiskGate followed by names, each after a zero byte.
const (
	// NoGate is always open.
	NoGate Gate = ""
	// DiskGate is closed while the store takes no new data.
	DiskGate Gate = "disk"
)

// GateFor returns the gate of a message for a destination, which has one of these headers. It is closed while a
// queue that the message may go to is full or paused, or DiskGate is. A topic's other subscriptions do not count.
func (s *Store) GateFor(destination string, headers ...*message.Header) Gate {
	l := s.layout.Load()
	if !l.isDestination(destination) {
		return NoGate
	}
	if _, isTopic := l.topics[destination]; !isTopic {
		return DiskGate + "\x00" + Gate(destination)
	}
	var queues []string
	for _, h := range headers {
		queues = append(queues, l.targets(destination, h)...)
	}
	slices.Sort(queues)
	return Gate(strings.Join(slices.Insert(slices.Compact(queues), 0, string(DiskGate)), "\x00"))
}

// IsTopic reports whether a destination's queues depend on the message.
func (s *Store) IsTopic(destination string) bool {
	_, isTopic := s.layout.Load().topics[destination]
	return isTopic
}

// Check returns why a gate is closed, or why one of its queues would never take the message, or nil.
func (s *Store) Check(gate Gate) error { return s.check(gate, true, nil) }

// check has the waiter woken when a queue that closes the gate changes.
// Unless fresh is set, it trusts what this node last saw of a queue that had room.
func (s *Store) check(gate Gate, fresh bool, waiter *queue) error {
	if gate == NoGate {
		return nil
	}
	_, names, found := strings.Cut(string(gate), "\x00")
	for name := range strings.SplitSeq(names, "\x00") {
		if !found {
			break
		}
		q, err := s.shape(name)
		if err != nil {
			return err
		}
		if !fresh && q.refusal(new(q.current())) == nil {
			continue
		}
		if waiter != nil {
			q.alsoWake(waiter)
		}
		_ = s.sharing.follow(q.queue) // if that fails, the last that was seen will do for a hint
		if err := q.refusal(new(q.current())); err != nil {
			return err
		}
	}
	return s.refusesData()
}

// IsTemporary reports whether a refusal will end by itself or at an operator's word, with no change to the configuration.
func IsTemporary(err error) bool {
	return errors.Is(err, ErrFull) || errors.Is(err, ErrPaused) || errors.Is(err, engine.ErrUnavailable)
}

// GateBy gives each message a gate. Call it before the first take. The function must give the same answer for a message every time.
func (c *Cursor) GateBy(gateOf func(*Record) Gate) { c.gateOf = gateOf }

func (c *Cursor) isClosed(gate Gate) bool { return IsTemporary(c.store.check(gate, false, c.queue)) }
