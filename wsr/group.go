package wsr

import (
	"cmp"
	"slices"
	"time"
)

// Limits on what the receiver keeps of one group.
const (
	MaxHeld   = 10_000 // early messages of an ordered group
	MaxRanges = 16_384 // runs of numbers with a gap between them
	maxFaults = 1024   // the newest faults, kept for polls

	// Margin is how long a group is remembered after its last message has expired.
	Margin = 10 * time.Minute
	// MaxSilence closes a group that has no timer, which could otherwise stay open for ever.
	MaxSilence = 90 * 24 * time.Hour
)

// A Group is the receiver's state for one groupId. The zero Group with an ID is one never seen.
type Group struct {
	ID string
	// Destination is where the group's messages go. It is empty until one has been
	// taken, and so are the parameters below: a refused message settles nothing.
	Destination string
	Numbered    bool
	Flags       Flags
	Timer       Timer  // as on the highest number received
	Highest     uint64 // the highest number received
	Ended       bool   // Highest is the group's last number

	Delivered Ranges
	Skipped   Ranges // numbers of an ordered group that an operator gave up on
	Held      Ranges
	// HeldExpiry has the first expiry in each range of Held. A range is released whole.
	HeldExpiry []time.Time
	Faults     []NumberedFault

	MaxExpiry time.Time // the latest time at which a message expires
	Remember  time.Time // the latest time that any header named
	Active    time.Time // when the sender was last heard
	Closed    string    // why no more is delivered; empty while the group is open

	Sequence    // zero unless the group is one
	Unconfirmed []Unconfirmed
}

// A NumberedFault is the latest refusal of a message that has not been delivered.
type NumberedFault struct {
	Number uint64
	Code   FaultCode
}

// Next returns the number that an ordered group is waiting for.
func (g *Group) Next() uint64 {
	next := g.Protocol.First()
	for _, done := range []Ranges{g.Delivered, g.Skipped} {
		if len(done) > 0 {
			next = max(next, done[len(done)-1].To+1)
		}
	}
	return next
}

// closesAt returns when time alone will close the group, and why.
func (g *Group) closesAt() (at time.Time, why string) {
	switch {
	case g.Closed != "" || g.Destination == "" || !g.Numbered:
		return at, ""
	case g.Protocol.IsRM():
		return g.sequenceClosesAt()
	case !g.Timer.Expiry.IsZero():
		at, why = g.Timer.Expiry, "its groupExpiryTime has passed" // T1
	case g.Timer.MaxIdle > 0:
		at, why = g.Active.Add(g.Timer.MaxIdle), "it was idle for longer than its groupMaxIdleDuration" // T2
	default:
		at, why = g.Active.Add(MaxSilence), "it has no timer and was idle for 90 days"
	}
	for _, expiry := range g.HeldExpiry {
		if expiry.Before(at) {
			at, why = expiry, "a message expired while it waited for an earlier one" // T5
		}
	}
	return at, why
}

// Leftovers say what to do with the messages that a group held when it closed.
type Leftovers struct {
	// ToDeadLetter were never acknowledged, and their turn will now never come. WS-Reliability forbids delivering them out of order.
	ToDeadLetter Ranges
	// ToDeliver have been acknowledged, as WS-RM does on receipt, so they are delivered past the gap.
	ToDeliver Ranges
}

func (l *Leftovers) add(more Leftovers) {
	l.ToDeadLetter, l.ToDeliver = append(l.ToDeadLetter, more.ToDeadLetter...), append(l.ToDeliver, more.ToDeliver...)
}

// Advance lets time pass, which may close the group.
func (g *Group) Advance(now time.Time) Leftovers {
	at, why := g.closesAt()
	if why == "" || !now.After(at) {
		return Leftovers{}
	}
	if g.Protocol.IsRM() {
		g.Remember = now
	}
	return g.Close(why)
}

// Close ends delivery.
func (g *Group) Close(why string) (left Leftovers) {
	if g.Protocol.IsRM() {
		return Leftovers{ToDeliver: g.closeSequence(why)}
	}
	left.ToDeadLetter, g.Held, g.HeldExpiry = g.Held, nil, nil
	g.Closed = cmp.Or(g.Closed, why)
	return left
}

// Deadline returns the time after which Advance has work to do or, failing that, the group is Removable.
func (g *Group) Deadline() time.Time {
	if at, why := g.closesAt(); why != "" {
		return at
	}
	return later(g.Remember, g.Active).Add(Margin)
}

// Removable reports whether the group can be forgotten: any copy of its messages would arrive expired.
func (g *Group) Removable(now time.Time) bool {
	_, open := g.closesAt()
	return open == "" && now.After(g.Deadline())
}

// Replies answers a poll. Held and missing messages are left out: there is no negative Ack.
func (g *Group) Replies(asked Ranges) []Reply {
	if g.Protocol.IsRM() {
		return nil
	}
	var replies []Reply
	for _, r := range g.Delivered.Intersect(asked) {
		replies = append(replies, Reply{Group: g.ID, Numbered: g.Numbered, Range: r})
	}
	for _, r := range g.Skipped.Intersect(asked) {
		replies = append(replies, Reply{Group: g.ID, Numbered: true, Range: r, Fault: PermanentProcessingFailure})
	}
	for _, f := range g.Faults {
		if asked.Contains(f.Number) && !g.Skipped.Contains(f.Number) {
			replies = append(replies, MessageID{g.ID, g.Numbered, f.Number}.Reply(f.Code))
		}
	}
	slices.SortFunc(replies, func(a, b Reply) int { return cmp.Compare(a.From, b.From) })
	return replies
}

func (g *Group) hold(n uint64, expiry time.Time) {
	i, j := g.Held.touching(Range{n, n})
	for _, other := range g.HeldExpiry[i:j] {
		expiry = earlier(expiry, other)
	}
	g.Held.Add(Range{n, n})
	g.HeldExpiry = slices.Replace(g.HeldExpiry, i, j, expiry)
}

// release delivers the held messages whose turn has come, and closes a group that is complete (T3, T4).
func (g *Group) release() (released Ranges) {
	if len(g.Held) > 0 && g.Held[0].From == g.Next() {
		released = Ranges{g.Held[0]}
		g.Delivered.Add(g.Held[0])
		g.Held, g.HeldExpiry = g.Held[1:], g.HeldExpiry[1:]
	}
	if g.Ended && g.Delivered.Count()+g.Skipped.Count() == g.Highest+1-g.Protocol.First() {
		g.Close("it is complete")
	}
	return released
}

// Skip gives up on the gap that an ordered group is waiting at. It returns the
// numbers given up, and the held messages that are now to be delivered.
func (g *Group) Skip() (skipped Range, released Ranges, ok bool) {
	if len(g.Held) == 0 {
		return Range{}, nil, false
	}
	skipped = Range{g.Next(), g.Held[0].From - 1}
	g.Skipped.Add(skipped)
	return skipped, g.release(), true
}

func (g *Group) faultOf(n uint64) FaultCode {
	if i := slices.IndexFunc(g.Faults, func(f NumberedFault) bool { return f.Number == n }); i >= 0 {
		return g.Faults[i].Code
	}
	return ""
}

// setFault records the latest fault of a message, or with no code forgets it.
func (g *Group) setFault(n uint64, code FaultCode) {
	g.Faults = slices.DeleteFunc(g.Faults, func(f NumberedFault) bool { return f.Number == n })
	if code == "" {
		return
	}
	if len(g.Faults) == maxFaults {
		g.Faults = g.Faults[1:]
	}
	g.Faults = append(g.Faults, NumberedFault{n, code})
}
