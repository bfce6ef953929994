package store

import (
	"bytes"
	"fmt"
	"time"

	"go.uber.org/zap"

	"wsrgate/store/engine"
	"wsrgate/store/internal/codec"
	"wsrgate/store/internal/keys"
)

// A Tx is one atomic change to the store.
type Tx struct {
	kv     *engine.Tx
	store  *Store
	layout *layout
	reading

	meta                  meta
	metaRead, metaChanged bool
	queues                []*queueTx
}

// Update runs f as a transaction; if f returns an error, nothing changes. F may
// run more than once and shares a goroutine with all other transactions, so it
// must be quick and have no effect outside tx but to set its caller's results.
func (s *Store) Update(f func(tx *Tx) error) error {
	return s.engine.Update(func(kv *engine.Tx) error {
		tx := &Tx{kv: kv, store: s, layout: s.layout.Load(), reading: s.clock.read()}
		if err := f(tx); err != nil {
			return err
		}
		if tx.metaChanged {
			tx.meta.Noted = tx.reading
			tx.Save(keys.Meta, &tx.meta)
		}
		for _, q := range tx.queues {
			q.flush()
		}
		return nil
	})
}

// Now returns the time of the transaction.
func (tx *Tx) Now() time.Time { return tx.now }

// AfterCommit has f called once the transaction is durable. It must be quick.
func (tx *Tx) AfterCommit(f func()) { tx.kv.After(f) }

// Fail voids the transaction, unless err is nil. Update then returns the first such error.
func (tx *Tx) Fail(err error) { tx.kv.Fail(err) }

// Load, Save, Delete and the timers are for the packages under store, which keep records of their own.

// Load decodes a key, and reports whether it is there. Damage voids the transaction.
func (tx *Tx) Load(key string, r codec.Record) bool {
	data := tx.kv.Get(key)
	if data != nil {
		tx.kv.Fail(codec.AtKey(key, tx.store.coder.Decode(data, r)))
	}
	return data != nil
}

// Save stores a record under a key.
func (tx *Tx) Save(key string, r codec.Record) {
	tx.kv.Set(key, tx.store.coder.Encode(r))
}

// SaveIfChanged is Save for a record that is often as it was. It reports whether it wrote.
func (tx *Tx) SaveIfChanged(key string, r codec.Record) bool {
	data := tx.store.coder.Encode(r)
	changed := !bytes.Equal(data, tx.kv.Get(key))
	if changed {
		tx.kv.Set(key, data)
	}
	return changed
}

// Delete removes a key.
func (tx *Tx) Delete(key string) { tx.kv.Delete(key, 0) }

// Horizon returns the latest expiry whose duplicate record has been forgotten.
func (tx *Tx) Horizon() time.Time { return tx.readMeta().Horizon }

// RaiseHorizon moves the Horizon up to a time.
func (tx *Tx) RaiseHorizon(to time.Time) {
	m := tx.changeMeta()
	m.Horizon = latest(m.Horizon, to)
}

// Log returns the store's logger. Use it inside AfterCommit, since a transaction may run more than once.
func (tx *Tx) Log() *zap.Logger { return tx.store.log }

func (tx *Tx) readMeta() *meta {
	if !tx.metaRead {
		tx.Load(keys.Meta, &tx.meta)
		tx.metaRead = true
	}
	return &tx.meta
}

func (tx *Tx) changeMeta() *meta {
	tx.metaChanged = true
	return tx.readMeta()
}

// mint returns a new serial. Serials follow the clock, so that a restored
// backup does not use one again and history sorts by time.
func (tx *Tx) mint() uint64 {
	m := tx.changeMeta()
	m.Serial = max(m.Serial+1, uint64(tx.now.UnixNano()))
	return m.Serial
}

// queue returns a configured queue as this transaction sees it.
func (tx *Tx) queue(name string) (*queueTx, error) {
	shape, ok := tx.layout.queues[name]
	if !ok {
		return nil, unknownQueue(name)
	}
	for _, q := range tx.queues {
		if q.queueShape == shape {
			return q, nil
		}
	}
	q := &queueTx{tx: tx, queueShape: shape}
	tx.Load(shape.stateKey, &q.state)
	tx.queues = append(tx.queues, q)
	return q, nil
}

func unknownQueue(name string) error { return fmt.Errorf("the queue %.100q %w", name, ErrNotFound) }

// SetTimer has the sweeper look at a key once the time has passed.
func (tx *Tx) SetTimer(at time.Time, target string) { tx.kv.Set(timerKey(at, target), []byte{0}) }

// CancelTimer takes a timer back. The zero time is none.
func (tx *Tx) CancelTimer(at time.Time, target string) {
	if !at.IsZero() {
		tx.kv.Delete(timerKey(at, target), 0)
	}
}
