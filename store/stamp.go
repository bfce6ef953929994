package store

import (
	"cmp"
	"math/rand/v2"
	"time"
)

// BatchSize is how many stamps share a batch.
const BatchSize = 1024

// stampMemory is how long a receiver remembers a stamp, at the least.
const stampMemory = 30 * 24 * time.Hour

// A Stamp names one message of a transfer queue to a peer that is a wsrgate. The message has it before it has a group
// and a number, and keeps it when those change. So the peer knows the message again after a restore or a redrive.
//
// Batch is random and Index counts within it, so that the peer remembers a message in one bit. The count is
// kept only in memory. A store that goes back in time, by whatever means, thus never gives a stamp out twice.
type Stamp struct {
	Batch uint64
	Index int
}

// A stamper has the next stamp of each queue.
type stamper map[string]Stamp

func (s stamper) next(queue string) Stamp {
	stamp := s[queue]
	if stamp.Batch == 0 || stamp.Index == BatchSize {
		stamp = Stamp{Batch: rand.Uint64() | 1}
	}
	s[queue] = Stamp{stamp.Batch, stamp.Index + 1}
	return stamp
}

// TransferStamp returns the message's Stamp. One that was in its queue before that became a transfer queue is a batch by itself.
func (r *Record) TransferStamp() Stamp { return cmp.Or(r.Stamp, Stamp{Batch: r.Serial}) }

// HasStamp reports whether AddStamp has been given this index of a batch, which has a name that is its sender's alone.
func (tx *Tx) HasStamp(batch string, index int) bool {
	return hasBit(tx.Note(NoteStamps, batch), index)
}

// AddStamp remembers that a message has been delivered, and reports false if it had been before.
func (tx *Tx) AddStamp(batch string, index int) (isNew bool) {
	bits := tx.Note(NoteStamps, batch)
	if hasBit(bits, index) {
		return false
	}
	bits = append(bits, make([]byte, max(0, index/8+1-len(bits)))...)
	bits[index/8] |= 1 << (index % 8)
	tx.SetNote(NoteStamps, batch, bits, tx.EndOfDayAfter(stampMemory))
	return true
}

func hasBit(bits []byte, index int) bool {
	return index/8 < len(bits) && bits[index/8]&(1<<(index%8)) != 0
}

// EndOfDayAfter returns a time at least so far ahead. A note that is set again and again until then has one timer a day.
func (tx *Tx) EndOfDayAfter(d time.Duration) time.Time {
	const day = 24 * time.Hour
	return tx.now.Add(d + day).Truncate(day)
}

// Discard ends a record from Keep that is in no queue. The event is the last of its history.
func (tx *Tx) Discard(r *Record, last Event) {
	tx.AddEvent(r, last)
	tx.discard(r)
}
