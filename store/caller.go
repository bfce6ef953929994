package store

import (
	"fmt"
	"time"

	"wsrgate/store/codec"
	"wsrgate/store/engine"
)

// A Caller waits for the answer to a message.
type Caller struct {
	// Note names the NoteAnswer in which it expects the answer.
	Note string
	// Once marks a caller that retries by itself, so that we must not.
	Once bool
	// Until is when it stops asking.
	Until time.Time

	epoch uint64
}

// Waits reports whether there is a caller.
func (c Caller) Waits() bool { return c.Note != "" }

const callerFormat = "%t %d %d %q"

func (c *Caller) code(coder *codec.Coder) {
	var text string
	until := c.Until.UnixMilli()
	if c.Waits() {
		text = fmt.Sprintf(callerFormat, c.Once, until, c.epoch, c.Note)
	}
	codec.String(coder, &text)
	*c = Caller{}
	if _, err := fmt.Sscanf(text, callerFormat, &c.Once, &until, &c.epoch, &c.Note); err == nil {
		c.Until = time.UnixMilli(until)
	}
}

// HungUp reports whether a caller's exchange has certainly ended: its time is over, or the process that held it is.
func (s *Store) HungUp(c Caller) bool {
	return s.now().After(c.Until) || c.epoch != s.epoch && !s.engine.Shared()
}

// IsLeased reports whether work on a message is under way.
func (s *Store) IsLeased(queue string, at Position) (bool, error) {
	q, err := s.shape(queue)
	if err != nil {
		return false, err
	}
	var r Record
	err = s.engine.View(func(snap engine.Snapshot) error {
		_, err := read(snap, q.recordKey(at), &r)
		return err
	})
	return r.Holder != Nobody, err
}

// Withdraw removes a message on which no work has begun, and reports whether it did.
func (s *Store) Withdraw(queue string, at Position, why string) (withdrawn bool, err error) {
	err = s.Update(func(tx *Tx) error {
		q, err := tx.queue(queue)
		if err != nil {
			return err
		}
		r, found := q.get(at)
		if withdrawn = found && r.Holder == Nobody && r.Spent == 0 && !r.HasSteps(); withdrawn {
			q.remove(at, r, Event{Kind: Dropped, Service: r.Service, Detail: why})
		}
		return nil
	})
	return withdrawn, err
}
