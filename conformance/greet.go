package conformance

import (
	"slices"

	"wsrgate/conformance/wire"
)

// spoken is what a receiver has shown that it speaks.
type spoken struct {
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

// greet opens each protocol once. Any trace of a protocol in the answer counts, so that a faulty receiver fails its
// cases. The result is nil for a server that speaks nothing, which is excused nothing.
func (t *probe) greet() *spoken {
	var s spoken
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
		if t.spoken != nil && !t.spoken.reliability {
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
	return t.spoken == nil || slices.Contains(t.spoken.dialects, d)
}

// speak changes the case's dialect, or ends the case if the receiver does not take it.
func (t *probe) speak(d wire.Dialect) {
	if t.dialect = d; !t.speaks(d) {
		t.end(Declined, "", "the receiver takes this protocol only in other versions of SOAP or WS-Addressing")
	}
}
