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
	// BodyTime is how long the exchange may take on top of the policy's Timeout.
	BodyTime time.Duration
	// Empty is set for the copy that stands in for a withdrawn message. It has no content, and is the one Send that differs.
	Empty bool
}

// A Failure is a message that we have given up on.
type Failure struct {
	Ref uint64
	MessageID
	Fault       FaultCode // empty if it drew none
	Error       string
	PeerMayHave bool
	// Refused is as in a Flight, and Overdue means that it passed its Deadline. With neither and no Fault, no Ack came by its Expiry.
	Refused, Overdue bool
}

// Step settles the messages whose fate is known, and starts the sends that are due.
func (s *Sender) Step(p *Policy, now time.Time) Effects {
	var e Effects
	s.Settle(p, now, &e)
	gate := s.newGate(now)
	for i := range s.Groups {
		s.Groups[i].send(p, &s.Congestion, gate, s.acksAtClose(&s.Groups[i]), now, &e)
	}
	return e
}

// Settle is the first half of Step. It makes Room before more is admitted.
func (s *Sender) Settle(p *Policy, now time.Time, e *Effects) {
	for i := range s.Groups {
		g := &s.Groups[i]
		g.settle(p, &s.Congestion, now, e)
		if s.acksAtClose(g) {
			g.closeOnceSent()
		}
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

func (g *OutGroup) settle(p *Policy, c *Congestion, now time.Time, e *Effects) {
	flights := len(g.Flights)
	// Behind a gap, a WS-RM peer may only be holding a message, in memory. We keep it too, until that ends.
	gap := g.Gap && !g.Final
	g.Flights = slices.DeleteFunc(g.Flights, func(f Flight) bool {
		gap = gap || !f.Acked && g.Protocol.IsRM() && !g.Final
		if !f.Acked || gap {
			return false
		}
		if f.Sending { // its Ack came in another's answer
			c.measure(p, &f, true, now)
		}
		c.widen(p)
		if !f.Withdrawn {
			e.Acked = append(e.Acked, f.Ref)
		}
		return true
	})
	progress := len(g.Flights) < flights
	g.withdrawHopeless(now, e)
	for i := range g.Flights {
		f := &g.Flights[i]
		g.Closed = g.Closed || f.Fault == GroupAborted || g.Ordered && (f.failed(now) || f.Withdrawn) // T5
		if i == 0 && progress && f.Early > 0 && !f.Sending {
			f.Due = earlier(f.Due, now) // its turn has come
		}
		if back := f.Sent.Sub(now); back > p.Timeout { // the clock has been set back
			f.Sent, f.Due = now, f.Due.Add(-back)
		}
		if g.Ordered && progress && f.Attempts > 1 {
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
		dropped := f.failed(now) || f.Withdrawn && !f.Acked
		if dropped {
			g.fail(&f, e)
		}
		return dropped
	})
}

// settleOrdered works from the front. Once the peer certainly lacks a message
// it lacks all later ones too, so they can go again in a new group: one bad
// message does not take the window with it.
func (g *OutGroup) settleOrdered(now time.Time, e *Effects) {
	ownFault := func(f Flight) bool { return f.Fault != "" && f.Fault != GroupAborted }
	for len(g.Flights) > 0 && (g.Flights[0].failed(now) || g.Flights[0].Withdrawn) {
		front := &g.Flights[0]
		switch {
		case front.Withdrawn && !g.isSentOn():
			g.giveUp(e, func(f *Flight) bool { return ownFault(*f) })
		case !front.failed(now) && front.Unknown > 0:
			return // the answer to its empty copy will decide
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
		} else if !f.Withdrawn {
			e.Returned = append(e.Returned, f.Ref)
		}
	}
	g.Flights = nil
}

func (g *OutGroup) fail(f *Flight, e *Effects) {
	if !f.Withdrawn {
		e.Failed = append(e.Failed, g.failure(f))
	}
}

func (g *OutGroup) failure(f *Flight) Failure {
	return Failure{Ref: f.Ref, MessageID: g.name(f.Number), Fault: f.Fault, Error: cmp.Or(f.Error, g.Error), PeerMayHave: f.peerMayHave()}
}

// send starts the sends that are due. With inTurn, a message waits until the peer has answered all before it.
func (g *OutGroup) send(p *Policy, c *Congestion, gate *gate, inTurn bool, now time.Time, e *Effects) {
	var unanswered Ranges
	// While all goes well, the CloseSequence that follows the last message makes a resend needless.
	closeWillTell := inTurn && (!g.Closed || g.Verb == Close) && !slices.ContainsFunc(g.Flights, func(f Flight) bool { return f.Error != "" })
	ahead, awaitsAnswer := 0, false
	// Blocked by a sequence that is not open, or by an earlier message: one that has failed in an ordered group, or any if the peer Discards.
	blocked := g.Protocol.IsRM() && !g.control(p, now, e)
	for i := range g.Flights {
		f := &g.Flights[i]
		blocked = blocked || g.Ordered && f.failed(now) || g.Discards && i > 0 || c.Reach > 0 && ahead >= c.Reach ||
			i > 0 && g.Ordered && (f.Withdrawn || g.Flights[0].Withdrawn) || inTurn && i > 0 && !g.Flights[i-1].isAnswered()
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
		// The peer probably holds an early message, and the answer to an earlier one will cover it.
		held := awaitsAnswer && f.Early > 0 && f.Error == "" || closeWillTell && f.isAnswered()
		if !now.Before(f.Due) && !held && gate.admits(f) {
			send := Send{Ref: f.Ref, Terms: g.Terms, Request: g.request(f), Sequence: g.Sequence, BodyTime: c.bodyTime(f.Size), Empty: f.Withdrawn}
			// Counted before it leaves: after a crash, nobody knows whether it did.
			f.Attempts, f.Unknown, f.Sending, f.Due = f.Attempts+1, f.Unknown+1, true, now.Add(p.Timeout+send.BodyTime)
			f.Sent, f.Carried, f.Ahead = now, c.Carried, ahead
			e.Sends = append(e.Sends, send)
		}
		if now.Before(f.Due) { // any other waits for an exchange to end
			e.Wake = earlier(e.Wake, f.Due)
		}
		e.Wake = earlier(e.Wake, f.Expiry.Add(time.Millisecond))
		if g.Ordered || g.Protocol.IsRM() {
			ahead, awaitsAnswer = ahead+1, awaitsAnswer || f.isUnderWay(now)
		}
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
	if f.Withdrawn {
		r.Expiry = longPast
	}
	if g.Pattern == Callback {
		r.ReplyTo = g.Acks + g.Secret
	}
	return r
}
