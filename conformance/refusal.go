package conformance

import (
	"net/http"
	"strings"

	"wsrgate/conformance/wire"
)

// refusalCases need a receiver that cannot deliver, which only its configuration can arrange.
func refusalCases() []Case {
	const small = "queues: {inbox: {capacity: 1}, other: {}}"
	return topic("refusal", ownGateway,
		check{"full-queue", EbMS, []int{40, 41, 42, 76, 88}, "A failed delivery gets MessageProcessingFailure, and a resend succeeds in the same ordered group.", func(t *probe) {
			gw, g := t.start(small), t.group(wire.InOrder)
			t.deliver(g.at(0))
			t.faulted(t.send(g.at(1)), g.at(1), wire.MessageProcessingFailure)
			t.deliver(g.at(0)) // a duplicate needs no room
			gw.take("inbox")
			t.deliver(g.at(1))
			t.delivered(g.at(1))
		}},
		check{"one-way", Recalled, []int{42, 77, 78}, "A processing fault gives an empty 500 and goes by poll, until the resend's Ack replaces it.", func(t *probe) {
			gw, g := t.start(small), t.polled(wire.ExactlyOnce, 0)
			t.emptyStatus(t.send(g.at(1)), http.StatusInternalServerError)
			t.replied(t.pollFor(g.at(1), g.ref()), g.at(1), wire.MessageProcessingFailure)
			gw.take("inbox")
			t.oneWay(g.at(1))
			t.acked(t.pollFor(g.at(1), g.ref()), g.at(0), g.at(1))
		}},
		check{"unknown-queue", Contract, []int{41, 76}, "An unknown queue gets MessageProcessingFailure, in SOAP 1.2 with a Receiver fault.", func(t *probe) {
			m := t.singleton()
			m.Version = wire.SOAP12
			t.target.url += "-unknown"
			t.faulted(t.send(m), m, wire.MessageProcessingFailure)
		}},
		check{"other-destination", Contract, nil, "A group is bound to its first queue; at another it gets InvalidMessageId, never an Ack.", func(t *probe) {
			gw, g := t.start(small), t.group(wire.ExactlyOnce)
			t.deliver(g.at(0))
			t.target.url = strings.TrimSuffix(t.target.url, "inbox") + "other"
			t.faulted(t.send(g.at(0)), g.at(0), wire.InvalidMessageID)
			t.faulted(t.send(g.at(1)), g.at(1), wire.InvalidMessageID)
			gw.holds("other", 0)
		}},
		check{"callback-not-allowed", Contract, []int{73}, "A ReplyTo outside callbacks.allow gets FeatureNotSupported, which names the setting, and no call.", func(t *probe) {
			box := &mailbox{t: t}
			box.url = t.serve("forbidden", box)
			for _, address := range []string{box.url, strings.Replace(box.url, "/forbidden/", "/callback/../forbidden/", 1)} {
				m := box.address(t.singleton())
				m.ReplyTo = address
				a := t.post(t.soap(m.Version, m.XML()))
				t.faulted(a, m, wire.FeatureNotSupported)
				if !strings.Contains(a.Payload(), "callbacks.allow") {
					t.failf("a fault that names callbacks.allow", "%s", a.Payload())
				}
			}
			t.waitGrace()
			if calls := box.all(); len(calls) > 0 {
				t.failf("no callback", "%v", calls[0])
			}
			t.delivered()
		}},
	)
}
