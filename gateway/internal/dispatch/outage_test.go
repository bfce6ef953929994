package dispatch

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"wsrgate/gateway/service"
	"wsrgate/store"
	"wsrgate/store/message"
)

func numbered(n int, properties ...string) []*message.Message {
	messages := make([]*message.Message, n)
	for i := range messages {
		messages[i] = text(fmt.Sprintf("<n>%d</n>", i), properties...)
	}
	return messages
}

// downUntil refuses every call until up is set.
func downUntil(up *atomic.Bool) *fake {
	return failing(func(string) error {
		if up.Load() {
			return nil
		}
		return errRefused
	})
}

func TestADownServiceBlocksNoOtherAndLosesNothing(t *testing.T) {
	const backlog = 5000
	var up atomic.Bool
	a := downUntil(&up)
	b := newBus(t, twoServices, fakes{"a": a, "b": {}})
	b.send(numbered(backlog)...)
	b.send(numbered(200, message.PropServiceName, "b")...)
	b.start()
	b.await("the other service's replies, and many probes", func() bool { return b.depth("out") == 200 && a.count() > 30 })
	if states := b.Services(); states[0].State != Down || states[1].State != Up || b.depth("in") != backlog {
		t.Fatalf("%+v, with %d waiting", states, b.depth("in"))
	}
	up.Store(true)
	b.drained(backlog+200, 0)
	if _, most := a.seen(); most > 4 {
		t.Errorf("%d calls at once, over the concurrency of 4", most)
	}
}

func TestRepeatsTakeTurns(t *testing.T) {
	a := downUntil(new(atomic.Bool))
	b := newBus(t, twoServices, fakes{"a": a, "b": {}})
	b.start()
	b.send(text("<first/>"))
	b.await("more calls than max_deliveries", func() bool { return a.count() > 5 })
	b.send(numbered(50)...)
	b.await("every first try", func() bool { return len(distinct(keysOf(a))) == 51 })
	from := a.count() + 1
	b.await("20 more repeats", func() bool { return a.count() >= from+20 })
	if n := len(distinct(keysOf(a)[from : from+20])); n != 20 || b.depth("dead") != 0 {
		t.Errorf("20 repeats used %d messages, and left %d dead", n, b.depth("dead"))
	}
	if failures := b.events(store.Failed); len(failures) != 5 {
		t.Errorf("the history of five messages has %d lines for one outage", len(failures))
	}
}

func distinct(keys []string) []string { return slices.Compact(slices.Sorted(slices.Values(keys))) }

func TestAMessageThatSilencesAWorkingServiceDies(t *testing.T) {
	b := newBus(t, twoServices, fakes{"b": {}, "a": failing(func(text string) error {
		if text == "<poison/>" {
			return errCut
		}
		return nil
	})})
	b.send(text("<poison/>"))
	b.start()
	sent := 0
	b.await("its death amid other traffic", func() bool {
		b.send(text("<fine/>"))
		sent++
		return b.depth("dead") > 0
	})
	b.drained(sent, 1)
	if dead := b.browse("dead")[0]; string(dead.Body.Data) != "<poison/>" {
		t.Errorf("%s is dead", dead.Body.Data)
	}
}

func TestAWaitIsNoFailureToHoldAgainstAMessage(t *testing.T) {
	var phase atomic.Int32
	a := failing(func(text string) error {
		switch {
		case text == "<other/>" || phase.Load() == 2:
			return nil
		case phase.Load() == 0:
			return &service.Wait{Until: time.Now().Add(time.Millisecond), Reason: "not yet"}
		}
		return errCut
	})
	b := newBus(t, strings.Replace(twoServices, "max_deliveries: 3", "max_deliveries: 1", 1), fakes{"a": a, "b": {}})
	b.send(text("<waits/>"))
	b.start()
	b.await("several waits", func() bool { return a.count() > 3 })
	b.send(text("<other/>"))
	b.await("an answer to another", func() bool { return b.depth("out") == 1 })
	phase.Store(1)
	b.await("the outage", func() bool { return b.Services()[0].Failures > 2 || b.depth("dead") > 0 })
	phase.Store(2)
	b.drained(2, 0)
	if waits := b.events(store.Waiting); len(waits) != 1 {
		t.Errorf("history has %+v, want the wait once", waits)
	}
}

func TestOneFaultInAHundred(t *testing.T) {
	for name, fail := range map[string]func() error{"fault": systemFault, "panic": func() error { panic("a bug") }} {
		t.Run(name, func(t *testing.T) {
			a := failing(func(text string) error {
				if text == "<n>42</n>" {
					return fail()
				}
				return nil
			})
			b := newBus(t, twoServices, fakes{"a": a, "b": {}})
			b.send(numbered(100)...)
			b.start()
			b.drained(99, 1)
			if a.count() != 99+3 || b.Services()[0].State != Up {
				t.Errorf("%d calls, and %+v", a.count(), b.Services()[0])
			}
		})
	}
}

func TestASlowCallKeepsItsLease(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	a := &fake{answer: func(_ context.Context, r *service.Request) (*service.Response, error) {
		<-release
		return echo(r)
	}}
	b := newBus(t, twoServices, fakes{"a": a, "b": {}})
	b.leaseLength = time.Second
	b.send(text("<slow/>"))
	b.start()
	b.await("the call", func() bool { return a.count() == 1 })
	firstEnd := b.browse("in")[0].NotBefore
	b.await("another lease's time", func() bool { return time.Now().After(firstEnd.Add(b.leaseLength)) })
	close(release)
	b.drained(1, 0)
	if a.count() != 1 {
		t.Errorf("%d calls", a.count())
	}
}

func hanging() *fake {
	return &fake{answer: func(ctx context.Context, _ *service.Request) (*service.Response, error) {
		<-ctx.Done()
		return nil, ctx.Err()
	}}
}

func TestATimeoutIsAnOutage(t *testing.T) {
	a := hanging()
	b := newBus(t, queues+"services: {a: {custom: {adapter: a}, timeout: 5ms}}", fakes{"a": a})
	b.send(text("<x/>"))
	b.start()
	b.await("more calls than max_deliveries", func() bool { return a.count() > 4 })
	if s := b.Services()[0]; s.State != Down || !strings.Contains(s.LastError, "timeout of 5ms") || b.depth("dead") != 0 {
		t.Errorf("%+v", s)
	}
}

func TestASuccessorTakesOverFromADrainingDispatcher(t *testing.T) {
	var calls atomic.Int32
	a := &fake{answer: func(ctx context.Context, r *service.Request) (*service.Response, error) {
		if calls.Add(1) == 1 {
			<-ctx.Done()
			return nil, ctx.Err()
		}
		return echo(r)
	}}
	b := newBus(t, strings.Replace(twoServices, "max_deliveries: 3", "max_deliveries: 1", 1), fakes{"a": a, "b": {}})
	b.drainTime = 10 * time.Millisecond
	b.send(text("<x/>"))
	stop := b.start()
	b.await("the call", func() bool { return a.count() == 1 })
	b.successor().start()
	stop()
	b.drained(1, 0)
	if seen, most := a.seen(); len(seen) != 2 || most != 1 || seen[0].Key != seen[1].Key {
		t.Errorf("%d calls, %d at once", len(seen), most)
	}
}

func TestAStoppedServiceStaysStopped(t *testing.T) {
	a := &fake{}
	b := newBus(t, twoServices, fakes{"a": a, "b": {}})
	stop := b.start()
	check(t, b.SetStopped("a", true))
	stop()
	b = b.successor()
	b.send(text("<x/>"), text("<y/>", message.PropServiceName, "b"))
	b.start()
	b.await("the other service's reply", func() bool { return b.depth("out") == 1 })
	if a.count() != 0 || b.Services()[0].State != Stopped {
		t.Fatalf("%d calls, and %+v", a.count(), b.Services()[0])
	}
	check(t, b.SetStopped("a", false))
	b.drained(2, 0)
}

func TestOrderedMessagesGoOneAtATime(t *testing.T) {
	for name, order := range map[string]func(*message.Message, *store.Origin){
		"group":    func(_ *message.Message, o *store.Origin) { o.Group = 7 },
		"orderKey": func(m *message.Message, _ *store.Origin) { m.OrderKey = "k" },
		"JMSXGroupID": func(m *message.Message, _ *store.Origin) {
			m.Properties = text("", message.PropGroupID, "g").Properties
		},
	} {
		t.Run(name, func(t *testing.T) {
			a := failing(func(text string) error {
				if text == "<n>5</n>" {
					return systemFault()
				}
				return nil
			})
			b := newBus(t, twoServices, fakes{"a": a, "b": {}})
			var origin store.Origin
			var want, got []string
			messages := numbered(20)
			for i, m := range messages {
				order(m, &origin)
				m.Priority, want = uint8(i%10), append(want, string(m.Data))
				if i == 5 {
					want = append(want, "<n>5</n>", "<n>5</n>")
				}
			}
			b.sendTo("in", origin, messages...)
			b.start()
			b.drained(19, 1)
			calls, most := a.seen()
			for _, call := range calls {
				got = append(got, string(call.Data))
			}
			if detail := b.browse("dead")[0].Properties.Get(message.PropDeadDetail).String(); !slices.Equal(got, want) || most != 1 || !strings.Contains(detail, "gave up its place") {
				t.Errorf("calls %q, %d at once; the dead one says %q", got, most, detail)
			}
		})
	}
}
