package store

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"wsrgate/store/message"
)

func priority(p uint8) func(*message.Message) { return func(m *message.Message) { m.Priority = p } }
func keyed(key string) func(*message.Message) { return func(m *message.Message) { m.OrderKey = key } }

func TestPriorityGoesFirstButNeverPastAnOrderKey(t *testing.T) {
	b := newBed(t, map[string]QueueOptions{"q": {}})
	b.send("q", "k1", keyed("k"), priority(1))
	b.send("q", "plain")
	b.send("q", "k2", keyed("k"), priority(9))
	b.send("q", "urgent", priority(9))
	b.holds("q", "urgent plain k1 k2")
	taken := b.receive("q", 3, "urgent plain k1")
	b.receive("q", 3, "")
	b.must(b.ack(taken...))
	if k2 := b.receive("q", 3, "k2")[0]; k2.Priority != 9 {
		t.Errorf("its priority became %d", k2.Priority)
	}
}

func TestStaleReceiptsApplyNothing(t *testing.T) {
	b := newBed(t, map[string]QueueOptions{"q": {}})
	b.send("q", "a")
	b.send("q", "b")
	late := b.receive("q", 1, "a")[0]
	b.pass(61 * time.Second)
	b.refused(b.ack(late), ErrStale)
	taken := b.receive("q", 2, "a b")
	b.refused(b.ack(taken[1], late), ErrStale)
	b.holds("q", "a b")

	b.pass(50 * time.Second)
	b.must(b.Settle(receiptsOf(taken), func(l *Lease) { l.Extend(time.Minute) }))
	b.pass(50 * time.Second)
	b.cut()
	b.receive("q", 2, "")
	b.must(b.ack(taken[0], taken[1], taken[0]))
	b.refused(b.ack(taken[0]), ErrStale)
	b.leftovers(keyRecord, keyBody)
}

func TestAMessageThatCrashesItsWorkerRunsOutOfDeliveries(t *testing.T) {
	b := newBed(t, map[string]QueueOptions{"q": {MaxDeliveries: 3}})
	b.send("q", "poison")
	for delivery := 1; delivery <= 4; delivery++ {
		c, err := b.Cursor("q", nil)
		b.must(err)
		taken, err := c.Take(t.Context(), TakeOptions{Max: 1, Lease: time.Hour, Holder: Worker})
		b.must(err)
		if delivery <= 3 && (len(taken) != 1 || taken[0].Deliveries != delivery) {
			t.Fatalf("delivery %d: took %+v", delivery, taken)
		}
		b.cut()
	}
	b.holds("q", "")
	dead := b.holds("dead", "poison")[0].Properties
	if dead.Get(message.PropDeadReason).String() != "max_deliveries" || dead.Get(message.PropOriginalQueue).String() != "q" {
		t.Errorf("it has %v", dead)
	}
}

func TestBackoffHoldsUpOnlyItsOwnKey(t *testing.T) {
	b := newBed(t, map[string]QueueOptions{"q": {MaxDeliveries: 2}})
	b.send("q", "k1", keyed("k"))
	b.send("q", "k2", keyed("k"))
	b.send("q", "other")
	b.must(b.release(Rollback{Delay: time.Second, Free: true}, b.receive("q", 1, "k1")...))
	b.must(b.ack(b.receive("q", 5, "other")...))
	b.pass(time.Second)
	b.must(b.release(Rollback{}, b.receive("q", 1, "k1")...))
	b.receive("q", 1, "k1")
	b.pass(61 * time.Second) // nobody comes for it, and it dies all the same
	b.holds("dead", "k1")
	b.receive("q", 5, "k2")
}

func TestExpiry(t *testing.T) {
	b := newBed(t, map[string]QueueOptions{"q": {Lifetime: time.Hour}})
	expiresIn := func(d time.Duration) func(*message.Message) {
		return func(m *message.Message) { m.Expiration = b.time().Add(d) }
	}
	b.send("q", "leased", expiresIn(time.Second))
	b.send("q", "soon", expiresIn(time.Second))
	b.send("q", "past", expiresIn(-time.Hour))
	b.send("q", "lifetime")
	leased := b.receive("q", 1, "leased")
	b.pass(2 * time.Second)
	b.holds("q", "leased lifetime")
	b.must(b.ack(leased...))
	b.pass(time.Hour)
	b.holds("dead", "past soon lifetime")

	n, err := b.Redrive(t.Context(), b.selector("JMSCorrelationID = 'soon'"), "")
	b.must(err)
	b.pass(time.Minute)
	if back := b.holds("q", "soon")[0]; n != 1 || len(back.Properties) > 0 {
		t.Errorf("%d were redriven, with %v", n, back.Properties)
	}
}

func TestAFullQueueHoldsUpOnlyItsOwnDeadLetters(t *testing.T) {
	b := newBed(t, map[string]QueueOptions{"small": {Capacity: 2, Lifetime: time.Minute}, "other": {Lifetime: time.Minute}})
	for _, names := range [][2]string{{"a", "b"}, {"c", "d"}} {
		b.send("small", names[0])
		b.send("small", names[1])
		b.pass(time.Hour)
	}
	b.send("other", "e")
	b.pass(time.Hour)
	n, err := b.Redrive(t.Context(), nil, "")
	if b.refused(err, ErrFull); n != 3 {
		t.Errorf("%d were redriven", n)
	}
	b.holds("small", "a b")
	b.holds("other", "e")
	b.holds("dead", "c d")
}

func TestAReceiveThatGetsNoRoomCostsNoDelivery(t *testing.T) {
	b := newBed(t, map[string]QueueOptions{"q": {MaxDeliveries: 1}})
	b.send("q", "a")
	o := TakeOptions{Max: 1, Lease: time.Minute, Reserve: func(context.Context, int) error { return ErrFull }}
	_, err := b.Receive(t.Context(), "q", nil, o)
	b.refused(err, ErrFull)

	// Nor does the wait for room come out of the lease.
	o.Reserve = func(context.Context, int) error {
		b.pass(25 * time.Second)
		return nil
	}
	taken, err := b.Receive(t.Context(), "q", nil, o)
	if b.must(err); len(taken) != 1 || taken[0].Deliveries != 1 {
		t.Fatalf("got %+v", taken)
	}
	b.pass(59 * time.Second)
	b.must(b.ack(taken...))
}

func TestCapacityAndPause(t *testing.T) {
	b := newBed(t, map[string]QueueOptions{"q": {Capacity: 1}, "out": {Transfer: true}})
	send := func(to string) error {
		_, err := b.Send(to, b.draft("x"))
		return err
	}
	b.send("q", "a")
	b.refused(send("q"), ErrFull)
	b.refused(send("dead"), ErrWrongKind)
	b.refused(send("nowhere"), ErrNotFound)
	_, err := b.Receive(t.Context(), "out", nil, TakeOptions{Max: 1})
	b.refused(err, ErrWrongKind)

	b.must(b.SetPaused("q", PauseIntake|PauseDelivery, true))
	b.cut()
	b.receive("q", 1, "")
	b.must(b.SetPaused("q", PauseDelivery, false))
	b.must(b.ack(b.receive("q", 1, "a")...))
	b.refused(send("q"), ErrPaused)
	b.leftovers(keyBody)
}

func TestASerialQueueWaitsForWhatItHandedOut(t *testing.T) {
	b := newBed(t, map[string]QueueOptions{"q": {Serial: true}})
	for _, text := range []string{"a", "b", "c"} {
		b.send("q", text)
	}
	taken := b.receive("q", 2, "a b")
	b.must(b.ack(taken[0]))
	b.receive("q", 2, "")
	b.must(b.release(Rollback{}, taken[1]))
	b.receive("q", 2, "b c")
}

func TestATopicPublishesToAllOrNone(t *testing.T) {
	b := newBed(t, map[string]QueueOptions{"all": {}, "urgent": {Capacity: 1}})
	b.layout.Topics = map[string][]Subscription{"news": {{Queue: "all"}, {"urgent", b.selector("JMSPriority > 5")}}, "void": nil}
	b.must(b.Configure(b.layout))
	id := b.send("news", "a", priority(9))
	_, err := b.Send("news", b.draft("refused", priority(9)))
	b.refused(err, ErrFull)
	b.send("news", "b")
	b.send("void", "unheard")
	b.cut()
	b.must(b.ack(b.receive("all", 5, "a b")...))
	copied := b.receive("urgent", 5, "a")[0]
	if trails, _ := b.History(t.Context(), HistoryQuery{ID: id, Limit: 5}); copied.ID != id || len(trails) != 2 {
		t.Errorf("the copy is %s, not %s, or its trails are not two: %+v", copied.ID, id, trails)
	}
	b.must(b.ack(copied))
	b.leftovers(keyRecord, keyBody, keyShares)
}

func TestHistory(t *testing.T) {
	b := newBed(t, map[string]QueueOptions{"q": {MaxDeliveries: 1}})
	id := b.send("q", "order-4711")
	b.pass(2 * time.Hour)
	b.send("q", "other")
	b.must(b.release(Rollback{Event: Event{Kind: Failed, Service: "orders", Detail: "boom"}}, b.receive("q", 1, "order-4711")...))
	_, err := b.Redrive(t.Context(), nil, "by root")
	b.must(err)
	find := func(q HistoryQuery) (found string) {
		q.Limit = 10
		trails, err := b.History(t.Context(), q)
		b.must(err)
		for _, trail := range trails {
			found += trail.CorrelationID + ":"
			for _, e := range trail.Events {
				found += " " + string(e.Kind)
			}
		}
		return found
	}
	for _, q := range []HistoryQuery{{ID: id}, {CorrelationID: "order-4711"}, {Service: "orders"}, {Until: b.time().Add(-time.Hour)}} {
		if got := find(q); got != "order-4711: accepted failed dead redriven" {
			t.Errorf("%+v found %q", q, got)
		}
	}
	b.pass(23 * time.Hour)
	b.must(b.TrimHistory())
	if got := find(HistoryQuery{}); got != "other: accepted" {
		t.Errorf("after the retention there is %q", got)
	}
	b.holds("q", "other order-4711")
}

func TestHistoryFindsAConsumedMessageByItsCSCCorrelationID(t *testing.T) {
	b := newBed(t, map[string]QueueOptions{"q": {}})
	d := b.draft("jms")
	d.Header.Properties = message.Fields{{Name: message.PropCorrelationID, Value: message.String("csc")}}
	_, err := b.Send("q", d)
	b.must(err)
	_, err = b.Purge(t.Context(), "q", nil, "")
	b.must(err)
	for q, want := range map[HistoryQuery]int{{Either: "csc"}: 1, {CorrelationID: "csc"}: 1, {Either: "jms"}: 1, {ID: "csc"}: 0} {
		q.Limit = 10
		if trails, err := b.History(t.Context(), q); err != nil || len(trails) != want {
			t.Errorf("%+v found %d trails: %v", q, len(trails), err)
		}
	}
}

func TestACursorReadsEachRecordOnce(t *testing.T) {
	b := newBed(t, map[string]QueueOptions{"q": {}})
	const backlog = 3 * recentChanges
	b.must(b.Update(func(tx *Tx) (err error) {
		for i := 0; i < backlog && err == nil; i++ {
			_, err = tx.Put("q", b.draft("unwanted"))
		}
		return err
	}))
	reads := 0
	c, err := b.Cursor("q", func(r *Record) bool { reads++; return r.CorrelationID == "wanted" })
	b.must(err)
	for round := 1; round <= 3; round++ {
		b.send("q", "wanted")
		taken, err := c.Take(t.Context(), TakeOptions{Max: 5, Lease: time.Minute, Holder: Worker})
		if b.must(err); len(taken) != 1 || reads != backlog+round {
			t.Fatalf("round %d took %d, after %d reads", round, len(taken), reads)
		}
	}
}

func TestCompetingConsumersGetEachMessageOnceAndEachKeyInOrder(t *testing.T) {
	b := newBed(t, map[string]QueueOptions{"q": {}})
	const keys, each = 8, 150
	ctx, done := context.WithTimeout(t.Context(), time.Minute)
	defer done()
	var mu sync.Mutex
	got, total := map[string][]int{}, 0
	var all sync.WaitGroup
	for k := range keys {
		all.Go(func() {
			for n := range each {
				if _, err := b.Send("q", b.draft(fmt.Sprint(k, "-", n), keyed(fmt.Sprint(k)), priority(uint8(9-n%3)))); err != nil {
					t.Error(err)
				}
			}
		})
		// Different selectors have different cursors.
		sel := b.selector(strings.Repeat("TRUE AND ", k%3) + "TRUE")
		all.Go(func() {
			for ctx.Err() == nil {
				taken, _ := b.Receive(ctx, "q", sel, TakeOptions{Max: 1 + k, Lease: time.Hour, Wait: time.Minute})
				mu.Lock()
				for _, d := range taken {
					var key, n int
					_, _ = fmt.Sscanf(d.CorrelationID, "%d-%d", &key, &n)
					got[d.OrderKey], total = append(got[d.OrderKey], n), total+1
				}
				if total >= keys*each {
					done()
				}
				mu.Unlock()
				if err := b.ack(taken...); err != nil {
					t.Error(err)
				}
			}
		})
	}
	all.Wait()
	for key, numbers := range got {
		if !slices.IsSorted(numbers) || len(slices.Compact(numbers)) != each || total != keys*each {
			t.Errorf("of %d in all, key %s got %v", total, key, numbers)
		}
	}
	b.leftovers(keyRecord, keyBody, keyOrder)
}
