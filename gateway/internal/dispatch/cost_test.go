package dispatch

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"wsrgate/store"
	"wsrgate/store/message"
)

func TestRequestsForAFullReplyQueueWaitWithoutALease(t *testing.T) {
	a := &fake{}
	b := newBus(t, queues+"  small: {capacity: 1}\nservices: {a: {custom: {adapter: a}}}", fakes{"a": a})
	b.sendTo("small", store.Origin{}, text("<old/>"))
	b.send(numbered(50, message.PropReplyToQueue, "small")...)
	b.send(text("<healthy/>"))
	b.start()
	b.await("the healthy message's reply", func() bool { return b.depth("out") == 1 })
	for _, d := range b.browse("in") {
		if d.Deliveries > 0 {
			t.Fatalf("a waiting request was leased: %+v", d.Record)
		}
	}
	_, err := b.store.Purge(t.Context(), "small", nil, "")
	check(t, err)
	b.await("a reply in the room that was made", func() bool { return b.depth("small") > 0 })
}

func TestAFullSubscriptionHoldsOnlyTheRepliesThatItMatches(t *testing.T) {
	b := newBus(t, queues+`
topics:
  news: {subscriptions: {all: {}, reds: {capacity: 1, selector: "colour = 'red'"}}}
services: {a: {custom: {adapter: a}}}`, fakes{"a": {}})
	b.sendTo("news", store.Origin{}, text("<old/>", "colour", "red"))
	b.send(text("<a/>", "colour", "red", message.PropReplyToQueue, "news"), text("<b/>", "colour", "blue", message.PropReplyToQueue, "news"))
	b.start()
	b.await("the blue reply", func() bool { return b.depth("all") == 2 })
	if left := b.browse("in"); len(left) != 1 || string(left[0].Body.Data) != "<a/>" {
		t.Errorf("left: %+v", left)
	}
}

func TestIdleQueuesAndServicesDoNotMultiply(t *testing.T) {
	const n = 100
	var queues, services strings.Builder
	for i := range n {
		fmt.Fprintf(&queues, "  q%d: {dispatch: {service: s%d}}\n", i, i)
		fmt.Fprintf(&services, "  s%d: {queue: {name: out}}\n", i)
	}
	b := newBus(t, "queues:\n  in: {}\n  out: {}\n"+queues.String()+"services:\n"+services.String(), nil)
	before := runtime.NumGoroutine()
	b.start()
	b.sendTo("q7", store.Origin{}, text("<a/>"))
	b.await("the message", func() bool { return b.depth("out") == 1 })
	if more := runtime.NumGoroutine() - before; more > 3*n {
		t.Errorf("%d goroutines for %d queues and services", more, n)
	}
}
