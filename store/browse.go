package store

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"wsrgate/store/engine"
	"wsrgate/store/internal/codec"
	"wsrgate/store/selector"
)

// BrowseOptions say what to list.
type BrowseOptions struct {
	Selector *selector.Selector
	After    Position // zero for the front
	Limit    int
	// NoBodies leaves each Delivery's Body nil.
	NoBodies bool
	Reserve  Reserve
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
		return q.scanAfter(snap, o.After, func(at Position, r *Record) bool {
			size := r.Header.Size()
			if !o.NoBodies {
				size += r.Size
			}
			if len(page) >= o.Limit || !s.fitsAfter(bytes, size) {
				next = page[len(page)-1].Receipt.Position
				return false
			}
			if o.Selector.Match(&r.Header) && (!r.expired(now) || r.Holder != Nobody) {
				page = append(page, s.browsed(queue, at, r, now))
				bytes += size
			}
			seen++
			return seen%1024 != 0 || ctx.Err() == nil
		})
	})
	if err = cmp.Or(err, ctx.Err()); err == nil && !o.NoBodies {
		page, err = s.withBodies(ctx, o.Reserve, page)
	}
	return page, next, err
}

// browsed copies a record that a scan will reuse, less a lease or a backoff that has ended.
func (s *Store) browsed(queue string, at Position, r *Record, now time.Time) *Delivery {
	d := &Delivery{Record: *r, Receipt: Receipt{Queue: queue, Position: at}}
	d.Properties, d.OpenCalls = slices.Clone(r.Properties), slices.Clone(r.OpenCalls)
	d.NotBefore = s.busyUntil(r)
	if !d.NotBefore.After(now) {
		d.Holder, d.NotBefore = Nobody, time.Time{}
	}
	return d
}

// Find returns a queue's message that has this id, with its body, and does not take it.
// Its history says when it arrived, which spares a walk through the queue.
func (s *Store) Find(ctx context.Context, queue, id string, reserve Reserve) (*Delivery, error) {
	q, err := s.shape(queue)
	if err != nil {
		return nil, err
	}
	trails, err := s.History(ctx, HistoryQuery{ID: id, Limit: 100})
	if err != nil {
		return nil, err
	}
	var found []*Delivery
	err = s.engine.View(func(snap engine.Snapshot) (err error) {
		found = nil
		look := func(at Position, r *Record) bool {
			if r.ID == id {
				found = append(found, s.browsed(queue, at, r, s.now()))
			}
			return found == nil && ctx.Err() == nil
		}
		for i := 0; i < len(trails) && found == nil && err == nil; i++ {
			if in, since := s.Whereabouts(&trails[i]); in == queue {
				err = q.scanArrivals(snap, since, look)
			}
		}
		if found == nil && err == nil {
			err = q.scanAfter(snap, 0, look)
		}
		return err
	})
	if err = cmp.Or(err, ctx.Err()); err == nil {
		found, err = s.withBodies(ctx, reserve, found)
	}
	if err != nil || len(found) == 0 {
		return nil, cmp.Or(err, fmt.Errorf("the message %.100q %w in the queue %q", id, ErrNotFound, queue))
	}
	return found[0], nil
}

// scanArrivals visits the records that arrived at one instant. It bisects each
// rank, so it may miss those that came after the clock was set back.
func (q *queue) scanArrivals(snap engine.Snapshot, instant time.Time, visit func(Position, *Record) bool) error {
	var state queueState
	_, err := codec.Read(snap, q.stateKey, &state)
	for rank, more := 0, true; rank < ranks && more && err == nil; rank++ {
		if state.Count[rank] == 0 {
			continue
		}
		low, high := q.heads[rank].Load(), state.Last[rank]
		for low < high && err == nil {
			middle, earlier := low+(high-low)/2, false
			err = q.scanRank(snap, rank, middle, high, func(at Position, r *Record) bool {
				earlier = r.Arrived.Before(instant)
				if earlier {
					low = at.turn() + 1
				}
				return false
			})
			if !earlier {
				high = middle
			}
		}
		if err == nil {
			err = q.scanRank(snap, rank, low, state.Last[rank], func(at Position, r *Record) bool {
				if r.Arrived.After(instant) {
					return false
				}
				more = visit(at, r)
				return more
			})
		}
	}
	return err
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

// Kind returns local, transfer, dead or retired.
func (s *Stats) Kind() string {
	switch {
	case s.Dead:
		return "dead"
	case s.Transfer:
		return "transfer"
	case s.Retired:
		return "retired"
	}
	return "local"
}

// Version returns a number that rises with every change to a queue. It reads nothing, and may be a second behind other nodes.
func (s *Store) Version(queue string) uint64 {
	q, err := s.shape(queue)
	if err != nil {
		return 0
	}
	return q.current().Version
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
		_, err := codec.Read(snap, q.stateKey, &state)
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
