package dispatch

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"wsrgate/store"
	"wsrgate/store/message"
)

func TestWhatAReplyInherits(t *testing.T) {
	b := newBus(t, twoServices, fakes{"a": {}, "b": {}})
	inherited := []string{
		message.PropServiceName, "b", "CSCCorrelationID", "client-1", message.PropOperationName, "place",
		message.PropGroupID, "g", "JMSXGroupSeq", "1", "own", "値",
	}
	m := text("<x/>", append(inherited, message.PropReplyToQueue, "other", "CSCResponseFormatID", "f", "JMSXUserID", "u", message.PropOutcome, "fault")...)
	m.ID, m.ReplyTo, m.Type = "ID:request", "out", "order"
	b.send(m)
	b.start()
	b.drained(0, 0)
	got := b.browse("other")[0]
	want := text("", append(inherited, message.PropMessageType, "XML", message.PropOutcome, "response")...).Properties
	if !reflect.DeepEqual(got.Properties, want) || got.CorrelationID != "ID:request" || got.ReplyTo != "out" || got.Type != "order" || got.ID == m.ID {
		t.Errorf("the reply is %+v", got.Header)
	}
}

func TestJMSReplyToWinsOverTheQueuesDefault(t *testing.T) {
	b := newBus(t, twoServices, fakes{"a": {}, "b": {}})
	m := text("<x/>")
	m.ReplyTo, m.CorrelationID = "other", "c-1"
	b.send(m)
	b.start()
	b.drained(0, 0)
	if got := b.browse("other"); len(got) != 1 || got[0].CorrelationID != "c-1" {
		t.Errorf("other has %+v", got)
	}
}

func TestAReplyIsNotRoutedByWhatItInherited(t *testing.T) {
	services := fakes{"a": {}, "b": {}}
	b := newBus(t, twoServices, services)
	m := text("<x/>", message.PropServiceName, "b")
	m.ReplyTo = "in"
	b.send(m)
	b.start()
	b.drained(1, 0)
	if services["a"].count() != 1 || services["b"].count() != 1 {
		t.Errorf("a had %d calls and b %d", services["a"].count(), services["b"].count())
	}
}

func TestBadRoutingFailsBeforeAnyCall(t *testing.T) {
	for property, cause := range map[string]string{message.PropServiceName: `no service "nowhere"`, message.PropReplyToQueue: `"nowhere" does not exist`} {
		a := &fake{}
		b := newBus(t, twoServices, fakes{"a": a, "b": {}})
		b.send(text("<x/>", property, "nowhere"))
		b.start()
		b.drained(0, 1)
		if detail := b.browse("dead")[0].Properties.Get(message.PropDeadDetail).String(); a.count() != 0 || !strings.Contains(detail, cause) {
			t.Errorf("%d calls, and dead with %q", a.count(), detail)
		}
	}
}

func TestTheHopLimitEndsALoop(t *testing.T) {
	for name, yaml := range map[string]string{
		"replies":  strings.Replace(twoServices, "reply_to: out", "reply_to: in", 1),
		"forwards": queues + "services: {a: {queue: {name: in}}}",
	} {
		t.Run(name, func(t *testing.T) {
			b := newBus(t, yaml, fakes{"a": {}, "b": {}})
			b.send(text("<x/>"))
			b.start()
			b.drained(0, 1)
			if dead := b.browse("dead")[0]; dead.Hops != message.MaxHops || dead.Properties.Get(message.PropDeadReason).String() != string(store.HopLimit) {
				t.Errorf("dead: %+v", dead.Header)
			}
		})
	}
}

// A sender's right is checked only to the reply queue that counts on arrival.
func TestForwardingBringsNoUncheckedReplyQueueToLife(t *testing.T) {
	for name, c := range map[string]struct {
		origin     store.Origin
		properties []string
	}{
		"behind CSCReplyToQueueName": {properties: []string{message.PropReplyToQueue, "out"}},
		"in a reply":                 {origin: store.Origin{IsReply: true}},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBus(t, queues+"  front: {dispatch: {service: on}}\nservices: {a: {custom: {adapter: a}}, on: {queue: {name: in}}}", fakes{"a": {}})
			m := text("<x/>", append(c.properties, message.PropServiceName, "on")...)
			m.ReplyTo = "other"
			b.sendTo("front", c.origin, m)
			b.start()
			b.await("the forward", func() bool { return b.depth("front") == 0 })
			b.drained(1, 0)
		})
	}
}

func TestForwardingKeepsToACapacity(t *testing.T) {
	b := newBus(t, queues+"  small: {capacity: 3}\nservices: {a: {queue: {name: small}}}", nil)
	b.send(numbered(40)...)
	b.start()
	b.await("refusals", func() bool { return b.Services()[0].Failures > 10 })
	if b.depth("small") != 3 || b.depth("in") != 37 {
		t.Errorf("small has %d, and in %d", b.depth("small"), b.depth("in"))
	}
}

func TestACallerWhoRetriesIsNeverServedTwice(t *testing.T) {
	for name, c := range map[string]struct {
		maxDeliveries string
		patience      time.Duration
		cutOff        bool
	}{
		"its time is over":                     {"3", -time.Second, false},
		"its call was cut off":                 {"3", time.Hour, true},
		"it was cut off, died and is redriven": {"1", -time.Second, true},
	} {
		t.Run(name, func(t *testing.T) {
			a := &fake{}
			b := newBus(t, strings.Replace(twoServices, "max_deliveries: 3", "max_deliveries: "+c.maxDeliveries, 1), fakes{"a": a, "b": {}})
			b.sendTo("in", store.Origin{Service: "a", Caller: store.Caller{Note: "n", Once: true, Until: time.Now().Add(c.patience)}}, text("<x/>"))
			if c.cutOff {
				_, err := b.store.Receive(t.Context(), "in", nil, store.TakeOptions{Max: 1, Lease: time.Millisecond})
				check(t, err)
			}
			b.start()
			if c.maxDeliveries == "1" {
				b.await("its death", func() bool { return b.depth("dead") == 1 })
				_, err := b.store.Redrive(t.Context(), nil, "by a test")
				check(t, err)
			}
			b.drained(0, 0)
			if note, err := b.store.Note(store.NoteAnswer, "n"); a.count() != 0 || !strings.Contains(string(note), "Fault") {
				t.Errorf("%d calls, and the answer %q (%v)", a.count(), note, err)
			}
		})
	}
}
