package conformance

import (
	"math"

	"wsrgate/conformance/wire"
)

// closeChecks are for the OASIS versions.
func closeChecks() []check {
	return []check{
		{"close", OASIS, nil, "CloseSequence gets a CloseSequenceResponse, also when it is resent.", func(t *probe) {
			s := t.sequence("")
			s.deliver(1, 2)
			s.end("CloseSequence", 2)
			s.end("CloseSequence", 2)
			s.end("TerminateSequence", 2)
			s.delivered(1, 2)
		}},
		{"close-final", OASIS, nil, "That response, and every acknowledgement after it, is Final.", func(t *probe) {
			s := t.sequence("")
			s.deliver(1, 2)
			s.final(s.end("CloseSequence", 2), 1, 2)
			s.final(s.ask(), 1, 2)
		}},
		{"close-empty", OASIS, nil, "An unused sequence closes without a LastMsgNumber, with None and Final.", func(t *probe) {
			s := t.sequence("")
			s.final(s.end("CloseSequence", 0))
		}},
		{"closed", OASIS, nil, "A closed sequence answers a new message with SequenceClosed, even one below LastMsgNumber.", func(t *probe) {
			s := t.sequence("")
			s.deliver(1)
			s.end("CloseSequence", 2)
			for _, n := range []uint64{2, 3} {
				a := t.transmit(s.at(n))
				t.sequenceFault(a, "SequenceClosed")
				s.unacked(a, n)
			}
			s.delivered(1)
		}},
		{"close-incomplete", Contract, nil, "Messages behind a gap at the close go as IncompleteSequenceBehavior announced.", func(t *probe) {
			s := t.sequence("")
			s.deliver(1, 3, 4)
			s.final(s.end("CloseSequence", 4), 1, 1, 3, 4)
			s.end("TerminateSequence", 4)
			switch wire.Text(t.response(s.created, "CreateSequenceResponse"), wire.RM2007, "IncompleteSequenceBehavior") {
			case "DiscardEntireSequence":
				s.delivered()
			case "DiscardFollowingFirstGap":
				s.delivered(1)
			default:
				s.delivered(1, 3, 4)
			}
		}},
		{"close-unknown", OASIS, nil, "Closing an unknown sequence gets UnknownSequence.", func(t *probe) {
			t.sequenceFault(t.transmit(t.unknown().ending("CloseSequence", 1)), "UnknownSequence")
		}},
		{"rollover", Recalled, nil, "A number beyond 2^63-1 gets MessageNumberRollover.", func(t *probe) {
			s := t.sequence("")
			t.sequenceFault(t.transmit(s.at(math.MaxInt64+1)), "MessageNumberRollover")
			s.delivered()
		}},
	}
}

func (s *sequence) final(a answer, ends ...uint64) {
	if ack := s.acked(a, ends...); !ack.Final {
		s.t.failf("Final in the acknowledgement", "%v", ack)
	}
}

// lastMessageChecks are for the version of February 2005.
func lastMessageChecks() []check {
	return []check{
		{"last-message", WCF, nil, "An empty LastMessage takes a number and is acknowledged, but not delivered.", func(t *probe) {
			s := t.sequence("")
			s.deliver(1)
			s.acked(t.transmit(s.lastMessage(2)), 1, 2)
			s.end("TerminateSequence", 2)
			s.delivered(1)
		}},
		{"last-with-payload", WCF, nil, "An application's message that is marked as the last is delivered.", func(t *probe) {
			s := t.sequence("")
			s.acked(t.transmit(s.at(1), "</r:MessageNumber>", "</r:MessageNumber><r:LastMessage/>"), 1, 1)
			s.delivered(1)
		}},
		{"last-before-gap", Contract, nil, "A LastMessage that comes early leaves the gap to be filled.", func(t *probe) {
			s := t.sequence("")
			s.acked(t.transmit(s.lastMessage(3)), 3, 3)
			s.acked(s.deliver(2, 1), 1, 3)
			s.delivered(1, 2)
		}},
		{"last-exceeded", Recalled, nil, "A number above the last gets LastMessageNumberExceeded.", func(t *probe) {
			s := t.sequence("")
			s.deliver(1)
			s.acked(t.transmit(s.lastMessage(2)), 1, 2)
			t.sequenceFault(t.transmit(s.at(3)), "LastMessageNumberExceeded")
			s.delivered(1)
		}},
	}
}

func (s *sequence) lastMessage(n uint64) wire.Addressed {
	return s.t.protocolMessage("LastMessage", wire.SequenceBlock(s.id, n, "<r:LastMessage/>")+s.t.correlation(), "")
}

// endChecks cover TerminateSequence, and the faults that both versions have.
func endChecks(v wire.RM) []check {
	return []check{
		{"terminate", OASIS, nil, "A terminated sequence takes no new message, and delivers no old one again.", func(t *probe) {
			s := t.sequence("")
			s.deliver(1)
			t.waitGrace() // a destination may keep a sequence while a delivery is under way
			s.end("TerminateSequence", 1)
			t.waitGrace() // in the 2005 version that request is one-way, so its answer may come before its effect
			t.sequenceFault(t.transmit(s.at(2)), "UnknownSequence", "SequenceTerminated")
			t.transmit(s.at(1))
			s.delivered(1)
		}},
		{"unknown", OASIS, nil, "A message in an unknown sequence gets UnknownSequence, and is not delivered.", func(t *probe) {
			s := t.unknown()
			t.sequenceFault(t.transmit(s.at(1), s.ackRequested(), ""), "UnknownSequence")
			s.delivered()
		}},
		{"unknown-ack-requested", OASIS, nil, "So does an AckRequested for one.", func(t *probe) {
			t.sequenceFault(t.unknown().ask(), "UnknownSequence")
		}},
		{"fault-soap11", Recalled, nil, "In SOAP 1.1 that is a Client fault with a SequenceFault header.", func(t *probe) {
			t.unknownSequenceFault(wire.SOAP11)
		}},
		{"fault-soap12", Recalled, nil, "In SOAP 1.2 it is a Sender fault with HTTP 400 or 500, and the Identifier in its Detail.", func(t *probe) {
			s, a := t.unknownSequenceFault(wire.SOAP12)
			detail := wire.Child(wire.Child(a.Body, string(wire.SOAP12), "Fault"), string(wire.SOAP12), "Detail")
			if got := wire.Text(detail, v, "Identifier"); got != s.id {
				t.failf(s.id+" in the Detail", "%q", got)
			}
		}},
		{"fault-action", Recalled, nil, "A fault has the action that its version gives to faults.", func(t *probe) {
			action := v.Action("fault")
			if v == wire.RM2005 {
				action = string(t.dialect.Addressing) + "/fault"
			}
			t.addressed(t.transmit(t.unknown().at(1)), "Action", action)
		}},
		{"bad-number", Contract, nil, "A MessageNumber that is 0, missing or no number gets a fault that blames the sender.", func(t *probe) {
			for _, element := range []string{"<r:MessageNumber>0</r:MessageNumber>", "<r:MessageNumber>one</r:MessageNumber>", ""} {
				s := t.sequence("")
				t.soapFault(t.transmit(s.at(1), "<r:MessageNumber>1</r:MessageNumber>", element), t.dialect.SOAP, wire.Client)
			}
			t.delivered()
		}},
	}
}

// unknownSequenceFault draws UnknownSequence in one version of SOAP, and requires the SOAP Fault that goes with it.
func (t *probe) unknownSequenceFault(v wire.Version) (*sequence, answer) {
	t.speak(wire.Dialect{RM: t.dialect.RM, Addressing: t.dialect.Addressing, SOAP: v})
	s := t.unknown()
	a := t.transmit(s.at(1))
	t.sequenceFault(a, "UnknownSequence")
	t.soapFault(a, v, wire.Client)
	return s, a
}
