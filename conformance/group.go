package conformance

import (
	"time"

	"wsrgate/conformance/wire"
)

func groupCases() []Case {
	return topic("group", anyReceiver,
		check{"timer-in-force", Recalled, []int{79}, "The timer on the highest number is in force, not the first or the latest to arrive.", func(t *probe) {
			g := t.group(wire.ExactlyOnce)
			highest, after := g.at(2), g.at(3)
			end := t.newDeadline()
			g.Timer, g.Expiry, highest.Expiry = wire.GroupExpiry(end), wire.Time(end), wire.Time(end)
			t.deliver(g.at(0), highest, g.at(1))
			t.awaitDeadline()
			t.deliver(after)
		}},
		check{"expired", Recalled, []int{80}, "T1: nothing is delivered after groupExpiryTime.", func(t *probe) {
			g := t.group(wire.ExactlyOnce)
			end := t.newDeadline()
			g.Timer = wire.GroupExpiry(end)
			first := g.at(0)
			first.Expiry = wire.Time(end)
			t.deliver(first)
			t.awaitDeadline()
			t.withheld(g.at(1))
			t.delivered(first)
		}},
		check{"idle", Recalled, []int{81, 82}, "T2: after the idle duration neither a new message nor a duplicate is delivered.", func(t *probe) {
			g := t.group(wire.ExactlyOnce)
			g.Timer = wire.MaxIdle(t.span)
			t.deliver(g.at(0))
			t.sleep(t.span + t.grace())
			t.withheld(g.at(1))
			t.send(g.at(0))
			t.delivered(g.at(0))
		}},
		check{"kept-busy", Recalled, []int{81}, "T2: the idle duration counts from the latest message, not the first.", func(t *probe) {
			g := t.group(wire.ExactlyOnce)
			g.Timer = wire.MaxIdle(t.span)
			for n := range uint64(5) {
				next := time.Now().Add(t.span)
				t.deliver(g.at(n))
				t.timer = next
				if n < 4 {
					t.waitGrace()
				}
			}
		}},
		check{"last-before-gap", Recalled, []int{83}, "T3: last ahead of a gap leaves the group open for the missing messages.", func(t *probe) {
			g := t.group(wire.InOrder)
			last := g.at(2)
			last.Last = "true"
			t.deliver(g.at(0))
			t.withheld(last)
			t.deliver(g.at(1), last)
			t.delivered(g.at(0), g.at(1), last)
		}},
		check{"complete", Recalled, []int{58, 84}, "T3: a complete group delivers no higher number, and still acknowledges duplicates.", func(t *probe) {
			g := t.group(wire.ExactlyOnce)
			last := g.at(1)
			last.Last = "true"
			t.deliver(last, g.at(0))
			t.withheld(g.at(2))
			t.deliver(last)
			t.delivered(last, g.at(0))
		}},
		check{"held-expires", Recalled, []int{86}, "T5: the expiry of a held message closes an ordered group.", func(t *probe) {
			g, _ := t.expireHeld()
			t.withheld(g.at(1))
			t.delivered(g.at(0))
		}},
		check{"aborted", Recalled, []int{74, 86, 89}, "T5: a lasting fault closes an ordered group, but what was delivered is never faulted.", func(t *probe) {
			g := t.group(wire.InOrder)
			t.deliver(g.at(0))
			bad := bothTimers(g.at(1))
			t.replied(t.send(bad), bad, wire.InvalidMessageParameters)
			t.withheld(g.at(2))
			t.withheld(g.at(1))
			a := t.send(g.at(0))
			if r, _ := a.reply(g.at(0).ID); r.Fault != "" {
				t.failf("no fault for the delivered "+g.at(0).String(), "%v", a)
			}
			t.delivered(g.at(0))
		}},
	)
}
