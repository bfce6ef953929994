package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"wsrgate/store/engine"
	"wsrgate/store/engine/enginetest"
)

// newNodes returns beds that share one store, which on Pebble alone takes a cluster in one process. Their clocks agree until one is moved.
func newNodes(t *testing.T, n int, queues map[string]QueueOptions) (nodes []*bed, backends []*enginetest.Fickle) {
	queues["dead"] = QueueOptions{}
	m := current.newMedium(t)
	if alone, ok := m.(crashable); ok {
		m = &fickle{fs: alone.fs}
	}
	for i := range n {
		b := &bed{t: t, layout: Layout{Queues: queues, DeadQueue: "dead"}}
		b.clock.Store(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC).UnixNano())
		backend, err := m.open()
		b.must(err)
		backends = append(backends, enginetest.NewFickle(backend, uint64(i)))
		b.Store, err = Open(backends[i], Options{Layout: b.layout, Now: b.time})
		b.must(err)
		t.Cleanup(func() { b.must(b.Close()) })
		nodes = append(nodes, b)
	}
	return nodes, backends
}

func TestACursorReplaysWhatAnotherNodeDid(t *testing.T) {
	nodes, _ := newNodes(t, 2, map[string]QueueOptions{"q": {}})
	a, b := nodes[0], nodes[1]
	const backlog = 1000
	a.must(a.Update(func(tx *Tx) (err error) {
		for i := 0; i < backlog && err == nil; i++ {
			_, err = tx.Put("q", a.draft(fmt.Sprint(i), keyed("blocked")))
		}
		return err
	}))
	first := b.receive("q", 1, "0")
	reads := 0
	c, err := a.Cursor("q", func(*Record) bool { reads++; return true })
	a.must(err)
	take := func(want string) {
		t.Helper()
		taken, err := c.Take(t.Context(), TakeOptions{Max: 5, Lease: time.Minute, Holder: Worker})
		a.must(errors.Join(err, a.LoadBodies(taken...)))
		a.same("took", taken, want)
	}
	take("")
	// More than a page of changes, with one of a's own among them.
	for range 40 {
		b.must(b.release(Rollback{}, first...))
		first = b.receive("q", 1, "0")
	}
	a.send("q", "own")
	b.send("q", "free")
	take("own free")
	b.must(b.ack(first...))
	if take("1"); reads != backlog+2 {
		t.Errorf("%d records were read %d times", backlog+2, reads)
	}

	// More than the ring holds.
	b.must(b.Update(func(tx *Tx) error {
		q, err := tx.queue("q")
		for range recentChanges + 1 {
			q.note(change{kind: stirred})
		}
		return err
	}))
	b.send("q", "late")
	take("late")
}

func TestAcceptsSeesWhatAnotherNodeDid(t *testing.T) {
	nodes, _ := newNodes(t, 2, map[string]QueueOptions{"q": {Capacity: 1}})
	a, b := nodes[0], nodes[1]
	a.send("q", "x")
	a.refused(a.Accepts("q"), ErrFull)
	b.must(b.ack(b.receive("q", 1, "x")...))
	a.must(a.Accepts("q"))
	b.send("q", "y")
	a.refused(a.Accepts("q"), ErrFull)
}

func TestAnotherNodeIsWoken(t *testing.T) {
	nodes, _ := newNodes(t, 2, map[string]QueueOptions{"q": {}})
	changed := nodes[0].Store.layout.Load().queues["q"].watch()
	for {
		nodes[1].send("q", "x") // again and again, since a notification is lost while its listener is still connecting
		select {
		case <-changed:
			return
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// TestCommitsInDoubtLoseAndRepeatNothing retries as a sender and a dispatcher do, each time at another node.
func TestCommitsInDoubtLoseAndRepeatNothing(t *testing.T) {
	nodes, backends := newNodes(t, 3, map[string]QueueOptions{"in": {}, "out": {}})
	for _, b := range backends {
		b.Doubts.Store(4)
	}
	const senders, each = 3, 15
	ctx, cancel := context.WithCancel(t.Context())
	var all sync.WaitGroup
	defer all.Wait()
	defer cancel()
	settled := func(err error) bool {
		if err != nil && ctx.Err() == nil && !errors.Is(err, engine.ErrUnknown) && !errors.Is(err, ErrStale) {
			t.Error(err)
			cancel()
		}
		return err == nil || ctx.Err() != nil
	}
	for s := range senders {
		all.Go(func() {
			for n, try := 0, 0; n < each; try++ {
				b, text := nodes[try%len(nodes)], fmt.Sprintf("%d-%02d", s, n)
				if settled(b.Update(func(tx *Tx) (err error) {
					if tx.Note(NoteIdempotency, text) == nil {
						tx.SetNote(NoteIdempotency, text, []byte{1}, time.Time{})
						_, err = tx.Put("in", b.draft(text, keyed(text[:1])))
					}
					return err
				})) {
					n++
				}
			}
		})
	}
	for _, b := range nodes {
		c, err := b.Cursor("in", nil)
		b.must(err)
		all.Go(func() {
			for ctx.Err() == nil {
				b.clock.Add(int64(time.Second)) // so leases run out, and the clocks drift apart
				taken, err := c.Take(ctx, TakeOptions{Max: 2, Lease: 3 * time.Second, Wait: 2 * time.Millisecond, Holder: Worker})
				settled(err)
				for _, d := range taken {
					settled(b.Update(func(tx *Tx) error {
						lease, err := tx.Lease(d.Receipt)
						if err == nil {
							lease.Remove(Event{})
							_, err = tx.Put("out", b.draft(d.CorrelationID))
						}
						return err
					}))
				}
			}
		})
	}
	var got []string
	for b := nodes[0]; len(got) < senders*each && sleep(ctx, 10*time.Millisecond, nil) == nil; {
		page, _, err := b.Browse(ctx, "out", BrowseOptions{Limit: 1000})
		b.must(err)
		got = got[:0]
		for _, d := range page {
			got = append(got, d.CorrelationID)
		}
	}
	slices.SortStableFunc(got, func(a, b string) int { return int(a[0]) - int(b[0]) })
	for i, text := range got {
		if text != fmt.Sprintf("%d-%02d", i/each, i%each) {
			t.Fatalf("by sender, out holds %v", got)
		}
	}
	nodes[1].holds("in", "")
}

func TestAStopAtOneNodeHoldsAtAnotherAtOnce(t *testing.T) {
	nodes, _ := newNodes(t, 2, map[string]QueueOptions{"q": {}})
	a, b := nodes[0], nodes[1]
	a.must(a.Update(func(tx *Tx) error {
		tx.SetNote(NoteStopped, "stopped", []byte{1}, time.Time{})
		return nil
	}))
	a.send("q", "x")
	for want, service := range []string{"stopped", "running"} {
		taken, err := b.Receive(t.Context(), "q", nil, TakeOptions{Max: 1, Lease: time.Minute, Service: service})
		if b.must(err); len(taken) != want {
			t.Errorf("took %d for the %s service", len(taken), service)
		}
	}
}
