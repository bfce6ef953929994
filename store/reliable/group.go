package reliable

import (
	"time"

	"wsrgate/store"
	"wsrgate/store/internal/codec"
	"wsrgate/store/internal/keys"
	"wsrgate/wsr"
)

// storedGroup is an incoming group. Its ID is in its key.
type storedGroup struct {
	wsr.Group
	armed time.Time // its timer
}

func (g *storedGroup) Code(c *codec.Coder) {
	codec.String(c, 1, &g.Destination)
	codec.Bool(c, 2, &g.Numbered)
	codec.Uint(c, 3, &g.Flags)
	codec.Time(c, 4, &g.Timer.Expiry)
	codec.Int(c, 5, &g.Timer.MaxIdle)
	codec.Uint(c, 6, &g.Highest)
	codec.Bool(c, 7, &g.Ended)
	codec.List(c, 8, (*[]wsr.Range)(&g.Delivered), codeRange)
	codec.List(c, 9, (*[]wsr.Range)(&g.Skipped), codeRange)
	codec.List(c, 10, (*[]wsr.Range)(&g.Held), codeRange)
	codec.List(c, 11, &g.HeldExpiry, func(t *time.Time, c *codec.Coder) { codec.Time(c, 1, t) })
	codec.List(c, 12, &g.Faults, func(f *wsr.NumberedFault, c *codec.Coder) {
		codec.Uint(c, 1, &f.Number)
		codec.String(c, 2, &f.Code)
	})
	codec.Time(c, 13, &g.MaxExpiry)
	codec.Time(c, 14, &g.Remember)
	codec.Time(c, 15, &g.Active)
	codec.String(c, 16, &g.Closed)
	codec.Time(c, 17, &g.armed)
	codec.Uint(c, 18, &g.Protocol)
	codec.String(c, 19, &g.AcksTo.Address)
	codec.String(c, 20, &g.AcksTo.Parameters)
	codec.String(c, 21, &g.Offer)
	codec.Uint(c, 22, &g.Responses)
	codec.Bool(c, 23, &g.Terminated)
	codec.List(c, 24, &g.Unconfirmed, func(u *wsr.Unconfirmed, c *codec.Coder) {
		codec.Uint(c, 1, &u.Request)
		codec.Uint(c, 2, &u.Response)
	})
}

func codeRange(r *wsr.Range, c *codec.Coder) {
	codec.Uint(c, 1, &r.From)
	codec.Uint(c, 2, &r.To)
}

func groupKey(user, id string) string { return keys.Group + user + "\x00" + id }

// saveGroup moves a group's timer only to bring it forward. One that fires early is simply set again.
// A singleton gets none: see forgetSingletons.
func saveGroup(tx *store.Tx, k string, g *storedGroup) {
	soonest := tx.Now()
	if proven := tx.ProvenTime(); proven.Before(soonest) {
		// The rules go by the proven time. What they have noted as happening now must not look old once that catches up.
		if !g.Active.Before(proven) {
			g.Active = latest(g.Active, tx.Now())
		}
		soonest = soonest.Add(time.Minute)
	}
	if deadline := latest(g.Deadline(), soonest); g.Numbered && (g.armed.IsZero() || deadline.Before(g.armed)) {
		tx.CancelTimer(g.armed, k)
		g.armed = deadline
		tx.SetTimer(deadline, k)
	}
	countClosing(tx, k, g)
	tx.Save(k, g)
}

// reviewGroup lets time pass for a group, which may close it or remove it.
func reviewGroup(tx *store.Tx, k string) {
	var g storedGroup
	if !tx.Load(k, &g) {
		return
	}
	tx.CancelTimer(g.armed, k)
	settleLeftovers(tx, k, &g, g.Advance(tx.ProvenTime()))
	if g.Removable(tx.ProvenTime()) {
		countClosing(tx, k, &g)
		tx.Delete(k)
		if !g.MaxExpiry.IsZero() {
			tx.RaiseHorizon(g.MaxExpiry.Add(time.Microsecond)) // times are stored rounded down
		}
		return
	}
	g.armed = time.Time{}
	saveGroup(tx, k, &g)
}
