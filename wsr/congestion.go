package wsr

import (
	"cmp"
	"time"
)

// How a sender adapts to its link.
const (
	// exchangeOverhead stands for an exchange's HTTP and SOAP headers, in bytes.
	exchangeOverhead = 1 << 10

	initialWindow = 256 << 10
	minWindow     = 32 << 10
	maxWindow     = 64 << 20
	// maxTarget is well within the 20 seconds for which servers commonly wait for a request's body.
	maxTarget = 10 * time.Second

	// An exchange gets time for its body at a rate between these, in bytes a second.
	initialRate = 128 << 10
	minRate     = 4 << 10

	// A peer that has turned early messages down gets one more at a time after so many Acks, at the least and at the most.
	minCaution = 16
	maxCaution = 1024
)

// Congestion is what a sender has learnt of its link and its peer. The zero value knows nothing.
//
// Parallel exchanges share the link, so each takes as long as all the bytes that are under way. The window
// is therefore what the link carries in a target time. As in TCP's slow start (RFC 5681, section 3.1),
// it grows by the bytes of each exchange that succeeds. It shrinks as soon as one takes longer than the target.
type Congestion struct {
	// Window bounds the bytes of the exchanges under way. One message may always go alone.
	Window int
	// Carried counts the bytes of all the exchanges that the peer has answered.
	Carried int
	// Rate is the least that we expect of the link, in bytes a second.
	Rate int
	// Slowed is when Rate was last halved.
	Slowed time.Time

	// Reach is how many of a group's first unacknowledged messages may be sent. Zero is all: the peer takes them in any order.
	Reach int
	// Reach grows by one when Acks gets to Caution.
	Acks, Caution int
}

func (c *Congestion) window() int { return cmp.Or(c.Window, initialWindow) }
func (c *Congestion) rate() int   { return cmp.Or(c.Rate, initialRate) }

func (m *Parcel) weight() int { return m.Size + exchangeOverhead }

// isUnderWay reports whether the flight has an exchange that is not yet taken to be lost.
func (f *Flight) isUnderWay(now time.Time) bool { return f.Sending && now.Before(f.Due) }

// bodyTime returns how long a body may take to reach the peer, on top of the policy's Timeout.
func (c *Congestion) bodyTime(size int) time.Duration {
	return time.Duration(size/c.rate()) * time.Second
}

// measure takes the end of a flight's exchange. One that was not answered shows only that the link is no faster.
func (c *Congestion) measure(p *Policy, f *Flight, answered bool, now time.Time) {
	if answered {
		c.Carried += f.weight()
	}
	took, target := max(now.Sub(f.Sent), time.Millisecond), min(p.Timeout/4, maxTarget)
	rate := float64(c.Carried-f.Carried) / took.Seconds()
	fits := int(min(max(rate*target.Seconds(), minWindow), maxWindow))
	switch {
	case took > target:
		c.Window = min(fits, c.window()+f.weight())
	case answered:
		c.Window = max(c.window(), min(fits, c.window()+f.weight()))
	}
	if answered {
		c.Rate = max(c.rate(), int(min(rate/2, initialRate)))
	}
}

// timedOut gives the next try of a body twice as long, as TCP backs off its timer (RFC 6298, section 5.5).
// Exchanges that were under way together count once.
func (c *Congestion) timedOut(f *Flight, now time.Time) {
	if !f.Sent.Before(c.Slowed) || c.Slowed.After(now) {
		c.Rate, c.Slowed = max(c.rate()/2, minRate), now
	}
}

// narrow cuts Reach, for a peer that turned a message down when it came early and took it in its turn.
// Was is how far ahead that message had been sent. If Reach is less already, it has been narrowed for that.
func (c *Congestion) narrow(was int) {
	if c.Reach > 0 && was >= c.Reach {
		return
	}
	c.Reach = (was + 1) / 2
	c.Acks, c.Caution = 0, min(max(2*c.Caution, minCaution), maxCaution)
}

// widen counts an Ack. Each step that goes well makes the next come sooner.
func (c *Congestion) widen(p *Policy) {
	if c.Reach == 0 {
		return
	}
	c.Acks++
	if c.Acks >= max(c.Caution, c.Reach) {
		c.Reach, c.Acks, c.Caution = c.Reach+1, 0, c.Caution*3/4
	}
	if c.Reach > p.Window {
		c.Reach = 0
	}
}

// A gate lets one Step's sends through in order, while they fit in the window.
type gate struct {
	window, used int
	shut         bool
}

func (s *Sender) newGate(now time.Time) *gate {
	return &gate{window: s.window(), used: s.weigh(func(f *Flight) bool { return f.isUnderWay(now) })}
}

func (g *gate) admits(f *Flight) bool {
	g.shut = g.shut || g.used > 0 && g.used+f.weight() > g.window
	if !g.shut {
		g.used += f.weight()
	}
	return !g.shut
}

// roomInBytes returns how much more is worth numbering now. A message's expiry runs from then, so none should wait long for the link.
func (s *Sender) roomInBytes(now time.Time) int {
	return s.window() - s.weigh(func(f *Flight) bool { return f.isUnderWay(now) || f.Attempts == 0 && !f.Withdrawn })
}

func (s *Sender) weigh(counts func(*Flight) bool) (bytes int) {
	for _, g := range s.Groups {
		for i := range g.Flights {
			if f := &g.Flights[i]; counts(f) {
				bytes += f.weight()
			}
		}
	}
	return bytes
}
