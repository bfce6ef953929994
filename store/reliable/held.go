package reliable

import (
	"fmt"

	"go.uber.org/zap"

	"wsrgate/store"
	"wsrgate/store/internal/codec"
	"wsrgate/store/internal/keys"
	"wsrgate/wsr"
)

// A heldMessage came early in an ordered group, and waits for its turn. With no destination it only keeps a number's place.
type heldMessage struct {
	destination, callback, via string
	stamp                      stamp
	store.Record
}

func (h *heldMessage) Code(c *codec.Coder) {
	codec.String(c, 1, &h.destination)
	codec.String(c, 2, &h.callback)
	codec.String(c, 3, &h.via)
	codec.Nested(c, 4, &h.Record, (*store.Record).Code)
	codec.String(c, 5, &h.stamp.batch)
	codec.Int(c, 6, &h.stamp.index)
}

// deliver puts the message in its destination.
func (h *heldMessage) deliver(tx *store.Tx) error {
	h.stamp.deliverOnce(tx)
	_, err := tx.Enqueue(h.destination, &h.Record, h.via)
	return err
}

func heldKey(group string, number uint64) string {
	return keys.Make(keys.Named(keys.Held, group[len(keys.Group):]), number)
}

func hold(tx *store.Tx, group string, number uint64, h *heldMessage) {
	tx.Save(heldKey(group, number), h)
	charge(tx, group, usage{heldBytes: h.weight()})
}

// takeHeld removes held messages, in order, and hands each over.
func takeHeld(tx *store.Tx, group string, numbers wsr.Ranges, take func(*heldMessage) error) error {
	freed := 0
	for _, run := range numbers {
		for i := range run.To - run.From + 1 {
			h, k := &heldMessage{}, heldKey(group, run.From+i)
			if !tx.Load(k, h) {
				return fmt.Errorf("key %q is missing: %w", k, codec.ErrDamaged)
			}
			tx.Delete(k)
			freed += h.weight()
			if h.destination == "" {
				continue
			}
			if h.stamp.isDelivered(tx) {
				tx.Discard(&h.Record, store.Event{Kind: store.Dropped, Queue: h.destination, Detail: "another copy was delivered while this one was held"})
				continue
			}
			if err := take(h); err != nil {
				return err
			}
		}
	}
	if len(numbers) > 0 {
		charge(tx, group, usage{heldBytes: -freed})
		tx.Signal(group)
	}
	return nil
}

// releaseHeld delivers held messages, and returns the addresses at which they asked for their Acks.
// They have been stored already, so no capacity refuses them.
func releaseHeld(tx *store.Tx, group string, numbers wsr.Ranges) (callbacks []string, err error) {
	err = takeHeld(tx, group, numbers, func(h *heldMessage) error {
		if n := len(callbacks); h.callback != "" && (n == 0 || callbacks[n-1] != h.callback) {
			callbacks = append(callbacks, h.callback)
		}
		return h.deliver(tx)
	})
	return callbacks, err
}

// settleLeftovers does what the rules have decided for the messages that a group held when it closed.
func settleLeftovers(tx *store.Tx, group string, g *storedGroup, left wsr.Leftovers) {
	if len(left.ToDeadLetter) > 0 {
		tx.Fail(takeHeld(tx, group, left.ToDeadLetter, func(h *heldMessage) error {
			detail := fmt.Sprintf("%s was never acknowledged, so its sender may have sent it again; its group closed because %s", h.via, g.Closed)
			tx.DeadLetter(&h.Record, h.destination, store.Death{Reason: store.GroupClosed, Detail: detail})
			return nil
		}))
	}
	if len(left.ToDeliver) > 0 {
		tx.Fail(deliverPastGaps(tx, group, g, left.ToDeliver))
	}
}

func deliverPastGaps(tx *store.Tx, group string, g *storedGroup, numbers wsr.Ranges) error {
	detail := store.Clip(fmt.Sprintf("its sequence ended because %s, and these numbers never came: %v", g.Closed, g.Skipped[:min(20, len(g.Skipped))]))
	destination := g.Destination
	tx.AfterCommit(func() {
		tx.Log().Warn("a sequence ended with a gap; the messages behind it were delivered", zap.String("destination", destination),
			zap.Uint64("messages", numbers.Count()), zap.String("detail", detail))
	})
	return takeHeld(tx, group, numbers, func(h *heldMessage) error {
		tx.AddEvent(&h.Record, store.Event{Kind: store.Stranded, Queue: h.destination, Detail: detail})
		if !tx.IsDestination(h.destination) {
			tx.DeadLetter(&h.Record, h.destination, store.Death{Reason: store.GroupClosed, Detail: "its queue is no longer configured, and " + detail})
			return nil
		}
		return h.deliver(tx)
	})
}
