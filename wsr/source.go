package wsr

import (
	"cmp"
	"slices"
	"time"
)

// How a source paces a sequence's life.
const (
	// idleClose ends a sequence that has nothing to send, before a peer's own timeout does.
	idleClose = 10 * time.Second
	// endAttempts bounds each of Close and Terminate, once no message depends on them.
	endAttempts = 10
	// After so many answers with no acknowledgement at all, a peer is suspected of having forgotten the sequence.
	silencesToProbe  = 3
	silencesToGiveUp = 6
)

// An OutSequence is what a group that we send by WS-RM has beyond the others.
type OutSequence struct {
	// Sequence is the peer's identifier. It is empty before the sequence is created, and after it is terminated.
	Sequence string
	// Discards means that the peer would drop what it has acknowledged behind a gap. So we make none.
	Discards bool
	// Lost says why the peer will take no more in it.
	Lost string
	// Gap means that we have given up on a number. What is behind it may be delivered only when the sequence ends.
	Gap bool
	// Final means that the peer has closed it, and said all that it has.
	Final bool

	// Verb is what we are asking of the peer, if anything. The next three are as in a Flight.
	Verb     Verb
	Attempts int
	Due      time.Time
	Error    string

	Heard    bool      // an acknowledgement has come
	Answers  bool      // one has come for an Ask, so the peer's silence needs no probing
	Silences int       // since the last one came
	Idle     time.Time // since when it has had no flight
}

// A Control is one of WS-RM's own messages.
type Control struct {
	Verb Verb
	Terms
	Group, Sequence string
	Last            uint64 // the highest number given
}

// A ControlResult is what a WS-RM peer said of a sequence in one exchange, apart from the numbers that it acknowledged.
type ControlResult struct {
	// Verb is that of the Control which was sent, and zero after a message.
	Verb Verb
	// Created and Discards answer Create.
	Created  string
	Discards bool

	Acknowledgement bool // one came, if only of nothing
	Final           bool // and the peer will add nothing to it
	Silence         bool // the exchange succeeded, and none came
	Lost            string
}

// A Repeat is a message that goes again in a new sequence, though the peer may have taken it in the old.
type Repeat struct {
	Ref uint64
	MessageID
	Why string
}

func (f Flight) mayBeTaken() bool { return f.Acked || f.Unknown > 0 }

// isOwed reports whether an acknowledgement is still to come.
func (g *OutGroup) isOwed() bool {
	return slices.ContainsFunc(g.Flights, func(f Flight) bool { return !f.Acked })
}

func (g *OutGroup) begin(verb Verb) { g.Verb, g.Attempts, g.Due, g.Error = verb, 0, time.Time{}, "" }

// hear takes what the end of an exchange says of the sequence itself.
func (g *OutGroup) hear(p *Policy, e *Exchange, now time.Time) {
	if e.Acknowledgement {
		g.Heard, g.Answers, g.Silences = true, g.Answers || e.Verb == Ask, 0
	} else if e.Silence && !g.Answers && e.Verb == 0 && len(g.Flights) > 0 && g.Flights[0].Number == e.Number {
		g.Silences++
	}
	g.Lost = cmp.Or(g.Lost, e.Lost)
	if e.Final {
		g.Lost, g.Final = cmp.Or(g.Lost, "the sequence is closed"), true
		for i := range g.Flights {
			g.Flights[i].Unknown = 0
		}
	}
	switch {
	case e.Verb == 0 || e.Verb != g.Verb:
	case e.Error != "" && e.Lost == "":
		g.Error, g.Due = e.Error, now.Add(p.Backoff(g.Attempts))
	case e.Verb == Create:
		g.Sequence, g.Discards, g.Lost = e.Created, e.Discards, ""
		g.begin(0)
	default:
		g.moveOn()
	}
}

// moveOn follows a Close or a Terminate.
func (g *OutGroup) moveOn() {
	switch {
	case g.Verb == Terminate:
		g.Sequence, g.Final = "", g.Final || g.Lost == ""
		g.begin(0)
	case g.isOwed(): // it was a probe
		g.Silences = 0
		g.begin(0)
	default:
		g.begin(Terminate)
	}
}

// settleSequence cannot reason as settleOrdered does: a peer may have any message, whatever it lacks.
func (g *OutGroup) settleSequence(p *Policy, now time.Time, e *Effects) {
	flights := len(g.Flights)
	g.dropFailed(now, e)
	// CXF answers for a sequence that it has forgotten as if all were well. Only a CloseSequence tells, and the older version has none.
	switch {
	case !g.isOwed() || g.Verb != 0:
	case g.Protocol == RM11 && g.Silences >= silencesToProbe:
		g.Closed = true
		g.begin(Close)
	case g.Protocol == RM10 && g.Silences >= silencesToGiveUp && g.Heard:
		g.Lost = cmp.Or(g.Lost, "the peer has stopped acknowledging")
	}
	g.Gap = g.Gap || len(g.Flights) < flights
	g.Closed = g.Closed || g.Gap || g.Lost != "" || g.Terms != p.Terms
	unsent := !slices.ContainsFunc(g.Flights, Flight.mayBeTaken)
	// Waiting for each flight's next turn lets its answer come, and paces a peer that forgets every time.
	waiting := slices.ContainsFunc(g.Flights, func(f Flight) bool { return !f.Acked && now.Before(f.Due) })
	if g.Lost != "" && !waiting || unsent && (g.Gap || g.Terms != p.Terms) {
		for _, f := range g.Flights {
			if f.mayBeTaken() && !f.Withdrawn {
				e.Repeats = append(e.Repeats, Repeat{f.Ref, g.name(f.Number), g.Lost})
			}
		}
		g.giveUp(e, func(*Flight) bool { return false })
	}
	if g.isOwed() {
		g.Idle = time.Time{}
		return
	}
	g.Idle = earlier(g.Idle, now)
	g.Closed = g.Closed || !now.Before(g.Idle.Add(idleClose))
	switch {
	case !g.Closed || g.Sequence == "" || g.Verb != 0:
	case g.Lost != "":
		g.begin(Terminate)
	default:
		g.begin(Close)
	}
}

// control starts the Control that is due, and reports whether messages may be sent.
func (g *OutGroup) control(p *Policy, now time.Time, e *Effects) bool {
	if g.Verb > Create && len(g.Flights) == 0 && g.Attempts >= endAttempts && !now.Before(g.Due) {
		g.moveOn()
	}
	if g.Verb != 0 {
		if g.Due.After(now.Add(max(p.Timeout, p.Backoff(g.Attempts)))) { // the clock has been set back
			g.Due = now
		}
		if !now.Before(g.Due) {
			g.Attempts, g.Due = g.Attempts+1, now.Add(p.Timeout)
			e.Controls = append(e.Controls, g.controlOf(g.Verb))
		}
		e.Wake = earlier(e.Wake, g.Due)
	}
	if !g.Closed && len(g.Flights) == 0 {
		e.Wake = earlier(e.Wake, g.Idle.Add(idleClose))
	}
	open := g.Sequence != "" && g.Lost == ""
	if open && slices.ContainsFunc(g.Flights, func(f Flight) bool { return f.Attempts > 0 && !f.Sending && !f.Acked }) {
		e.Asks = append(e.Asks, g.controlOf(Ask))
	}
	return open
}

func (g *OutGroup) controlOf(verb Verb) Control {
	return Control{Verb: verb, Terms: g.Terms, Group: g.ID, Sequence: g.Sequence, Last: g.Next - 1}
}

// name returns a message's id as the peer knows it.
func (g *OutGroup) name(number uint64) MessageID {
	return MessageID{cmp.Or(g.Sequence, g.ID), true, number}
}
