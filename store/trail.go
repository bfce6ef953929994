package store

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"wsrgate/store/engine"
	"wsrgate/store/internal/codec"
	"wsrgate/store/internal/keys"
)

// A Trail is one message's history in one gateway, oldest event first.
type Trail struct {
	Serial        uint64
	ID            string
	CorrelationID string
	User          string
	Events        []Event
}

// A HistoryQuery finds trails. Each field that is set must match.
type HistoryQuery struct {
	ID string
	// CorrelationID is the JMS header, or the property CSCCorrelationID.
	CorrelationID string
	// Either is an id or a correlation id.
	Either         string
	Service, Queue string
	// Since and Until bound the time at which the message was accepted.
	Since, Until time.Time
	// Before is the Serial of the last trail of the previous page.
	Before uint64
	Limit  int
}

func (q *HistoryQuery) matches(t *Trail) bool {
	has := func(want string, field func(Event) string) bool {
		return want == "" || slices.ContainsFunc(t.Events, func(e Event) bool { return field(e) == want })
	}
	correlates := func(want string) bool {
		return want == "" || want == t.CorrelationID || want == t.Events[0].cscCorrelationID
	}
	return (q.ID == "" || q.ID == t.ID) && correlates(q.CorrelationID) && (q.Either == t.ID || correlates(q.Either)) &&
		has(q.Service, func(e Event) string { return e.Service }) && has(q.Queue, func(e Event) string { return e.Queue })
}

// serials returns the bounds of the serials that the query covers: from included, to not.
func (q *HistoryQuery) serials() (from, to uint64) {
	at := func(t time.Time) uint64 { return uint64(max(t.Sub(time.Unix(0, 0)), 0)) }
	from, to = at(q.Since), cmp.Or(q.Before, math.MaxInt64)
	if !q.Until.IsZero() {
		to = min(to, at(q.Until))
	}
	return from, to
}

// History returns up to q.Limit trails that match, newest first, however far back they are.
func (s *Store) History(ctx context.Context, q HistoryQuery) ([]Trail, error) {
	var all []Trail
	for {
		page, next, err := s.HistoryPage(ctx, q)
		all, q.Limit, q.Before = append(all, page...), q.Limit-len(page), next
		if err != nil || next == 0 || q.Limit <= 0 {
			return all, err
		}
	}
}

// pageEffort bounds the trails that one page reads, so that a query which matches little still answers soon.
const pageEffort = 250_000

// HistoryPage returns trails that match, newest first. An id or a correlation id is
// looked up; anything else reads back through time. Next is the Before of the
// following page, and zero at the end: a page may be short and still have one.
func (s *Store) HistoryPage(ctx context.Context, q HistoryQuery) (trails []Trail, next uint64, err error) {
	from, to := q.serials()
	err = s.engine.View(func(snap engine.Snapshot) error {
		trails, next = nil, 0
		effort := 0
		collect := func(from, to uint64) error {
			return s.scanTrails(snap, from, to, func(t *Trail) bool {
				if q.matches(t) {
					trails = append(trails, Trail{t.Serial, t.ID, t.CorrelationID, t.User, slices.Clone(t.Events)})
				}
				effort++
				if len(trails) >= q.Limit || effort >= pageEffort {
					next = t.Serial
				}
				return next == 0 && ctx.Err() == nil
			})
		}
		tag, most := cmp.Or(q.ID, q.CorrelationID, q.Either), q.Limit+1000
		if tag == "" {
			return collect(from, to)
		}
		serials, err := tagged(snap, tag, from, to, most)
		more := len(serials) == most
		if more {
			from = serials[most-1]
		}
		if own, ok := s.serialOf(tag); ok && from <= own && own < to && !slices.Contains(serials, own) {
			serials = append(serials, own)
			slices.SortFunc(serials, func(a, b uint64) int { return cmp.Compare(b, a) })
		}
		for i := 0; i < len(serials) && next == 0 && err == nil; i++ {
			err = collect(serials[i], serials[i]+1)
		}
		if more && next == 0 {
			next = from
		}
		return err
	})
	return trails, next, cmp.Or(err, ctx.Err())
}

// Whereabouts returns the queue that a trail's message is in, and when it entered. It is "" for one that has left or is held.
func (s *Store) Whereabouts(t *Trail) (queue string, since time.Time) {
	for _, e := range t.Events {
		switch e.Kind {
		case Accepted, Redriven:
			queue, since = e.Queue, e.Time
		case Died:
			queue, since = s.DeadQueue(), e.Time
		case Replied, Completed, Forwarded, Consumed, Transferred, Deleted, Dropped:
			queue, since = "", time.Time{}
		}
	}
	return queue, since
}

// tagged returns the serials that may have an id or a correlation id, newest first.
func tagged(snap engine.Snapshot, tag string, from, to uint64, limit int) (serials []uint64, err error) {
	hash := xxhash.Sum64String(tag)
	for end := hourOf(to) + 1; len(serials) < limit && err == nil; {
		found := false
		earlier := engine.Span{From: keys.Make(keys.EventTag, hourOf(from)), To: keys.Make(keys.EventTag, end), Reverse: true}
		err = snap.Scan(earlier, func(k, _ []byte) bool {
			end, found = hourOf(keys.LastNumber(k)), true
			return false
		})
		if !found || err != nil {
			break
		}
		hits := engine.Span{From: keys.Make(keys.EventTag, end, hash, from), To: keys.Make(keys.EventTag, end, hash, to), Reverse: true}
		err = snap.Scan(hits, func(k, _ []byte) bool {
			serials = append(serials, keys.LastNumber(k))
			return len(serials) < limit
		})
	}
	return serials, err
}

// scanTrails visits whole trails, newest first, in a Trail that it reuses.
func (s *Store) scanTrails(snap engine.Snapshot, from, to uint64, visit func(*Trail) bool) error {
	var t Trail
	span := engine.Span{From: keys.Make(keys.Event, from), To: keys.Make(keys.Event, to), Reverse: true}
	return codec.Scan(snap, span, &Event{}, func(k []byte, e *Event) bool {
		if serial := keys.LastNumber(k[:len(k)-8]); serial != t.Serial {
			t.Serial, t.Events = serial, t.Events[:0]
		}
		t.Events = append(t.Events, *e)
		if keys.LastNumber(k) != 0 {
			return true
		}
		slices.Reverse(t.Events)
		t.ID, t.CorrelationID, t.User = e.id, e.correlationID, e.user
		if t.ID == "" {
			t.ID = s.messageID(t.Serial)
		}
		return visit(&t)
	})
}
