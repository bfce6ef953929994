package store

import (
	"cmp"
	"context"
	"time"

	"go.uber.org/zap"

	"wsrgate/store/engine"
	"wsrgate/store/internal/keys"
)

const (
	sweepInterval = 250 * time.Millisecond
	sweepBatch    = 500 // keys in one transaction
)

// sweepLoop fires the timers. It normally starts where it last ended, so as not
// to walk over deleted timers, and once a minute from the start in case a clock was behind.
func (s *Store) sweepLoop(ctx context.Context) {
	var from, lastFull, lastTrim time.Time
	for sleep(ctx, sweepInterval, nil) == nil {
		if time.Since(lastFull) > time.Minute {
			from, lastFull = time.Time{}, time.Now()
			for _, q := range s.layout.Load().queues {
				q.freeIdleMemory()
			}
		}
		started := s.now()
		err := s.sweep(ctx, from)
		if err == nil && time.Since(lastTrim) > s.trimInterval() {
			lastTrim, err = time.Now(), s.TrimHistory()
		}
		if err == nil {
			from = started.Add(-2 * time.Second)
		} else if ctx.Err() == nil {
			s.log.Error("expiring messages and groups failed", zap.Error(err))
			_ = sleep(ctx, 5*time.Second, nil)
		}
	}
}

// trimInterval is an hour, unless history is to be kept for less.
func (s *Store) trimInterval() time.Duration {
	return min(time.Hour, max(time.Minute, cmp.Or(s.layout.Load().history, time.Hour)))
}

// Sweep does now what the store does by itself as time passes: it fires the timers that are due.
func (s *Store) Sweep(ctx context.Context) error { return s.sweep(ctx, time.Time{}) }

// sweep fires the timers that are due, from a time on. With the zero time, it also reviews the horizon.
func (s *Store) sweep(ctx context.Context, from time.Time) (err error) {
	r, setBack := s.clock.read(), s.clock.takeSetBack()
	if setBack > 0 {
		err = s.shiftWaits(ctx, setBack)
	}
	if err == nil && (setBack > 0 || from.IsZero()) {
		err = s.reviewHorizon()
	}
	// The timers that a step forward has passed over wait until it is no longer in doubt.
	if err == nil && r.by > 0 {
		err = s.fireBetween(ctx, from.Add(-r.by), r.proven())
		from = latest(from, r.since)
	}
	if err != nil {
		return err
	}
	return s.fireBetween(ctx, from, r.now)
}

func (s *Store) fireBetween(ctx context.Context, from, to time.Time) error {
	span := engine.Span{From: timerKey(from, ""), To: timerKey(to, "")}
	if span.From >= span.To {
		return nil
	}
	for ctx.Err() == nil {
		var due []string
		err := s.engine.View(func(snap engine.Snapshot) error {
			return snap.Scan(span, func(key, _ []byte) bool {
				due = append(due, string(key))
				return len(due) < sweepBatch
			})
		})
		if err != nil || len(due) == 0 {
			return err
		}
		err = s.Update(func(tx *Tx) error {
			for _, timer := range due {
				tx.kv.Delete(timer, 0)
				tx.fire(timer[len(keys.Timer)+8:])
			}
			return nil
		})
		if err != nil {
			return err
		}
		span.From = due[len(due)-1] + "\x00"
	}
	return ctx.Err()
}

// fire looks at a key whose timer is due. A timer is only a reminder: the key's own state decides.
func (tx *Tx) fire(target string) {
	switch target[:1] {
	case keys.Note:
		tx.reviewNote(target)
	case keys.Record:
		q, err := tx.queue(target[1 : len(target)-9])
		if err != nil {
			return
		}
		at := Position(keys.LastNumber(target))
		// Whoever holds a lease decides; the message is looked at again when that ends.
		switch r, found := q.get(at); {
		case !found || r.Holder == Peer:
		case r.Holder != Nobody && tx.store.busyUntil(r).After(tx.now):
			tx.SetTimer(r.NotBefore, target)
		default:
			q.killIfDone(at, r)
		}
	default:
		tx.store.onTimer(tx, target)
	}
}

func timerKey(at time.Time, target string) string {
	return keys.Make(keys.Timer, uint64(max(at.UnixMilli(), 0))) + target
}
