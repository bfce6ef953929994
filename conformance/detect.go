package conformance

import (
	"slices"

	"wsrgate/conformance/wire"
)

// protocols are those that a receiver has shown that it speaks.
type protocols struct {
	reliability bool
	dialects    []wire.Dialect
}

// dialects lists the ways to speak a version of WS-ReliableMessaging, the most usual first.
func dialects(v wire.RM) (all []wire.Dialect) {
	addressings := []wire.Addressing{wire.WSA10, wire.WSA2004}
	if v == wire.RM2005 {
		slices.Reverse(addressings)
	}
	for _, addressing := range addressings {
		all = append(all, wire.Dialect{RM: v, Addressing: addressing, SOAP: wire.SOAP11}, wire.Dialect{RM: v, Addressing: addressing, SOAP: wire.SOAP12})
	}
	return all
}

// detectProtocols sends a first message in each protocol. Any trace of a protocol in the answer counts, so that
// a faulty receiver fails its cases instead of declining them. The result is nil for a server that speaks none of
// them. No case is then declined for its protocol.
func (t *probe) detectProtocols() *protocols {
	var s protocols
	a, _ := t.do(t.ctx, &t.log, t.soap(wire.SOAP11, t.singleton().XML()))
	s.reliability = len(a.Replies) > 0 || len(a.Problems) > 0
	for _, t.dialect = range append(dialects(wire.RM2007), dialects(wire.RM2005)...) {
		a, _ := t.do(t.ctx, &t.log, t.addressedCall(t.createSequence(t.anonymous(), "")))
		if a.Speaks(t.dialect.RM) {
			s.dialects = append(s.dialects, t.dialect)
		}
		if id := t.createdID(a); id != "" {
			t.abandon(id)
		}
	}
	if !s.reliability && len(s.dialects) == 0 {
		return nil
	}
	return &s
}

// dialectFor chooses how to speak a version of WS-ReliableMessaging, or WS-Reliability if v is empty. It ends the
// case if the receiver speaks only something else.
func (t *probe) dialectFor(v wire.RM) wire.Dialect {
	if v == "" {
		if t.protocols != nil && !t.protocols.reliability {
			t.end(Declined, "", "the receiver speaks WS-ReliableMessaging, and not WS-Reliability")
		}
		return wire.Dialect{}
	}
	for _, d := range dialects(v) {
		if t.speaks(d) {
			return d
		}
	}
	t.end(Declined, "", "the receiver speaks another protocol, and not "+string(v))
	return wire.Dialect{}
}

func (t *probe) speaks(d wire.Dialect) bool {
	return t.protocols == nil || slices.Contains(t.protocols.dialects, d)
}

// speak changes the case's dialect, or ends the case if the receiver does not take it.
func (t *probe) speak(d wire.Dialect) {
	t.dialect = d
	if !t.speaks(d) {
		t.end(Declined, "", "the receiver takes this protocol only in other versions of SOAP or WS-Addressing")
	}
}
