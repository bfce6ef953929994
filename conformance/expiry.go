package conformance

import (
	"time"

	"wsrgate/conformance/wire"
)

func expiryCases() []Case {
	return topic("expiry", anyReceiver,
		check{"on-arrival", Recalled, []int{63}, "A message that arrives expired is neither delivered nor acknowledged.", func(t *probe) {
			fresh := t.singleton()
			t.withheld(expired(t.singleton()))
			t.deliver(fresh)
			t.delivered(fresh)
		}},
		check{"while-held", Recalled, []int{64}, "A held message that expires is not delivered when the gap fills.", func(t *probe) {
			g, held := t.expireHeld()
			a := t.send(g.at(1))
			t.unacked(a, held)
			t.withheld(held)
			if a.acks(g.at(1).ID) { // whether 1 may still be delivered is another rule's matter
				t.delivered(g.at(0), g.at(1))
			} else {
				t.delivered(g.at(0))
			}
		}},
		check{"fault", Contract, []int{63}, "Under Response, an expired arrival gets InvalidExpiryTime.", func(t *probe) {
			m := expired(t.singleton())
			t.faulted(t.send(m), m, wire.InvalidExpiryTime)
		}},
		check{"late-duplicate", Contract, []int{74}, "A delivered message that comes again after its ExpiryTime is acknowledged, not faulted.", func(t *probe) {
			m := t.group(wire.ExactlyOnce).at(0)
			m.Expiry = wire.Time(t.newDeadline())
			t.deliver(m)
			t.awaitDeadline()
			t.deliver(m)
			t.delivered(m)
		}},
		check{"beyond-group", Contract, []int{27, 72}, "An ExpiryTime later than groupExpiryTime is accepted.", func(t *probe) {
			g := t.group(wire.InOrder)
			g.Timer = wire.GroupExpiry(time.Now().Add(lifetime / 2))
			t.deliver(g.at(0), g.at(1))
			t.delivered(g.at(0), g.at(1))
		}},
	)
}

func expired(m wire.Message) wire.Message {
	m.Expiry = wire.Time(time.Now().Add(-time.Minute))
	return m
}

// expireHeld delivers message 0 of an ordered group, and lets message 2 expire while it waits for 1.
func (t *probe) expireHeld() (*group, wire.Message) {
	g := t.group(wire.InOrder)
	t.deliver(g.at(0))
	held := g.at(2)
	held.Expiry = wire.Time(t.newDeadline())
	if _, faulted := t.withheld(held).reply(held.ID); faulted {
		t.inTime()
		t.skip("the receiver turns early messages away instead of holding them")
	}
	t.awaitDeadline()
	return g, held
}
