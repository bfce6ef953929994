package store

import (
	"fmt"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"wsrgate/wsr"
)

func TestAWalkForgetsJustTheSingletonsThatHaveExpired(t *testing.T) {
	b := newBed(t, map[string]QueueOptions{"q": {}})
	const count = 3 * sweepBatch
	lives := [...]time.Duration{time.Minute, time.Minute, time.Hour}
	start := b.time()
	// sendAll requires what becomes of each message, by its life.
	sendAll := func(want ...wsr.Action) {
		t.Helper()
		var senders errgroup.Group
		senders.SetLimit(100)
		for n := range count {
			senders.Go(func() error {
				r := &wsr.Request{MessageID: wsr.MessageID{Group: fmt.Sprint(n)}, Expiry: start.Add(lives[n%3]), Flags: wsr.DuplicateElimination}
				got, err := b.Arrive(Arrival{Request: r, Destination: "q", Draft: b.draft("a")})
				if err == nil && got.Action != want[n%3] {
					err = fmt.Errorf("message %d: got the action %d, want %d", n, got.Action, want[n%3])
				}
				return err
			})
		}
		b.must(senders.Wait())
	}
	sendAll(wsr.Deliver, wsr.Deliver, wsr.Deliver)
	b.pass(wsr.Margin)
	if next, _, err := b.forgetSingletons(t.Context()); err != nil || !next.Equal(start.Add(time.Minute+wsr.Margin)) {
		t.Errorf("the next walk is due at %v: %v", next, err)
	}
	b.pass(2 * time.Minute)
	sendAll(wsr.Refuse, wsr.Refuse, wsr.Duplicate)
	b.pass(time.Hour)
	b.leftovers(keyGroup, keyTimer)
}
