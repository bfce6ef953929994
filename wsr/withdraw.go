package wsr

import (
	"slices"
	"time"
)

// rejectionsToFail is how often the peer must blame a message, with no RM fault, before we believe it.
const rejectionsToFail = 3

// maxSkew is how far we take it that a peer's clock may be ahead of ours.
const maxSkew = time.Hour

// longPast is the ExpiryTime of the copy that stands in for a withdrawn message.
var longPast = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)

// A Blame is what an answer with no RM fault holds against the message itself.
type Blame uint8

// The kinds of blame.
const (
	// Rejected may also be our own mistake, such as a wrong action, which every message would draw.
	Rejected Blame = iota + 1
	// TooLarge is beyond doubt.
	TooLarge
)

// Withdraw ends the sending of a message that its caller no longer has. It reports whether that was in flight.
func (s *Sender) Withdraw(ref uint64) bool {
	for _, g := range s.Groups {
		if i := slices.IndexFunc(g.Flights, func(f Flight) bool { return f.Ref == ref }); i >= 0 {
			g.Flights[i].Withdrawn = true
			return true
		}
	}
	return false
}

// blame counts an answer that blames the message. Each message that fails so doubles the rejections that the
// next one needs, until the peer acknowledges any. So a peer that rejects everything for a weekend costs about ten.
func (s *Sender) blame(f *Flight, blame Blame) {
	if blame == Rejected && f.Ahead == 0 {
		f.Rejections++
		f.Refused = f.Rejections >= rejectionsToFail<<min(s.Doubts, 20)
		if f.Refused {
			s.Doubts++
		}
	}
	f.Refused = f.Refused || blame == TooLarge
}

// withdrawHopeless reports the messages that the peer will never take, and those that have passed their Deadline, and withdraws them.
func (g *OutGroup) withdrawHopeless(now time.Time, e *Effects) {
	for i := range g.Flights {
		f := &g.Flights[i]
		// An Ack may be on its way until the next send is due.
		overdue := !f.Deadline.IsZero() && !now.Before(f.Deadline) && !now.Before(f.Due)
		if !f.Acked && !f.Withdrawn && (f.Refused || overdue) {
			failure := g.failure(f)
			failure.Refused, failure.Overdue = f.Refused, !f.Refused
			e.Failed, f.Withdrawn = append(e.Failed, failure), true
		}
	}
}

// isSentOn reports whether the peer may have a message behind the first, which is still to be delivered.
//
// If the first has been withdrawn, and may have arrived too, those can neither stay in the group nor leave it. So we send
// an empty copy of the first, which has expired. The peer acknowledges it as a duplicate, or refuses it and closes the group.
func (g *OutGroup) isSentOn() bool {
	return slices.ContainsFunc(g.Flights[1:], func(f Flight) bool { return !f.Withdrawn && f.Unknown > 0 })
}
