package store

import (
	"slices"

	"wsrgate/store/engine"
	"wsrgate/store/internal/codec"
	"wsrgate/store/internal/keys"
)

// A Step is a committed part of the work on a message. A message's steps last
// as long as it does, so a retry or a redrive can resume after them.
type Step struct {
	Name   string
	Result []byte
	// Shape stands for what the step was, if its name alone does not say.
	Shape uint64
}

// Code implements codec.Record.
func (s *Step) Code(c *codec.Coder) {
	codec.String(c, 1, &s.Name)
	codec.Bytes(c, 2, &s.Result)
	codec.Uint(c, 3, &s.Shape)
}

// Journal adds a step to the message, and an event to its history. The lease goes on.
func (l *Lease) Journal(step Step, e Event) {
	l.queue.tx.kv.Claim(len(step.Result))
	l.queue.tx.Save(keys.Make(keys.Step, l.Serial, l.steps), &step)
	l.steps++
	l.JournalSize += len(step.Result)
	l.forgetFailures() // an earlier step's failure says nothing of the next one's
	l.queue.record(l.Record, e)
	l.queue.rewrite(l.at, l.Record)
}

// BeginCall records that a call which must not be repeated is about to be made. The lease goes on.
func (l *Lease) BeginCall(name string) {
	if !slices.Contains(l.OpenCalls, name) {
		l.OpenCalls = append(l.OpenCalls, name)
	}
	l.queue.rewrite(l.at, l.Record)
}

// EndCalls undoes BeginCall for calls whose result is known. It takes effect with the Journal or Release that follows.
func (l *Lease) EndCalls(names ...string) {
	l.OpenCalls = slices.DeleteFunc(l.OpenCalls, func(name string) bool { return slices.Contains(names, name) })
}

// HasSteps reports whether some of the work on the message has been committed.
func (r *Record) HasSteps() bool { return r.steps > 0 }

// Steps returns the steps that a message had when it was taken.
func (s *Store) Steps(d *Delivery) ([]Step, error) {
	steps := make([]Step, d.steps)
	if len(steps) == 0 {
		return nil, nil
	}
	return steps, s.engine.View(func(snap engine.Snapshot) error {
		for i := range steps {
			if found, err := codec.Read(snap, keys.Make(keys.Step, d.Serial, uint64(i)), &steps[i]); err != nil {
				return err
			} else if !found {
				return ErrStale
			}
		}
		return nil
	})
}
