package reliable

import (
	"strings"
	"testing"
	"time"

	"wsrgate/store"
	"wsrgate/store/internal/keys"
	"wsrgate/store/internal/storetest"
	"wsrgate/wsr"
)

func TestAFloodOfGroupsOrHeldMessagesStopsOnlyItsUser(t *testing.T) {
	storetest.OnEachEngine(t, func(t *testing.T, e storetest.Engine) {
		b := newFixture(t, e, map[string]store.QueueOptions{"q": {}})
		arrive := func(user, group string, number uint64, last bool, want wsr.Action, reason string) {
			t.Helper()
			r, err := b.groups.Arrive(Incoming{Address: Address{User: user, Destination: "q"}, Draft: b.Draft("x"), Request: &wsr.Request{
				MessageID: wsr.MessageID{Group: group, Numbered: true, Number: number}, Last: last, Timer: wsr.Timer{MaxIdle: time.Minute},
				Expiry: b.Time().Add(time.Hour), Flags: wsr.AckRequested | wsr.DuplicateElimination | wsr.MessageOrder,
			}})
			if err != nil || r.Action != want || r.Fault != nil && (r.Fault.Code.IsFinal() || !strings.Contains(r.Fault.Reason, reason)) {
				t.Fatalf("%s #%d: got action %d, %v, %v", group, number, r.Action, r.Fault, err)
			}
		}
		flood := usage{MaxOpenGroups - 2, MaxHeldBytes - 1}
		b.Must(b.Update(func(tx *store.Tx) error {
			charge(tx, groupKey("flood", ""), flood)
			return nil
		}))
		arrive("flood", "a", 1, true, wsr.Hold, "")
		arrive("flood", "b", 0, false, wsr.Deliver, "")
		b.PowerCut()
		arrive("flood", "b", 2, false, wsr.Refuse, "limit of 1024 MiB")
		arrive("flood", "c", 0, false, wsr.Refuse, "limit of 1000000 open groups")
		arrive("flood", "b", 0, false, wsr.Duplicate, "")
		arrive("other", "c", 1, false, wsr.Hold, "")

		arrive("flood", "a", 0, false, wsr.Deliver, "") // which completes the group
		arrive("flood", "a", 0, false, wsr.Duplicate, "")
		arrive("flood", "b", 2, false, wsr.Hold, "")
		arrive("flood", "c", 0, false, wsr.Deliver, "")
		arrive("flood", "d", 0, false, wsr.Refuse, "open groups")

		b.Pass(2 * time.Minute)
		b.Pass(2 * time.Hour)
		var left, others usage
		b.Must(b.Update(func(tx *store.Tx) error {
			_, _ = tx.Load(keys.Usage+"flood", &left), tx.Load(keys.Usage+"other", &others)
			return nil
		}))
		if left != flood || others != (usage{}) {
			t.Errorf("with every group closed, the usage is %v and %v", left, others)
		}
	})
}
