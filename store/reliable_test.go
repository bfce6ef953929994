package store

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"wsrgate/store/message"
	"wsrgate/wsr"
)

func (b *bed) request(n uint64, flags wsr.Flags) *wsr.Request {
	return &wsr.Request{
		MessageID: wsr.MessageID{Group: "g", Numbered: true, Number: n}, Expiry: b.time().Add(time.Hour),
		Flags: wsr.AckRequested | wsr.DuplicateElimination | flags,
	}
}

func (b *bed) arrive(user string, r *wsr.Request, want wsr.Action) Reception {
	b.t.Helper()
	got, err := b.Arrive(Arrival{User: user, Request: r, Destination: "q", Draft: b.draft(fmt.Sprint(user, r.Number))})
	if b.must(err); got.Action != want {
		b.t.Fatalf("%v: got %+v, want the action %d", r.MessageID, got, want)
	}
	return got
}

func TestHeldMessagesAndDuplicateRecordsSurviveAPowerCut(t *testing.T) {
	b := newBed(t, map[string]QueueOptions{"q": {}})
	b.arrive("", b.request(2, wsr.MessageOrder), wsr.Hold)
	b.arrive("", b.request(0, wsr.MessageOrder), wsr.Deliver)
	b.must(b.ack(b.receive("q", 5, "0")...))
	b.cut()
	b.arrive("", b.request(0, wsr.MessageOrder), wsr.Duplicate)
	b.arrive("", b.request(1, wsr.MessageOrder), wsr.Deliver)
	b.receive("q", 1, "1")
	b.receive("q", 1, "") // the group's order holds on the way out too
	b.holds("q", "1 2")
	b.leftovers(keyHeld)
}

func TestCopiesThatArriveTogetherAreDeliveredOnce(t *testing.T) {
	b := newBed(t, map[string]QueueOptions{"q": {}})
	var copies sync.WaitGroup
	for range 50 {
		copies.Go(func() {
			if got, err := b.Arrive(Arrival{Request: b.request(0, 0), Destination: "q", Draft: b.draft("a")}); err != nil || !got.Acknowledged() {
				t.Errorf("got %+v and %v", got, err)
			}
		})
	}
	copies.Wait()
	b.holds("q", "a")
}

func TestAGroupBelongsToItsUser(t *testing.T) {
	b := newBed(t, map[string]QueueOptions{"q": {}})
	b.arrive("x", b.request(0, 0), wsr.Deliver)
	if replies, err := b.Replies("y", []wsr.Ref{{Group: "g", Ranges: wsr.Ranges{{From: 0, To: 9}}}}); err != nil || len(replies) > 0 {
		t.Errorf("another user's poll got %v and %v", replies, err)
	}
	b.arrive("y", b.request(0, 0), wsr.Deliver)
	b.holds("q", "x0 y0")
}

func TestAClockSetBackLetsNoDuplicateIn(t *testing.T) {
	b := newBed(t, map[string]QueueOptions{"q": {}})
	r := b.request(0, 0)
	r.Numbered = false
	b.arrive("", r, wsr.Deliver)
	b.pass(time.Hour + wsr.Margin - time.Second)
	b.arrive("", r, wsr.Duplicate)
	b.pass(time.Hour)
	b.leftovers(keyGroup, keyTimer)
	b.pass(-2 * time.Hour)
	b.cut()
	b.arrive("", r, wsr.Refuse)
	b.holds("q", "0")
}

func TestAHeldMessageThatExpiresIsKeptAsDead(t *testing.T) {
	b := newBed(t, map[string]QueueOptions{"q": {}})
	b.arrive("", b.request(1, wsr.MessageOrder), wsr.Hold)
	b.pass(61 * time.Minute)
	if reason := b.holds("dead", "1")[0].Properties.Get(message.PropDeadReason); reason.String() != string(GroupClosed) {
		t.Errorf("the reason is %v", reason)
	}
	if got := b.arrive("", b.request(0, wsr.MessageOrder), wsr.Refuse); got.Fault.Code != wsr.GroupAborted {
		t.Errorf("the fault is %v", got.Fault)
	}
}

// A link steps a transfer queue by hand.
type link struct {
	*bed
	transfer *Transfer
	groups   int
}

func newLink(t *testing.T, ordered bool) *link {
	l := &link{bed: newBed(t, map[string]QueueOptions{"out": {Transfer: true}})}
	l.connect(ordered)
	return l
}

func (l *link) connect(ordered bool) {
	var err error
	l.transfer, err = l.Transfer("out", wsr.Policy{
		Terms: wsr.Terms{Ordered: ordered}, Window: 3, Expiry: 14 * 24 * time.Hour, GroupLifetime: 28 * 24 * time.Hour, Timeout: time.Minute,
		Backoff:  Backoff{First: time.Second, Max: time.Minute}.After,
		NewGroup: func() (string, string) { l.groups++; return fmt.Sprint("g", l.groups), fmt.Sprint("secret", l.groups) },
	})
	l.must(err)
}

func (l *link) step(news News, want ...string) Orders {
	l.t.Helper()
	orders, err := l.transfer.Step(context.Background(), news)
	l.must(err)
	var got []string
	for _, s := range orders.Sends {
		got = append(got, fmt.Sprint(s.CorrelationID, " ", s.Request.MessageID))
	}
	if !slices.Equal(got, want) {
		l.t.Fatalf("sent %q, want %q", got, want)
	}
	return orders
}

func reply(group string, n uint64, fault wsr.FaultCode) []wsr.Reply {
	return []wsr.Reply{wsr.MessageID{Group: group, Numbered: true, Number: n}.Reply(fault)}
}

func TestNumbersAreDurableBeforeTheFirstSend(t *testing.T) {
	l := newLink(t, true)
	l.send("out", "a")
	first := l.step(News{}, "a g1 #0")
	l.cut()
	l.connect(true)
	l.send("out", "urgent", priority(9))
	if again := l.step(News{}, "a g1 #0", "urgent g1 #1"); again.Sends[0].Send != first.Sends[0].Send {
		t.Errorf("%+v was resent as %+v", first.Sends[0].Send, again.Sends[0].Send)
	}
}

func TestAWeekendsOutageKillsNothing(t *testing.T) {
	l := newLink(t, true)
	for _, text := range []string{"a", "b", "c", "d"} {
		l.send("out", text)
	}
	for range 96 {
		l.step(News{}, "a g1 #0", "b g1 #1", "c g1 #2")
		l.pass(time.Hour)
	}
	l.step(News{Replies: []wsr.Reply{{Group: "g1", Numbered: true, Range: wsr.Range{From: 0, To: 3}}}}, "d g1 #3")
	l.holds("out", "d")
	l.holds("dead", "")
}

func TestOneRefusedMessageDoesNotTakeTheWindowWithIt(t *testing.T) {
	l := newLink(t, true)
	for _, text := range []string{"bad", "b", "c", "d"} {
		l.send("out", text)
	}
	l.step(News{}, "bad g1 #0", "b g1 #1", "c g1 #2")
	l.step(News{Replies: reply("g1", 0, wsr.PermanentProcessingFailure)})
	l.step(News{}, "b g2 #0", "c g2 #1", "d g2 #2")
	if mayHave := l.holds("dead", "bad")[0].Properties.Get(message.PropPeerMayHave); mayHave != message.Boolean(false) {
		t.Errorf("PeerMayHave is %v", mayHave)
	}
}

func TestOnlyThePeersSecretMakesACallbackCount(t *testing.T) {
	l := newLink(t, false)
	l.send("out", "k1", keyed("k"))
	l.send("out", "k2", keyed("k"))
	l.step(News{}, "k1 g1 #0") // an unordered group keeps a key's order by sending one at a time
	for _, secret := range []string{"", "guess"} {
		known, err := l.CallBack("out", secret, reply("g1", 0, ""))
		if l.must(err); known {
			t.Errorf("the secret %q is known", secret)
		}
	}
	l.step(News{})
	l.holds("out", "k1 k2")
	_, err := l.CallBack("out", "secret1", reply("g1", 0, ""))
	l.must(err)
	l.step(News{})
	l.step(News{}, "k2 g1 #1")
}

func TestAQueueThatStopsTransferringFreesItsFlights(t *testing.T) {
	l := newLink(t, true)
	l.send("out", "a")
	l.step(News{}, "a g1 #0")
	l.layout.Queues["out"] = QueueOptions{}
	l.cut()
	l.receive("out", 5, "a")
}
