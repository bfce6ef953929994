package reliable

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"wsrgate/store"
	"wsrgate/store/internal/keys"
	"wsrgate/store/internal/storetest"
	"wsrgate/store/message"
	"wsrgate/wsr"
)

func (b *fixture) request(n uint64, flags wsr.Flags) *wsr.Request {
	return &wsr.Request{
		MessageID: wsr.MessageID{Group: "g", Numbered: true, Number: n}, Expiry: b.Time().Add(time.Hour),
		Flags: wsr.AckRequested | wsr.DuplicateElimination | flags,
	}
}

func (b *fixture) arrive(user string, r *wsr.Request, want wsr.Action) Result {
	b.T.Helper()
	got, err := b.groups.Arrive(Incoming{Address: Address{User: user, Destination: "q"}, Request: r, Draft: b.Draft(fmt.Sprint(user, r.Number))})
	b.Must(err)
	if got.Action != want {
		b.T.Fatalf("%v: got %+v, want the action %d", r.MessageID, got, want)
	}
	return got
}

func TestHeldMessagesAndDuplicateRecordsSurviveAPowerCut(t *testing.T) {
	storetest.OnEachEngine(t, func(t *testing.T, e storetest.Engine) {
		b := newFixture(t, e, map[string]store.QueueOptions{"q": {}})
		b.arrive("", b.request(2, wsr.MessageOrder), wsr.Hold)
		b.arrive("", b.request(0, wsr.MessageOrder), wsr.Deliver)
		b.Must(b.Ack(b.Receives("q", 5, "0")...))
		b.PowerCut()
		b.arrive("", b.request(0, wsr.MessageOrder), wsr.Duplicate)
		b.arrive("", b.request(1, wsr.MessageOrder), wsr.Deliver)
		b.Receives("q", 1, "1")
		b.Receives("q", 1, "") // the group's order holds on the way out too
		b.Holds("q", "1 2")
		b.Leftovers(keys.Held)
	})
}

func TestCopiesThatArriveTogetherAreDeliveredOnce(t *testing.T) {
	storetest.OnEachEngine(t, func(t *testing.T, e storetest.Engine) {
		b := newFixture(t, e, map[string]store.QueueOptions{"q": {}})
		var copies sync.WaitGroup
		for range 50 {
			copies.Go(func() {
				if got, err := b.groups.Arrive(Incoming{Address: Address{Destination: "q"}, Request: b.request(0, 0), Draft: b.Draft("a")}); err != nil || !got.Acknowledged() {
					t.Errorf("got %+v and %v", got, err)
				}
			})
		}
		copies.Wait()
		b.Holds("q", "a")
	})
}

func TestAGroupBelongsToItsUser(t *testing.T) {
	storetest.OnEachEngine(t, func(t *testing.T, e storetest.Engine) {
		b := newFixture(t, e, map[string]store.QueueOptions{"q": {}})
		b.arrive("x", b.request(0, 0), wsr.Deliver)
		if replies, err := b.groups.Replies("y", []wsr.Ref{{Group: "g", Ranges: wsr.Ranges{{From: 0, To: 9}}}}); err != nil || len(replies) > 0 {
			t.Errorf("another user's poll got %v and %v", replies, err)
		}
		b.arrive("y", b.request(0, 0), wsr.Deliver)
		b.Holds("q", "x0 y0")
	})
}

func TestAClockSetBackLetsNoDuplicateIn(t *testing.T) {
	storetest.OnEachEngine(t, func(t *testing.T, e storetest.Engine) {
		b := newFixture(t, e, map[string]store.QueueOptions{"q": {}})
		r := b.request(0, 0)
		r.Numbered = false
		b.arrive("", r, wsr.Deliver)
		b.Pass(time.Hour + wsr.Margin - time.Second)
		b.arrive("", r, wsr.Duplicate)
		b.Pass(time.Hour)
		b.Leftovers(keys.Group, keys.Timer)
		b.Pass(-2 * time.Hour)
		b.PowerCut()
		b.arrive("", r, wsr.Refuse)
		b.Holds("q", "0")
	})
}

func TestAHeldMessageThatExpiresIsKeptAsDead(t *testing.T) {
	storetest.OnEachEngine(t, func(t *testing.T, e storetest.Engine) {
		b := newFixture(t, e, map[string]store.QueueOptions{"q": {}})
		b.arrive("", b.request(1, wsr.MessageOrder), wsr.Hold)
		b.Pass(61 * time.Minute)
		if reason := b.Holds("dead", "1")[0].Properties.Get(message.PropDeadReason); reason.String() != string(store.GroupClosed) {
			t.Errorf("the reason is %v", reason)
		}
		if got := b.arrive("", b.request(0, wsr.MessageOrder), wsr.Refuse); got.Fault.Code != wsr.GroupAborted {
			t.Errorf("the fault is %v", got.Fault)
		}
	})
}

// A link steps a transfer queue by hand.
type link struct {
	*fixture
	transfer *Transfer
	opened   int
}

func newLink(t *testing.T, e storetest.Engine, ordered bool) *link {
	l := &link{fixture: newFixture(t, e, map[string]store.QueueOptions{"out": {Transfer: true}})}
	l.connect(ordered)
	return l
}

func (l *link) connect(ordered bool) {
	var err error
	l.transfer, err = l.groups.Transfer("out", wsr.Policy{
		Terms: wsr.Terms{Ordered: ordered}, Window: 3, Expiry: 14 * 24 * time.Hour, GroupLifetime: 28 * 24 * time.Hour, Timeout: time.Minute,
		Backoff:  store.Backoff{First: time.Second, Max: time.Minute}.After,
		NewGroup: func() (string, string) { l.opened++; return fmt.Sprint("g", l.opened), fmt.Sprint("secret", l.opened) },
	})
	l.Must(err)
}

func (l *link) step(news wsr.PeerEvents, want ...string) Due {
	l.T.Helper()
	orders, err := l.transfer.Turn(context.Background(), news)
	l.Must(err)
	var got []string
	for i, s := range orders.Sends {
		got = append(got, fmt.Sprint(orders.Messages[i].CorrelationID, " ", s.Request.MessageID))
	}
	if !slices.Equal(got, want) {
		l.T.Fatalf("sent %q, want %q", got, want)
	}
	return orders
}

// reply answers the first message of the group g1.
func reply(fault wsr.FaultCode) []wsr.Reply {
	return []wsr.Reply{wsr.MessageID{Group: "g1", Numbered: true}.Reply(fault)}
}

func TestNumbersAreDurableBeforeTheFirstSend(t *testing.T) {
	e := storetest.Pebble // only there does a restart end all work under way
	l := newLink(t, e, true)
	l.SendText("out", "a")
	first := l.step(wsr.PeerEvents{}, "a g1 #0")
	l.PowerCut()
	l.connect(true)
	l.SendText("out", "urgent", storetest.Priority(9))
	if again := l.step(wsr.PeerEvents{}, "a g1 #0", "urgent g1 #1"); again.Sends[0] != first.Sends[0] {
		t.Errorf("%+v was resent as %+v", first.Sends[0], again.Sends[0])
	}
}

func TestAWeekendsOutageKillsNothing(t *testing.T) {
	storetest.OnEachEngine(t, func(t *testing.T, e storetest.Engine) {
		l := newLink(t, e, true)
		for _, text := range []string{"a", "b", "c", "d"} {
			l.SendText("out", text)
		}
		for range 96 {
			l.step(wsr.PeerEvents{}, "a g1 #0", "b g1 #1", "c g1 #2")
			l.Pass(time.Hour)
		}
		l.step(wsr.PeerEvents{Replies: []wsr.Reply{{Group: "g1", Numbered: true, Range: wsr.Range{From: 0, To: 3}}}}, "d g1 #3")
		l.Holds("out", "d")
		l.Holds("dead", "")
	})
}

func TestOneRefusedMessageDoesNotTakeTheWindowWithIt(t *testing.T) {
	storetest.OnEachEngine(t, func(t *testing.T, e storetest.Engine) {
		l := newLink(t, e, true)
		for _, text := range []string{"bad", "b", "c", "d"} {
			l.SendText("out", text)
		}
		l.step(wsr.PeerEvents{}, "bad g1 #0", "b g1 #1", "c g1 #2")
		l.step(wsr.PeerEvents{Replies: reply(wsr.PermanentProcessingFailure)})
		l.step(wsr.PeerEvents{}, "b g2 #0", "c g2 #1", "d g2 #2")
		if mayHave := l.Holds("dead", "bad")[0].Properties.Get(message.PropPeerMayHave); mayHave != message.Boolean(false) {
			t.Errorf("PeerMayHave is %v", mayHave)
		}
	})
}

func TestOnlyThePeersSecretMakesACallbackCount(t *testing.T) {
	storetest.OnEachEngine(t, func(t *testing.T, e storetest.Engine) {
		l := newLink(t, e, false)
		l.SendText("out", "k1", storetest.Keyed("k"))
		l.SendText("out", "k2", storetest.Keyed("k"))
		l.step(wsr.PeerEvents{}, "k1 g1 #0") // an unordered group keeps a key's order by sending one at a time
		for _, secret := range []string{"", "guess"} {
			known, err := l.groups.CallBack("out", secret, reply(""))
			l.Must(err)
			if known {
				t.Errorf("the secret %q is known", secret)
			}
		}
		l.step(wsr.PeerEvents{})
		l.Holds("out", "k1 k2")
		_, err := l.groups.CallBack("out", "secret1", reply(""))
		l.Must(err)
		l.step(wsr.PeerEvents{})
		l.step(wsr.PeerEvents{}, "k2 g1 #1")
	})
}

func TestAQueueThatStopsTransferringFreesItsFlights(t *testing.T) {
	storetest.OnEachEngine(t, func(t *testing.T, e storetest.Engine) {
		l := newLink(t, e, true)
		l.SendText("out", "a")
		l.step(wsr.PeerEvents{}, "a g1 #0")
		l.Layout.Queues["out"] = store.QueueOptions{}
		l.PowerCut()
		l.Receives("out", 5, "a")
	})
}

func TestAnIdleTransferAsksForNoTurn(t *testing.T) {
	l := newLink(t, storetest.Pebble, true)
	l.SendText("out", "a")
	if due := l.step(wsr.PeerEvents{}, "a g1 #0"); !due.InFlight {
		t.Error("nothing is in flight")
	}
	l.step(wsr.PeerEvents{Replies: reply("")})
	if due := l.step(wsr.PeerEvents{}); due.InFlight || due.Full || !due.Wake.IsZero() {
		t.Errorf("an idle turn gave %+v", due)
	}
}
