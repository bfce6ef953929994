package store

import "time"

// A change is one step of a queue's version.
type change struct {
	version uint64
	kind    changeKind
	at      Position
	until   time.Time // of a deferral
	record  *Record   // of an arrival; nil if it is too large to keep in memory
}

// A changeKind's number is stored.
type changeKind uint8

const (
	arrived  changeKind = iota
	leased              // it is busy until a time
	released            // it is free from a time
	removed
	wakeOnly // no record changed, but those who wait should look again
	failed   // it is free from a time, and its next call is a repeat
)

// recentChanges is how many changes are kept for cursors. One that falls further behind reads the store again.
const recentChanges = 8192

// A changeLog has a queue's latest changes, in a ring by version. It starts small, and is dropped while the queue is idle.
type changeLog struct {
	ring []change
	// wanted is set once a cursor has looked at the queue.
	wanted bool
	active bool // since the last dropIfIdle
}

const minChangeLog = 16

func (l *changeLog) slot(version uint64) *change { return &l.ring[version%uint64(len(l.ring))] }

func (l *changeLog) add(c change) {
	if !l.wanted {
		return
	}
	l.active = true
	for l.ring == nil || len(l.ring) < recentChanges && l.slot(c.version).version != 0 && l.slot(c.version).version != c.version {
		old := l.ring
		l.ring = make([]change, max(minChangeLog, 2*len(old)))
		for _, kept := range old {
			if kept.version != 0 {
				*l.slot(kept.version) = kept
			}
		}
	}
	if l.slot(c.version).version < c.version {
		*l.slot(c.version) = c
	}
}

// appendRange appends the changes of some versions. It reports false if any is no longer known.
func (l *changeLog) appendRange(changes []change, first, last uint64) ([]change, bool) {
	for v := first; v <= last; v++ {
		if l.ring == nil || l.slot(v).version != v {
			return changes, false
		}
	}
	for v := first; v <= last; {
		part := l.ring[v%uint64(len(l.ring)):]
		part = part[:min(uint64(len(part)), last+1-v)]
		changes, v = append(changes, part...), v+uint64(len(part))
	}
	return changes, true
}

func (l *changeLog) dropIfIdle() {
	if !l.active {
		l.ring = nil
	}
	l.active = false
}
