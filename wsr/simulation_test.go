package wsr

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

var seeds = flag.Uint64("seeds", 500, "runs of the simulation")

// A world is a sender, a receiver and a bad network between them. Each side's
// state stands for its store, so a crash loses only what is on the wire.
type world struct {
	*rand.Rand
	now    time.Time
	skew   time.Duration // of the receiver's clock
	faulty bool
	loss   float64
	wire   []func()

	sender  Sender
	policy  Policy
	life    int      // the sender's, so that an exchange dies with it
	waiting []uint64 // messages with no number
	poison  map[uint64]bool
	purged  map[uint64]bool // in flight
	acked   map[uint64]bool
	failed  map[uint64]Failure
	sent    map[MessageID]Send

	groups    map[string]*Group
	horizon   time.Time
	held      map[MessageID]uint64
	delivered []uint64
	problem   error

	forgetful bool           // the WS-RM destination keeps its sequences in memory
	repeats   map[uint64]int // how often each message was reported as one that the peer may see twice
	sequences int
}

func newWorld(seed uint64, p Protocol) *world {
	w := &world{
		Rand: rand.New(rand.NewPCG(seed, 0)), now: epoch, faulty: true, poison: map[uint64]bool{}, purged: map[uint64]bool{}, acked: map[uint64]bool{},
		failed: map[uint64]Failure{}, sent: map[MessageID]Send{}, groups: map[string]*Group{}, held: map[MessageID]uint64{},
	}
	w.loss = w.Float64() * 0.4
	expiry, groups := []time.Duration{20 * time.Second, 5 * time.Minute, 1000 * time.Hour}[w.IntN(3)], 0
	w.policy = Policy{
		Terms:  Terms{Ordered: w.IntN(3) > 0, Pattern: Pattern(w.IntN(3)), Acks: "acks"},
		Window: 1 + w.IntN(12), Expiry: expiry, GroupLifetime: expiry + time.Duration(1+w.IntN(30))*time.Second, Timeout: 5 * time.Second,
		Backoff:  func(attempts int) time.Duration { return time.Duration(min(attempts, 4)) * 500 * time.Millisecond },
		NewGroup: func() (string, string) { groups++; return fmt.Sprint("g", groups), "" },
	}
	if p.IsRM() {
		w.policy.Protocol, w.policy.Pattern, w.forgetful, w.repeats = p, Response, w.IntN(2) == 0, map[uint64]int{}
	}
	return w
}

func (w *world) chance(p float64) bool { return w.faulty && w.Float64() < p }

// transmit puts something on the wire, where it may be lost, and is delayed and reordered.
func (w *world) transmit(arrive func()) {
	if !w.chance(w.loss) {
		w.wire = append(w.wire, arrive)
	}
}

func (w *world) stepSender() {
	var e Effects
	w.sender.Settle(&w.policy, w.now, &e)
	w.settle(e)
	for len(w.waiting) > 0 && w.sender.Room(&w.policy, w.now) > 0 {
		w.sender.Admit(&w.policy, Parcel{Ref: w.waiting[0]}, w.now)
		w.waiting = w.waiting[1:]
	}
	e = w.sender.Step(&w.policy, w.now)
	w.settle(e)
	for _, c := range append(e.Controls, e.Asks...) {
		w.exchange(c, nil)
	}
	for _, send := range e.Sends {
		id, life := send.Request.MessageID, w.life
		if first, again := w.sent[id]; again && first != send && !send.Empty {
			w.problem = fmt.Errorf("%v was sent as %+v and then as %+v", id, first, send)
		}
		if w.purged[send.Ref] != send.Empty {
			w.problem = fmt.Errorf("%+v was sent, and purged=%t", send, w.purged[send.Ref])
		}
		w.sent[id] = send
		if send.Protocol.IsRM() {
			w.exchange(Control{Terms: send.Terms, Group: id.Group, Sequence: send.Sequence}, &send)
			continue
		}
		// A copy that the network made is answered to nobody.
		copied := w.chance(0.1)
		if copied {
			w.transmit(func() { w.receive(send, false) })
		}
		w.transmit(func() {
			replies := w.receive(send, !copied)
			w.transmit(func() {
				if life == w.life {
					w.sender.Apply(replies)
					w.sender.Finish(&w.policy, Exchange{MessageID: id, Refused: !copied && len(replies) > 0 && replies[0].Fault == MessageProcessingFailure}, w.now)
				}
			})
		})
	}
	for _, ref := range e.Poll.Refs {
		w.transmit(func() {
			if g := w.groups[ref.Group]; g != nil {
				w.callBack(g.Replies(ref.Ranges))
			}
		})
	}
}

func (w *world) callBack(replies []Reply) { w.transmit(func() { w.sender.Apply(replies) }) }

func (w *world) settle(e Effects) {
	for _, ref := range e.Acked {
		w.acked[ref] = true
	}
	for _, f := range e.Failed {
		w.failed[f.Ref] = f
	}
	for _, r := range e.Repeats {
		w.repeats[r.Ref]++
	}
	w.waiting = append(w.waiting, e.Returned...)
	slices.Sort(w.waiting)
}

func (w *world) receiverTime() time.Time { return w.now.Add(w.skew) }

// receive returns the replies for the exchange itself.
func (w *world) receive(send Send, mayRefuse bool) []Reply {
	r := send.Request
	g := w.groups[r.Group]
	if g == nil {
		g = &Group{ID: r.Group}
	}
	a := Arrival{Request: &r, Destination: "inbox"}
	a.ExpiryInDoubt = !r.Expires().Before(w.receiverTime()) && !r.Expires().After(w.horizon)
	if w.poison[send.Ref] && !send.Empty {
		a.Invalid = Faultf(PermanentProcessingFailure, "poison")
	} else if mayRefuse && w.chance(0.05) {
		a.Unavailable = Faultf(MessageProcessingFailure, "full")
	}
	v := g.Receive(a, w.receiverTime())
	if !v.Forget {
		w.groups[r.Group] = g
	}
	switch v.Action {
	case Deliver:
		w.delivered = append(w.delivered, send.Ref)
		w.release(r.Group, v.Released)
	case Hold:
		w.held[r.MessageID] = send.Ref
		return nil
	case StillHeld:
		return nil
	}
	switch r.Pattern {
	case Response:
		return []Reply{v.Reply}
	case Callback:
		w.callBack([]Reply{v.Reply})
	}
	return nil
}

func (w *world) release(group string, numbers Ranges) {
	for _, run := range numbers {
		for n := run.From; n <= run.To; n++ {
			if ref, isMessage := w.held[MessageID{group, true, n}]; isMessage {
				w.delivered = append(w.delivered, ref)
			}
		}
	}
}

func (w *world) sweepReceiver() {
	for id, g := range w.groups {
		now := w.now.Add(w.skew)
		w.release(id, g.Advance(now).ToDeliver)
		if g.Removable(now) {
			w.horizon = later(w.horizon, g.MaxExpiry)
			delete(w.groups, id)
		}
	}
}

// purge reports the message as the store does: the peer may have it.
func (w *world) purge(ref uint64) {
	if _, failed := w.failed[ref]; !failed && w.sender.Withdraw(ref) {
		w.purged[ref], w.failed[ref] = true, Failure{PeerMayHave: true}
	}
}

func (w *world) tick() {
	w.now = w.now.Add(time.Duration(w.IntN(200)) * time.Millisecond)
	switch {
	case w.chance(0.01):
		w.life++
		w.sender.Resume()
	case w.chance(0.004):
		w.now = w.now.Add(time.Duration(w.IntN(1200)) * time.Second)
	case w.chance(0.004):
		w.skew = time.Duration(w.IntN(2400)-1200) * time.Second
	case w.chance(0.02):
		w.skew = 0
	case w.chance(0.02):
		w.purge(w.Uint64N(80))
	case w.forgetful && w.chance(0.01):
		clear(w.groups)
	}
	w.stepSender()
	for range min(len(w.wire), w.IntN(12)+len(w.wire)/8) {
		i := w.IntN(len(w.wire))
		arrive := w.wire[i]
		w.wire = slices.Delete(w.wire, i, i+1)
		arrive()
		if len(w.wire) == 0 {
			break
		}
	}
	w.sweepReceiver()
}

func (w *world) run() error {
	total := uint64(1 + w.IntN(80))
	for ref := uint64(0); ref < total; w.tick() {
		for burst := w.IntN(3); burst > 0 && ref < total; burst, ref = burst-1, ref+1 {
			w.waiting, w.poison[ref] = append(w.waiting, ref), w.chance(0.02)
		}
	}
	for ticks := 0; len(w.acked)+len(w.failed) < int(total) || len(w.wire) > 0 || w.isEnding(); ticks++ {
		w.tick()
		if ticks == 300 {
			w.faulty, w.skew = false, 0
		} else if ticks > 50_000 {
			return fmt.Errorf("stuck with %d of %d settled", len(w.acked)+len(w.failed), total)
		}
	}
	return w.check(total)
}

func (w *world) check(total uint64) error {
	times := map[uint64]int{}
	var inOrder []uint64
	for _, ref := range w.delivered {
		// A message reported as failed, with the warning that the peer may have it, has given up its place.
		times[ref]++
		if !w.failed[ref].PeerMayHave && w.repeats[ref] == 0 {
			inOrder = append(inOrder, ref)
		}
	}
	for ref := range total {
		switch f, failed := w.failed[ref]; {
		case times[ref] > 1+w.repeats[ref]:
			return fmt.Errorf("%d was delivered %d times", ref, times[ref])
		case w.acked[ref] && (failed || times[ref] == 0):
			return fmt.Errorf("%d was acknowledged, but delivered %d times and failed=%t", ref, times[ref], failed)
		case failed && !f.PeerMayHave && times[ref] > w.repeats[ref]:
			return fmt.Errorf("%d was delivered, but reported as certainly not: %+v", ref, f)
		case failed && !w.poison[ref] && !w.purged[ref] && w.policy.Expiry > time.Hour && !w.policy.Ordered:
			return fmt.Errorf("%d failed with time to spare: %+v", ref, f)
		}
	}
	if w.policy.Ordered && !slices.IsSorted(inOrder) {
		return fmt.Errorf("delivered out of order: %v", inOrder)
	}
	return w.problem
}

// TestSimulation holds both machines to exactly-once delivery, order, and truthful reports of failure.
func TestSimulation(t *testing.T) {
	for _, p := range []Protocol{Reliability, RM11, RM10} {
		t.Run(p.String(), func(t *testing.T) { simulate(t, p) })
	}
}

func simulate(t *testing.T, p Protocol) {
	acked, failed := 0, 0
	for seed := range *seeds {
		w := newWorld(seed, p)
		if err := w.run(); err != nil {
			t.Fatalf("seed %d, %+v: %v", seed, w.policy.Terms, err)
		}
		acked, failed = acked+len(w.acked), failed+len(w.failed)
	}
	t.Logf("%d seeds: %d messages acknowledged, %d reported as failed", *seeds, acked, failed)
	if acked < 2*failed {
		t.Error("so many fail that the run says little about delivery")
	}
}
