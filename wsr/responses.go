package wsr

import "slices"

// maxUnconfirmed bounds what a sequence keeps for a source that never acknowledges a response.
const maxUnconfirmed = 1024

// An Unconfirmed request has a response that its source is not known to have.
//
// A response can travel only in the answer to its request, and a source stops resending a request that it sees acknowledged.
// So such a request is acknowledged only along with its own response, until the source has acknowledged that in the offered
// sequence. This departs from WS-RM 1.2, section 2.3, which has every acknowledgement list all that has been accepted.
type Unconfirmed struct {
	Request uint64
	// Response is its number in the offered sequence, or zero if it has none yet.
	Response uint64
}

// AwaitResponse notes that a request which has just been taken will have a response.
func (g *Group) AwaitResponse(request uint64) {
	if g.Offer != "" {
		g.Unconfirmed = append(g.Unconfirmed[max(0, len(g.Unconfirmed)+1-maxUnconfirmed):], Unconfirmed{Request: request})
	}
}

// NumberResponse gives a request's response the next number of the offered sequence.
func (g *Group) NumberResponse(request uint64) uint64 {
	g.Responses++
	if i := slices.IndexFunc(g.Unconfirmed, func(u Unconfirmed) bool { return u.Request == request }); i >= 0 {
		g.Unconfirmed[i].Response = g.Responses
	}
	return g.Responses
}

// NoResponse notes that a request turned out to have none.
func (g *Group) NoResponse(request uint64) {
	g.Unconfirmed = slices.DeleteFunc(g.Unconfirmed, func(u Unconfirmed) bool { return u.Request == request })
}

// Confirm takes the source's acknowledgement of the offered sequence.
func (g *Group) Confirm(responses []Range) {
	g.Unconfirmed = slices.DeleteFunc(g.Unconfirmed, func(u Unconfirmed) bool {
		return u.Response != 0 && slices.ContainsFunc(responses, func(r Range) bool { return r.Contains(u.Response) })
	})
}

// Include has the acknowledgement list a request, because the request's response goes with it.
func (s *SequenceAck) Include(request uint64) {
	s.Withheld = slices.DeleteFunc(s.Withheld, func(n uint64) bool { return n == request })
}

// listed returns the numbers to write. A Final acknowledgement has all, since the source takes any other to be lost.
func (s *SequenceAck) listed() (listed Ranges) {
	if len(s.Withheld) == 0 || s.Final && s.Protocol == RM11 {
		return s.Received
	}
	from := uint64(1)
	for _, n := range slices.Sorted(slices.Values(s.Withheld)) {
		if from < n {
			listed = append(listed, Range{from, n - 1})
		}
		from = n + 1
	}
	return s.Received.Intersect(append(listed, Range{from, MaxNumber}))
}
