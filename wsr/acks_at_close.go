package wsr

import "slices"

// This file is for a WS-RM destination that acknowledges only in its answer to CloseSequence, as gSOAP's one-way
// services do. The probe of a silent peer finds that out. From then on, each sequence is closed as soon as its messages
// have been sent, without the resends that lead to a probe. They are sent one at a time, because gSOAP drops a message
// that arrives out of turn, and we would not learn of that until the sequence was closed.

// noteAcksAtClose remembers such a peer, and forgets it as soon as it acknowledges at any other time.
func (s *Sender) noteAcksAtClose(g *OutGroup, e *Exchange) {
	switch {
	case !e.Acknowledgement:
	case e.Verb == Close && !g.Heard && g.Silences >= silencesToProbe && slices.ContainsFunc(g.Flights, func(f Flight) bool { return f.Acked }):
		s.AcksAtClose = g.Peer
	case e.Verb < Close && g.Verb == 0 && !g.Final && s.AcksAtClose == g.Peer:
		s.AcksAtClose = ""
	}
}

func (s *Sender) acksAtClose(g *OutGroup) bool {
	return g.Protocol == RM11 && s.AcksAtClose != "" && s.AcksAtClose == g.Peer
}

// closeOnceSent asks for the acknowledgement of a sequence whose every message has been answered. A sequence is closed
// early only once, so a peer that has changed its ways falls back on the probe.
func (g *OutGroup) closeOnceSent() {
	unanswered := slices.ContainsFunc(g.Flights, func(f Flight) bool { return !f.isAnswered() })
	if !unanswered && !g.Closed && g.Verb == 0 && g.isOwed() {
		g.Closed = true
		g.begin(Close)
	}
}

// isAnswered reports whether the peer has a message or has answered its last send without an error.
func (f *Flight) isAnswered() bool { return f.Acked || f.Attempts > 0 && !f.Sending && f.Error == "" }
