package conformance

import (
	"math"
	"net/http"

	"wsrgate/conformance/wire"
)

func pollCases() []Case {
	return topic("poll", anyReceiver,
		check{"synchronous", EbMS, []int{48, 49}, "No reply comes until a poll, which is answered in its own HTTP response.", func(t *probe) {
			m := t.singleton()
			m.Pattern = wire.Poll
			t.oneWay(m)
			t.acked(t.pollFor(m, wire.Ref{Group: m.Group}), m)
			t.delivered(m)
		}},
		check{"asynchronous", Recalled, []int{48, 50}, "A poll with ReplyTo gets an empty response, then a POST to that address.", func(t *probe) {
			box, g := t.mailbox(), t.polled(wire.ExactlyOnce, 0)
			t.accepted(t.offered(t.post(t.pollCall(g.Version, box.url, g.ref()))))
			t.acked(box.about(g.at(0)), g.at(0))
		}},
		check{"whole-group", Recalled, []int{51, 54}, "A poll without ranges reports every delivered message, and no missing one.", func(t *probe) {
			g := t.polled(wire.ExactlyOnce, 0, 1, 3)
			a := t.pollFor(g.at(3), g.ref())
			t.acked(a, g.at(0), g.at(1), g.at(3))
			t.unacked(a, g.at(2), g.at(4))
		}},
		check{"ranges", Recalled, []int{52, 54}, "A poll with ranges reports every delivered message inside them, however wide they are.", func(t *probe) {
			g := t.polled(wire.ExactlyOnce, 0, 1, 2, 4, 6)
			a := t.pollFor(g.at(6), g.ref(wire.Range{From: 1, To: 2}, wire.Range{From: 4, To: math.MaxUint64}))
			t.acked(a, g.at(1), g.at(2), g.at(4), g.at(6))
			t.unacked(a, g.at(3), g.at(5), g.at(7))
		}},
		check{"several-groups", Recalled, []int{53}, "A poll is answered for each group that it names, even one named twice or beside an unknown one.", func(t *probe) {
			g, h := t.polled(wire.ExactlyOnce, 0, 1), t.polled(wire.InOrder, 0)
			a := t.pollFor(h.at(0), g.ref(wire.Range{}), t.group("").ref(), h.ref(), g.ref(wire.Range{From: 1, To: 1}))
			t.acked(a, g.at(0), g.at(1), h.at(0))
		}},
		check{"held", Recalled, []int{54}, "A held message is not acknowledged until the gap fills.", func(t *probe) {
			g := t.polled(wire.InOrder, 0, 2)
			t.unacked(t.pollFor(g.at(0), g.ref()), g.at(1), g.at(2))
			t.oneWay(g.at(1))
			t.acked(t.pollFor(g.at(2), g.ref()), g.at(0), g.at(1), g.at(2))
			t.delivered(g.at(0), g.at(1), g.at(2))
		}},
		check{"nothing-to-report", Schema, []int{14}, "A poll about an unknown group draws neither an Ack nor a childless Response.", func(t *probe) {
			known, unknown := t.polled(wire.ExactlyOnce, 0), t.group("")
			t.pollFor(known.at(0), known.ref())
			if a := t.offered(t.post(t.pollCall(wire.SOAP11, "", unknown.ref()))); a.acks(unknown.ID) || a.acks(unknown.at(0).ID) {
				t.failf("no Ack", "%v", a)
			}
		}},
		check{"fault", Recalled, []int{51, 77, 78}, "A format fault gives an empty 400, and a poll reports it without a SOAP Fault.", func(t *probe) {
			g := t.polled(wire.ExactlyOnce, 0)
			bad := bothTimers(g.at(1))
			t.emptyStatus(t.send(bad), http.StatusBadRequest)
			a := t.pollFor(bad, g.ref())
			t.acked(a, g.at(0))
			t.replied(a, bad, wire.InvalidMessageParameters)
			t.delivered(g.at(0))
		}},
		check{"soap12", Recalled, []int{55}, "A SOAP 1.2 poll about a SOAP 1.2 message is answered in SOAP 1.2.", func(t *probe) {
			g := t.polled(wire.ExactlyOnce)
			g.Version = wire.SOAP12
			t.oneWay(g.at(0))
			t.inVersion(t.pollFor(g.at(0), g.ref()), wire.SOAP12)
		}},
		check{"bad-range", Recalled, []int{67}, "A range with a bad end is refused, with InvalidMessageId if with any RM fault.", func(t *probe) {
			g := t.polled(wire.ExactlyOnce, 0)
			t.refused(t.editedPoll(g, `from="0"`, `from="-1"`), wire.InvalidMessageID)
			t.refused(t.editedPoll(g, ` to="0"`, ``), wire.InvalidMessageID)
		}},
		check{"no-must-understand", Recalled, []int{66}, "A poll without mustUnderstand gets InvalidPollRequest, or else a true answer.", func(t *probe) {
			g := t.polled(wire.ExactlyOnce, 0)
			t.pollFor(g.at(0), g.ref())
			if a := t.editedPoll(g, ` s:mustUnderstand="1"`, ""); !a.acks(g.at(0).ID) {
				t.refused(a, wire.InvalidPollRequest)
			}
		}},
		check{"lenient", Contract, []int{66}, "A poll without mustUnderstand is answered, also about a message sent under Response.", func(t *probe) {
			g := t.group(wire.ExactlyOnce)
			t.deliver(g.at(0))
			t.acked(t.editedPoll(g, ` s:mustUnderstand="1"`, ""), g.at(0))
		}},
	)
}

// polled opens a group under Poll, and sends the messages with these numbers.
func (t *probe) polled(flags string, numbers ...uint64) *group {
	g := t.group(flags)
	g.Pattern = wire.Poll
	for _, n := range numbers {
		t.oneWay(g.at(n))
	}
	return g
}

// pollFor polls until the answer speaks of m, since delivery may trail a one-way message.
func (t *probe) pollFor(m wire.Message, refs ...wire.Ref) (a answer) {
	t.await("a poll to report on "+m.String(), func() bool {
		a = t.offered(t.post(t.pollCall(m.Version, "", refs...)))
		if !a.ok() || a.Body == nil {
			t.failf("HTTP 2xx with an envelope", "%v", a)
		}
		_, found := a.reply(m.ID)
		return found
	})
	t.noPayload(a)
	return a
}

// editedPoll polls for the group's message 0, with the XML edited.
func (t *probe) editedPoll(g *group, oldNew ...string) answer {
	c := t.pollCall(g.Version, "", g.ref(wire.Range{}))
	c.body = t.edit(c.body, oldNew...)
	return t.offered(t.post(c))
}
