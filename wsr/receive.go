package wsr

import (
	"cmp"
	"fmt"
	"math"
	"time"
)

// An Arrival is one copy of a reliable message.
type Arrival struct {
	*Request
	Destination string
	// Invalid is what is wrong with the message itself, if anything.
	Invalid *Fault
	// Unavailable is why the destination can take nothing just now, if so.
	Unavailable *Fault
	// ExpiryInDoubt means that the time is not known well enough to tell whether the message has expired, or its record been forgotten.
	ExpiryInDoubt bool
	// TwoWay is set for a request of a sequence that gets a response.
	TwoWay bool
}

// An Action is what to do with the copy that arrived. It tells a repeat, which is not stored again, from a new message.
type Action uint8

// The actions.
const (
	Refuse    Action = iota // answer the Verdict's Fault
	Deliver                 // put it in the destination
	Hold                    // store it until its turn; only a sequence acknowledges it now
	Duplicate               // it has been delivered before
	StillHeld               // it is being held already
)

// A Verdict lists the effects of an arrival.
type Verdict struct {
	Action Action
	Fault  *Fault
	// Reply is the Ack or the fault to publish. An Ack covers the whole run of delivered numbers around the message.
	Reply Reply
	// Released are held messages to deliver, in order, after this one.
	Released Ranges
	// Leftovers are set if the group has closed with messages held.
	Leftovers
	// SequenceAck is the acknowledgement that is now due, if the message is of a WS-RM sequence that is known.
	SequenceAck *SequenceAck
	// Forget means that there was no group before, and that nothing need be stored.
	Forget bool
}

// Acknowledged reports whether Reply is an Ack.
func (v *Verdict) Acknowledged() bool { return v.Action == Deliver || v.Action == Duplicate }

// Receive applies an arrival to the group.
func (g *Group) Receive(a Arrival, now time.Time) Verdict {
	v := g.receive(a, now)
	if a.TwoWay && (v.Action == Deliver || v.Action == Hold) {
		g.AwaitResponse(a.Number)
	}
	if a.Protocol.IsRM() && (v.Fault == nil || v.Fault.Code != UnknownSequence) {
		v.SequenceAck = new(g.SequenceAck())
	}
	return v
}

func (g *Group) receive(a Arrival, now time.Time) Verdict {
	v := Verdict{Leftovers: g.Advance(now)}
	if fault := g.checkIdentity(&a); fault != nil {
		// The copy is not of this group at all, so it must not disturb it.
		v.Fault, v.Reply, v.Forget = fault, a.Reply(fault.Code), g.Active.IsZero()
		return v
	}
	isNew, n := g.Active.IsZero(), a.Number
	g.Active = later(g.Active, now)
	delivered := g.Delivered.Contains(n)
	if g.Held.Contains(n) {
		v.Action = StillHeld
		return v
	}
	if !delivered || !g.Flags.Has(DuplicateElimination) && !a.Flags.Has(DuplicateElimination) {
		v.Fault = g.check(&a, now)
	}
	switch {
	case delivered && (v.Fault != nil || (g.Flags | a.Flags).Has(DuplicateElimination)):
		// A delivered message is never faulted, even once it has expired.
		v.Action, v.Fault = Duplicate, nil
	case v.Fault != nil:
		g.refuse(&a, &v)
		v.Forget = isNew && a.Pattern != Poll && g.Closed == ""
		return v
	case a.Flags.Has(MessageOrder) && n != g.Next():
		g.adopt(&a)
		g.hold(n, a.Expires())
		v.Action = Hold
		return v
	default:
		g.adopt(&a)
		g.Delivered.Add(Range{n, n})
		v.Action, v.Released = Deliver, g.release()
	}
	g.Remember = later(g.Remember, a.Expiry)
	v.Reply = a.Reply("")
	v.Reply.Range, _ = g.Delivered.Find(n)
	return v
}

func (g *Group) checkIdentity(a *Arrival) *Fault {
	switch {
	case a.Protocol.IsRM() && (!g.isSequenceAt(a.Protocol, a.Destination) || g.Terminated):
		return unknownSequence(a.Group)
	case a.Invalid != nil && a.Invalid.Code == InvalidMessageID:
		return a.Invalid
	case g.Destination == "":
	case g.Protocol != a.Protocol:
		return Faultf(InvalidMessageID, "this groupId is the identifier of a WS-RM sequence")
	case g.Destination != a.Destination:
		return Faultf(InvalidMessageID, "this groupId is in use for another destination")
	case g.Numbered != a.Numbered:
		return Faultf(InvalidMessageID, "this groupId is in use both with and without a SequenceNum")
	}
	return nil
}

// check returns why a message that is not a duplicate cannot be taken.
func (g *Group) check(a *Arrival, now time.Time) *Fault {
	n := a.Number
	switch {
	case g.Protocol.IsRM():
		return g.checkInSequence(a)
	case a.Invalid != nil:
		return a.Invalid
	case g.Skipped.Contains(n):
		return Faultf(PermanentProcessingFailure, "an operator has skipped number %d", n)
	case a.ExpiryInDoubt:
		return Faultf(MessageProcessingFailure, "the receiver's clock has jumped, so it cannot tell whether the message has expired: send it again later")
	case now.After(a.Expires()):
		return Faultf(InvalidExpiryTime, "the message expired at %s, and it is now %s", formatDateTime(a.Expires()), formatDateTime(now))
	case g.Ended && n > g.Highest && g.Closed == "":
		return Faultf(InvalidMessageParameters, "number %d is beyond the group's last, %d", n, g.Highest)
	case g.Closed != "":
		// The message that closed the group keeps its own fault, in case the first answer was lost.
		code := g.faultOf(n)
		if !code.IsFinal() {
			code = GroupAborted
		}
		return Faultf(code, "the group is closed: %s", g.Closed)
	}
	return cmp.Or(g.checkParameters(a), a.Unavailable, g.checkRoom(a))
}

func (g *Group) checkParameters(a *Arrival) *Fault {
	switch {
	case g.Destination == "":
	case a.Flags != g.Flags:
		return Faultf(InvalidMessageParameters, "AckRequested, DuplicateElimination and MessageOrder must be the same throughout a group")
	case !a.Timer.sameKind(g.Timer):
		return Faultf(InvalidMessageParameters, "every message of a group must carry the same kind of timer")
	case a.Last && a.Number < g.Highest:
		return Faultf(InvalidMessageParameters, "number %d cannot be the last: %d has arrived", a.Number, g.Highest)
	case a.Number > g.Highest && !a.Timer.Expiry.IsZero() && a.Timer.Expiry.Before(g.MaxExpiry):
		return Faultf(InvalidMessageParameters, "groupExpiryTime is before an earlier message's ExpiryTime, %s", formatDateTime(g.MaxExpiry))
	}
	return nil
}

func (g *Group) checkRoom(a *Arrival) *Fault {
	if a.Flags.Has(MessageOrder) {
		if a.Number != g.Next() && g.Held.Count() >= MaxHeld {
			return Faultf(MessageProcessingFailure, "the group already holds the limit of %d messages that wait for number %d", MaxHeld, g.Next())
		}
	} else if i, j := g.Delivered.touching(Range{a.Number, a.Number}); i == j && len(g.Delivered) >= MaxRanges {
		return Faultf(MessageProcessingFailure, "the group's numbers already have the limit of %d gaps", MaxRanges)
	}
	return nil
}

func (g *Group) refuse(a *Arrival, v *Verdict) {
	v.Reply = a.Reply(v.Fault.Code)
	if g.Protocol.IsRM() {
		return // a sequence keeps no faults, and none breaks it
	}
	if g.Destination == "" {
		g.Numbered = a.Numbered
		g.Remember = later(g.Remember, earlier(a.Expiry, g.Active.Add(24*time.Hour)))
	}
	g.setFault(a.Number, v.Fault.Code)
	// T5. A sender that we only declined, or whose number is no part of the group, has broken no order.
	ordered := g.Flags.Has(MessageOrder) || g.Destination == "" && a.Flags.Has(MessageOrder)
	outside := g.Skipped.Contains(a.Number) || g.Ended && a.Number > g.Highest
	if ordered && !outside && v.Fault.Code.IsFinal() && v.Fault.Code != FeatureNotSupported {
		v.add(g.Close(fmt.Sprintf("number %d drew %s", a.Number, v.Fault.Code)))
	}
}

func (g *Group) adopt(a *Arrival) {
	if g.Protocol.IsRM() { // its terms were settled when it was created
		g.Highest, g.Ended = max(g.Highest, a.Number), g.Ended || a.Last
		return
	}
	if g.Destination == "" || a.Number >= g.Highest {
		g.Timer, g.Highest = a.Timer, a.Number
		g.Ended = a.Last || a.Number == math.MaxUint64
	}
	g.Destination, g.Numbered, g.Flags = a.Destination, a.Numbered, a.Flags
	g.MaxExpiry = later(g.MaxExpiry, a.Expires())
	g.Remember = later(g.Remember, later(a.Expiry, a.Timer.Expiry))
	g.setFault(a.Number, "")
}
