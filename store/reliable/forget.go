package reliable

import (
	"context"
	"time"

	"go.uber.org/zap"

	"wsrgate/store"
	"wsrgate/store/engine"
	"wsrgate/store/internal/codec"
	"wsrgate/store/internal/keys"
	"wsrgate/wsr"
)

// A singleton's record has no timer. There are millions, under keys in no order of time, and timers would
// read and delete them at random. A walk in key order costs the store a fraction of that.
const (
	minWalkPause = time.Minute
	// walkShare keeps the search for expired records to a fiftieth of the time.
	walkShare = 50
	// forgetBatch is how many records one transaction removes.
	forgetBatch = 500
)

func (s *Store) forgetLoop(ctx context.Context) {
	for pause := minWalkPause; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		next, searched, err := s.forgetSingletons(ctx)
		if err != nil && ctx.Err() == nil {
			s.log.Error("forgetting expired duplicate records failed", zap.Error(err))
		}
		pause = max(minWalkPause, walkShare*searched, next.Sub(s.Queues.Now()))
	}
}

// forgetSingletons removes the records that have expired. It returns when the next can have, and how long it spent searching.
func (s *Store) forgetSingletons(ctx context.Context) (next time.Time, searched time.Duration, err error) {
	next = s.Queues.Now().Add(wsr.Margin) // for one that arrives from now on
	for span, more := keys.Under(keys.Group), true; more && err == nil; {
		var expired []string
		start, now, budget := time.Now(), s.Queues.ProvenTime(), 20_000 // a snapshot pins old data, so each serves for a short stretch
		more = false
		err = s.Queues.View(func(snap engine.Snapshot) error {
			return codec.Scan(snap, span, &storedGroup{}, func(k []byte, g *storedGroup) bool {
				if g.armed.IsZero() && g.Removable(now) {
					expired = append(expired, string(k))
				} else if g.armed.IsZero() && g.Deadline().Before(next) {
					next = g.Deadline()
				}
				budget--
				if budget == 0 || len(expired) == forgetBatch {
					span.From, more = string(k)+"\x00", ctx.Err() == nil
					return false
				}
				return true
			})
		})
		searched += time.Since(start)
		if err == nil && len(expired) > 0 {
			err = s.Queues.Update(func(tx *store.Tx) error {
				for _, k := range expired {
					reviewGroup(tx, k)
				}
				return nil
			})
		}
	}
	return next, searched, err
}
