package conformance

import "wsrgate/conformance/wire"

func orderCases() []Case {
	return topic("order", anyReceiver,
		check{"reordered", Recalled, []int{40, 60}, "Arrivals 2, 0, 1 are delivered 0, 1, 2, and 2 is not acknowledged before its turn.", func(t *probe) {
			g := t.group(wire.InOrder)
			t.withheld(g.at(2))
			t.delivered()
			a := t.send(g.at(0))
			t.acked(a, g.at(0))
			t.unacked(a, g.at(1), g.at(2))
			t.deliver(g.at(1), g.at(2))
			t.delivered(g.at(0), g.at(1), g.at(2))
		}},
		check{"gap", Recalled, []int{61}, "With 1 missing, 2 is not delivered however often it comes.", func(t *probe) {
			g := t.group(wire.InOrder)
			t.deliver(g.at(0))
			t.withheld(g.at(2))
			t.waitGrace()
			t.withheld(g.at(2))
			t.delivered(g.at(0))
		}},
		check{"independent-groups", Recalled, []int{62}, "A gap in one group does not hold up another.", func(t *probe) {
			stuck, g := t.group(wire.InOrder), t.group(wire.InOrder)
			t.withheld(stuck.at(1))
			t.deliver(g.at(0), g.at(1))
			t.delivered(g.at(0), g.at(1))
		}},
		check{"held-is-kept", Contract, []int{60}, "An early message gets an empty 2xx, and is delivered in its turn without a resend.", func(t *probe) {
			g := t.group(wire.InOrder)
			t.oneWay(g.at(1))
			t.deliver(g.at(0))
			t.eventually(func() bool { return len(t.deliveries()) >= 2 })
			t.delivered(g.at(0), g.at(1))
		}},
	)
}
