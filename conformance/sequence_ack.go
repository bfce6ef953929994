package conformance

import (
	"slices"
	"sync"

	"wsrgate/conformance/wire"
)

func acknowledgementChecks(v wire.RM) []check {
	nothing := check{"none", OASIS, nil, "Before any message, an AckRequested gets None.", func(t *probe) {
		s := t.sequence("")
		s.acked(s.ask())
	}}
	if v == wire.RM2005 {
		nothing = check{"none", WCF, nil, "Before any message, an AckRequested gets the range 0..0.", func(t *probe) {
			s := t.sequence("")
			s.acked(s.ask(), 0, 0)
		}}
	}
	return []check{
		{"ack", OASIS, nil, "An acknowledgement covers all that has come, from 1, and is not Final.", func(t *probe) {
			s := t.sequence("")
			for n := uint64(1); n <= 3; n++ {
				if ack := s.acked(s.deliver(n), 1, n); ack.Final {
					t.failf("no Final while the sequence is open", "%v", ack)
				}
			}
			s.delivered(1, 2, 3)
		}},
		{"ack-unasked", Contract, nil, "A message is acknowledged in its HTTP response even without AckRequested.", func(t *probe) {
			s := t.sequence("")
			s.acked(t.transmit(s.at(1), s.ackRequested(), ""), 1, 1)
		}},
		{"ack-requested", Recalled, nil, "An AckRequested by itself gets an acknowledgement, and delivers nothing.", func(t *probe) {
			s := t.sequence("")
			s.deliver(1, 2)
			s.acked(s.ask(), 1, 2)
			s.delivered(1, 2)
		}},
		nothing,
		{"gap", OASIS, nil, "A missing number is never acknowledged, and the ranges join once it comes.", func(t *probe) {
			s := t.sequence("")
			s.deliver(1)
			s.early(s.at(3), 2, 4)
			s.unacked(t.transmit(s.at(2)), 4)
			s.unacked(t.transmit(s.at(3)), 4)
			s.acked(s.deliver(4), 1, 4)
			s.delivered(1, 2, 3, 4)
		}},
		{"ranges", Contract, nil, "An early message is acknowledged on receipt, and delivered in its turn without a resend.", func(t *probe) {
			s := t.sequence("")
			s.acked(s.deliver(6, 3, 4), 3, 4, 6, 6)
			s.delivered()
			s.acked(s.deliver(1), 1, 1, 3, 4, 6, 6)
			s.delivered(1)
			s.acked(s.deliver(2), 1, 4, 6, 6)
			s.delivered(1, 2, 3, 4)
			s.acked(s.deliver(5), 1, 6)
			s.delivered(1, 2, 3, 4, 5, 6)
		}},
		{"independent", Recalled, nil, "A gap in one sequence neither holds up another nor shows in its acknowledgement.", func(t *probe) {
			stuck, s := t.sequence(""), t.sequence("")
			stuck.early(stuck.at(2), 1)
			s.acked(s.deliver(1), 1, 1)
			s.delivered(1)
		}},
		{"duplicate", Recalled, nil, "A copy is acknowledged again and not delivered; the number decides, not the payload.", func(t *probe) {
			s := t.sequence("")
			s.acked(s.deliver(1, 2, 2, 1), 1, 2)
			s.acked(t.transmit(s.at(2), s.marker(2), "altered"), 1, 2)
			s.acked(t.transmit(s.at(3), "["+s.marker(3), "["+s.marker(1)), 1, 3)
			s.delivered(1, 2, 1)
		}},
		{"duplicate-at-once", Contract, nil, "Copies that arrive together, early or in their turn, cause one delivery.", func(t *probe) {
			s := t.sequence("")
			var wg sync.WaitGroup
			for _, n := range slices.Repeat([]uint64{2, 1}, 6) {
				c := t.addressedCall(s.at(n))
				wg.Go(func() { _, _ = t.do(t.ctx, &t.log, c) })
			}
			wg.Wait()
			s.deliver(1, 2)
			s.delivered(1, 2)
		}},
		{"acks-to", OASIS, nil, "Acknowledgements are posted to an AcksTo that has an address.", func(t *probe) {
			t.ackedAtAddress("")
		}},
		{"acks-to-parameters", Recalled, nil, "They carry its reference parameters as header blocks.", func(t *probe) {
			const space = "urn:wsrgate:conformance"
			a := t.ackedAtAddress(`<a:ReferenceParameters><c:key xmlns:c="` + space + `">a &amp; b</c:key></a:ReferenceParameters>`)
			if got := wire.Text(a.Header, space, "key"); got != "a & b" {
				t.failf(`a header block key with "a & b"`, "%q", got)
			}
		}},
	}
}

// ackedAtAddress sends two messages in a sequence whose AcksTo is a mailbox, and returns their acknowledgement.
func (t *probe) ackedAtAddress(parameters string) (found answer) {
	box := t.mailbox()
	s := t.opened(t.transmit(t.createSequence(wire.Address(box.url)+parameters, "")))
	for n := uint64(1); n <= 2; n++ {
		if a := t.transmit(s.at(n)); !a.ok() {
			t.failf("HTTP 2xx", "%s", t.describe(a))
		}
		t.await("an acknowledgement at AcksTo", func() bool {
			return slices.ContainsFunc(box.all(), func(a answer) bool {
				ack, _ := a.Acknowledgement(t.dialect.RM, s.id)
				found = a
				return ack.Covers(n)
			})
		})
	}
	s.acked(found, 1, 2)
	t.addressed(found, "To", box.url)
	t.addressed(found, "Action", t.dialect.RM.Action("SequenceAcknowledgement"))
	t.noPayload(found)
	s.delivered(1, 2)
	return found
}
