package store_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"wsrgate/store"
	"wsrgate/store/engine"
	"wsrgate/store/engine/enginetest"
	"wsrgate/store/internal/storetest"
)

// newNodes returns fixtures that share one store. Their clocks agree until one is moved.
func newNodes(t *testing.T, e storetest.Engine, n int, queues map[string]store.QueueOptions) (nodes []*storetest.Fixture, backends []*enginetest.Fickle) {
	disk := e.NewDisk(t)
	for i := range n {
		b := storetest.Unopened(t, disk, queues)
		b.Layout.History = 0
		b.Open = func(backend engine.Backend, o store.Options) (*store.Store, error) {
			backends = append(backends, enginetest.NewFickle(backend, uint64(i)))
			return store.Open(backends[i], o)
		}
		b.Reopen()
		nodes = append(nodes, b)
	}
	return nodes, backends
}

func TestACursorReplaysWhatAnotherNodeDid(t *testing.T) {
	storetest.OnEachCluster(t, func(t *testing.T, e storetest.Engine) {
		nodes, _ := newNodes(t, e, 2, map[string]store.QueueOptions{"q": {}})
		a, b := nodes[0], nodes[1]
		const backlog = 1000
		a.Must(a.Update(func(tx *store.Tx) (err error) {
			for i := 0; i < backlog && err == nil; i++ {
				_, err = tx.Put("q", a.Draft(fmt.Sprint(i), storetest.Keyed("blocked")))
			}
			return err
		}))
		first := b.Receives("q", 1, "0")
		reads := 0
		c, err := a.Cursor("q", func(*store.Record) bool { reads++; return true })
		a.Must(err)
		take := func(want string) {
			t.Helper()
			taken, err := c.Take(t.Context(), store.TakeOptions{Max: 5, Lease: time.Minute, Holder: store.Worker})
			a.Must(errors.Join(err, a.LoadBodies(taken...)))
			a.Same("took", taken, want)
		}
		take("")
		// More than a page of changes, with one of a's own among them.
		for range 40 {
			b.Must(b.Release(store.Rollback{}, first...))
			first = b.Receives("q", 1, "0")
		}
		a.SendText("q", "own")
		b.SendText("q", "free")
		take("own free")
		b.Must(b.Ack(first...))
		take("1")
		if reads != backlog+2 {
			t.Errorf("%d records were read %d times", backlog+2, reads)
		}

		// More than the ring holds.
		b.Must(b.Update(func(tx *store.Tx) error {
			for range store.RecentChanges + 1 {
				if err := tx.WakeQueue("q"); err != nil {
					return err
				}
			}
			return nil
		}))
		b.SendText("q", "late")
		take("late")
	})
}

func TestAcceptsSeesWhatAnotherNodeDid(t *testing.T) {
	storetest.OnEachCluster(t, func(t *testing.T, e storetest.Engine) {
		nodes, _ := newNodes(t, e, 2, map[string]store.QueueOptions{"q": {Capacity: 1}})
		a, b := nodes[0], nodes[1]
		a.SendText("q", "x")
		a.Refused(a.Accepts("q"), store.ErrFull)
		b.Must(b.Ack(b.Receives("q", 1, "x")...))
		a.Must(a.Accepts("q"))
		b.SendText("q", "y")
		a.Refused(a.Accepts("q"), store.ErrFull)
	})
}

func TestAnotherNodeIsWoken(t *testing.T) {
	storetest.OnEachCluster(t, func(t *testing.T, e storetest.Engine) {
		nodes, _ := newNodes(t, e, 2, map[string]store.QueueOptions{"q": {}})
		changed := nodes[0].WatchQueue("q")
		for range 300 {
			nodes[1].SendText("q", "x") // again and again, since a notification is lost while its listener is still connecting
			select {
			case <-changed:
				return
			case <-time.After(100 * time.Millisecond):
			}
		}
		t.Fatal("300 sends at one node did not wake the other")
	})
}

// TestCommitsInDoubtLoseAndRepeatNothing retries as a sender and a dispatcher do, each time at another node.
func TestCommitsInDoubtLoseAndRepeatNothing(t *testing.T) {
	storetest.OnEachCluster(t, func(t *testing.T, e storetest.Engine) {
		nodes, backends := newNodes(t, e, 3, map[string]store.QueueOptions{"in": {}, "out": {}})
		for _, b := range backends {
			b.Doubts.Store(4)
		}
		const senders, each = 3, 15
		ctx, cancel := context.WithCancel(t.Context())
		var all sync.WaitGroup
		defer all.Wait()
		defer cancel()
		settled := func(err error) bool {
			if err != nil && ctx.Err() == nil && !errors.Is(err, engine.ErrUnknown) && !errors.Is(err, store.ErrStale) {
				t.Error(err)
				cancel()
			}
			return err == nil || ctx.Err() != nil
		}
		for s := range senders {
			all.Go(func() {
				for n, try := 0, 0; n < each; try++ {
					b, text := nodes[try%len(nodes)], fmt.Sprintf("%d-%02d", s, n)
					if settled(b.Update(func(tx *store.Tx) (err error) {
						if tx.Note(store.NoteIdempotency, text) == nil {
							tx.SetNote(store.NoteIdempotency, text, []byte{1}, time.Time{})
							_, err = tx.Put("in", b.Draft(text, storetest.Keyed(text[:1])))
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
			b.Must(err)
			all.Go(func() {
				for ctx.Err() == nil {
					b.Clock.Add(int64(time.Second)) // so leases run out, and the clocks drift apart
					taken, err := c.Take(ctx, store.TakeOptions{Max: 2, Lease: 3 * time.Second, Wait: 2 * time.Millisecond, Holder: store.Worker})
					settled(err)
					for _, d := range taken {
						settled(b.Update(func(tx *store.Tx) error {
							lease, err := tx.Lease(d.Receipt)
							if err == nil {
								lease.Remove(store.Event{})
								_, err = tx.Put("out", b.Draft(d.CorrelationID))
							}
							return err
						}))
					}
				}
			})
		}
		var got []string
		for b := nodes[0]; len(got) < senders*each && ctx.Err() == nil; <-time.After(10 * time.Millisecond) {
			page, _, err := b.Browse(ctx, "out", store.BrowseOptions{Limit: 1000})
			b.Must(err)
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
		nodes[1].Holds("in", "")
	})
}

func TestAStopAtOneNodeHoldsAtAnotherAtOnce(t *testing.T) {
	storetest.OnEachCluster(t, func(t *testing.T, e storetest.Engine) {
		nodes, _ := newNodes(t, e, 2, map[string]store.QueueOptions{"q": {}})
		a, b := nodes[0], nodes[1]
		a.Must(a.Update(func(tx *store.Tx) error {
			tx.SetNote(store.NoteStopped, "stopped", []byte{1}, time.Time{})
			return nil
		}))
		a.SendText("q", "x")
		for want, service := range []string{"stopped", "running"} {
			taken, err := b.Receive(t.Context(), "q", nil, store.TakeOptions{Max: 1, Lease: time.Minute, Service: service})
			b.Must(err)
			if len(taken) != want {
				t.Errorf("took %d for the %s service", len(taken), service)
			}
		}
	})
}
