package conformance

import (
	"fmt"
	"net/url"
	"slices"

	"wsrgate/conformance/wire"
)

// sequenceCases are the cases for a destination of one version of WS-ReliableMessaging.
func sequenceCases(name string, v wire.RM) []Case {
	own := closeChecks()
	if v == wire.RM2005 {
		own = lastMessageChecks()
	}
	return inRM(v, topic(name, anyReceiver, slices.Concat(dialectChecks(v), createChecks(), acknowledgementChecks(v), own, endChecks(v))...))
}

func inRM(v wire.RM, cases []Case) []Case {
	for i := range cases {
		cases[i].rm = v
	}
	return cases
}

func dialectChecks(v wire.RM) (checks []check) {
	soap := map[wire.Version][2]string{wire.SOAP11: {"soap11", "SOAP 1.1"}, wire.SOAP12: {"soap12", "SOAP 1.2"}}
	addressing := map[wire.Addressing][2]string{wire.WSA10: {"wsa10", "1.0"}, wire.WSA2004: {"wsa2004", "2004/08"}}
	for _, d := range dialects(v) {
		s, a := soap[d.SOAP], addressing[d.Addressing]
		requirement := fmt.Sprintf("A sequence in %s and WS-Addressing %s is answered in those versions from start to end.", s[1], a[1])
		checks = append(checks, check{s[0] + "-" + a[0], Recalled, nil, requirement, func(t *probe) {
			t.speak(d)
			create := t.createSequence(t.anonymous(), "")
			s := t.opened(t.transmit(create))
			t.answers(s.created, create)
			t.addressed(s.deliver(1, 2), "Action", v.Action("SequenceAcknowledgement"))
			s.end("TerminateSequence", 2)
			s.delivered(1, 2)
		}})
	}
	return append(checks,
		check{"valid-replies", Schema, nil, "What the destination sends is valid against the schema.", func(t *probe) {
			s := t.sequence(expires("PT1H") + t.dialect.Offer(t.uri()))
			for _, a := range []answer{s.created, s.deliver(1), t.transmit(t.unknown().at(1)), s.end("TerminateSequence", 1)} {
				t.validRM(a)
			}
		}},
		check{"any-spelling", Schema, nil, "A default namespace, a number with a sign and spaces, and foreign extensions are understood.", func(t *probe) {
			const extension = `<x:more xmlns:x="urn:wsrgate:conformance:extension"/>`
			s := t.sequence(extension)
			s.acked(t.transmit(s.at(1), "1</r:MessageNumber>", " +01\n</r:MessageNumber>"+extension, "xmlns:r=", "xmlns=", "<r:", "<", "</r:", "</"), 1, 1)
			s.delivered(1)
		}},
	)
}

func expires(duration string) string { return "<r:Expires>" + duration + "</r:Expires>" }

func createChecks() []check {
	return []check{
		{"create", OASIS, nil, "Each CreateSequence gets an Identifier of its own, which is an absolute URI.", func(t *probe) {
			first, second := t.sequence(""), t.sequence("")
			if u, err := url.Parse(first.id); err != nil || !u.IsAbs() || first.id == second.id {
				t.failf("two different absolute URIs", "%q and %q", first.id, second.id)
			}
		}},
		{"expires", OASIS, nil, "A sequence is granted no longer a life than was asked for.", func(t *probe) {
			s := t.sequence(expires("PT1H"))
			granted := wire.Text(t.response(s.created, "CreateSequenceResponse"), t.dialect.RM, "Expires")
			if seconds, ok := wire.ParseDuration(granted); !ok || seconds == 0 || seconds > 3600 {
				t.failf("an Expires of at most PT1H; none, or PT0S, means for ever", "%q", granted)
			}
			s.deliver(1)
		}},
		{"expires-never", OASIS, nil, "An Expires of PT0S means never, not at once.", func(t *probe) {
			s := t.sequence(expires("PT0S"))
			t.waitGrace()
			s.deliver(1)
		}},
		{"expired", Contract, nil, "After its Expires a sequence takes nothing more.", func(t *probe) {
			t.newDeadline()
			s := t.sequence(expires(fmt.Sprintf("PT%gS", t.span.Seconds())))
			s.deliver(1)
			t.newDeadline() // the destination counts from some moment before this
			t.awaitDeadline()
			t.sequenceFault(t.transmit(s.at(2)), "UnknownSequence", "SequenceTerminated", "SequenceClosed")
			s.delivered(1)
		}},
		{"offer", WCF, nil, "An Offer is left unanswered, or accepted with the address that it was sent to as AcksTo.", func(t *probe) {
			s, space := t.sequence(t.dialect.Offer(t.uri())), string(t.dialect.RM)
			if accept := wire.Child(t.response(s.created, "CreateSequenceResponse"), space, "Accept"); accept != nil {
				if got := wire.Text(wire.Child(accept, space, "AcksTo"), t.dialect.Addressing, "Address"); got != t.target.url {
					t.failf("Accept/AcksTo to be "+t.target.url, "%q", got)
				}
			}
			s.deliver(1)
			s.delivered(1)
		}},
		{"create-again", Contract, nil, "A CreateSequence that is resent, with the same Offer, yields a sequence that works.", func(t *probe) {
			create := t.createSequence(t.anonymous(), t.dialect.Offer(t.uri()))
			t.opened(t.transmit(create))
			s := t.opened(t.transmit(create))
			s.deliver(1)
			s.delivered(1)
		}},
		{"acks-to-none", Contract, nil, "An AcksTo that no acknowledgement could reach gets CreateSequenceRefused.", func(t *probe) {
			t.dialect.Addressing = wire.WSA10
			t.sequenceFault(t.transmit(t.createSequence(wire.Address(string(wire.WSA10)+"/none"), "")), "CreateSequenceRefused")
		}},
	}
}
