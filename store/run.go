package store

import (
	"encoding/binary"

	"wsrgate/store/internal/codec"
)

// A run is messages of one priority that a cursor lists as a single entry, because they all wait
// for the same thing: an earlier message with their order keys, or a gate. It keeps only their
// positions, at about a byte each, so a backlog of millions that cannot be taken needs little memory.
type run struct {
	// gaps has the distance from each position to the next. The first position is the entry's own.
	gaps []byte
	last Position
}

const (
	// A cursor with fewer entries than this makes no runs, since a run's records have to be read twice.
	entriesBeforeRuns = 1024
	// minUnfold is the fewest records that are read from a run at a time.
	minUnfold = 16
	// entrySize is about the bytes that an entry takes, with its places in the cursor's maps.
	entrySize = 200
)

// addToRun lists a message in a run, if it has to wait anyway. It reports whether it did.
func (c *Cursor) addToRun(at Position, hashes orderKeys, r *Record) bool {
	if len(c.entries) < c.store.entriesBeforeRuns || r.HasFailed() {
		return false
	}
	var previous *entry
	var list *freeList
	if hashes == (orderKeys{}) {
		list = c.listOf(r)
		if !list.closed {
			return false
		}
		previous = list.run
	} else {
		previous = c.commonTail(hashes)
		if previous == nil {
			return false
		}
		list = c.listBehind(NoGate) // its messages may have different gates, which count once they have left it
	}
	if previous != nil && previous.run != nil && !previous.gone && previous.at.rank() == at.rank() {
		c.runBytes -= len(previous.run.gaps)
		previous.run.gaps = binary.AppendUvarint(previous.run.gaps, uint64(at-previous.run.last))
		c.runBytes += len(previous.run.gaps)
		previous.run.last = at
		return true
	}
	e := &entry{at: at, keys: hashes, list: list, run: &run{last: at}}
	if hashes == (orderKeys{}) {
		list.run = e
	}
	c.runs[e] = true
	c.link(e, nil)
	e.place()
	return true
}

// commonTail returns the entry that has just these order keys and is the last under each of them, or nil.
func (c *Cursor) commonTail(hashes orderKeys) (tail *entry) {
	for _, key := range hashes {
		if key == 0 {
			continue
		}
		e := c.tails[key]
		if e == nil || e.keys != hashes || tail != nil && e != tail {
			return nil
		}
		tail = e
	}
	return tail
}

// unfold gives the first n messages of a run entries of their own, and drops those that have gone meanwhile.
func (c *Cursor) unfold(e *entry, n int) error {
	positions, gaps := []Position{e.at}, e.run.gaps
	next := func() Position {
		gap, size := binary.Uvarint(gaps)
		gaps = gaps[size:]
		return positions[len(positions)-1] + Position(gap)
	}
	for len(positions) < n && len(gaps) > 0 {
		positions = append(positions, next())
	}
	wanted := make([]string, len(positions))
	for i, at := range positions {
		wanted[i] = c.queue.recordKey(at)
	}
	values, err := c.store.engine.Lookup(wanted...)
	if err != nil {
		return err
	}
	records := make([]Record, len(values))
	for i, value := range values {
		if err := codec.Decode(value, &records[i]); err != nil {
			return codec.AtKey(wanted[i], err)
		}
	}
	e.tree().Delete(e.at)
	for i, at := range positions {
		if values[i] != nil {
			single := c.newEntry(at, e.keys, &records[i])
			c.link(single, e)
			c.setBusy(single, c.store.busyUntil(&records[i]))
		}
	}
	c.runBytes -= len(e.run.gaps)
	if len(gaps) == 0 {
		e.at = 0 // or forgetting it would take its first message off the free list
		c.forget(e)
		return nil
	}
	e.at = next()
	e.run.gaps = gaps
	c.runBytes += len(gaps)
	e.place()
	return nil
}

// measure notes whether the cursor is empty, and about how much memory it holds.
func (c *Cursor) measure() {
	_, unexamined := c.frontier()
	c.empty.Store(len(c.entries)+len(c.runs) == 0 && !unexamined)
	c.footprint.Store(int64((len(c.entries)+len(c.runs))*entrySize + c.runBytes))
}
