package dispatch

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"wsrgate/gateway/service"
	"wsrgate/store"
	"wsrgate/store/engine"
	"wsrgate/store/message"
)

// withProcess makes a a process with these steps. It can invoke b and c, and on, which is the queue other.
func withProcess(steps string) string {
	return queues + `
services:
  b: {custom: {adapter: b}, concurrency: 2}
  c: {custom: {adapter: c}}
  on: {queue: {name: other}}
  inner: {process: {steps: [{receive: x}, {invoke: {service: b, input: $x}}, {invoke: {service: c, input: $x, output: y}}, {reply: $y}]}}
  a: {process: {steps: ` + steps + `}}`
}

const bThenC = `[{receive: x}, {invoke: {service: b, input: $x}}, {invoke: {service: c, input: $x, output: y}}, {reply: $y}]`

// A witness keeps what a power cut after each commit would leave on the disk.
type witness struct {
	engine.Backend
	fs *vfs.MemFS

	mu    sync.Mutex
	disks []*vfs.MemFS
}

func (w *witness) Commit(run func(engine.Getter) *engine.Writes) error {
	err := w.Backend.Commit(run)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.disks = append(w.disks, w.fs.CrashClone(vfs.CrashCloneCfg{}))
	return err
}

func keysOf(f *fake) (keys []string) {
	calls, _ := f.seen()
	for _, call := range calls {
		keys = append(keys, call.Key)
	}
	return keys
}

func TestAProcessSurvivesACrashAfterEveryCommit(t *testing.T) {
	yaml := withProcess(`[{receive: x},
      {invoke: {service: b, input: '<one>{$x}</one>', output: p}},
      {invoke: {service: b, input: '<two>{$p}2</two>', output: q}},
      {invoke: {service: on, input: $q}},
      {wait: {for: 1ms}},
      {invoke: {service: b, input: '<three>{$q}3</three>', output: r}},
      {reply: '<done>{$p} {$q} {$r}</done>'}]`)
	fs, first := vfs.NewCrashableMem(), &fake{}
	w := &witness{Backend: openOn(t, fs), fs: fs}
	b := newBusOn(t, w, yaml, fakes{"b": first, "c": {}})
	b.send(text("<x>1</x>"))
	w.mu.Lock()
	w.disks = w.disks[len(w.disks)-1:]
	w.mu.Unlock()
	stop := b.start()
	b.drained(1, 0)
	stop()
	w.mu.Lock()
	disks := w.disks
	w.mu.Unlock()

	covered := map[int]bool{}
	for i, disk := range disks {
		t.Run(fmt.Sprint("commit ", i), func(t *testing.T) {
			again := &fake{}
			b := newBusOn(t, openOn(t, disk), yaml, fakes{"b": again, "c": {}})
			steps := b.events(store.Stepped)
			covered[len(steps)] = true
			committed := len(slices.DeleteFunc(steps, func(e store.Event) bool { return e.Service != "b" }))
			b.start()
			b.drained(1, 0)
			if got, want := keysOf(again), keysOf(first)[committed:]; !slices.Equal(got, want) {
				t.Errorf("after %d committed invokes, the calls were %q, want %q", committed, got, want)
			}
			if reply := string(b.browse("out")[0].Body.Data); reply != `<done>1 12 123</done>` || b.depth("other") != 1 {
				t.Errorf("the reply is %s, and the queue got %d", reply, b.depth("other"))
			}
		})
	}
	if len(covered) != 6 || first.count() != 3 {
		t.Errorf("%d invokes, and crashes after these numbers of steps: %v; want 3, and 0 to 5", first.count(), covered)
	}
}

func TestAnInvokedServicesOutageCostsNoDelivery(t *testing.T) {
	for name, steps := range map[string]string{
		"in sequence":        bThenC,
		"in a flow":          `[{flow: [[{invoke: {service: b}}], [{invoke: {service: c}}], [{wait: {for: 1ms}}]]}]`,
		"in another process": `[{receive: x}, {invoke: {service: inner, input: $x}}]`,
	} {
		t.Run(name, func(t *testing.T) {
			var up atomic.Bool
			services := fakes{"b": {}, "c": downUntil(&up)}
			b := newBus(t, withProcess(steps), services)
			b.send(numbered(5)...)
			b.start()
			b.await("many probes", func() bool { return services["c"].count() > 25 })
			if s := b.Services(); s[0].State != Up || s[2].State != Down {
				t.Errorf("%+v", s)
			}
			up.Store(true)
			b.drained(5, 0)
			if n := services["b"].count(); n != 5 {
				t.Errorf("the first invoke was made %d times for 5 requests", n)
			}
		})
	}
}

func TestAProcessWaitsForAStoppedService(t *testing.T) {
	services := fakes{"b": {}, "c": {}}
	b := newBus(t, withProcess(bThenC), services)
	b.start()
	check(t, b.SetStopped("c", true))
	b.send(text("<x/>"))
	b.await("more attempts than max_deliveries", func() bool { return b.browse("in")[0].Deliveries > 5 })
	if waits := b.events(store.Waiting); services["c"].count() != 0 || len(waits) != 1 || !strings.Contains(waits[0].Detail, "stopped") {
		t.Errorf("%d calls, and history has %+v", services["c"].count(), waits)
	}
	check(t, b.SetStopped("c", false))
	b.drained(1, 0)
}

func TestARedriveResumesTheInstance(t *testing.T) {
	var mended atomic.Bool
	services := fakes{"b": {}, "c": failing(func(string) error {
		if mended.Load() {
			return nil
		}
		return systemFault()
	})}
	b := newBus(t, withProcess(bThenC), services)
	b.send(text("<x/>"))
	b.start()
	b.drained(0, 1)
	mended.Store(true)
	_, err := b.store.Redrive(t.Context(), nil, "by a test")
	check(t, err)
	b.drained(1, 0)
	if keys := keysOf(services["c"]); services["b"].count() != 1 || len(keys) != 4 || len(slices.Compact(keys)) != 1 {
		t.Errorf("b had %d calls, and c %q", services["b"].count(), keysOf(services["c"]))
	}
}

func TestAnEditedProcessNeverTakesAnotherInvokesAnswer(t *testing.T) {
	services := fakes{"b": {}, "c": failing(func(string) error { return systemFault() })}
	b := newBus(t, withProcess(bThenC), services)
	run := func(steps string, replies, dead int) {
		t.Helper()
		edited := newBus(t, withProcess(steps), services)
		b.config = edited.config
		b = b.successor()
		_, err := b.store.Redrive(t.Context(), nil, "by a test")
		check(t, err)
		defer b.start()()
		b.drained(replies, dead)
	}
	b.send(text("<x/>"))
	run(bThenC, 0, 1)
	const edited = `[{receive: x}, {invoke: {service: b, input: <new/>}%s}, {invoke: {service: b, input: $x}%s}, {reply: $x}]`
	run(fmt.Sprintf(edited, "", ""), 0, 1)
	if services["b"].count() != 1 {
		t.Fatalf("b had %d calls while the ids were in doubt", services["b"].count())
	}
	run(fmt.Sprintf(edited, ", id: new", ", id: b.1"), 1, 0)
	if services["b"].count() != 2 {
		t.Errorf("b had %d calls, and not one for each step", services["b"].count())
	}
}

func TestInvokesKeepToTheServicesLimits(t *testing.T) {
	release := make(chan struct{})
	services := fakes{"c": hanging(), "b": {answer: func(_ context.Context, r *service.Request) (*service.Response, error) {
		<-release
		return echo(r)
	}}}
	b := newBus(t, strings.Replace(withProcess(bThenC), "{adapter: c}", "{adapter: c}, timeout: 5ms", 1), services)
	b.send(numbered(10)...)
	b.start()
	b.await("every instance to start", func() bool { return b.Services()[0].Active == 10 && services["b"].count() >= 2 })
	close(release)
	b.await("a timeout", func() bool {
		return strings.Contains(b.Services()[2].LastError, "timeout of 5ms") && services["b"].count() == 10
	})
	if _, most := services["b"].seen(); most != 2 {
		t.Errorf("%d calls at once, with a concurrency of 2", most)
	}
}

func TestALongWaitHoldsNoPlaceAndKeepsItsDeadline(t *testing.T) {
	t.Parallel()
	services := fakes{"b": {}, "c": {}}
	b := newBus(t, withProcess(`[{invoke: {service: b}}, {flow: [[{wait: {for: 1100ms}}, {invoke: {service: c}}], [{wait: {for: 7d}}]]}]`), services)
	b.send(text("<x/>"))
	b.start()
	b.await("the shorter wait to end", func() bool { return services["c"].count() == 1 && b.browse("in")[0].Holder == store.Nobody })
	d := b.browse("in")[0]
	if end := "wait.2: until " + d.NotBefore.UTC().Format(time.DateOnly); d.Spent != 0 || len(b.events(store.Stepped)) != 4 || services["b"].count() != 1 ||
		!strings.Contains(fmt.Sprint(b.events(store.Stepped)), end) || b.Services()[0].Active != 0 {
		t.Errorf("the request is %+v, after %+v", d.Record, b.events(""))
	}
}

func TestEachTurnHasItsOwnKeyAndNoRoutingProperties(t *testing.T) {
	services := fakes{"b": {}, "c": {}}
	b := newBus(t, withProcess(`[{assign: {i: 0}}, {while: {when: $i < 2, steps: [
      {invoke: {service: b, operation: op}}, {invoke: {service: on}}, {assign: {i: $i + 1}}]}}]`), services)
	m := text("<x/>", message.PropServiceName, "a", message.PropReplyToQueue, "out", message.PropOperationName, "start", "own", "1")
	m.ReplyTo, m.CorrelationID = "out", "c-1"
	b.send(m)
	b.start()
	b.drained(1, 0)
	calls, _ := services["b"].seen()
	if len(calls) != 2 || !strings.HasSuffix(calls[0].Key, "/b.1:1") || !strings.HasSuffix(calls[1].Key, "/b.1:2") || calls[0].Operation() != "op" {
		t.Errorf("the keys were %q", keysOf(services["b"]))
	}
	put := b.browse("other")
	if len(put) != 2 || put[0].ID == put[1].ID || put[0].ReplyTo != "" || put[0].CorrelationID != "c-1" || !slices.Equal(put[0].Properties, text("", "own", "1").Properties) {
		t.Errorf("the queue got %d, the first %+v", len(put), put[0].Header)
	}
}
