package conformance

import "wsrgate/conformance/wire"

func ackCases() []Case {
	return topic("ack", anyReceiver,
		check{"singleton", EbMS, []int{43, 44}, "A singleton gets a NonSequenceReply in the HTTP response.", func(t *probe) {
			m := t.singleton()
			a := t.send(m)
			t.acked(a, m)
			if !a.ok() || a.SOAPFault != "" {
				t.failf("HTTP 2xx and no SOAP Fault", "%v", a)
			}
		}},
		check{"numbered", Recalled, []int{43, 44, 45}, "A numbered message gets SequenceReplies, whose first range covers it and no missing message.", func(t *probe) {
			g := t.group(wire.ExactlyOnce)
			for _, n := range []uint64{0, 1, 5, 3} {
				a := t.send(g.at(n))
				t.acked(a, g.at(n))
				t.unacked(a, g.at(2), g.at(4), g.at(6))
				if !a.Replies[0].Covers(g.at(n).ID) {
					t.failf("the first reply to cover "+g.at(n).String(), "%v", a)
				}
			}
		}},
		check{"after-delivery", EbMS, []int{40}, "By the time of its Ack a message has been delivered.", func(t *probe) {
			t.needAPI()
			g := t.group(wire.ExactlyOnce)
			var sent []wire.Message
			for n := range uint64(5) {
				sent = append(sent, g.at(n))
				t.deliver(g.at(n))
				t.delivered(sent...)
			}
		}},
		check{"not-requested", Contract, nil, "Without AckRequested a message is delivered and answered with an empty 2xx.", func(t *probe) {
			m := t.group(wire.AtMostOnce).at(0)
			t.oneWay(m)
			t.delivered(m)
		}},
		check{"no-header", Contract, nil, "With no reliability header a message is stored and answered with an empty 2xx.", func(t *probe) {
			m := t.singleton()
			t.accepted(t.post(t.soap(m.Version, m.Version.Envelope(m.Header, m.Body))))
			t.delivered(m)
		}},
		check{"piggyback", EbMS, []int{37}, "A Request is processed when a Response block rides with it, whatever that block reports.", func(t *probe) {
			m := t.singleton()
			m.Header += wire.ResponseBlock(t.singleton().Reply(wire.GroupAborted))
			t.deliver(m)
			t.delivered(m)
		}},
	)
}
