package store

import (
	"slices"
	"strings"

	"wsrgate/store/codec"
)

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
	codec.Uint(c, &p.number)
	codec.List(c, &p.changes, func(ch *change, c *codec.Coder) {
		codec.Uint(c, &ch.version)
		codec.Uint(c, &ch.kind)
		codec.Uint(c, &ch.at)
		c.Time(&ch.until)
	})
}

func (q *queue) pageKey(number uint64) string {
	return key(named(keyChanges, q.name), number%changePages)
}

// share stores the transaction's changes for other processes, and has them woken.
func (q *queueTx) share() {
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
				q.tx.save(k, &page)
			}
			// A page that begins with this change has nothing to keep.
			if k = q.pageKey(number); c.version%pageChanges == 0 || !q.tx.load(k, &page) || page.number != number {
				page.number, page.changes = number, page.changes[:0]
			}
		}
		page.changes = append(page.changes, c)
	}
	if k != "" {
		q.tx.save(k, &page)
	}
}

// hear takes a key that another process has announced.
func (s *Store) hear(k string) {
	name, isQueue := strings.CutPrefix(k, keyQueue)
	if !isQueue {
		s.signals.signal(k)
	} else if q := s.layout.Load().queues[name]; q != nil {
		q.mu.Lock()
		defer q.mu.Unlock()
		q.wake()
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

// follow learns what other processes have done to a queue.
func (s *Store) follow(q *queue) error {
	if !q.shared {
		return nil
	}
	told, seen := q.versions()
	first := (told + 1) / pageChanges
	// The first round trip guesses how many pages there are, and is mostly right.
	keys := q.pageKeys([]string{q.stateKey}, first, min(seen/pageChanges+1, first+8))
	values, err := s.engine.Lookup(keys...)
	if err != nil || values[0] == nil {
		return err
	}
	var state queueState
	if err := decode(q.stateKey, values[0], &state); err != nil || state.Version <= told {
		return err
	}
	last := state.Version / pageChanges
	if last-first >= changePages {
		q.skipTo(state)
		return nil
	}
	pages := values[1:]
	if keys = q.pageKeys(nil, first+uint64(len(pages)), last); len(keys) > 0 {
		if values, err = s.engine.Lookup(keys...); err != nil {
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
		if err := decode(q.pageKey(number), pages[number-first], &page); err != nil {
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

func (q *queue) pageKeys(keys []string, first, last uint64) []string {
	for number := first; number <= last; number++ {
		keys = append(keys, q.pageKey(number))
	}
	return keys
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
