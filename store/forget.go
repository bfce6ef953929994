package store

import (
	"context"
	"time"

	"go.uber.org/zap"

	"wsrgate/store/engine"
	"wsrgate/wsr"
)

// A singleton's record has no timer. There are millions, under keys in no order of time, and timers would
// read and delete them at random. A walk in key order costs the store a fraction of that.
const (
	minWalkPause = time.Minute
	// walkShare keeps the search for expired records to a fiftieth of the time.
	walkShare = 50
)

func (s *Store) forgetLoop(ctx context.Context) {
	for pause := minWalkPause; sleep(ctx, pause, nil) == nil; {
		next, searched, err := s.forgetSingletons(ctx)
		if err != nil && ctx.Err() == nil {
			s.log.Error("forgetting expired duplicate records failed", zap.Error(err))
		}
		pause = max(minWalkPause, walkShare*searched, next.Sub(s.now()))
	}
}

// forgetSingletons removes the records that have expired. It returns when the next can have, and how long it spent searching.
func (s *Store) forgetSingletons(ctx context.Context) (next time.Time, searched time.Duration, err error) {
	next = s.now().Add(wsr.Margin) // for one that arrives from now on
	for span, more := under(keyGroup), true; more && err == nil; {
		var expired []string
		start, now, budget := time.Now(), s.now(), 20_000 // a snapshot pins old data, so each serves for a short stretch
		more = false
		err = s.engine.View(func(snap engine.Snapshot) error {
			return scan(snap, span, func(k []byte, g *storedGroup) bool {
				if g.armed.IsZero() && g.Removable(now) {
					expired = append(expired, string(k))
				} else if g.armed.IsZero() && g.Deadline().Before(next) {
					next = g.Deadline()
				}
				if budget--; budget == 0 || len(expired) == sweepBatch {
					span.From, more = string(k)+"\x00", ctx.Err() == nil
					return false
				}
				return true
			})
		})
		if searched += time.Since(start); err == nil && len(expired) > 0 {
			err = s.Update(func(tx *Tx) error {
				for _, k := range expired {
					tx.reviewGroup(k)
				}
				return nil
			})
		}
	}
	return next, searched, err
}
