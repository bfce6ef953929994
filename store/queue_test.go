package store_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"wsrgate/store"
	"wsrgate/store/internal/keys"
	"wsrgate/store/internal/storetest"
	"wsrgate/store/message"
)

func TestPriorityGoesFirstButNeverPastAnOrderKey(t *testing.T) {
	storetest.OnEachEngine(t, func(t *testing.T, e storetest.Engine) {
		b := storetest.New(t, e, map[string]store.QueueOptions{"q": {}})
		b.SendText("q", "k1", storetest.Keyed("k"), storetest.Priority(1))
		b.SendText("q", "plain")
		b.SendText("q", "k2", storetest.Keyed("k"), storetest.Priority(9))
		b.SendText("q", "urgent", storetest.Priority(9))
		b.Holds("q", "urgent plain k1 k2")
		taken := b.Receives("q", 3, "urgent plain k1")
		b.Receives("q", 3, "")
		b.Must(b.Ack(taken...))
		if k2 := b.Receives("q", 3, "k2")[0]; k2.Priority != 9 {
			t.Errorf("its priority became %d", k2.Priority)
		}
	})
}

func TestStaleReceiptsApplyNothing(t *testing.T) {
	storetest.OnEachEngine(t, func(t *testing.T, e storetest.Engine) {
		b := storetest.New(t, e, map[string]store.QueueOptions{"q": {}})
		b.SendText("q", "a")
		b.SendText("q", "b")
		late := b.Receives("q", 1, "a")[0]
		b.Pass(61 * time.Second)
		b.Refused(b.Ack(late), store.ErrStale)
		taken := b.Receives("q", 2, "a b")
		b.Refused(b.Ack(taken[1], late), store.ErrStale)
		b.Holds("q", "a b")

		b.Pass(50 * time.Second)
		b.Must(b.Settle(storetest.Receipts(taken), func(l *store.Lease) { l.Extend(time.Minute) }))
		b.Pass(50 * time.Second)
		b.PowerCut()
		b.Receives("q", 2, "")
		b.Must(b.Ack(taken[0], taken[1], taken[0]))
		b.Refused(b.Ack(taken[0]), store.ErrStale)
		b.Leftovers(keys.Record, keys.Body)
	})
}

func TestAMessageThatCrashesItsWorkerRunsOutOfDeliveries(t *testing.T) {
	e := storetest.Pebble // only there does a restart end all work under way
	b := storetest.New(t, e, map[string]store.QueueOptions{"q": {MaxDeliveries: 3}})
	b.SendText("q", "poison")
	for delivery := 1; delivery <= 4; delivery++ {
		c, err := b.Cursor("q", nil)
		b.Must(err)
		taken, err := c.Take(t.Context(), store.TakeOptions{Max: 1, Lease: time.Hour, Holder: store.Worker})
		b.Must(err)
		if delivery <= 3 && (len(taken) != 1 || taken[0].Deliveries != delivery) {
			t.Fatalf("delivery %d: took %+v", delivery, taken)
		}
		b.PowerCut()
	}
	b.Holds("q", "")
	dead := b.Holds("dead", "poison")[0].Properties
	if dead.Get(message.PropDeadReason).String() != "max_deliveries" || dead.Get(message.PropOriginalQueue).String() != "q" {
		t.Errorf("it has %v", dead)
	}
}

func TestBackoffHoldsUpOnlyItsOwnKey(t *testing.T) {
	storetest.OnEachEngine(t, func(t *testing.T, e storetest.Engine) {
		b := storetest.New(t, e, map[string]store.QueueOptions{"q": {MaxDeliveries: 2}})
		b.SendText("q", "k1", storetest.Keyed("k"))
		b.SendText("q", "k2", storetest.Keyed("k"))
		b.SendText("q", "other")
		b.Must(b.Release(store.Rollback{Delay: time.Second, Free: true}, b.Receives("q", 1, "k1")...))
		b.Must(b.Ack(b.Receives("q", 5, "other")...))
		b.Pass(time.Second)
		b.Must(b.Release(store.Rollback{}, b.Receives("q", 1, "k1")...))
		b.Receives("q", 1, "k1")
		b.Pass(61 * time.Second) // nobody comes for it, and it dies all the same
		b.Holds("dead", "k1")
		b.Receives("q", 5, "k2")
	})
}

func TestExpiry(t *testing.T) {
	storetest.OnEachEngine(t, func(t *testing.T, e storetest.Engine) {
		b := storetest.New(t, e, map[string]store.QueueOptions{"q": {Lifetime: time.Hour}})
		expiresIn := func(d time.Duration) func(*message.Message) {
			return func(m *message.Message) { m.Expiration = b.Time().Add(d) }
		}
		b.SendText("q", "leased", expiresIn(time.Second))
		b.SendText("q", "soon", expiresIn(time.Second))
		b.SendText("q", "past", expiresIn(-time.Hour))
		b.SendText("q", "lifetime")
		leased := b.Receives("q", 1, "leased")
		b.Pass(2 * time.Second)
		b.Holds("q", "leased lifetime")
		b.Must(b.Ack(leased...))
		b.Pass(time.Hour)
		b.Holds("dead", "past soon lifetime")

		n, err := b.Redrive(t.Context(), b.Selector("JMSCorrelationID = 'soon'"), "")
		b.Must(err)
		b.Pass(time.Minute)
		if back := b.Holds("q", "soon")[0]; n != 1 || len(back.Properties) > 0 {
			t.Errorf("%d were redriven, with %v", n, back.Properties)
		}
	})
}

func TestAFullQueueHoldsUpOnlyItsOwnDeadLetters(t *testing.T) {
	storetest.OnEachEngine(t, func(t *testing.T, e storetest.Engine) {
		b := storetest.New(t, e, map[string]store.QueueOptions{"small": {Capacity: 2, Lifetime: time.Minute}, "other": {Lifetime: time.Minute}})
		for _, names := range [][2]string{{"a", "b"}, {"c", "d"}} {
			b.SendText("small", names[0])
			b.SendText("small", names[1])
			b.Pass(time.Hour)
		}
		b.SendText("other", "e")
		b.Pass(time.Hour)
		n, err := b.Redrive(t.Context(), nil, "")
		b.Refused(err, store.ErrFull)
		if n != 3 {
			t.Errorf("%d were redriven", n)
		}
		b.Holds("small", "a b")
		b.Holds("other", "e")
		b.Holds("dead", "c d")
	})
}

func TestAReceiveThatGetsNoRoomCostsNoDelivery(t *testing.T) {
	storetest.OnEachEngine(t, func(t *testing.T, e storetest.Engine) {
		b := storetest.New(t, e, map[string]store.QueueOptions{"q": {MaxDeliveries: 1}})
		b.SendText("q", "a")
		o := store.TakeOptions{Max: 1, Lease: time.Minute, Reserve: func(context.Context, int) error { return store.ErrFull }}
		_, err := b.Receive(t.Context(), "q", nil, o)
		b.Refused(err, store.ErrFull)

		// Nor does the wait for room come out of the lease.
		o.Reserve = func(context.Context, int) error {
			b.Pass(25 * time.Second)
			return nil
		}
		taken, err := b.Receive(t.Context(), "q", nil, o)
		b.Must(err)
		if len(taken) != 1 || taken[0].Deliveries != 1 {
			t.Fatalf("got %+v", taken)
		}
		b.Pass(59 * time.Second)
		b.Must(b.Ack(taken...))
	})
}

func TestCapacityAndPause(t *testing.T) {
	storetest.OnEachEngine(t, func(t *testing.T, e storetest.Engine) {
		b := storetest.New(t, e, map[string]store.QueueOptions{"q": {Capacity: 1}, "out": {Transfer: true}})
		send := func(to string) error {
			_, err := b.Send(to, b.Draft("x"))
			return err
		}
		b.SendText("q", "a")
		b.Refused(send("q"), store.ErrFull)
		b.Refused(send("dead"), store.ErrWrongKind)
		b.Refused(send("nowhere"), store.ErrNotFound)
		_, err := b.Receive(t.Context(), "out", nil, store.TakeOptions{Max: 1})
		b.Refused(err, store.ErrWrongKind)

		b.Must(b.SetPaused("q", store.PauseIntake|store.PauseDelivery, true))
		b.PowerCut()
		b.Receives("q", 1, "")
		b.Must(b.SetPaused("q", store.PauseDelivery, false))
		b.Must(b.Ack(b.Receives("q", 1, "a")...))
		b.Refused(send("q"), store.ErrPaused)
		b.Leftovers(keys.Body)
	})
}

func TestASerialQueueWaitsForWhatItHandedOut(t *testing.T) {
	storetest.OnEachEngine(t, func(t *testing.T, e storetest.Engine) {
		b := storetest.New(t, e, map[string]store.QueueOptions{"q": {Serial: true}})
		for _, text := range []string{"a", "b", "c"} {
			b.SendText("q", text)
		}
		taken := b.Receives("q", 2, "a b")
		b.Must(b.Ack(taken[0]))
		b.Receives("q", 2, "")
		b.Must(b.Release(store.Rollback{}, taken[1]))
		b.Receives("q", 2, "b c")
	})
}

func TestATopicPublishesToAllOrNone(t *testing.T) {
	storetest.OnEachEngine(t, func(t *testing.T, e storetest.Engine) {
		b := storetest.New(t, e, map[string]store.QueueOptions{"all": {}, "urgent": {Capacity: 1}})
		b.Layout.Topics = map[string][]store.Subscription{"news": {{Queue: "all"}, {"urgent", b.Selector("JMSPriority > 5")}}, "void": nil}
		b.Must(b.Configure(b.Layout))
		id := b.SendText("news", "a", storetest.Priority(9))
		_, err := b.Send("news", b.Draft("refused", storetest.Priority(9)))
		b.Refused(err, store.ErrFull)
		b.SendText("news", "b")
		b.SendText("void", "unheard")
		b.PowerCut()
		b.Must(b.Ack(b.Receives("all", 5, "a b")...))
		copied := b.Receives("urgent", 5, "a")[0]
		if trails, _ := b.History(t.Context(), store.HistoryQuery{ID: id, Limit: 5}); copied.ID != id || len(trails) != 2 {
			t.Errorf("the copy is %s, not %s, or its trails are not two: %+v", copied.ID, id, trails)
		}
		b.Must(b.Ack(copied))
		b.Leftovers(keys.Record, keys.Body, keys.Shares)
	})
}

func TestHistory(t *testing.T) {
	storetest.OnEachEngine(t, func(t *testing.T, e storetest.Engine) {
		b := storetest.New(t, e, map[string]store.QueueOptions{"q": {MaxDeliveries: 1}})
		id := b.SendText("q", "order-4711")
		b.Pass(2 * time.Hour)
		b.SendText("q", "other")
		b.Must(b.Release(store.Rollback{Event: store.Event{Kind: store.Failed, Service: "orders", Detail: "boom"}}, b.Receives("q", 1, "order-4711")...))
		_, err := b.Redrive(t.Context(), nil, "by root")
		b.Must(err)
		find := func(q store.HistoryQuery) (found string) {
			q.Limit = 10
			trails, err := b.History(t.Context(), q)
			b.Must(err)
			for _, trail := range trails {
				found += trail.CorrelationID + ":"
				for _, e := range trail.Events {
					found += " " + string(e.Kind)
				}
			}
			return found
		}
		for _, q := range []store.HistoryQuery{{ID: id}, {CorrelationID: "order-4711"}, {Service: "orders"}, {Until: b.Time().Add(-time.Hour)}} {
			if got := find(q); got != "order-4711: accepted failed dead redriven" {
				t.Errorf("%+v found %q", q, got)
			}
		}
		b.Pass(23 * time.Hour)
		b.Must(b.TrimHistory())
		if got := find(store.HistoryQuery{}); got != "other: accepted" {
			t.Errorf("after the retention there is %q", got)
		}
		b.Holds("q", "other order-4711")
	})
}

func TestHistoryFindsAConsumedMessageByItsCSCCorrelationID(t *testing.T) {
	storetest.OnEachEngine(t, func(t *testing.T, e storetest.Engine) {
		b := storetest.New(t, e, map[string]store.QueueOptions{"q": {}})
		d := b.Draft("jms")
		d.Header.Properties = message.Fields{{Name: message.PropCorrelationID, Value: message.String("csc")}}
		_, err := b.Send("q", d)
		b.Must(err)
		_, err = b.Purge(t.Context(), "q", nil, "")
		b.Must(err)
		for q, want := range map[store.HistoryQuery]int{{Either: "csc"}: 1, {CorrelationID: "csc"}: 1, {Either: "jms"}: 1, {ID: "csc"}: 0} {
			q.Limit = 10
			if trails, err := b.History(t.Context(), q); err != nil || len(trails) != want {
				t.Errorf("%+v found %d trails: %v", q, len(trails), err)
			}
		}
	})
}

func TestACursorReadsEachRecordOnce(t *testing.T) {
	storetest.OnEachEngine(t, func(t *testing.T, e storetest.Engine) {
		b := storetest.New(t, e, map[string]store.QueueOptions{"q": {}})
		const backlog = 3 * store.RecentChanges
		b.Must(b.Update(func(tx *store.Tx) (err error) {
			for i := 0; i < backlog && err == nil; i++ {
				_, err = tx.Put("q", b.Draft("unwanted"))
			}
			return err
		}))
		reads := 0
		c, err := b.Cursor("q", func(r *store.Record) bool { reads++; return r.CorrelationID == "wanted" })
		b.Must(err)
		for round := 1; round <= 3; round++ {
			b.SendText("q", "wanted")
			taken, err := c.Take(t.Context(), store.TakeOptions{Max: 5, Lease: time.Minute, Holder: store.Worker})
			b.Must(err)
			if len(taken) != 1 || reads != backlog+round {
				t.Fatalf("round %d took %d, after %d reads", round, len(taken), reads)
			}
		}
	})
}

func TestCompetingConsumersGetEachMessageOnceAndEachKeyInOrder(t *testing.T) {
	storetest.OnEachEngine(t, func(t *testing.T, e storetest.Engine) {
		b := storetest.New(t, e, map[string]store.QueueOptions{"q": {}})
		const orderKeys, each = 8, 150
		ctx, done := context.WithTimeout(t.Context(), time.Minute)
		defer done()
		var mu sync.Mutex
		got, total := map[string][]int{}, 0
		var all sync.WaitGroup
		for k := range orderKeys {
			all.Go(func() {
				for n := range each {
					if _, err := b.Send("q", b.Draft(fmt.Sprint(k, "-", n), storetest.Keyed(fmt.Sprint(k)), storetest.Priority(uint8(9-n%3)))); err != nil {
						t.Error(err)
					}
				}
			})
			// Different selectors have different cursors.
			sel := b.Selector(strings.Repeat("TRUE AND ", k%3) + "TRUE")
			all.Go(func() {
				for ctx.Err() == nil {
					taken, _ := b.Receive(ctx, "q", sel, store.TakeOptions{Max: 1 + k, Lease: time.Hour, Wait: time.Minute})
					mu.Lock()
					for _, d := range taken {
						var key, n int
						_, _ = fmt.Sscanf(d.CorrelationID, "%d-%d", &key, &n)
						got[d.OrderKey], total = append(got[d.OrderKey], n), total+1
					}
					if total >= orderKeys*each {
						done()
					}
					mu.Unlock()
					if err := b.Ack(taken...); err != nil {
						t.Error(err)
					}
				}
			})
		}
		all.Wait()
		for key, numbers := range got {
			if !slices.IsSorted(numbers) || len(slices.Compact(numbers)) != each || total != orderKeys*each {
				t.Errorf("of %d in all, key %s got %v", total, key, numbers)
			}
		}
		b.Leftovers(keys.Record, keys.Body, keys.Order)
	})
}
