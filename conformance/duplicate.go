package conformance

import (
	"sync"

	"wsrgate/conformance/wire"
)

func duplicateCases() []Case {
	return topic("duplicate", anyReceiver,
		check{"acked-again", Recalled, []int{58, 59}, "A duplicate gets the Ack again, with the first response or a Server fault.", func(t *probe) {
			for _, m := range []wire.Message{t.singleton(), t.group(wire.InOrder).at(0)} {
				first := t.send(m)
				t.acked(first, m)
				again := t.send(m)
				t.acked(again, m)
				if again.Payload() != first.Payload() && again.SOAPFault != string(wire.Server) {
					t.failf("the first response again, or a Server fault", "%s", again.Payload())
				}
			}
		}},
		check{"delivered-once", Recalled, []int{56}, "Copies cause one delivery; the identifier decides, not the payload.", func(t *probe) {
			t.needAPI()
			single, g := t.singleton(), t.group(wire.ExactlyOnce)
			altered := g.at(0)
			altered.Body = payload("altered")
			t.deliver(single, g.at(0), g.at(2), single, g.at(2), altered, g.at(1), g.at(0))
			t.delivered(single, g.at(0), g.at(2), g.at(1))
		}},
		check{"at-once", Recalled, []int{56}, "Copies that arrive together cause one delivery.", func(t *probe) {
			t.needAPI()
			m := t.singleton()
			var wg sync.WaitGroup
			for range 12 {
				// Any one copy may be turned away; the one sent after them must be acknowledged.
				wg.Go(func() { _, _ = t.do(t.ctx, &t.log, t.soap(m.Version, m.XML())) })
			}
			wg.Wait()
			t.deliver(m)
			t.delivered(m)
		}},
		check{"equal-payloads", Recalled, []int{57}, "Equal payloads under different identifiers are all delivered.", func(t *probe) {
			t.needAPI()
			g := t.group(wire.ExactlyOnce)
			first, second, third := g.at(0), g.at(1), t.singleton()
			second.Body, third.Body = first.Body, first.Body
			t.deliver(first, second, third)
			t.delivered(first, first, first)
		}},
		check{"not-asked", Contract, nil, "Without DuplicateElimination a copy is delivered again.", func(t *probe) {
			m := t.group(wire.AtLeastOnce).at(0)
			t.deliver(m, m)
			t.delivered(m, m)
		}},
	)
}
