// Package wsr is OASIS WS-Reliability 1.1 and WS-ReliableMessaging: their wire forms, and
// the rules of the receiving and the sending side as pure state machines, which both share.
//
// A transition takes state, an event and the time, and returns effects. It
// touches no disk, network or clock. The caller must make the new state and
// the effects durable together before it tells anyone of either.
package wsr

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Namespace holds WS-Reliability's elements and fault codes.
const Namespace = "http://docs.oasis-open.org/wsrm/2004/06/ws-reliability-1.1.xsd"

// A MessageID names a reliable message. One that is not Numbered is a
// singleton: the only message of its group, which counts as number 0.
type MessageID struct {
	Group    string
	Numbered bool
	Number   uint64
}

func (id MessageID) String() string {
	if id.Numbered {
		return id.Group + " #" + strconv.FormatUint(id.Number, 10)
	}
	return id.Group
}

// A Pattern is the way by which Acks and faults go back. Its number is stored.
type Pattern uint8

// The reply patterns.
const (
	Response Pattern = iota
	Callback
	Poll
)

var patternNames = []string{"Response", "Callback", "Poll"}

func (p Pattern) String() string { return patternNames[p] }

// UnmarshalText takes a pattern's name in any letter case.
func (p *Pattern) UnmarshalText(text []byte) error {
	i := slices.IndexFunc(patternNames, func(name string) bool { return strings.EqualFold(name, string(text)) })
	if i < 0 {
		return fmt.Errorf("reply pattern %q is not response, callback or poll", text)
	}
	*p = Pattern(i)
	return nil
}

// Flags are the guarantees that a message asks for. Their bits are stored.
type Flags uint8

// The three guarantees.
const (
	AckRequested Flags = 1 << iota
	DuplicateElimination
	MessageOrder

	allFlags = AckRequested | DuplicateElimination | MessageOrder
)

var flagNames = [...]string{"AckRequested", "DuplicateElimination", "MessageOrder"}

// Has reports whether f holds all of the given flags.
func (f Flags) Has(flags Flags) bool { return f&flags == flags }

// A Timer ends a group. At most one of its fields is set.
type Timer struct {
	Expiry  time.Time     // groupExpiryTime
	MaxIdle time.Duration // groupMaxIdleDuration
}

func (t Timer) sameKind(other Timer) bool {
	return t.Expiry.IsZero() == other.Expiry.IsZero() && (t.MaxIdle == 0) == (other.MaxIdle == 0)
}

// A Request is the header block of a reliable message. That of WS-RM has no times and no pattern.
type Request struct {
	MessageID
	Protocol Protocol
	Last     bool
	Timer    Timer
	Expiry   time.Time
	Pattern  Pattern
	ReplyTo  string
	Flags    Flags
}

// Expires returns when the message may no longer be delivered. Real senders
// put ExpiryTime after groupExpiryTime, and then the earlier one counts.
func (r *Request) Expires() time.Time { return earlier(r.Expiry, r.Timer.Expiry) }

// AnswerKeptUntil returns how long the response to the message must be kept for a duplicate that asks again.
func (r *Request) AnswerKeptUntil(now time.Time) time.Time {
	if r.Expiry.IsZero() { // a WS-RM message never expires
		return now.Add(Memory + Margin)
	}
	return earlier(r.Expiry, now.Add(maxAnswerMemory)).Add(Margin)
}

// maxAnswerMemory bounds how long a response is kept, whatever its request's ExpiryTime.
const maxAnswerMemory = 14 * 24 * time.Hour

// A Reply is an Ack or, with a Fault, the refusal of a range of one group's messages.
type Reply struct {
	Group    string
	Numbered bool
	Range
	Fault FaultCode
}

// Reply returns the reply about this one message.
func (id MessageID) Reply(fault FaultCode) Reply {
	return Reply{Group: id.Group, Numbered: id.Numbered, Range: Range{id.Number, id.Number}, Fault: fault}
}

// Covers reports whether r is about the message.
func (r Reply) Covers(id MessageID) bool {
	return r.Group == id.Group && r.Numbered == id.Numbered && r.Contains(id.Number)
}

// A PollRequest asks for replies, at ReplyTo if it has one.
type PollRequest struct {
	Refs    []Ref
	ReplyTo string
}

// A Ref names messages of one group: with no ranges, all of them.
type Ref struct {
	Group  string
	Ranges Ranges
}

// earlier returns the earlier of two times, where zero is never.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// Merge joins a batch's Acks into as few ranges as will do, group by group, and drops the faults that they overtake.
func Merge(replies []Reply) []Reply {
	acked := map[MessageID]*Ranges{} // by group
	var groups []MessageID
	for _, r := range replies {
		group := MessageID{Group: r.Group, Numbered: r.Numbered}
		if acked[group] == nil {
			acked[group], groups = &Ranges{}, append(groups, group)
		}
		if r.Fault == "" {
			acked[group].Add(r.Range)
		}
	}
	var merged []Reply
	for _, group := range groups {
		for _, r := range *acked[group] {
			merged = append(merged, Reply{Group: group.Group, Numbered: group.Numbered, Range: r})
		}
	}
	for _, r := range replies {
		if r.Fault != "" && !acked[MessageID{Group: r.Group, Numbered: r.Numbered}].Contains(r.From) {
			merged = append(merged, r)
		}
	}
	return merged
}
