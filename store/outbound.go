package store

import (
	"context"
	"crypto/subtle"
	"fmt"
	"time"

	"wsrgate/store/codec"
	"wsrgate/store/engine"
	"wsrgate/wsr"
)

// storedSender is a transfer queue's sending state. A flight's Ref is its message's position.
type storedSender struct {
	wsr.Sender
	epoch uint64
	// returned is the queue's version when messages last came back unnumbered.
	// A plan from before then would admit later messages ahead of them.
	returned uint64
}

func (s *storedSender) Code(c *codec.Coder) {
	codec.Uint(c, &s.epoch)
	codec.Uint(c, &s.returned)
	codec.List(c, &s.Groups, func(g *wsr.OutGroup, c *codec.Coder) {
		codec.String(c, &g.ID)
		codec.String(c, &g.Secret)
		codec.String(c, &g.Peer)
		c.Bool(&g.Ordered)
		codec.Uint(c, &g.Pattern)
		codec.String(c, &g.Acks)
		codec.Uint(c, &g.Version)
		c.Bool(&g.Attach)
		c.Time(&g.Expiry)
		codec.Uint(c, &g.Next)
		c.Bool(&g.Closed)
		codec.List(c, &g.Flights, codeFlight)
		if codec.Uint(c, &g.Protocol); g.Protocol.IsRM() {
			codeOutSequence(&g.OutSequence, c)
		}
	})
}

func codeFlight(f *wsr.Flight, c *codec.Coder) {
	codec.Uint(c, &f.Ref)
	codec.Uint(c, &f.Number)
	c.Time(&f.Expiry)
	codec.Int(c, &f.Attempts)
	c.Time(&f.Due)
	c.Bool(&f.Sending)
	codec.Int(c, &f.Unknown)
	c.Bool(&f.Acked)
	codec.String(c, &f.Fault)
	codec.String(c, &f.Error)
}

// A Transfer runs the sending rules on one transfer queue. Its steps may not overlap.
type Transfer struct {
	cursor *Cursor
	policy wsr.Policy
	// names are minted for new groups, and the latest run of a step has used the first few.
	// So a step that is run again opens the same groups.
	names []groupName
	used  int
}

type groupName struct{ id, secret string }

// Transfer prepares to send a queue's messages.
func (s *Store) Transfer(queue string, policy wsr.Policy) (*Transfer, error) {
	cursor, err := s.Cursor(queue, nil)
	if err != nil {
		return nil, err
	}
	cursor.blind = policy.Ordered
	t := &Transfer{cursor: cursor, policy: policy}
	t.policy.NewGroup = func() (id, secret string) {
		if t.used++; t.used > len(t.names) {
			id, secret = policy.NewGroup()
			t.names = append(t.names, groupName{id, secret})
		}
		return t.names[t.used-1].id, t.names[t.used-1].secret
	}
	return t, nil
}

// News is what has been heard from the peer since the last step.
type News struct {
	Replies   []wsr.Reply
	Exchanges []wsr.Exchange
}

// A Transmission is a send whose group and number are durable.
type Transmission struct {
	wsr.Send
	*Delivery
}

// Orders are what a step leaves its caller to do.
type Orders struct {
	Sends    []Transmission
	Controls []wsr.Control
	Poll     wsr.PollRequest
	Asks     []wsr.Control
	// Wake is the latest time for the next step: zero for none.
	Wake time.Time
	// Full means that a new message alone is no reason for a step.
	Full bool
}

// Changed returns a channel that is closed when the queue next changes.
func (t *Transfer) Changed() <-chan struct{} { return t.cursor.queue.watch() }

// Step commits the news: it removes what the peer has acknowledged, buries what
// has failed, numbers new messages as far as the window allows, and counts the sends that are due.
func (t *Transfer) Step(ctx context.Context, news News) (orders Orders, err error) {
	s := t.cursor.store
	if err := s.follow(t.cursor.queue); err != nil {
		return orders, err
	}
	p, err := t.cursor.plan(ctx, anyOf(t.policy.Window), false)
	if err != nil {
		return orders, err
	}
	defer t.cursor.finish(&p)
	err = s.Update(func(tx *Tx) error {
		t.used = 0
		q, err := tx.queue(t.cursor.queue.name)
		if err == nil && !q.Transfer {
			err = fmt.Errorf("the queue %q %w: it is no longer a transfer queue", q.name, ErrWrongKind)
		}
		if err == nil {
			orders = t.step(q, &p, news)
		}
		return err
	})
	if t.names, t.used = t.names[t.used:], 0; err != nil {
		return Orders{}, err // their numbers may not be durable
	}
	return orders, nil
}

func (t *Transfer) step(q *queueTx, p *plan, news News) Orders {
	tx, policy, k := q.tx, &t.policy, keySender+q.name
	var sender storedSender
	before := tx.kv.Get(k)
	tx.load(k, &sender)
	if epoch := tx.store.epoch; sender.epoch != epoch && !tx.store.engine.Shared() {
		sender.epoch = epoch
		sender.Resume()
	}
	t.hear(&sender.Sender, news, tx.now)
	var settled wsr.Effects
	sender.Settle(policy, tx.now, &settled)
	q.settleTransfer(&settled)
	if len(settled.Returned) > 0 {
		sender.returned = q.state.Version
	}

	orders, paused := Orders{Wake: p.wake}, q.state.Paused&PauseDelivery != 0
	room := sender.Room(policy, tx.now)
	if p.version >= sender.returned && !paused {
		for _, d := range q.claim(p, TakeOptions{Max: room, Holder: Peer}) {
			sender.Admit(policy, uint64(d.Receipt.Position), tx.now)
			room--
		}
	}
	if orders.Full = room == 0; !paused {
		e := sender.Step(policy, tx.now)
		q.settleTransfer(&e)
		for _, send := range e.Sends {
			if r, found := q.get(Position(send.Ref)); found {
				orders.Sends = append(orders.Sends, Transmission{send, q.delivery(Position(send.Ref), r)})
			}
		}
		orders.Controls, orders.Poll, orders.Asks = e.Controls, e.Poll, e.Asks
		if orders.Wake.IsZero() || !e.Wake.IsZero() && e.Wake.Before(orders.Wake) {
			orders.Wake = e.Wake
		}
	}
	if after := codec.Encode(&sender, len(before)+256); string(after) != string(before) {
		tx.kv.Set(k, after)
	}
	return orders
}

func (t *Transfer) hear(sender *wsr.Sender, news News, now time.Time) {
	sender.Apply(news.Replies)
	for _, e := range news.Exchanges {
		e.Error = clip(e.Error)
		sender.Finish(&t.policy, e, now)
	}
}

// Report commits the news and starts nothing: it is for a sender that is stopping.
func (t *Transfer) Report(news News) error {
	s := t.cursor.store
	return s.changeSender(t.cursor.queue.name, func(sender *wsr.Sender) { t.hear(sender, news, s.now()) })
}

func (q *queueTx) settleTransfer(e *wsr.Effects) {
	for _, ref := range e.Acked {
		if r, found := q.get(Position(ref)); found {
			q.remove(Position(ref), r, Event{Kind: Transferred})
		}
	}
	for _, f := range e.Failed {
		detail := fmt.Sprintf("%s drew the fault %s", f.MessageID, f.Fault)
		if f.Fault == "" {
			detail = fmt.Sprintf("%s expired with no Ack", f.MessageID)
		}
		if f.Error != "" {
			detail += "; the last exchange: " + f.Error
		}
		if r, found := q.get(Position(f.Ref)); found {
			q.kill(Position(f.Ref), r, Death{Reason: TransferFailed, Detail: detail, PeerMayHave: f.PeerMayHave})
		}
	}
	repeats := q.reportRepeats(e.Repeats)
	for _, ref := range e.Returned {
		if r, found := q.get(Position(ref)); found {
			(&Lease{Record: r, queue: q, at: Position(ref)}).Release(Rollback{Event: repeats[ref], Free: true})
		}
	}
}

// CallBack takes replies that arrived by themselves. Only those about the group
// that has the secret count, and it reports whether there is such a group.
func (s *Store) CallBack(queue, secret string, replies []wsr.Reply) (known bool, err error) {
	err = s.changeSender(queue, func(sender *wsr.Sender) {
		var group string
		group, known = sender.GroupOf(func(own string) bool { return subtle.ConstantTimeCompare([]byte(own), []byte(secret)) == 1 })
		for i, r := range replies {
			if known && r.Group == group {
				sender.Apply(replies[i : i+1])
			}
		}
	})
	return known, err
}

// HearPeer takes replies from a caller who is known to be the queue's peer.
func (s *Store) HearPeer(queue string, replies []wsr.Reply) error {
	return s.changeSender(queue, func(sender *wsr.Sender) { sender.Apply(replies) })
}

// changeSender changes a sender outside a step, and has one follow.
func (s *Store) changeSender(queue string, f func(*wsr.Sender)) error {
	return s.Update(func(tx *Tx) error {
		q, err := tx.queue(queue)
		if err != nil {
			return err
		}
		var sender storedSender
		k := keySender + queue
		before, found := tx.kv.Get(k), tx.load(k, &sender)
		f(&sender.Sender)
		if after := codec.Encode(&sender, len(before)); found && string(after) != string(before) {
			tx.kv.Set(k, after)
			q.note(change{kind: stirred})
			tx.kv.After(func() { s.signals.signal(k) })
		}
		return nil
	})
}

// Heard returns a channel that gets a value after each CallBack or HearPeer that changed something.
func (t *Transfer) Heard() (heard <-chan struct{}, stop func()) {
	return t.cursor.store.signals.watch(keySender + t.cursor.queue.name)
}

// abandonTransfer settles the flights of a queue that has stopped being a transfer queue.
func (s *Store) abandonTransfer(queue string) error {
	sender, err := s.Sender(queue)
	if err != nil || len(sender.Groups) == 0 {
		return err
	}
	return s.Update(func(tx *Tx) error {
		q, err := tx.queue(queue)
		if err != nil {
			return err
		}
		var sender storedSender
		tx.load(keySender+queue, &sender)
		var e wsr.Effects
		for _, g := range sender.Groups {
			for _, f := range g.Flights {
				if f.Acked {
					e.Acked = append(e.Acked, f.Ref)
				} else {
					e.Returned = append(e.Returned, f.Ref)
				}
			}
		}
		q.settleTransfer(&e)
		tx.kv.Delete(keySender+queue, 0)
		return nil
	})
}

// Sender returns a transfer queue's groups and flights.
func (s *Store) Sender(queue string) (wsr.Sender, error) {
	var sender storedSender
	err := s.engine.View(func(snap engine.Snapshot) error {
		_, err := read(snap, keySender+queue, &sender)
		return err
	})
	return sender.Sender, err
}
