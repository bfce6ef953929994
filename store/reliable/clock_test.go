package reliable

import (
	"sync/atomic"
	"testing"
	"time"

	"wsrgate/store"
	"wsrgate/store/engine"
	"wsrgate/store/internal/codec"
	"wsrgate/store/internal/keys"
	"wsrgate/store/internal/storetest"
	"wsrgate/store/message"
	"wsrgate/wsr"
)

const month = 30 * 24 * time.Hour

// A jumpy store has a system clock that is wrong by so much. The fixture's own clock is the true time.
type jumpy struct {
	*fixture
	wrongBy atomic.Int64
}

func newJumpy(t *testing.T) *jumpy {
	b := &jumpy{fixture: newFixture(t, storetest.Pebble, map[string]store.QueueOptions{"q": {}, "work": {}})}
	open, start := b.Open, b.Time()
	b.Open = func(backend engine.Backend, o store.Options) (*store.Store, error) {
		o.Now, o.Clock = nil, store.Clock{
			System:    func() time.Time { return b.Time().Add(time.Duration(b.wrongBy.Load())) },
			Monotonic: func() time.Duration { return b.Time().Sub(start) },
		}
		return open(backend, o)
	}
	b.PowerCut()
	return b
}

func (b *jumpy) set(wrongBy time.Duration) {
	b.wrongBy.Store(int64(wrongBy))
	b.Pass(0)
}

// run lets time pass in steps, each with a sweep.
func (b *jumpy) run(d time.Duration) {
	for range 4 {
		b.Pass(d / 4)
	}
}

func (b *jumpy) singleton(name string) *wsr.Request {
	return &wsr.Request{MessageID: wsr.MessageID{Group: name}, Expiry: b.Time().Add(14 * 24 * time.Hour), Flags: wsr.DuplicateElimination}
}

func (b *jumpy) putOff(r *wsr.Request) {
	b.T.Helper()
	if got := b.arrive("", r, wsr.Refuse); got.Fault.Code.IsFinal() {
		b.T.Fatalf("the sender is told to give up: %v", got.Fault)
	}
}

func (b *jumpy) isTrusted(want bool) {
	b.T.Helper()
	if err := b.ClockHealth(); (err == nil) != want {
		b.T.Fatalf("the clock's health is %v", err)
	}
}

func TestAShortJumpChangesNothing(t *testing.T) {
	for _, jump := range []time.Duration{month, -month} {
		b := newJumpy(t)
		old := b.singleton("old")
		b.arrive("", old, wsr.Deliver)
		b.SendText("work", "a", func(m *message.Message) { m.Expiration = b.Time().Add(time.Hour) })
		b.set(jump)
		b.isTrusted(false)
		b.arrive("", old, wsr.Duplicate)
		if jump > 0 {
			b.putOff(b.singleton("new"))
		}
		b.run(3 * time.Second)
		b.Must(b.TrimHistory())
		b.set(0)
		b.isTrusted(true)
		b.PowerCut()
		b.arrive("", old, wsr.Duplicate)
		b.arrive("", b.singleton("new"), wsr.Deliver)
		if got := b.Holds("work", "a"); got[0].Serial >= uint64(b.Time().UnixNano()) {
			t.Errorf("the serial %d is ahead of the time", got[0].Serial)
		}
		if trails, err := b.History(t.Context(), store.HistoryQuery{Limit: 10}); err != nil || len(trails) != 3 {
			t.Errorf("the history has %d messages: %v", len(trails), err)
		}
	}
}

func TestAWrongClockThatIsFollowedForgetsNothing(t *testing.T) {
	for name, goWrong := range map[string]func(*jumpy){
		"by a jump": func(b *jumpy) {
			b.set(month)
			b.run(store.ClockProbation + time.Hour)
		},
		"at a start": func(b *jumpy) {
			b.wrongBy.Store(int64(month))
			b.PowerCut()
			b.run(time.Minute)
			b.PowerCut()
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := newJumpy(t)
			old, numbered := b.singleton("old"), b.request(0, wsr.MessageOrder)
			numbered.Timer.Expiry = b.Time().Add(24 * time.Hour)
			b.arrive("", old, wsr.Deliver)
			b.arrive("", numbered, wsr.Deliver)
			b.SendText("q", "fresh", func(m *message.Message) { m.Expiration = b.Time().Add(24 * time.Hour) })
			b.SendText("work", "a")
			goWrong(b)
			b.run(time.Minute)
			b.isTrusted(true)
			b.putOff(b.singleton("new"))
			b.Receives("work", 1, "a")

			b.set(0)
			b.isTrusted(true)
			b.arrive("", old, wsr.Duplicate)
			b.arrive("", b.singleton("new"), wsr.Deliver)
			numbered.Number, numbered.Expiry = 1, b.Time().Add(time.Hour)
			b.arrive("", numbered, wsr.Deliver)
			b.Holds("dead", "")
			b.Receives("work", 1, "")
			b.Pass(2 * time.Minute)
			b.Receives("work", 1, "a") // its lease lasted a minute, and not a month
		})
	}
}

func TestAClockThatIsCorrectedForGoodComesToBeTrusted(t *testing.T) {
	b := newJumpy(t)
	old := b.singleton("old")
	b.arrive("", old, wsr.Deliver)
	b.set(month)
	b.run(store.ClockProbation)
	b.run(25 * time.Hour)
	b.Leftovers(keys.Group)

	b.set(0)
	b.isTrusted(false)
	b.putOff(b.singleton("new"))
	b.run(store.ClockProbation)
	b.isTrusted(false)
	b.putOff(old)
	b.arrive("", b.singleton("new"), wsr.Deliver) // it expires after all that was forgotten
	b.run(store.ClockProbation)
	b.isTrusted(true)
	b.arrive("", b.request(0, 0), wsr.Deliver)
}

func TestAStartWithAClockThatIsBehindGoesOnFromTheLastRun(t *testing.T) {
	b := newJumpy(t)
	b.wrongBy.Store(-int64(month))
	b.PowerCut()
	b.isTrusted(false)
	if now := b.Now(); !now.Equal(b.Time()) {
		t.Errorf("the store's time is %v", now)
	}
	b.set(time.Hour) // the machine was off for that long
	b.isTrusted(true)
}

func TestAHorizonThatRelease1PushedAheadIsTakenBack(t *testing.T) {
	b := newJumpy(t)
	b.Must(b.Update(func(tx *store.Tx) error {
		tx.Save(keys.Meta, &oldMeta{b.ID(), b.Time().Add(month)})
		return nil
	}))
	b.PowerCut()
	b.isTrusted(true)
	b.arrive("", b.singleton("new"), wsr.Deliver)
}

// oldMeta is a store's own record as it is migrated from format 1, which noted no time.
type oldMeta struct {
	id      string
	horizon time.Time
}

func (m *oldMeta) Code(c *codec.Coder) {
	codec.String(c, 1, &m.id)
	codec.Time(c, 4, &m.horizon)
}
