package store

import (
	"fmt"
	"strings"
	"time"

	"wsrgate/store/codec"
	"wsrgate/store/engine"
)

// A Tx is one atomic change to the store.
type Tx struct {
	kv     *engine.Tx
	store  *Store
	layout *layout
	now    time.Time

	meta                  meta
	metaRead, metaChanged bool
	queues                []*queueTx
}

// Update runs f as a transaction; if f returns an error, nothing changes. F may
// run more than once and shares a goroutine with all other transactions, so it
// must be quick and have no effect outside tx but to set its caller's results.
func (s *Store) Update(f func(tx *Tx) error) error {
	return s.engine.Update(func(kv *engine.Tx) error {
		tx := &Tx{kv: kv, store: s, layout: s.layout.Load(), now: s.now()}
		if err := f(tx); err != nil {
			return err
		}
		if tx.metaChanged {
			tx.save(keyMeta, &tx.meta)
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

// load decodes a key, and reports whether it is there. Damage voids the transaction.
func (tx *Tx) load(key string, r codec.Record) bool {
	data := tx.kv.Get(key)
	if data != nil {
		tx.kv.Fail(damaged(key, tx.store.coder.Decode(data, r)))
	}
	return data != nil
}

func (tx *Tx) save(key string, r codec.Record) {
	tx.kv.Set(key, tx.store.coder.Encode(r))
	if tx.layout.shared && strings.HasPrefix(key, keyNote+string(NoteAnswer)) {
		tx.kv.Announce(key) // its caller may be waiting at another node
	}
}

func (tx *Tx) readMeta() *meta {
	if !tx.metaRead {
		tx.load(keyMeta, &tx.meta)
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
	tx.load(shape.stateKey, &q.state)
	tx.queues = append(tx.queues, q)
	return q, nil
}

func unknownQueue(name string) error { return fmt.Errorf("the queue %.100q %w", name, ErrNotFound) }

// arm has the sweeper look at a key once the time has passed.
func (tx *Tx) arm(at time.Time, target string) { tx.kv.Set(timerKey(at, target), []byte{0}) }

// disarm takes a timer back. The zero time is none.
func (tx *Tx) disarm(at time.Time, target string) {
	if !at.IsZero() {
		tx.kv.Delete(timerKey(at, target), 0)
	}
}
