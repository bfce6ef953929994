package store

import (
	"strings"

	"wsrgate/store/codec"
	"wsrgate/wsr"
)

// Limits on what one user's groups keep outside any queue, where no capacity bounds it.
const (
	MaxOpenGroups = 1_000_000
	MaxHeldBytes  = 1 << 30
)

// usage changes only when a numbered group opens or closes and when a message
// is held or let go, so a singleton or a message in its turn never touches it.
type usage struct{ openGroups, heldBytes int }

func (u *usage) Code(c *codec.Coder) {
	codec.Int(c, &u.openGroups)
	codec.Int(c, &u.heldBytes)
}

// charge adds to the usage of the user who owns a group.
func (tx *Tx) charge(group string, change usage) {
	if change == (usage{}) {
		return
	}
	user, _, _ := strings.Cut(group[len(keyGroup):], "\x00")
	var u usage
	tx.load(keyUsage+user, &u)
	tx.save(keyUsage+user, &usage{max(0, u.openGroups+change.openGroups), max(0, u.heldBytes+change.heldBytes)})
}

// weight counts at least 1 KiB for a held message, so that empty ones are bounded too.
func (h *heldMessage) weight() int { return max(1<<10, h.Size+h.Header.Size()) }

func (g *storedGroup) isOpen() bool { return g.Numbered && g.Destination != "" && g.Closed == "" }

// overdrawn refuses a message that would open a group, or be held, past its user's limit.
// The message that an open group is waiting for is always taken.
func (tx *Tx) overdrawn(user string, g *storedGroup, r *wsr.Request) *wsr.Fault {
	opens, early := r.Numbered && g.Destination == "", r.Flags.Has(wsr.MessageOrder) && r.Number != g.Next()
	var u usage
	if opens || early {
		tx.load(keyUsage+user, &u)
	}
	switch {
	case opens && u.openGroups >= MaxOpenGroups:
		return wsr.Faultf(wsr.MessageProcessingFailure, "this user has the limit of %d open groups: end groups with last or with a timer", MaxOpenGroups)
	case early && u.heldBytes >= MaxHeldBytes:
		return wsr.Faultf(wsr.MessageProcessingFailure, "this user's groups hold the limit of %d MiB of early messages: send number %d first", MaxHeldBytes>>20, g.Next())
	}
	return nil
}

// countClosing gives back the place of a group that is stored as open, and is not any more.
func (tx *Tx) countClosing(k string, g *storedGroup) {
	if !g.Numbered || g.Closed == "" {
		return
	}
	var stored storedGroup
	if tx.load(k, &stored); stored.isOpen() {
		tx.charge(k, usage{openGroups: -1})
	}
}
