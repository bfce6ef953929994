package wsr

import (
	"cmp"
	"slices"
	"time"
)

// Effects are what a Sender's caller must do, once the new state is durable.
type Effects struct {
	Acked  []uint64  // the peer has these: remove them
	Failed []Failure // report these to the producer
	// Returned have lost their number, and but for Repeats the peer certainly lacks them: admit them again, in order.
	Returned []uint64
	// Repeats are those of Returned that a WS-RM peer may have after all.
	Repeats  []Repeat
	Sends    []Send
	Controls []Control
	// Poll asks about the messages that were sent under the Poll pattern. It may be sent at any time.
	Poll PollRequest
	// Asks do the same for sequences.
	Asks []Control
	// Wake is when time alone gives Step more to do: zero for never.
	Wake time.Time
}

// A Send is one transmission. Every Send of a message is identical.
type Send struct {
	Ref uint64
	Terms
	Request  Request
	Sequence string
}

// A Failure is a message that we have given up on.
type Failure struct {
	Ref uint64
	MessageID
	Fault       FaultCode // empty if it expired
	Error       string
	PeerMayHave bool
}

// Step settles the messages whose fate is known, and starts the sends that are due.
func (s *Sender) Step(p *Policy, now time.Time) Effects {
	var e Effects
	s.Settle(p, now, &e)
	for i := range s.Groups {
		s.Groups[i].send(p, now, &e)
	}
	return e
}

// Settle is the first half of Step. It makes Room before more is admitted.
func (s *Sender) Settle(p *Policy, now time.Time, e *Effects) {
	for i := range s.Groups {
		s.Groups[i].settle(p, now, e)
	}
	s.Groups = slices.DeleteFunc(s.Groups, func(g OutGroup) bool { return g.Closed && len(g.Flights) == 0 && g.Sequence == "" })
}

func (f *Flight) failed(now time.Time) bool {
	return !f.Acked && (f.Fault != "" || now.After(f.Expiry))
}

// peerMayHave trusts that a delivered message is never faulted, except where
// receivers are known to: when it has expired, and when they have lost its group.
func (f *Flight) peerMayHave() bool {
	return f.Unknown > 0 && (f.Fault == "" || f.Fault == InvalidExpiryTime || f.Fault == GroupAborted)
}

func (g *OutGroup) settle(p *Policy, now time.Time, e *Effects) {
	acked := len(e.Acked)
	// Behind a gap, a WS-RM peer may only be holding a message, in memory. We keep it too, until that ends.
	gap := g.Gap && !g.Final
	g.Flights = slices.DeleteFunc(g.Flights, func(f Flight) bool {
		gap = gap || !f.Acked && g.Protocol.IsRM() && !g.Final
		if f.Acked && !gap {
			e.Acked = append(e.Acked, f.Ref)
		}
		return f.Acked && !gap
	})
	for i := range g.Flights {
		f := &g.Flights[i]
		g.Closed = g.Closed || f.Fault == GroupAborted || g.Ordered && f.failed(now) // T5
		if g.Ordered && len(e.Acked) > acked && f.Attempts > 1 {
			// The peer works, and all behind this message wait for it.
			f.Attempts = 1
			if !f.Sending {
				f.Due = earlier(f.Due, now.Add(p.Backoff(1)))
			}
		}
	}
	switch {
	case g.Protocol.IsRM():
		g.settleSequence(p, now, e)
	case g.Terms != p.Terms && !slices.ContainsFunc(g.Flights, func(f Flight) bool { return f.Unknown > 0 || f.failed(now) }):
		g.Closed = true
		g.giveUp(e, func(*Flight) bool { return false })
	case g.Ordered:
		g.settleOrdered(now, e)
	default:
		g.dropFailed(now, e)
	}
}

func (g *OutGroup) dropFailed(now time.Time, e *Effects) {
	g.Flights = slices.DeleteFunc(g.Flights, func(f Flight) bool {
		if f.failed(now) {
			g.fail(&f, e)
		}
		return f.failed(now)
	})
}

// settleOrdered works from the front. Once the peer certainly lacks a message
// it lacks all later ones too, so they can go again in a new group: one bad
// message does not take the window with it.
func (g *OutGroup) settleOrdered(now time.Time, e *Effects) {
	ownFault := func(f Flight) bool { return f.Fault != "" && f.Fault != GroupAborted }
	for len(g.Flights) > 0 && g.Flights[0].failed(now) {
		front := &g.Flights[0]
		switch {
		case front.Fault == GroupAborted && slices.ContainsFunc(g.Flights, func(f Flight) bool { return ownFault(f) && !f.peerMayHave() }):
			// A later message overtook this one and closed the group.
			g.giveUp(e, func(f *Flight) bool { return ownFault(*f) })
		case front.Fault == GroupAborted && slices.ContainsFunc(g.Flights, func(f Flight) bool { return f.Sending && now.Before(f.Due) }):
			return // that one's fault may be on its way
		case !front.peerMayHave():
			g.giveUp(e, func(f *Flight) bool { return f == front || ownFault(*f) })
		default:
			g.fail(front, e)
			g.Flights = g.Flights[1:]
		}
	}
}

func (g *OutGroup) giveUp(e *Effects, guilty func(*Flight) bool) {
	for i := range g.Flights {
		if f := &g.Flights[i]; guilty(f) {
			g.fail(f, e)
		} else {
			e.Returned = append(e.Returned, f.Ref)
		}
	}
	g.Flights = nil
}

func (g *OutGroup) fail(f *Flight, e *Effects) {
	e.Failed = append(e.Failed, Failure{
		Ref: f.Ref, MessageID: g.name(f.Number), Fault: f.Fault, Error: cmp.Or(f.Error, g.Error), PeerMayHave: f.peerMayHave(),
	})
}

func (g *OutGroup) send(p *Policy, now time.Time, e *Effects) {
	var unanswered Ranges
	// Blocked by a sequence that is not open, or by an earlier message: one that has failed in an ordered group, or any if the peer Discards.
	blocked := g.Protocol.IsRM() && !g.control(p, now, e)
	for i := range g.Flights {
		f := &g.Flights[i]
		blocked = blocked || g.Ordered && f.failed(now) || g.Discards && i > 0
		if blocked {
			if (f.Sending || g.Lost != "") && now.Before(f.Due) {
				e.Wake = earlier(e.Wake, f.Due)
			}
			continue
		}
		if f.Acked {
			continue
		}
		if g.Pattern == Poll {
			unanswered.Add(Range{f.Number, f.Number})
		}
		if !now.Before(f.Due) {
			// Counted before it leaves: after a crash, nobody knows whether it did.
			f.Attempts, f.Unknown, f.Sending, f.Due = f.Attempts+1, f.Unknown+1, true, now.Add(p.Timeout)
			e.Sends = append(e.Sends, Send{Ref: f.Ref, Terms: g.Terms, Request: g.request(f), Sequence: g.Sequence})
		}
		e.Wake = earlier(e.Wake, earlier(f.Due, f.Expiry.Add(time.Millisecond)))
	}
	if len(unanswered) > 0 {
		e.Poll.Refs = append(e.Poll.Refs, Ref{Group: g.ID, Ranges: unanswered})
	}
}

func (g *OutGroup) request(f *Flight) Request {
	r := Request{
		MessageID: MessageID{g.ID, true, f.Number}, Timer: Timer{Expiry: g.Expiry}, Expiry: f.Expiry,
		Protocol: g.Protocol, Pattern: g.Pattern, Flags: AckRequested | DuplicateElimination,
	}
	if g.Ordered {
		r.Flags |= MessageOrder
	}
	if g.Pattern == Callback {
		r.ReplyTo = g.Acks + g.Secret
	}
	return r
}
