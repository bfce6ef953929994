package store_test

import (
	"fmt"
	"testing"
	"time"

	"wsrgate/store"
	"wsrgate/store/internal/storetest"
	"wsrgate/store/message"
)

func sendMany(b *storetest.Fixture, n int, edit func(i int, m *message.Message)) {
	b.Must(b.Update(func(tx *store.Tx) error {
		for i := range n {
			if _, err := tx.Put("q", b.Draft(fmt.Sprint(i), func(m *message.Message) { edit(i, m) })); err != nil {
				return err
			}
		}
		return nil
	}))
}

func take(b *storetest.Fixture, c *store.Cursor, n int, holder store.Holder) []*store.Delivery {
	taken, err := c.Take(b.T.(*testing.T).Context(), store.TakeOptions{Max: n, Lease: time.Hour, Holder: holder})
	b.Must(err)
	b.Must(b.LoadBodies(taken...))
	return taken
}

func TestABlockedBacklogHidesNothingAndTakesLittleMemory(t *testing.T) {
	const backlog = 20_000
	b := storetest.New(t, storetest.Pebble, map[string]store.QueueOptions{"q": {}})
	sendMany(b, backlog, func(i int, m *message.Message) { m.OrderKey = fmt.Sprint(i % 2) })
	b.SendText("q", "other")
	c, err := b.Cursor("q", nil)
	b.Must(err)
	heads := take(b, c, 10, store.Worker)
	b.Same("took", heads, "0 1 other")
	if c.Entries() > backlog/10 {
		t.Errorf("the cursor has %d entries", c.Entries())
	}
	_, err = b.Purge(t.Context(), "q", b.Selector("JMSCorrelationID LIKE '%4'"), "")
	b.Must(err)
	b.Must(b.Ack(heads[0]))
	for want := 2; want < backlog; {
		taken := take(b, c, 1000, store.Consumer)
		if len(taken) == 0 {
			t.Fatalf("message %d is not handed out", want)
		}
		for _, d := range taken {
			if want%10 == 4 {
				want += 2
			}
			if d.CorrelationID != fmt.Sprint(want) {
				t.Fatalf("got message %s in the place of %d", d.CorrelationID, want)
			}
			want += 2
		}
		b.Must(b.Ack(taken...))
	}
}

func TestMessagesBehindAClosedGateAreNotLeased(t *testing.T) {
	storetest.OnEachEngine(t, func(t *testing.T, e storetest.Engine) {
		const backlog = 3000
		b := storetest.New(t, e, map[string]store.QueueOptions{"q": {}, "full": {Capacity: 1}, "fine": {}})
		b.SendText("full", "x")
		sendMany(b, backlog, func(_ int, m *message.Message) { m.ReplyTo = "full" })
		b.SendText("q", "healthy", func(m *message.Message) { m.ReplyTo = "fine" })
		c, err := b.Cursor("q", nil)
		b.Must(err)
		c.GateBy(func(r *store.Record) store.Gate { return b.GateFor(r.ReplyTo) })
		b.Same("took", take(b, c, 10, store.Worker), "healthy")
		if version := b.Version("q"); len(take(b, c, 10, store.Worker)) > 0 || b.Version("q") != version || c.Entries() > backlog/2 {
			t.Errorf("the queue changed while it waited, or the cursor has %d entries", c.Entries())
		}
		woken := b.WatchQueue("q")
		b.Must(b.Ack(b.Receives("full", 1, "x")...))
		select {
		case <-woken:
		case <-time.After(time.Minute):
			t.Fatal("room in the reply queue woke nobody")
		}
		for i, d := range take(b, c, 2*backlog, store.Worker) {
			if d.CorrelationID != fmt.Sprint(i) || d.Deliveries != 1 {
				t.Fatalf("message %d is %+v", i, d.Record)
			}
		}
		if c.Entries() != backlog+1 {
			t.Errorf("%d messages were handed out", c.Entries())
		}
	})
}

func TestPropertiesCountTowardsTheSizeOfAReceive(t *testing.T) {
	b := storetest.New(t, storetest.Pebble, map[string]store.QueueOptions{"q": {}})
	large := message.String(string(make([]byte, message.MaxHeaderSize-100)))
	sendMany(b, 40, func(_ int, m *message.Message) { m.Properties = m.Properties.With("p", large) })
	taken, err := b.Receive(t.Context(), "q", nil, store.TakeOptions{Max: 1000, Lease: time.Minute})
	if err != nil || len(taken) != 32 {
		t.Errorf("received %d messages of 1 MiB (%v)", len(taken), err)
	}
}
