package store

import (
	"context"
	"slices"
	"time"

	"wsrgate/store/engine"
	"wsrgate/store/selector"
)

// BrowseOptions say what to list.
type BrowseOptions struct {
	Selector *selector.Selector
	After    Position // zero for the front
	Limit    int
	// NoBodies leaves each Delivery's Body nil.
	NoBodies bool
}

// Browse lists messages in delivery order, leased and waiting ones too, and takes none.
// Next is where the following page starts: zero at the end of the queue.
func (s *Store) Browse(ctx context.Context, queue string, o BrowseOptions) (page []*Delivery, next Position, err error) {
	q, err := s.shape(queue)
	if err != nil {
		return nil, 0, err
	}
	now, bytes, seen := s.now(), 0, 0
	err = s.engine.View(func(snap engine.Snapshot) error {
		page, next, bytes = nil, 0, 0
		err := q.scanAfter(snap, o.After, func(at Position, r *Record) bool {
			if len(page) >= o.Limit || bytes >= maxTakeBytes {
				next = page[len(page)-1].Receipt.Position
				return false
			}
			if o.Selector.Match(&r.Header) && (!r.expired(now) || r.Holder != Nobody) {
				d := &Delivery{Record: *r, Receipt: Receipt{Queue: queue, Position: at}}
				d.Properties = slices.Clone(r.Properties)
				if d.NotBefore = s.busyUntil(r); !d.NotBefore.After(now) {
					d.Holder, d.NotBefore = Nobody, time.Time{}
				}
				if page = append(page, d); !o.NoBodies {
					bytes += r.Size
				}
				bytes += r.Header.Size()
			}
			seen++
			return seen%1024 != 0 || ctx.Err() == nil
		})
		if err == nil && !o.NoBodies {
			err = loadBodies(snap, page)
		}
		return err
	})
	if err == nil {
		err = ctx.Err()
	}
	return page, next, err
}

// Stats describe a queue at one instant.
type Stats struct {
	Name string
	QueueOptions
	Dead, Retired bool
	// Depth counts leased and waiting messages too.
	Depth   uint64
	In, Out uint64 // since the queue was first used
	Oldest  time.Time
	Paused  Pause
}

// Stats returns a queue's figures. Its cost does not grow with the depth.
func (s *Store) Stats(queue string) (Stats, error) {
	q, err := s.shape(queue)
	if err != nil {
		return Stats{}, err
	}
	stats := Stats{Name: queue, QueueOptions: q.QueueOptions, Dead: q.isDead, Retired: q.retired}
	err = s.engine.View(func(snap engine.Snapshot) error {
		var state queueState
		_, err := read(snap, q.stateKey, &state)
		stats.Depth, stats.In, stats.Paused = state.depth(), state.In, state.Paused
		stats.Out = stats.In - stats.Depth
		for rank := 0; rank < ranks && err == nil; rank++ {
			if state.Count[rank] == 0 {
				continue
			}
			err = q.scanRank(snap, rank, 0, state.Last[rank], func(_ Position, r *Record) bool {
				if stats.Oldest.IsZero() || r.Arrived.Before(stats.Oldest) {
					stats.Oldest = r.Arrived
				}
				return false
			})
		}
		return err
	})
	return stats, err
}

// refresh learns what other processes have done to a queue.
func (s *Store) refresh(q *queue) error {
	if !s.engine.Shared() {
		return nil
	}
	return s.engine.View(func(snap engine.Snapshot) error {
		var state queueState
		_, err := read(snap, q.stateKey, &state)
		if err == nil {
			q.publish(state, nil)
		}
		return err
	})
}
