package store

import (
	"context"
	"time"

	"go.uber.org/zap"

	"wsrgate/store/engine"
	"wsrgate/store/internal/codec"
	"wsrgate/store/internal/keys"
)

// resumeClock compares the system clock with the time that the store last noted.
func (s *Store) resumeClock() error {
	m, err := s.readMeta()
	switch {
	case err != nil || s.clock.unchecked:
		return err
	case !m.Noted.now.IsZero():
		s.clock.resume(m.Noted)
		return s.reviewHorizon()
	case m.Horizon.After(s.now()):
		// Release 0.1.0 noted no time, and let a jump push the horizon on. It has refused every message since for good, so none is still being resent.
		return s.lowerHorizon()
	}
	return nil
}

func (s *Store) readMeta() (m meta, err error) {
	err = s.engine.View(func(snap engine.Snapshot) error {
		_, err := codec.Read(snap, keys.Meta, &m)
		return err
	})
	return m, err
}

// reviewHorizon gives up a horizon that stays ahead of a trusted clock. It would otherwise put messages off until the clock got there.
func (s *Store) reviewHorizon() error {
	if s.clock.unchecked {
		return nil
	}
	m, err := s.readMeta()
	if err != nil || !s.clock.noteHorizon(m.Horizon) {
		return err
	}
	return s.lowerHorizon()
}

func (s *Store) lowerHorizon() error {
	return s.Update(func(tx *Tx) error {
		m := tx.changeMeta()
		was := m.Horizon
		m.Horizon = tx.now
		tx.AfterCommit(func() {
			s.clock.noteHorizon(tx.now)
			s.log.Warn("the clock was once ahead, and duplicate records were forgotten early; a message from before then would be taken again", zap.Time("horizon", was))
		})
		return nil
	})
}

// shiftWaits brings forward the leases and retries that began before the store's time went back, or each would last that much longer.
func (s *Store) shiftWaits(ctx context.Context, by time.Duration) error {
	// Half the step tells them from those that have begun since.
	edge := s.now().Add(by / 2)
	isLate := func(r *Record) bool {
		return r.Holder != Peer && (r.Holder != Nobody || r.Deliveries > 0) && r.NotBefore.After(edge)
	}
	for name, shape := range s.layout.Load().queues {
		for after := Position(0); ctx.Err() == nil; {
			var batch []Position
			err := s.engine.View(func(snap engine.Snapshot) error {
				return shape.scanAfter(snap, after, func(at Position, r *Record) bool {
					if isLate(r) {
						batch = append(batch, at)
					}
					return len(batch) < sweepBatch
				})
			})
			if err != nil {
				return err
			}
			if len(batch) == 0 {
				break
			}
			after = batch[len(batch)-1]
			err = s.Update(func(tx *Tx) error {
				q, err := tx.queue(name)
				for i := 0; i < len(batch) && err == nil; i++ {
					if r, found := q.get(batch[i]); found && isLate(r) {
						r.NotBefore = r.NotBefore.Add(-by)
						q.rewrite(batch[i], r)
						q.note(change{kind: wakeOnly})
					}
				}
				return err
			})
			if err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}
