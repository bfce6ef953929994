package conformance

import (
	"fmt"
	"strings"

	"wsrgate/conformance/wire"
)

// sequenceGatewayCases need a destination that is configured for them.
func sequenceGatewayCases() []Case {
	const small = "queues: {inbox: {capacity: 1}, other: {}}"
	return inRM(wire.RM2007, topic("wsrm-gateway", ownGateway,
		check{"full-queue", Contract, nil, "At a full queue a message gets no envelope, which Metro would take for success, and its resend goes in.", func(t *probe) {
			gw := t.start(small)
			s := t.sequence("")
			s.deliver(1)
			t.accepted(t.transmit(s.at(2)))
			s.acked(s.deliver(1), 1, 1) // a duplicate needs no room
			gw.take("inbox")
			s.acked(s.deliver(2), 1, 2)
			s.delivered(2)
		}},
		check{"held-at-full-queue", Contract, nil, "Acknowledged messages that wait behind a gap arrive without a resend, though the queue lacked room.", func(t *probe) {
			gw := t.start("queues: {inbox: {capacity: 3}}")
			filler, s := t.sequence(""), t.sequence("")
			s.deliver(2, 3)
			filler.deliver(1)
			t.transmit(s.at(1))
			gw.take("inbox")
			s.deliver(1)
			s.delivered(1, 2, 3)
		}},
		check{"unknown-queue", Contract, nil, "An unknown queue refuses to create a sequence.", func(t *probe) {
			t.target.url += "-unknown"
			t.sequenceFault(t.transmit(t.createSequence(t.anonymous(), "")), "CreateSequenceRefused")
		}},
		check{"other-destination", Contract, nil, "A sequence is unknown at any queue but its own, and cannot be ended from there.", func(t *probe) {
			gw := t.start(small)
			s, own := t.sequence(""), t.target.url
			t.target.url = strings.TrimSuffix(own, "inbox") + "other"
			t.sequenceFault(t.transmit(s.at(1)), "UnknownSequence")
			t.sequenceFault(t.transmit(s.ending("TerminateSequence", 1)), "UnknownSequence")
			gw.holds("other", 0)
			t.target.url = own
			s.deliver(1)
		}},
		check{"acks-to-not-allowed", Contract, nil, "An AcksTo outside callbacks.allow gets CreateSequenceRefused, which names the setting.", func(t *probe) {
			for _, address := range []string{t.base + "/forbidden/", t.base + "/callback/../forbidden/"} {
				a := t.transmit(t.createSequence(wire.Address(address), ""))
				t.sequenceFault(a, "CreateSequenceRefused")
				if !strings.Contains(a.Payload(), "callbacks.allow") {
					t.failf("a fault that names callbacks.allow", "%s", a.Payload())
				}
			}
		}},
		check{"response", Contract, nil, "A service's response travels in the offered sequence. A resent request gets it again, with no second call.", sequenceResponse},
	))
}

func sequenceResponse(t *probe) {
	service := &backend{t: t, outcome: response}
	gw := t.start(fmt.Sprintf("queues: {inbox: {dispatch: {service: orders}}}\nservices: {orders: {soap: {url: %q}}}", t.serve("service", service)))
	t.target.url = gw.base + "/services/orders"
	offered := t.uri()
	s := t.sequence(t.dialect.Offer(offered))
	for _, n := range []uint64{1, 2, 2, 1} {
		m := s.at(n)
		m.WantsReply = true
		a := t.transmit(m)
		t.addressed(a, "RelatesTo", m.MessageID)
		if !s.ack(a).Covers(n) || !strings.Contains(a.Payload(), answerTo(s.marker(n))) {
			t.failf("an acknowledgement, and the "+answerTo(s.marker(n)), "%v, and %s", s.ack(a), a.Payload())
		}
		got := wire.Text(a.Header, m.RM, "Sequence", "MessageNumber") + " of " + wire.Text(a.Header, m.RM, "Sequence", "Identifier")
		if want := fmt.Sprint(n, " of ", offered); got != want {
			t.failf("the response to be message "+want, "%q", got)
		}
	}
	if calls := service.called(); len(calls) != 2 || calls[0].Speaks(t.dialect.RM) {
		t.failf("two calls to the service, with no WS-ReliableMessaging headers", "%d calls", len(calls))
	}
}
