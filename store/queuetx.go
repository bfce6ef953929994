package store

import (
	"time"

	"wsrgate/store/internal/codec"
	"wsrgate/store/internal/keys"
	"wsrgate/store/message"
)

// A queueTx is one queue within one transaction. Every change to a record goes through it.
type queueTx struct {
	*queueShape
	tx      *Tx
	state   queueState
	changes []change
}

func (q *queueTx) flush() {
	if len(q.changes) > 0 {
		q.tx.Save(q.stateKey, &q.state)
		q.tx.kv.After(func() { q.publish(q.state, q.changes) })
		q.tx.store.sharing.share(q)
	}
}

func (q *queueTx) note(c change) {
	q.state.Version++
	c.version = q.state.Version
	q.changes = append(q.changes, c)
}

// orderState is kept for an order key while the queue holds messages that have it.
type orderState struct {
	count uint64
	rank  int // of the latest
}

func (o *orderState) Code(c *codec.Coder) {
	codec.Uint(c, 1, &o.count)
	codec.Int(c, 2, &o.rank)
}

// enter counts a message under its order keys and returns its rank. That is no
// better than any earlier message's with the same key, so position order is key order.
func (q *queueTx) enter(r *Record) int {
	rank := message.MaxPriority - int(r.Priority)
	var stateKeys [len(orderKeys{})]string
	var states [len(stateKeys)]*orderState
	for i, hash := range r.orderKeys() {
		if hash != 0 {
			stateKeys[i], states[i] = keys.Make(keys.Named(keys.Order, q.name), hash), &orderState{}
			q.tx.Load(stateKeys[i], states[i])
			rank = max(rank, states[i].rank)
		}
	}
	for i, o := range states {
		if o != nil {
			o.count, o.rank = o.count+1, rank
			q.tx.Save(stateKeys[i], o)
		}
	}
	return rank
}

func (q *queueTx) leave(r *Record) {
	for _, hash := range r.orderKeys() {
		if hash == 0 {
			continue
		}
		k, o := keys.Make(keys.Named(keys.Order, q.name), hash), orderState{}
		q.tx.Load(k, &o)
		if o.count > 1 {
			o.count--
			q.tx.Save(k, &o)
		} else {
			q.tx.kv.Delete(k, 0)
		}
	}
}

// add puts a record at the end of its rank. The queue keeps r.
func (q *queueTx) add(r *Record) Position {
	now := q.tx.now
	r.Arrived, r.Holder, r.token, r.NotBefore, r.deadline = now, Nobody, 0, time.Time{}, time.Time{}
	if q.Lifetime > 0 {
		r.deadline = now.Add(q.Lifetime)
	}
	if !q.isDead && !r.Expiration.IsZero() && (r.deadline.IsZero() || r.Expiration.Before(r.deadline)) {
		r.deadline = latest(r.Expiration, now)
	}
	if q.Transfer && r.Stamp == (Stamp{}) {
		r.Stamp = q.tx.store.stamps.next(q.name)
	}
	rank := q.enter(r)
	at := position(rank, q.state.Version+1)
	q.state.Count[rank]++
	q.state.Last[rank] = at.turn()
	q.state.In++
	k := q.recordKey(at)
	q.tx.kv.Insert(k, q.tx.store.coder.Encode(r))
	if !r.deadline.IsZero() {
		q.tx.SetTimer(r.deadline, k)
	}
	if r.Header.Size() > 2048 {
		r = nil
	}
	q.note(change{kind: arrived, at: at, record: r})
	return at
}

func (q *queueTx) get(at Position) (*Record, bool) {
	r := &Record{}
	return r, q.tx.Load(q.recordKey(at), r)
}

// rewrite stores a record whose lease or backoff has changed.
func (q *queueTx) rewrite(at Position, r *Record) {
	q.tx.Save(q.recordKey(at), r)
	kind := leased
	switch {
	case r.Holder != Nobody:
	case r.HasFailed():
		kind = failed
	default:
		kind = released
	}
	q.note(change{kind: kind, at: at, until: r.NotBefore})
}

// unlink takes a record out of the queue, and leaves its body.
func (q *queueTx) unlink(at Position, r *Record) {
	k := q.recordKey(at)
	q.tx.kv.Delete(k, 0)
	q.tx.CancelTimer(r.deadline, k)
	q.leave(r)
	q.state.Count[at.rank()]--
	q.note(change{kind: removed, at: at})
}

// remove ends a message, and writes the last event of its history.
func (q *queueTx) remove(at Position, r *Record, last Event) {
	q.unlink(at, r)
	q.record(r, last)
	q.tx.discard(r)
}

func (q *queueTx) record(r *Record, e Event) {
	e.Queue = q.name
	q.tx.AddEvent(r, e)
}

// discard deletes what belongs to a record that is in no queue.
func (tx *Tx) discard(r *Record) {
	tx.discardAnswer(r)
	for step := range r.steps {
		tx.kv.Delete(keys.Make(keys.Step, r.Serial, step), 0)
	}
	if r.bodyIsShared {
		k, n := keys.Make(keys.Shares, r.body), shares(0)
		tx.Load(k, &n)
		if n > 1 {
			n--
			tx.Save(k, &n)
			return
		}
		tx.kv.Delete(k, 0)
	}
	tx.kv.Delete(keys.Make(keys.Body, r.body), r.Size)
}

type shares uint64

func (n *shares) Code(c *codec.Coder) { codec.Uint(c, 1, n) }

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
