package wsr

import (
	"math"
	"slices"
	"time"

	"wsrgate/soap"
)

// Terms are what every message of an outgoing group is sent under. A change of terms starts a new group.
type Terms struct {
	Peer    string // the peer's address
	Ordered bool
	Pattern Pattern
	Acks    string // our address for callbacks, to which a group's Secret is added
	Version soap.Version
	// Attach sends every payload as an attachment, under an empty Body.
	Attach   bool
	Protocol Protocol
}

// A Policy is how a Sender works.
type Policy struct {
	Terms
	Window        int           // messages that may be unacknowledged at once
	Expiry        time.Duration // from a message's first send to its ExpiryTime
	GroupLifetime time.Duration // longer than Expiry
	Timeout       time.Duration // after which an exchange is taken to be lost; a large body gets longer
	// Backoff gives the wait after so many attempts.
	Backoff func(attempts int) time.Duration
	// NewGroup mints a groupId that has never been used, and an unguessable secret.
	NewGroup func() (id, secret string)
}

// A Sender is the sending side of one transfer queue. The zero Sender has sent nothing.
type Sender struct {
	// Groups are oldest first. Only the last can be open, and a closed one stays while it has flights or a sequence.
	Groups []OutGroup
	Congestion
	// Doubts counts the messages that have failed for being Rejected since the peer last acknowledged one.
	Doubts int
	// AcksAtClose is the address of the peer, if that has been found to acknowledge only when a sequence is closed.
	AcksAtClose string
}

// An OutGroup is a group that we send.
type OutGroup struct {
	ID     string
	Secret string // known only to the peer: a callback must show it
	Terms
	Expiry  time.Time
	Next    uint64
	Closed  bool
	Flights []Flight // by number

	OutSequence // zero unless the group is one
}

// A Parcel is what a Sender needs to know of a message.
type Parcel struct {
	Ref  uint64 // the caller's name for the message
	Size int
	// Deadline is when the message is no longer worth sending: zero for never. The peer is not told of it.
	Deadline time.Time
}

// A Flight is a message that has its number, and whose fate is not yet settled.
type Flight struct {
	Parcel
	Number uint64
	Expiry time.Time

	Attempts int       // since the peer last showed that it works
	Due      time.Time // of the next send
	Sending  bool      // an exchange is under way
	Unknown  int       // sends that the peer may have taken

	// Sent is when it was last sent. Carried is the Congestion's count at that time, and Ahead
	// how many earlier messages of its ordered group or its sequence were unacknowledged.
	Sent           time.Time
	Carried, Ahead int
	// Early is the Ahead of a send that the peer answered and did not acknowledge, until it has been sent in its turn.
	Early int

	Acked bool
	Fault FaultCode // the final fault that it drew
	Error string    // how its last exchange went wrong

	Rejections int
	Refused    bool // for good, though with no RM fault
	// Withdrawn means that the caller no longer has the message. It is never sent again, and nothing more is reported of it.
	Withdrawn bool
}

// Room returns how many more messages Admit may be given now.
func (s *Sender) Room(p *Policy, now time.Time) int {
	room := p.Window
	for i := range s.Groups {
		g := &s.Groups[i]
		// A group rolls over while a new message would still expire within it.
		g.Closed = g.Closed || g.Terms != p.Terms || now.Add(p.Expiry).After(g.Expiry)
		if g.Closed && g.Ordered && len(g.Flights) > 0 {
			return 0 // order holds only within a group, so the next must wait
		}
		room -= len(g.Flights)
		if !g.Closed && math.MaxUint64-g.Next < uint64(max(room, 0)) {
			room = int(math.MaxUint64-g.Next) + 1
		}
	}
	return max(room, 0)
}

// Admit gives a message its group and number. It is first sent at the next Step.
func (s *Sender) Admit(p *Policy, m Parcel, now time.Time) {
	// Times go on the wire in milliseconds, and both sides must mean the same instant.
	now = now.UTC().Truncate(time.Millisecond)
	if n := len(s.Groups); n == 0 || s.Groups[n-1].Closed {
		id, secret := p.NewGroup()
		g := OutGroup{ID: id, Secret: secret, Terms: p.Terms, Expiry: now.Add(p.GroupLifetime), Next: p.Protocol.First()}
		if p.Protocol.IsRM() {
			g.begin(Create)
		}
		s.Groups = append(s.Groups, g)
	}
	g := &s.Groups[len(s.Groups)-1]
	g.Flights = append(g.Flights, Flight{Parcel: m, Number: g.Next, Expiry: earlier(now.Add(p.Expiry), g.Expiry)})
	g.Closed = g.Next == math.MaxUint64
	if !g.Closed { // T4
		g.Next++
	}
}

// CloseGroups makes new messages start a new group. A restored store needs it:
// the peer may have seen numbers that this state has not.
func (s *Sender) CloseGroups() {
	for i := range s.Groups {
		s.Groups[i].Closed = true
	}
}

// GroupOf returns the id of the group that has this secret.
func (s *Sender) GroupOf(matches func(secret string) bool) (string, bool) {
	i := slices.IndexFunc(s.Groups, func(g OutGroup) bool { return matches(g.Secret) })
	if i < 0 {
		return "", false
	}
	return s.Groups[i].ID, true
}

// Apply takes replies that the caller knows to be the peer's. Those about anything not yet sent change nothing.
func (s *Sender) Apply(replies []Reply) {
	for _, r := range replies {
		g := s.group(r.Group)
		if g == nil || !r.Numbered {
			continue
		}
		for i := range g.Flights {
			switch f := &g.Flights[i]; {
			case !r.Contains(f.Number) || f.Attempts == 0:
			case r.Fault == "":
				f.Acked, s.Doubts = true, 0
			case r.Fault.IsFinal() && f.Fault == "":
				// A receiver may have delivered, and forgotten, a message that it calls expired.
				f.Fault = r.Fault
				if f.Withdrawn && r.Fault == InvalidExpiryTime && f.Expiry.Sub(f.Sent) > maxSkew {
					f.Unknown = 0 // only the empty copy had expired, so the peer would have remembered the message
				} else if r.Fault != InvalidExpiryTime {
					f.Unknown = max(f.Unknown-1, 0)
				}
			}
		}
	}
}

// An Exchange is how one send ended, whatever replies it brought.
type Exchange struct {
	MessageID
	// Refused means that the peer certainly did not take this copy, and gave no final fault.
	Refused bool
	// Cut means that no answer came, and TimedOut that we stopped waiting for one.
	Cut, TimedOut bool
	Blame         Blame
	Error         string
	ControlResult
}

// Finish takes the end of an exchange, and sets the time of the next.
func (s *Sender) Finish(p *Policy, e Exchange, now time.Time) {
	g := s.group(e.Group)
	if g == nil {
		return
	}
	if g.Protocol.IsRM() {
		s.noteAcksAtClose(g, &e)
		g.hear(p, &e, now)
	}
	i := slices.IndexFunc(g.Flights, func(f Flight) bool { return f.Number == e.Number })
	if i < 0 || e.Verb != 0 {
		return
	}
	f := &g.Flights[i]
	if e.Refused {
		f.Unknown = max(f.Unknown-1, 0)
	}
	if f.Sending {
		s.measure(p, f, !e.Cut, now)
	}
	if e.TimedOut {
		s.timedOut(f, now)
	}
	s.blame(f, e.Blame)
	s.noteEarly(g, f, &e)
	f.Sending, f.Error, f.Due = false, e.Error, now.Add(p.Backoff(f.Attempts))
}

// noteEarly finds out a peer that copes badly with messages out of order.
func (s *Sender) noteEarly(g *OutGroup, f *Flight, e *Exchange) {
	// With some peers and patterns, the Ack never comes in the exchange.
	ackWasDue := e.Error != "" || e.Acknowledgement || !g.Protocol.IsRM() && g.Pattern == Response
	switch {
	case f.Ahead == 0 && f.Acked && f.Early > 0:
		s.narrow(f.Early)
	case f.Ahead == 0 && !e.Cut && !f.Acked:
		for i := range g.Flights { // it takes none just now, in whatever order
			g.Flights[i].Early = 0
		}
	case f.Ahead > 0 && !f.Acked && ackWasDue && (!e.Cut || e.TimedOut):
		f.Early = f.Ahead
	}
}

// Resume makes every flight due, after a restart has ended their exchanges.
func (s *Sender) Resume() {
	s.Window = 0 // the link may have changed meanwhile
	for k := range s.Groups {
		g := &s.Groups[k]
		g.Due = time.Time{}
		for i := range g.Flights {
			g.Flights[i].Sending, g.Flights[i].Due = false, time.Time{}
		}
	}
}

func (s *Sender) group(id string) *OutGroup {
	if i := slices.IndexFunc(s.Groups, func(g OutGroup) bool { return g.ID == id }); i >= 0 {
		return &s.Groups[i]
	}
	return nil
}
