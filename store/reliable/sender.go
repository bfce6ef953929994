package reliable

import (
	"cmp"
	"crypto/subtle"

	"wsrgate/store"
	"wsrgate/store/engine"
	"wsrgate/store/internal/codec"
	"wsrgate/store/internal/keys"
	"wsrgate/wsr"
)

// storedSender is a transfer queue's sending state. A flight's Ref is its message's position.
type storedSender struct {
	wsr.Sender
	// epoch and restores are the store's own counts when this was last written.
	epoch, restores uint64
	// returned is the queue's version when messages last came back unnumbered.
	// A plan from before then would admit later messages ahead of them.
	returned uint64
}

func (s *storedSender) Code(c *codec.Coder) {
	codec.Uint(c, 1, &s.epoch)
	codec.Uint(c, 2, &s.returned)
	codec.List(c, 3, &s.Groups, func(g *wsr.OutGroup, c *codec.Coder) {
		codec.String(c, 1, &g.ID)
		codec.String(c, 2, &g.Secret)
		codec.String(c, 3, &g.Peer)
		codec.Bool(c, 4, &g.Ordered)
		codec.Uint(c, 5, &g.Pattern)
		codec.String(c, 6, &g.Acks)
		codec.Uint(c, 7, &g.Version)
		codec.Bool(c, 8, &g.Attach)
		codec.Time(c, 9, &g.Expiry)
		codec.Uint(c, 10, &g.Next)
		codec.Bool(c, 11, &g.Closed)
		codec.List(c, 12, &g.Flights, codeFlight)
		codec.Uint(c, 13, &g.Protocol)
		codec.String(c, 14, &g.Sequence)
		codec.Bool(c, 15, &g.Discards)
		codec.String(c, 16, &g.Lost)
		codec.Bool(c, 17, &g.Gap)
		codec.Bool(c, 18, &g.Final)
		codec.Uint(c, 19, &g.Verb)
		codec.Int(c, 20, &g.Attempts)
		codec.Time(c, 21, &g.Due)
		codec.String(c, 22, &g.Error)
		codec.Bool(c, 23, &g.Heard)
		codec.Bool(c, 24, &g.Answers)
		codec.Int(c, 25, &g.Silences)
		codec.Time(c, 26, &g.Idle)
	})
	codec.Uint(c, 4, &s.restores)
	codec.Int(c, 5, &s.Window)
	codec.Int(c, 6, &s.Carried)
	codec.Int(c, 7, &s.Rate)
	codec.Time(c, 8, &s.Slowed)
	codec.Int(c, 9, &s.Reach)
	codec.Int(c, 10, &s.Acks)
	codec.Int(c, 11, &s.Caution)
	codec.Int(c, 12, &s.Doubts)
	codec.String(c, 13, &s.AcksAtClose)
}

func codeFlight(f *wsr.Flight, c *codec.Coder) {
	codec.Uint(c, 1, &f.Ref)
	codec.Uint(c, 2, &f.Number)
	codec.Time(c, 3, &f.Expiry)
	codec.Int(c, 4, &f.Attempts)
	codec.Time(c, 5, &f.Due)
	codec.Bool(c, 6, &f.Sending)
	codec.Int(c, 7, &f.Unknown)
	codec.Bool(c, 8, &f.Acked)
	codec.String(c, 9, &f.Fault)
	codec.String(c, 10, &f.Error)
	codec.Int(c, 11, &f.Size)
	codec.Time(c, 12, &f.Deadline)
	codec.Time(c, 13, &f.Sent)
	codec.Int(c, 14, &f.Carried)
	codec.Int(c, 15, &f.Ahead)
	codec.Int(c, 16, &f.Early)
	codec.Int(c, 17, &f.Rejections)
	codec.Bool(c, 18, &f.Refused)
	codec.Bool(c, 19, &f.Withdrawn)
}

func senderKey(queue string) string { return keys.Sender + queue }

// loadSender returns a queue's sender, brought up to date with any restart or restore since it was stored.
func (s *Store) loadSender(tx *store.Tx, queue string) (sender storedSender, found bool) {
	found = tx.Load(senderKey(queue), &sender)
	if s.Queues.HasEnded(sender.epoch) {
		sender.epoch = s.Queues.Epoch()
		sender.Resume()
	}
	if sender.restores != s.Queues.Restores() {
		sender.restores = s.Queues.Restores()
		sender.ResumeFromBackup()
	}
	return sender, found
}

// Sender returns a transfer queue's groups and flights.
func (s *Store) Sender(queue string) (wsr.Sender, error) {
	var sender storedSender
	err := s.Queues.View(func(snap engine.Snapshot) error {
		_, err := codec.Read(snap, senderKey(queue), &sender)
		return err
	})
	return sender.Sender, err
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

// ApplyReplies takes replies from a caller who is known to be the queue's peer.
func (s *Store) ApplyReplies(queue string, replies []wsr.Reply) error {
	return s.changeSender(queue, func(sender *wsr.Sender) { sender.Apply(replies) })
}

// changeSender changes a sender between turns, and has a turn follow.
func (s *Store) changeSender(queue string, f func(*wsr.Sender)) error {
	if _, err := s.Queues.Options(queue); err != nil {
		return err
	}
	return s.Queues.Update(func(tx *store.Tx) error {
		sender, found := s.loadSender(tx, queue)
		f(&sender.Sender)
		if !found || !tx.SaveIfChanged(senderKey(queue), &sender) {
			return nil
		}
		tx.Signal(senderKey(queue))
		return tx.WakeQueue(queue)
	})
}

// withdrawFlight tells a queue's sender that a message is gone, and has a turn follow.
func withdrawFlight(tx *store.Tx, queue string, at store.Position) {
	var sender storedSender
	if tx.Load(senderKey(queue), &sender) && sender.Withdraw(uint64(at)) {
		tx.Save(senderKey(queue), &sender)
		tx.Signal(senderKey(queue))
	}
}

// endTransfers settles the flights of the queues that have stopped being transfer queues.
func (s *Store) endTransfers() error {
	for _, queue := range s.Queues.Queues() {
		options, errOptions := s.Queues.Options(queue)
		sender, err := s.Sender(queue)
		if err := cmp.Or(errOptions, err); err != nil {
			return err
		}
		if options.Transfer || len(sender.Groups) == 0 {
			continue
		}
		err = s.Queues.Update(func(tx *store.Tx) error {
			sender, _ := s.loadSender(tx, queue)
			settle(tx, queue, new(sender.Release()))
			tx.Delete(senderKey(queue))
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
