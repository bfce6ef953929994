package store

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"wsrgate/store/engine"
	"wsrgate/store/message"
	"wsrgate/store/selector"
)

// A Pause is the directions in which an operator has stopped a queue. Its bits are stored.
type Pause uint8

// The two directions.
const (
	PauseIntake Pause = 1 << iota
	PauseDelivery
)

// SetPaused stops or resumes a queue in the given directions.
func (s *Store) SetPaused(queue string, directions Pause, paused bool) error {
	return s.Update(func(tx *Tx) error {
		q, err := tx.queue(queue)
		if err != nil {
			return err
		}
		q.state.Paused &^= directions
		if paused {
			q.state.Paused |= directions
		}
		q.note(change{kind: wakeOnly})
		return nil
	})
}

// Purge deletes the messages that match and that no consumer or service holds, and returns how many. By says who asked.
func (s *Store) Purge(ctx context.Context, queue string, sel *selector.Selector, by string) (int, error) {
	return s.forEach(ctx, queue, sel, func(q *queueTx, at Position, r *Record) error {
		detail := by
		if r.Holder == Peer {
			detail += "; it was being transferred, so the peer may have it"
			s.onPurge(q.tx, queue, at)
		}
		q.remove(at, r, Event{Kind: Deleted, Detail: detail})
		return nil
	})
}

// Redrive puts the dead messages that match back in their queues, and returns how many.
// One whose queue refuses it stays dead, with those that follow it to that queue, and the error is the first such refusal.
func (s *Store) Redrive(ctx context.Context, sel *selector.Selector, by string) (int, error) {
	return s.forEach(ctx, s.DeadQueue(), sel, func(q *queueTx, at Position, r *Record) error {
		return q.redrive(at, r, by)
	})
}

// DeadLetters are those that left one queue for one reason.
type DeadLetters struct {
	Reason      DeadReason
	Queue       string
	Count       int
	First, Last time.Time
	// Detail is that of the last to die.
	Detail string
	// PeerMayHave counts the failed transfers that a redrive could duplicate.
	PeerMayHave int
}

// DeadByReason counts the dead messages that match, the largest group first. It reads their headers only.
func (s *Store) DeadByReason(ctx context.Context, sel *selector.Selector) (groups []DeadLetters, err error) {
	q, err := s.shape(s.DeadQueue())
	if err != nil {
		return nil, err
	}
	err = s.engine.View(func(snap engine.Snapshot) error {
		groups = nil
		index := map[[2]string]int{}
		return q.scanAfter(snap, 0, func(_ Position, r *Record) bool {
			if !sel.Match(&r.Header) {
				return ctx.Err() == nil
			}
			k := [2]string{r.Properties.Get(message.PropDeadReason).String(), r.DeadFrom}
			i, known := index[k]
			if !known {
				i, index[k] = len(groups), len(groups)
				groups = append(groups, DeadLetters{Reason: DeadReason(k[0]), Queue: k[1], First: r.Arrived})
			}
			g := &groups[i]
			g.Count++
			if r.Arrived.Before(g.First) {
				g.First = r.Arrived
			}
			if !r.Arrived.Before(g.Last) {
				g.Last, g.Detail = r.Arrived, r.Properties.Get(message.PropDeadDetail).String()
			}
			if r.Properties.Get(message.PropPeerMayHave) == message.Boolean(true) {
				g.PeerMayHave++
			}
			return ctx.Err() == nil
		})
	})
	slices.SortStableFunc(groups, func(a, b DeadLetters) int { return cmp.Compare(b.Count, a.Count) })
	return groups, cmp.Or(err, ctx.Err())
}

// DeadQueue returns the dead queue's name.
func (s *Store) DeadQueue() string { return s.layout.Load().dead }

// forEach works through the messages that were there when it began, in small
// transactions so that others get their turn. If do refuses a message it must change nothing,
// and is not given later ones that died in the same queue, which would overtake.
func (s *Store) forEach(ctx context.Context, queue string, sel *selector.Selector, do func(*queueTx, Position, *Record) error) (int, error) {
	shape, err := s.shape(queue)
	if err == nil {
		err = s.sharing.follow(shape.queue)
	}
	if err != nil {
		return 0, err
	}
	total, after, version := 0, Position(0), shape.current().Version
	var refusal error
	refusing := map[string]bool{}
	for ctx.Err() == nil {
		var batch []Position
		err := s.engine.View(func(snap engine.Snapshot) error {
			return shape.scanAfter(snap, after, func(at Position, r *Record) bool {
				if at.turn() <= version && !refusing[r.DeadFrom] && sel.Match(&r.Header) {
					batch = append(batch, at)
				}
				return len(batch) < 1000
			})
		})
		if err != nil || len(batch) == 0 {
			return total, cmp.Or(err, refusal)
		}
		var done int
		var first error
		var refused map[string]bool
		err = s.Update(func(tx *Tx) error {
			q, err := tx.queue(queue)
			done, first, refused = 0, nil, map[string]bool{}
			for i := 0; i < len(batch) && err == nil; i++ {
				r, found := q.get(batch[i])
				withdrawable := r.Holder == Peer && s.onPurge != nil
				if !found || refused[r.DeadFrom] || r.Holder != Nobody && !withdrawable && s.busyUntil(r).After(tx.now) {
					continue
				}
				if err := do(q, batch[i], r); err != nil {
					first, refused[r.DeadFrom] = cmp.Or(first, err), true
				} else {
					done++
				}
			}
			return err
		})
		if err != nil {
			return total, err
		}
		total, after, refusal = total+done, batch[len(batch)-1], cmp.Or(refusal, first)
		maps.Copy(refusing, refused)
	}
	return total, ctx.Err()
}
