package store

import (
	"context"
	"encoding/binary"
	"time"

	"wsrgate/store/engine"
	"wsrgate/store/internal/codec"
	"wsrgate/store/message"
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

// Code implements codec.Record.
func (c *Caller) Code(coder *codec.Coder) {
	codec.String(coder, 1, &c.Note)
	codec.Bool(coder, 2, &c.Once)
	codec.Time(coder, 3, &c.Until)
	codec.Uint(coder, 4, &c.epoch)
}

// HungUp reports whether a caller's exchange has certainly ended: its time is over, or the process that held it is.
func (s *Store) HungUp(c Caller) bool {
	return s.now().After(c.Until) || s.HasEnded(c.epoch)
}

// IsLeased reports whether work on a message is under way.
func (s *Store) IsLeased(queue string, at Position) (bool, error) {
	q, err := s.shape(queue)
	if err != nil {
		return false, err
	}
	var r Record
	err = s.engine.View(func(snap engine.Snapshot) error {
		_, err := codec.Read(snap, q.recordKey(at), &r)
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
		withdrawn = found && r.Holder == Nobody && r.Spent == 0 && !r.HasSteps()
		if withdrawn {
			q.remove(at, r, Event{Kind: Dropped, Service: r.Service, Detail: why})
		}
		return nil
	})
	return withdrawn, err
}

// A CallResult is what a service answered, as it is kept for a waiting caller or in a process's journal.
type CallResult struct {
	// Outcome is response, empty or fault.
	Outcome string
	Body    message.Body
	// Cookies are the values of the Set-Cookie headers that go to the caller.
	Cookies []string
}

// Code implements codec.Record.
func (r *CallResult) Code(c *codec.Coder) {
	codec.String(c, 1, &r.Outcome)
	codec.Nested(c, 2, &r.Body, (*message.Body).Code)
	codec.Strings(c, 3, &r.Cookies)
}

// Encode returns the result's stored form. Call it before the transaction, which it would hold up.
func (r *CallResult) Encode() []byte {
	return codec.Encode(r, r.Body.Size()+128+128*len(r.Body.Attachments))
}

// DecodeCallResult reads what Encode wrote.
func DecodeCallResult(data []byte) (r CallResult, err error) {
	err = codec.Decode(data, &r)
	return r, err
}

// An answer past smallAnswer has its size in a note of its own, so that memory can be reserved before it is read.
const smallAnswer = 16 << 10

// answerGrace is how long an answer is kept, at the least, after it is given.
const answerGrace = time.Minute

// Answer leaves an encoded CallResult for a caller, if there is one.
func (tx *Tx) Answer(c Caller, result []byte) {
	if !c.Waits() {
		return
	}
	until := latest(c.Until, tx.now.Add(answerGrace))
	tx.SetNote(NoteAnswer, c.Note, result, until)
	if len(result) > smallAnswer {
		tx.SetNote(NoteAnswerSize, c.Note, binary.AppendUvarint(nil, uint64(len(result))), until)
	}
}

// AwaitAnswer returns a caller's answer as soon as there is one. It looks once even if ctx has ended.
func (s *Store) AwaitAnswer(ctx context.Context, c Caller, reserve Reserve) (CallResult, error) {
	var size, answer note
	k := noteKey(NoteAnswer, c.Note)
	err := s.Await(ctx, k, func() (found bool, err error) {
		err = s.engine.View(func(snap engine.Snapshot) (err error) {
			found, err = codec.Read(snap, noteKey(NoteAnswerSize, c.Note), &size)
			if !found && err == nil {
				found, err = codec.Read(snap, k, &answer)
			}
			return err
		})
		return found, err
	})
	if bytes, _ := binary.Uvarint(size.value); bytes > 0 && err == nil {
		err = reserve(ctx, int(bytes))
		if err == nil {
			answer.value, err = s.Note(NoteAnswer, c.Note)
		}
	}
	if err != nil {
		return CallResult{}, err
	}
	return DecodeCallResult(answer.value)
}
