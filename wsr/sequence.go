package wsr

import (
	"cmp"
	"math"
	"slices"
	"time"

	"wsrgate/soap"
)

// Limits on a sequence.
const (
	// MaxNumber is the highest message number (WS-RM 1.2, section 3.7).
	MaxNumber = math.MaxInt64
	// MaxStall closes a sequence that has gone silent at a gap, or before its first message.
	MaxStall = 14 * 24 * time.Hour
	// Memory is how long a closed sequence, and each response, is kept for a source that asks again.
	Memory = 24 * time.Hour
	// terminatedMemory is shorter: all that can still come is the TerminateSequence again.
	terminatedMemory = time.Hour
)

// A Sequence is what a WS-RM group has beyond the others. Such a group is always
// ordered, and acknowledges a message when it is held: so none is ever abandoned.
type Sequence struct {
	Protocol Protocol
	AcksTo   soap.Reference
	// Offer is the source's identifier for the sequence of responses, if it gave one.
	Offer      string
	Responses  uint64 // how many have been numbered
	Terminated bool
}

// NewSequence returns an open sequence. With a zero lifetime, only silence ends it.
func NewSequence(id, destination string, s Sequence, lifetime time.Duration, now time.Time) Group {
	g := Group{ID: id, Destination: destination, Numbered: true, Flags: allFlags, Active: now, Sequence: s}
	if lifetime > 0 {
		g.Timer.Expiry = now.Add(lifetime)
	}
	return g
}

// A SequenceAck is what a SequenceAcknowledgement says of a sequence (WS-RM 1.2, section 3.9).
type SequenceAck struct {
	ID string
	Sequence
	Received Ranges
	// Withheld are those of Received that are Unconfirmed, and so are not written.
	Withheld []uint64
	Final    bool // no more will be taken
}

// SequenceAck returns the sequence's acknowledgement. It shares nothing with g.
func (g *Group) SequenceAck() SequenceAck {
	received := slices.Clone(g.Delivered)
	for _, r := range g.Held {
		received.Add(r)
	}
	ack := SequenceAck{ID: g.ID, Sequence: g.Sequence, Received: received, Final: g.Closed != ""}
	for _, u := range g.Unconfirmed {
		ack.Withheld = append(ack.Withheld, u.Request)
	}
	return ack
}

// ApplyControl applies Ask, Close or Terminate (WS-RM 1.2, sections 3.8, 3.5 and 3.6).
// Close and Terminate can be repeated, since their answers can be lost.
func (g *Group) ApplyControl(verb Verb, p Protocol, destination string, now time.Time) (left Leftovers, fault *Fault) {
	left = g.Advance(now)
	if !g.isSequenceAt(p, destination) || g.Terminated && verb == Ask {
		return left, unknownSequence(g.ID)
	}
	g.Active = later(g.Active, now)
	switch verb {
	case Close:
		left.add(g.Close("its source closed it"))
	case Terminate:
		left.add(g.Close("its source terminated it"))
		g.Unconfirmed = nil
		g.Terminated, g.Remember = true, now.Add(terminatedMemory)
	}
	return left, nil
}

func (g *Group) isSequenceAt(p Protocol, destination string) bool {
	return g.Protocol == p && g.Destination == destination
}

func unknownSequence(id string) *Fault {
	return Faultf(UnknownSequence, "the sequence %.200q is not open at this address for this user", id)
}

// checkInSequence is check for a sequence.
func (g *Group) checkInSequence(a *Arrival) *Fault {
	switch n := a.Number; {
	case n > MaxNumber:
		return Faultf(MessageNumberRollover, "number %d is over the highest, %d", n, uint64(MaxNumber))
	case g.Ended && n > g.Highest:
		return Faultf(LastMessageNumberExceeded, "number %d is beyond the sequence's last, %d", n, g.Highest)
	case a.Last && n < g.Highest:
		return Faultf(LastMessageNumberExceeded, "number %d cannot be the last: %d has arrived", n, g.Highest)
	case g.Closed != "" && g.Protocol == RM10:
		return Faultf(SequenceTerminated, "the sequence has ended: %s", g.Closed)
	case g.Closed != "":
		return Faultf(SequenceClosed, "the sequence is closed: %s", g.Closed)
	case g.Skipped.Contains(n):
		return Faultf(PermanentProcessingFailure, "an operator has skipped number %d", n)
	}
	return cmp.Or(a.Invalid, a.Unavailable, g.checkRoom(a))
}

// sequenceClosesAt is closesAt for an open sequence.
func (g *Group) sequenceClosesAt() (at time.Time, why string) {
	at, why = g.Active.Add(MaxSilence), "it was idle for 90 days"
	if len(g.Held) > 0 || len(g.Delivered) == 0 {
		at, why = g.Active.Add(MaxStall), "it waited for a message, and its source was silent for 14 days"
	}
	if earlier(at, g.Timer.Expiry) != at {
		return g.Timer.Expiry, "it has expired"
	}
	return at, why
}

// closeSequence passes over every gap, which is the behaviour NoDiscard.
func (g *Group) closeSequence(why string) (stranded Ranges) {
	for len(g.Held) > 0 {
		g.Skipped.Add(Range{g.Next(), g.Held[0].From - 1})
		g.Delivered.Add(g.Held[0])
		stranded, g.Held = append(stranded, g.Held[0]), g.Held[1:]
	}
	if g.Closed == "" {
		g.Closed, g.HeldExpiry, g.Remember = why, nil, later(g.Remember, g.Active).Add(Memory)
	}
	return stranded
}
