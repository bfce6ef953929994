package reliable

import (
	"fmt"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"wsrgate/store"
	"wsrgate/store/internal/keys"
	"wsrgate/store/internal/storetest"
	"wsrgate/wsr"
)

func TestAWalkForgetsJustTheSingletonsThatHaveExpired(t *testing.T) {
	storetest.OnEachEngine(t, func(t *testing.T, e storetest.Engine) {
		b := newFixture(t, e, map[string]store.QueueOptions{"q": {}})
		const count = 3 * forgetBatch
		lives := [...]time.Duration{time.Minute, time.Minute, time.Hour}
		start := b.Time()
		// sendAll requires what becomes of each message, by its life.
		sendAll := func(want ...wsr.Action) {
			t.Helper()
			var senders errgroup.Group
			senders.SetLimit(100)
			for n := range count {
				senders.Go(func() error {
					r := &wsr.Request{MessageID: wsr.MessageID{Group: fmt.Sprint(n)}, Expiry: start.Add(lives[n%3]), Flags: wsr.DuplicateElimination}
					got, err := b.groups.Arrive(Incoming{Address: Address{Destination: "q"}, Request: r, Draft: b.Draft("a")})
					if err == nil && got.Action != want[n%3] {
						err = fmt.Errorf("message %d: got the action %d, want %d", n, got.Action, want[n%3])
					}
					return err
				})
			}
			b.Must(senders.Wait())
		}
		sendAll(wsr.Deliver, wsr.Deliver, wsr.Deliver)
		b.Pass(wsr.Margin)
		if next, _, err := b.groups.forgetSingletons(t.Context()); err != nil || !next.Equal(start.Add(time.Minute+wsr.Margin)) {
			t.Errorf("the next walk is due at %v: %v", next, err)
		}
		b.Pass(2 * time.Minute)
		sendAll(wsr.Refuse, wsr.Refuse, wsr.Duplicate)
		b.Pass(time.Hour)
		b.Leftovers(keys.Group, keys.Timer)
	})
}
