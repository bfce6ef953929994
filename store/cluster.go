package store

import (
	"context"
	"slices"
	"strings"
	"time"

	"wsrgate/store/engine"
	"wsrgate/store/internal/codec"
	"wsrgate/store/internal/keys"
)

// sharing is all that differs between a store that one process has to itself, and one that several nodes share.
type sharing interface {
	// hasEnded reports whether the process that opened the store as one epoch is known to have ended, as seen from another.
	hasEnded(epoch, own uint64) bool
	// follow learns what other nodes have done to a queue.
	follow(q *queue) error
	// share stores a transaction's changes for other nodes, and has them woken.
	share(q *queueTx)
	// watch makes up for the wake-ups from other nodes that are lost, until ctx ends.
	watch(ctx context.Context, s *Store)
	// pollAfter returns how long to wait for a signal before looking anyway, given how long would do for a signal that can be lost.
	pollAfter(time.Duration) time.Duration
}

// sharingOf is the one place that asks which kind of store this is.
func sharingOf(backend engine.Backend) sharing {
	if backend.Shared() {
		return cluster{backend}
	}
	return alone{}
}

// alone is the sharing of a store that is locked against other processes.
type alone struct{}

func (alone) hasEnded(epoch, own uint64) bool       { return epoch != own }
func (alone) follow(*queue) error                   { return nil }
func (alone) share(*queueTx)                        {}
func (alone) watch(context.Context, *Store)         {}
func (alone) pollAfter(time.Duration) time.Duration { return time.Hour }

// cluster is the sharing of a store that other nodes write to.
type cluster struct{ backend engine.Backend }

func (cluster) hasEnded(_, _ uint64) bool               { return false }
func (cluster) pollAfter(d time.Duration) time.Duration { return d }

// watch reads every queue's version once a second, in one scan, so that nobody who waits on an empty queue has to poll it.
func (cluster) watch(ctx context.Context, s *Store) {
	for sleep(ctx, time.Second, nil) == nil {
		queues := s.layout.Load().queues
		_ = s.scanQueueStates(func(name string, state queueState) { // those who use the store report it if it fails
			if q := queues[name]; q != nil {
				q.publish(state, nil)
			}
		})
	}
}

// Where processes share a store, each queue's recent changes are stored in a ring
// of pages, so that a cursor replays what others did and need not read the queue again.
const (
	pageChanges = 64
	changePages = recentChanges / pageChanges
)

// A changePage has the changes of a run of versions. It leaves out arrivals,
// which a cursor must scan for anyway; so taking messages in writes no page.
type changePage struct {
	number  uint64 // its versions, divided by pageChanges
	changes []change
}

func (p *changePage) Code(c *codec.Coder) {
	codec.Uint(c, 1, &p.number)
	codec.List(c, 2, &p.changes, func(ch *change, c *codec.Coder) {
		codec.Uint(c, 1, &ch.version)
		codec.Uint(c, 2, &ch.kind)
		codec.Uint(c, 3, &ch.at)
		codec.Time(c, 4, &ch.until)
	})
}

func (q *queue) pageKey(number uint64) string {
	return keys.Make(keys.Named(keys.Changes, q.name), number%changePages)
}

func (cluster) share(q *queueTx) {
	var page changePage
	var k string
	for _, c := range q.changes {
		if c.kind != leased {
			q.tx.kv.Announce(q.stateKey)
		}
		if c.kind == arrived {
			continue
		}
		if number := c.version / pageChanges; k == "" || number != page.number {
			if k != "" {
				q.tx.Save(k, &page)
			}
			// A page that begins with this change has nothing to keep.
			k = q.pageKey(number)
			if c.version%pageChanges == 0 || !q.tx.Load(k, &page) || page.number != number {
				page.number, page.changes = number, page.changes[:0]
			}
		}
		page.changes = append(page.changes, c)
	}
	if k != "" {
		q.tx.Save(k, &page)
	}
}

// onAnnounce takes a key that another process has announced.
func (s *Store) onAnnounce(k string) {
	name, isQueue := strings.CutPrefix(k, keys.Queue)
	if !isQueue {
		s.signals.signal(k)
	} else if q := s.layout.Load().queues[name]; q != nil {
		q.lockAndWake()
	}
}

// versions returns the version that cursors have been told of, and the latest seen.
func (q *queue) versions() (told, seen uint64) {
	q.mu.RLock()
	defer q.mu.RUnlock()
	return q.told.Version, q.state.Version
}

func (q *queue) hasGap() bool {
	told, seen := q.versions()
	return told < seen
}

func (c cluster) follow(q *queue) error {
	told, seen := q.versions()
	first := (told + 1) / pageChanges
	// The first round trip guesses how many pages there are, and is mostly right.
	wanted := q.pageKeys([]string{q.stateKey}, first, min(seen/pageChanges+1, first+8))
	values, err := c.backend.Lookup(wanted...)
	if err != nil || values[0] == nil {
		return err
	}
	var state queueState
	if err := codec.AtKey(q.stateKey, codec.Decode(values[0], &state)); err != nil || state.Version <= told {
		return err
	}
	last := state.Version / pageChanges
	if last-first >= changePages {
		q.skipTo(state)
		return nil
	}
	pages := values[1:]
	wanted = q.pageKeys(nil, first+uint64(len(pages)), last)
	if len(wanted) > 0 {
		if values, err = c.backend.Lookup(wanted...); err != nil {
			return err
		}
		pages = slices.Concat(pages, values)
	}
	changes := make([]change, state.Version-told)
	for i := range changes {
		changes[i] = change{version: told + 1 + uint64(i), kind: arrived}
	}
	for number := first; number <= last; number++ {
		var page changePage
		if err := codec.AtKey(q.pageKey(number), codec.Decode(pages[number-first], &page)); err != nil {
			return err
		}
		if page.number > number {
			q.skipTo(state)
			return nil
		}
		for _, c := range page.changes { // those of an older page are out of range
			if told < c.version && c.version <= state.Version {
				changes[c.version-told-1] = c
			}
		}
	}
	q.publish(state, changes)
	return nil
}

func (q *queue) pageKeys(wanted []string, first, last uint64) []string {
	for number := first; number <= last; number++ {
		wanted = append(wanted, q.pageKey(number))
	}
	return wanted
}

// skipTo gives up on changes that the ring no longer has. Cursors find them missing, and read the queue again.
func (q *queue) skipTo(state queueState) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if state.Version > q.told.Version {
		q.told = state
		q.wake()
	}
	if state.Version > q.state.Version {
		q.state = state
	}
}
