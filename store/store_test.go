package store

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"wsrgate/store/engine"
	"wsrgate/store/message"
	"wsrgate/store/selector"
)

// A bed is a store on the ground that is being tested, with a clock that only the test moves.
type bed struct {
	*Store
	t      tester
	medium medium
	layout Layout
	clock  atomic.Int64
}

// tester is what testing.T and rapid.T share.
type tester interface {
	Helper()
	Cleanup(func())
	Fatalf(format string, args ...any)
}

func newBed(t tester, queues map[string]QueueOptions) *bed {
	queues["dead"] = QueueOptions{}
	b := &bed{t: t, medium: current.newMedium(t), layout: Layout{Queues: queues, DeadQueue: "dead", History: 24 * time.Hour}}
	b.clock.Store(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC).UnixNano())
	b.open()
	t.Cleanup(func() { b.must(b.Close()) })
	return b
}

func (b *bed) time() time.Time { return time.Unix(0, b.clock.Load()) }

func (b *bed) open() {
	backend, err := b.medium.open()
	b.must(err)
	b.Store, err = Open(backend, Options{Layout: b.layout, Now: b.time})
	b.must(err)
}

// cut loses all that has not been synced, and starts again.
func (b *bed) cut() {
	survivor := b.medium.survivor()
	b.must(b.Close())
	b.medium = survivor
	b.open()
}

// pass moves the clock, and fires the timers.
func (b *bed) pass(d time.Duration) {
	b.clock.Add(int64(d))
	b.must(b.Sweep(context.Background()))
}

func (b *bed) must(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatalf("%v", err)
	}
}

func (b *bed) refused(err, want error) {
	b.t.Helper()
	if !errors.Is(err, want) {
		b.t.Fatalf("got the error %v, want %v", err, want)
	}
}

func (b *bed) draft(text string, edits ...func(*message.Message)) *Draft {
	m := message.New()
	m.BodyType, m.Data, m.CorrelationID = message.Text, []byte(text), text
	for _, edit := range edits {
		edit(m)
	}
	d, err := NewDraft(m, Origin{}, "by a test")
	b.must(err)
	return d
}

func (b *bed) send(to, text string, edits ...func(*message.Message)) string {
	b.t.Helper()
	placed, err := b.Send(to, b.draft(text, edits...))
	b.must(err)
	return placed.ID
}

func (b *bed) selector(text string) *selector.Selector {
	sel, err := selector.Parse(text)
	b.must(err)
	return sel
}

// receive leases messages for a minute, and requires them to be the ones listed.
func (b *bed) receive(queue string, n int, want string) []*Delivery {
	b.t.Helper()
	taken, err := b.Receive(context.Background(), queue, nil, TakeOptions{Max: n, Lease: time.Minute})
	b.must(err)
	b.same("received", taken, want)
	return taken
}

func (b *bed) holds(queue, want string) []*Delivery {
	b.t.Helper()
	page, _, err := b.Browse(context.Background(), queue, BrowseOptions{Limit: 1000})
	b.must(err)
	b.same(queue+" holds", page, want)
	return page
}

func (b *bed) same(what string, deliveries []*Delivery, want string) {
	b.t.Helper()
	var texts []string
	for _, d := range deliveries {
		texts = append(texts, string(d.Body.Data))
	}
	if !slices.Equal(texts, strings.Fields(want)) {
		b.t.Fatalf("%s %v, want [%s]", what, texts, want)
	}
}

func (b *bed) ack(deliveries ...*Delivery) error {
	return b.Settle(receiptsOf(deliveries), func(l *Lease) { l.Remove(Event{Kind: Consumed}) })
}

func (b *bed) release(back Rollback, deliveries ...*Delivery) error {
	return b.Settle(receiptsOf(deliveries), func(l *Lease) { l.Release(back) })
}

// leftovers requires that no key of these kinds is left.
func (b *bed) leftovers(kinds ...string) {
	b.t.Helper()
	for _, kind := range kinds {
		b.must(b.engine.View(func(snap engine.Snapshot) error {
			return snap.Scan(under(kind), func(key, _ []byte) bool {
				b.t.Fatalf("the key %q was left behind", key)
				return false
			})
		}))
	}
}

func TestANewerFormatIsRefusedAndLeftAlone(t *testing.T) {
	b := newBed(t, map[string]QueueOptions{})
	b.must(b.engine.Update(func(tx *engine.Tx) error {
		tx.Set(keyFormat, []byte("2"))
		return nil
	}))
	survivor := b.medium.survivor()
	for range 2 {
		backend, err := survivor.open()
		b.must(err)
		if _, err := Open(backend, Options{Layout: b.layout}); err == nil || !strings.Contains(err.Error(), "format 2") {
			t.Fatalf("got %v", err)
		}
	}
}

func TestIDsAreNeverUsedTwice(t *testing.T) {
	b := newBed(t, map[string]QueueOptions{"q": {}})
	first := b.send("q", "a")
	b.must(b.ack(b.receive("q", 1, "a")...))
	b.clock.Add(-int64(time.Hour))
	b.cut()
	if second := b.send("q", "b"); second <= first {
		t.Errorf("after %s came %s", first, second)
	}
}

func TestAQueueThatIsRemovedKeepsItsMessages(t *testing.T) {
	b := newBed(t, map[string]QueueOptions{"q": {}, "empty": {}})
	b.send("q", "a")
	b.layout.Queues = map[string]QueueOptions{"dead": {}}
	for _, change := range []func(){func() { b.must(b.Configure(b.layout)) }, b.cut} {
		change()
		_, err := b.Send("q", b.draft("b"))
		b.refused(err, ErrNotFound)
		if got := b.Queues(); !slices.Equal(got, []string{"dead", "q"}) {
			t.Errorf("the queues are %v", got)
		}
	}
	b.must(b.ack(b.receive("q", 5, "a")...))
}
