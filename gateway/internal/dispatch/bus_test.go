package dispatch

import (
	"context"
	"errors"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"go.uber.org/zap"

	"wsrgate/gateway/config"
	"wsrgate/gateway/internal/budget"
	"wsrgate/gateway/service"
	"wsrgate/store"
	"wsrgate/store/engine"
	"wsrgate/store/engine/pebble"
	"wsrgate/store/message"
)

// queues has a dispatched queue, in, whose messages go to the service a unless they name another.
const queues = `
queues:
  in: {dispatch: {service: a, reply_to: out}, max_deliveries: 3, retry: {first: 2ms, max: 10ms}}
  out: {}
  other: {}
`

const twoServices = queues + `
services:
  a: {custom: {adapter: a}, concurrency: 4}
  b: {custom: {adapter: b}, concurrency: 4}
`

var (
	errRefused = &net.OpError{Op: "dial", Err: errors.New("connection refused")}
	errCut     = errors.New("the connection was cut")
)

// A fake is a synchronous service that remembers its calls.
type fake struct {
	answer func(context.Context, *service.Request) (*service.Response, error) // nil echoes

	mu           sync.Mutex
	calls        []*service.Request
	active, most int
}

func (f *fake) Synchronous() bool { return true }
func (f *fake) Close()            {}

func (f *fake) Call(ctx context.Context, r *service.Request) (*service.Response, error) {
	f.mu.Lock()
	f.calls, f.active = append(f.calls, r), f.active+1
	f.most = max(f.most, f.active)
	f.mu.Unlock()
	defer func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.active--
	}()
	if f.answer == nil {
		return echo(r)
	}
	return f.answer(ctx, r)
}

func echo(r *service.Request) (*service.Response, error) { return &service.Response{Body: r.Body}, nil }

// failing answers with the error that check gives, and echoes if there is none.
func failing(check func(text string) error) *fake {
	return &fake{answer: func(_ context.Context, r *service.Request) (*service.Response, error) {
		if err := check(string(r.Data)); err != nil {
			return nil, err
		}
		return echo(r)
	}}
}

func systemFault() error {
	return &service.Failure{Err: errors.New("a system fault"), Fault: &message.Body{}}
}

// seen returns the calls so far, and the most that were under way at once.
func (f *fake) seen() ([]*service.Request, int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.calls), f.most
}

func (f *fake) count() int {
	calls, _ := f.seen()
	return len(calls)
}

type fakes map[string]*fake

// A bus is a dispatcher on a real store.
type bus struct {
	*Dispatcher
	t      *testing.T
	config *config.Config
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openOn(t *testing.T, fs vfs.FS) engine.Backend {
	backend, err := pebble.Open("data", pebble.Options{FS: fs})
	check(t, err)
	return backend
}

func newBus(t *testing.T, yaml string, services fakes) *bus {
	return newBusOn(t, openOn(t, vfs.NewMem()), yaml, services)
}

func newBusOn(t *testing.T, backend engine.Backend, yaml string, services fakes) *bus {
	t.Helper()
	c, err := config.Parse("test.yaml", []byte(yaml))
	check(t, err)
	for name, f := range services {
		service.Plug(c, name, func(map[string]string) (service.Adapter, error) { return f, nil })
	}
	s, err := store.Open(backend, store.Options{Layout: c.Layout()})
	check(t, err)
	t.Cleanup(func() { check(t, s.Close()) })
	return (&bus{Dispatcher: &Dispatcher{store: s}, t: t, config: c}).successor()
}

// successor returns a new dispatcher on the same store, as a restart makes.
func (b *bus) successor() *bus {
	d := New(b.store, budget.New(1<<30, b.t.TempDir(), b.store.Health), zap.NewNop())
	b.t.Cleanup(d.Close)
	return &bus{d, b.t, b.config}
}

// start runs the dispatcher until the test ends, or stop is called, which waits for it.
func (b *bus) start() (stop func()) {
	check(b.t, b.Configure(b.config))
	return b.Close
}

// text returns a message, with properties given as names and values.
func text(payload string, properties ...string) *message.Message {
	m := message.New()
	m.BodyType, m.ContentType, m.Data = message.Text, "text/xml", []byte(payload)
	for p := range slices.Chunk(properties, 2) {
		m.Properties = m.Properties.With(p[0], message.String(p[1]))
	}
	return m
}

func (b *bus) send(messages ...*message.Message) { b.sendTo("in", store.Origin{}, messages...) }

func (b *bus) sendTo(queue string, origin store.Origin, messages ...*message.Message) {
	b.t.Helper()
	check(b.t, b.store.Update(func(tx *store.Tx) error {
		for _, m := range messages {
			draft, err := store.NewDraft(m, origin, "by a test")
			if err == nil {
				_, err = tx.Put(queue, draft)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}))
}

func (b *bus) await(what string, done func() bool) {
	b.t.Helper()
	deadline := time.Now().Add(20 * time.Second)
	for tick := time.Tick(time.Millisecond); !done(); <-tick {
		if time.Now().After(deadline) {
			b.t.Fatalf("gave up waiting for %s; in has %d, out %d and dead %d; services: %+v", what, b.depth("in"), b.depth("out"), b.depth("dead"), b.Services())
		}
	}
}

func (b *bus) depth(queue string) int {
	stats, err := b.store.Stats(queue)
	check(b.t, err)
	return int(stats.Depth)
}

func (b *bus) browse(queue string) []*store.Delivery {
	page, _, err := b.store.Browse(b.t.Context(), queue, store.BrowseOptions{Limit: 1000})
	check(b.t, err)
	return page
}

// drained waits for in to empty, and requires so many replies and dead letters.
func (b *bus) drained(replies, dead int) {
	b.t.Helper()
	b.await("the queue to drain", func() bool { return b.depth("in") == 0 })
	if b.depth("out") != replies || b.depth("dead") != dead {
		b.t.Fatalf("%d replies and %d dead, want %d and %d; history: %+v", b.depth("out"), b.depth("dead"), replies, dead, b.events(""))
	}
}

// events returns the events of one kind, or with "" of all, of the latest messages that were in the queue in.
func (b *bus) events(kind store.EventKind) (events []store.Event) {
	trails, err := b.store.History(b.t.Context(), store.HistoryQuery{Queue: "in", Limit: 5})
	check(b.t, err)
	for _, trail := range trails {
		events = append(events, trail.Events...)
	}
	return slices.DeleteFunc(events, func(e store.Event) bool { return kind != "" && e.Kind != kind })
}
