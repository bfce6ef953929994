// Package storetest has what the tests of the store's packages share: the engines to run on, and a store with a clock that only the test moves.
// Whatever goes wrong in it ends the test.
package storetest

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"wsrgate/store"
	"wsrgate/store/engine"
	"wsrgate/store/internal/keys"
	"wsrgate/store/message"
	"wsrgate/store/selector"
)

// A Fixture is an open store with a clock that only the test moves.
type Fixture struct {
	*store.Store
	T      T
	Disk   Disk
	Layout store.Layout
	Clock  atomic.Int64
	// Open opens the store. Close and Sweep are those of what it opened.
	Open  func(engine.Backend, store.Options) (*store.Store, error)
	Close func() error
	Sweep func(context.Context) error
}

// T is what testing.T and rapid.T share.
type T interface {
	Helper()
	Cleanup(func())
	Fatalf(format string, args ...any)
}

// New opens a store with these queues and a dead queue.
func New(t T, e Engine, queues map[string]store.QueueOptions) *Fixture {
	b := Unopened(t, e.NewDisk(t), queues)
	b.Reopen()
	return b
}

// Unopened returns a Fixture whose Open or Layout can still be changed before Reopen.
func Unopened(t T, disk Disk, queues map[string]store.QueueOptions) *Fixture {
	queues["dead"] = store.QueueOptions{}
	b := &Fixture{T: t, Disk: disk, Layout: store.Layout{Queues: queues, DeadQueue: "dead", History: 24 * time.Hour}, Open: store.Open}
	b.Close = func() error { return b.Store.Close() }
	b.Sweep = func(ctx context.Context) error { return b.Store.Sweep(ctx) }
	b.Clock.Store(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC).UnixNano())
	t.Cleanup(func() { b.Must(b.Close()) })
	return b
}

// Time returns the time by the fixture's clock.
func (b *Fixture) Time() time.Time { return time.Unix(0, b.Clock.Load()) }

// Reopen opens the store on the fixture's disk.
func (b *Fixture) Reopen() {
	backend, err := b.Disk.Open()
	b.Must(err)
	b.Store, err = b.Open(backend, store.Options{Layout: b.Layout, Now: b.Time})
	b.Must(err)
}

// PowerCut loses all that has not been synced, and starts again.
func (b *Fixture) PowerCut() {
	survivor := b.Disk.AfterPowerCut()
	b.Must(b.Close())
	b.Disk = survivor
	b.Reopen()
}

// Pass moves the clock, and fires the timers.
func (b *Fixture) Pass(d time.Duration) {
	b.Clock.Add(int64(d))
	b.Must(b.Sweep(context.Background()))
}

// Must ends the test on an error.
func (b *Fixture) Must(err error) {
	b.T.Helper()
	if err != nil {
		b.T.Fatalf("%v", err)
	}
}

// Refused requires an error of one kind.
func (b *Fixture) Refused(err, want error) {
	b.T.Helper()
	if !errors.Is(err, want) {
		b.T.Fatalf("got the error %v, want %v", err, want)
	}
}

// Draft returns a text message whose correlation id is its text.
func (b *Fixture) Draft(text string, edits ...func(*message.Message)) *store.Draft {
	m := message.New()
	m.BodyType, m.Data, m.CorrelationID = message.Text, []byte(text), text
	for _, edit := range edits {
		edit(m)
	}
	d, err := store.NewDraft(m, store.Origin{}, "by a test")
	b.Must(err)
	return d
}

// SendText sends a Draft, and returns its id.
func (b *Fixture) SendText(to, text string, edits ...func(*message.Message)) string {
	b.T.Helper()
	placed, err := b.Send(to, b.Draft(text, edits...))
	b.Must(err)
	return placed.ID
}

// Selector compiles a selector.
func (b *Fixture) Selector(text string) *selector.Selector {
	sel, err := selector.Parse(text)
	b.Must(err)
	return sel
}

// Receives leases messages for a minute, and requires them to be the ones listed.
func (b *Fixture) Receives(queue string, n int, want string) []*store.Delivery {
	b.T.Helper()
	taken, err := b.Receive(context.Background(), queue, nil, store.TakeOptions{Max: n, Lease: time.Minute})
	b.Must(err)
	b.Same("received", taken, want)
	return taken
}

// Holds requires a queue's texts to be the ones listed, and returns its messages.
func (b *Fixture) Holds(queue, want string) []*store.Delivery {
	b.T.Helper()
	page, _, err := b.Browse(context.Background(), queue, store.BrowseOptions{Limit: 1000})
	b.Must(err)
	b.Same(queue+" holds", page, want)
	return page
}

// Same requires the texts of some deliveries to be the ones listed.
func (b *Fixture) Same(what string, deliveries []*store.Delivery, want string) {
	b.T.Helper()
	var texts []string
	for _, d := range deliveries {
		texts = append(texts, string(d.Body.Data))
	}
	if !slices.Equal(texts, strings.Fields(want)) {
		b.T.Fatalf("%s %v, want [%s]", what, texts, want)
	}
}

// Ack removes leased messages.
func (b *Fixture) Ack(deliveries ...*store.Delivery) error {
	return b.Settle(Receipts(deliveries), func(l *store.Lease) { l.Remove(store.Event{Kind: store.Consumed}) })
}

// Release gives leased messages back.
func (b *Fixture) Release(back store.Rollback, deliveries ...*store.Delivery) error {
	return b.Settle(Receipts(deliveries), func(l *store.Lease) { l.Release(back) })
}

// Leftovers requires that no key of these kinds is left.
func (b *Fixture) Leftovers(kinds ...string) {
	b.T.Helper()
	for _, kind := range kinds {
		b.Must(b.View(func(snap engine.Snapshot) error {
			return snap.Scan(keys.Under(kind), func(key, _ []byte) bool {
				b.T.Fatalf("the key %q was left behind", key)
				return false
			})
		}))
	}
}

// Receipts returns the receipts of some deliveries.
func Receipts(deliveries []*store.Delivery) (receipts []store.Receipt) {
	for _, d := range deliveries {
		receipts = append(receipts, d.Receipt)
	}
	return receipts
}

// Priority is an edit for Draft.
func Priority(p uint8) func(*message.Message) { return func(m *message.Message) { m.Priority = p } }

// Keyed is an edit for Draft that gives an order key.
func Keyed(key string) func(*message.Message) { return func(m *message.Message) { m.OrderKey = key } }
