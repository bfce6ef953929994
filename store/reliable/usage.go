package reliable

import (
	"strings"

	"wsrgate/store"
	"wsrgate/store/internal/codec"
	"wsrgate/store/internal/keys"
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
	codec.Int(c, 1, &u.openGroups)
	codec.Int(c, 2, &u.heldBytes)
}

func usageOf(tx *store.Tx, user string) (u usage) {
	tx.Load(keys.Usage+user, &u)
	return u
}

// charge adds to the usage of the user who owns a group.
func charge(tx *store.Tx, group string, change usage) {
	if change == (usage{}) {
		return
	}
	user, _, _ := strings.Cut(group[len(keys.Group):], "\x00")
	u := usageOf(tx, user)
	tx.Save(keys.Usage+user, &usage{max(0, u.openGroups+change.openGroups), max(0, u.heldBytes+change.heldBytes)})
}

// weight counts at least 1 KiB for a held message, so that empty ones are bounded too.
func (h *heldMessage) weight() int { return max(1<<10, h.Size+h.Header.Size()) }

func (g *storedGroup) isOpen() bool { return g.Numbered && g.Destination != "" && g.Closed == "" }

// checkUsage refuses a message that would open a group, or be held, past its user's limit.
// The message that an open group is waiting for is always taken.
func checkUsage(tx *store.Tx, user string, g *storedGroup, r *wsr.Request) *wsr.Fault {
	opens, early := r.Numbered && g.Destination == "", r.Flags.Has(wsr.MessageOrder) && r.Number != g.Next()
	var u usage
	if opens || early {
		u = usageOf(tx, user)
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
func countClosing(tx *store.Tx, k string, g *storedGroup) {
	if !g.Numbered || g.Closed == "" {
		return
	}
	var stored storedGroup
	if tx.Load(k, &stored) && stored.isOpen() {
		charge(tx, k, usage{openGroups: -1})
	}
}
