package store

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"wsrgate/store/codec"
	"wsrgate/store/engine"
	"wsrgate/wsr"
)

// storedGroup is an incoming group. Its ID is in its key.
type storedGroup struct {
	wsr.Group
	armed time.Time // its timer
}

func (g *storedGroup) Code(c *codec.Coder) {
	codec.String(c, &g.Destination)
	c.Bool(&g.Numbered)
	codec.Uint(c, &g.Flags)
	c.Time(&g.Timer.Expiry)
	codec.Int(c, &g.Timer.MaxIdle)
	codec.Uint(c, &g.Highest)
	c.Bool(&g.Ended)
	for _, ranges := range [...]*wsr.Ranges{&g.Delivered, &g.Skipped, &g.Held} {
		codec.List(c, (*[]wsr.Range)(ranges), func(r *wsr.Range, c *codec.Coder) {
			codec.Uint(c, &r.From)
			codec.Uint(c, &r.To)
		})
	}
	codec.List(c, &g.HeldExpiry, func(t *time.Time, c *codec.Coder) { c.Time(t) })
	codec.List(c, &g.Faults, func(f *wsr.NumberedFault, c *codec.Coder) {
		codec.Uint(c, &f.Number)
		codec.String(c, &f.Code)
	})
	c.Time(&g.MaxExpiry)
	c.Time(&g.Remember)
	c.Time(&g.Active)
	codec.String(c, &g.Closed)
	c.Time(&g.armed)
	codeSequence(&g.Sequence, c)
}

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
		err := decode(k, bytes.Clone(data), &g)
		if user, id, _ := strings.Cut(k[len(keyGroup):], "\x00"); g.Numbered {
			g.ID = id
			groups = append(groups, GroupInfo{User: user, Group: g.Group})
		}
		return err
	}
	err = s.engine.View(func(snap engine.Snapshot) error {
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
		err := snap.Scan(under(keyGroup), func(k, data []byte) bool {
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
	err = s.Update(func(tx *Tx) error {
		var g storedGroup
		if !tx.load(k, &g) {
			return fmt.Errorf("the group %.200q %w", id, ErrNotFound)
		}
		g.Advance(tx.receiverTime()) // if that closes it, there is no gap and nothing is stored
		switch skipped, held, ok := g.Skip(); {
		case !ok:
			return fmt.Errorf("the group %.200q %w", id, ErrNoGap)
		case skipped != gap:
			return fmt.Errorf("the group %.200q %w at %v: its first gap is %v", id, ErrNoGap, gap, skipped)
		default:
			released = held.Count()
			tx.saveGroup(k, &g)
			_, err := tx.releaseHeld(k, held)
			return err
		}
	})
	return released, err
}

// eachHolding visits the key of each group that holds messages.
func eachHolding(snap engine.Snapshot, visit func(key string) (bool, error)) error {
	for span := under(keyHeld); ; {
		var prefix string
		err := snap.Scan(span, func(k, _ []byte) bool {
			prefix = string(k[:len(k)-8])
			return false
		})
		if prefix == "" || err != nil {
			return err
		}
		if more, err := visit(keyGroup + prefix[len(keyHeld):len(prefix)-1]); !more || err != nil {
			return err
		}
		span.From = under(prefix).To
	}
}
