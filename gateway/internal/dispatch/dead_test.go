package dispatch

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"wsrgate/gateway/service"
	"wsrgate/store"
	"wsrgate/store/engine"
	"wsrgate/store/message"
)

// deadAs waits for one dead letter, requires its reason, and returns it.
func (b *bus) deadAs(reason store.DeadReason) *store.Delivery {
	b.t.Helper()
	b.drained(0, 1)
	dead := b.browse("dead")[0]
	if got := dead.Properties.Get(message.PropDeadReason).String(); got != string(reason) {
		b.t.Fatalf("dead as %s, want %s: %s", got, reason, dead.Properties.Get(message.PropDeadDetail))
	}
	return dead
}

func (b *bus) redrive() {
	b.t.Helper()
	_, err := b.store.Redrive(b.t.Context(), nil, "by a test")
	check(b.t, err)
}

func TestAnExceptionThatNobodyGetsIsKept(t *testing.T) {
	const exception = "<detail>ORA-12541</detail>"
	var mended atomic.Bool
	a := &fake{answer: func(_ context.Context, r *service.Request) (*service.Response, error) {
		if mended.Load() {
			return echo(r)
		}
		return &service.Response{Outcome: service.UserFault, Body: text(exception).Body}, nil
	}}
	b := newBus(t, strings.Replace(twoServices, ", reply_to: out", "", 1), fakes{"a": a, "b": {}})
	b.send(text("<x/>"))
	b.start()
	dead := b.deadAs(store.UnclaimedFault)
	if kept := dead.Body.Attachments; string(dead.Body.Data) != "<x/>" || len(kept) != 1 || string(kept[0].Data) != exception ||
		!strings.Contains(dead.Properties.Get(message.PropDeadDetail).String(), exception) {
		t.Errorf("the dead letter is %+v, %+v", dead.Header, dead.Body)
	}
	mended.Store(true)
	b.redrive()
	b.drained(0, 0)
	if calls, _ := a.seen(); len(calls) != 2 || len(calls[1].Attachments) != 0 {
		t.Errorf("the calls were %+v", calls)
	}
}

func TestAReplyOutlivesItsQueue(t *testing.T) {
	release := make(chan struct{})
	a := &fake{answer: func(_ context.Context, r *service.Request) (*service.Response, error) {
		<-release
		return echo(r)
	}}
	b := newBus(t, twoServices, fakes{"a": a, "b": {}})
	m := text("<x/>")
	m.ReplyTo = "other"
	b.send(m)
	b.start()
	b.await("the call", func() bool { return a.count() == 1 })
	without := b.config.Layout()
	delete(without.Queues, "other")
	check(t, b.store.Configure(without))
	close(release)
	b.deadAs(store.NoReplyQueue)
	check(t, b.store.Configure(b.config.Layout()))
	b.redrive()
	if got := b.browse("other"); len(got) != 1 || got[0].Properties.Get(message.PropOutcome).String() != "response" || a.count() != 1 {
		t.Errorf("after %d calls the reply queue has %+v", a.count(), got)
	}
}

// notRepeatable has the service c, which is not repeatable, called from the queue directly and by a process.
var notRepeatable = map[string]string{
	"directly":     strings.Replace(queues, "service: a", "service: c", 1) + "services: {c: {custom: {adapter: c}, repeatable: false}}",
	"by a process": strings.Replace(withProcess(bThenC), "{adapter: c}", "{adapter: c}, repeatable: false", 1),
}

func TestAnUnclearCallIsNotRepeatedIfThatIsNotSafe(t *testing.T) {
	for name, yaml := range notRepeatable {
		t.Run(name, func(t *testing.T) {
			results, calls := []error{errRefused, systemFault(), errCut, nil}, atomic.Int32{}
			c := failing(func(string) error { return results[calls.Add(1)-1] })
			b := newBus(t, yaml, fakes{"b": {}, "c": c})
			b.send(text("<x/>"))
			b.start()
			b.deadAs(store.OutcomeUnknown)
			if c.count() != 3 {
				t.Errorf("%d calls, want two that failed clearly and one that did not", c.count())
			}
			b.redrive()
			b.drained(1, 0)
		})
	}
}

func TestACallThatACrashCutIsNotRepeatedIfThatIsNotSafe(t *testing.T) {
	for name, yaml := range notRepeatable {
		t.Run(name, func(t *testing.T) {
			fs, c := vfs.NewCrashableMem(), hanging()
			b := newBusOn(t, openOn(t, fs), yaml, fakes{"b": {}, "c": c})
			b.drainTime = time.Millisecond
			b.send(text("<x/>"))
			stop := b.start()
			b.await("the call", func() bool { return c.count() == 1 })
			disk := fs.CrashClone(vfs.CrashCloneCfg{})
			stop() // a stop that cuts the call off has the same result
			b.deadAs(store.OutcomeUnknown)

			b = newBusOn(t, openOn(t, disk), yaml, fakes{"b": {}, "c": c})
			b.start()
			b.deadAs(store.OutcomeUnknown)
			if c.count() != 1 {
				t.Errorf("%d calls", c.count())
			}
		})
	}
}

// An absentBackend refuses so many commits.
type absentBackend struct {
	engine.Backend
	refusals atomic.Int32
}

func (a *absentBackend) Commit(run func(engine.Getter) *engine.Writes) error {
	if a.refusals.Add(-1) >= 0 {
		return engine.ErrUnavailable
	}
	return a.Backend.Commit(run)
}

func TestAnAnswerWaitsForAStoreThatIsAway(t *testing.T) {
	backend := &absentBackend{Backend: openOn(t, vfs.NewMem())}
	a := failing(func(string) error {
		backend.refusals.Store(4)
		return nil
	})
	b := newBusOn(t, backend, twoServices, fakes{"a": a, "b": {}})
	b.send(text("<x/>"))
	b.start()
	b.drained(1, 0)
	if a.count() != 1 {
		t.Errorf("%d calls", a.count())
	}
}
