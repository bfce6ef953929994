package reliable

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"wsrgate/store"
	"wsrgate/store/engine"
	"wsrgate/store/internal/codec"
	"wsrgate/store/internal/keys"
	"wsrgate/wsr"
)

// A GroupInfo is an incoming group and the user who owns it.
type GroupInfo struct {
	User string
	wsr.Group
}

// Groups lists up to limit numbered groups that we receive. With gapsOnly it
// lists those that hold messages, and reads nothing else.
func (s *Store) Groups(ctx context.Context, gapsOnly bool, limit int) (groups []GroupInfo, err error) {
	add := func(k string, data []byte) error {
		var g storedGroup
		err := codec.AtKey(k, codec.Decode(bytes.Clone(data), &g))
		user, id, _ := strings.Cut(k[len(keys.Group):], "\x00")
		if g.Numbered {
			g.ID = id
			groups = append(groups, GroupInfo{User: user, Group: g.Group})
		}
		return err
	}
	err = s.Queues.View(func(snap engine.Snapshot) error {
		groups = nil
		if gapsOnly {
			return eachHolding(snap, func(k string) (bool, error) {
				data, err := snap.Get(k)
				if err == nil {
					err = add(k, data)
				}
				return len(groups) < limit, err
			})
		}
		var damage error
		err := snap.Scan(keys.Under(keys.Group), func(k, data []byte) bool {
			damage = add(string(k), data)
			return damage == nil && len(groups) < limit && ctx.Err() == nil
		})
		if damage != nil {
			return damage
		}
		return err
	})
	slices.SortStableFunc(groups, func(a, b GroupInfo) int { return b.Active.Compare(a.Active) })
	return groups, err
}

// Missing returns the numbers below the highest received that have not come.
func (g *GroupInfo) Missing() (missing wsr.Ranges) {
	known := slices.Concat(g.Delivered, g.Skipped, g.Held)
	slices.SortFunc(known, func(a, b wsr.Range) int { return cmp.Compare(a.From, b.From) })
	next := g.Protocol.First()
	for _, r := range known {
		if r.From > next {
			missing = append(missing, wsr.Range{From: next, To: r.From - 1})
		}
		next = r.To + 1
	}
	return missing
}

// ErrNoGap refuses to skip in a group that is not waiting.
var ErrNoGap = errors.New("is not waiting for a missing message")

// SkipRange gives up on the numbers that an ordered group is waiting for, and
// delivers the held messages behind them. It refuses any other gap than the one named:
// the one that an operator saw may have been filled, or skipped, since.
func (s *Store) SkipRange(user, id string, gap wsr.Range) (released uint64, err error) {
	k := groupKey(user, id)
	err = s.Queues.Update(func(tx *store.Tx) error {
		var g storedGroup
		if !tx.Load(k, &g) {
			return fmt.Errorf("the group %.200q %w", id, store.ErrNotFound)
		}
		g.Advance(tx.ProvenTime()) // if that closes it, there is no gap and nothing is stored
		switch skipped, held, ok := g.Skip(); {
		case !ok:
			return fmt.Errorf("the group %.200q %w", id, ErrNoGap)
		case skipped != gap:
			return fmt.Errorf("the group %.200q %w at %v: its first gap is %v", id, ErrNoGap, gap, skipped)
		default:
			released = held.Count()
			saveGroup(tx, k, &g)
			_, err := releaseHeld(tx, k, held)
			return err
		}
	})
	return released, err
}

// eachHolding visits the key of each group that holds messages.
func eachHolding(snap engine.Snapshot, visit func(key string) (bool, error)) error {
	for span := keys.Under(keys.Held); ; {
		var prefix string
		err := snap.Scan(span, func(k, _ []byte) bool {
			prefix = string(k[:len(k)-8])
			return false
		})
		if prefix == "" || err != nil {
			return err
		}
		if more, err := visit(keys.Group + prefix[len(keys.Held):len(prefix)-1]); !more || err != nil {
			return err
		}
		span.From = keys.Under(prefix).To
	}
}
