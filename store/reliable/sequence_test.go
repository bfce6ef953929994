package reliable

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"wsrgate/store"
	"wsrgate/store/internal/keys"
	"wsrgate/store/internal/storetest"
	"wsrgate/wsr"
)

func (b *fixture) inSequence(n uint64, want wsr.Action) {
	b.T.Helper()
	r := b.request(n, wsr.MessageOrder)
	r.Protocol, r.Expiry = wsr.RM11, time.Time{}
	b.arrive("", r, want)
}

func (b *fixture) usage() (u usage) {
	b.Must(b.Update(func(tx *store.Tx) error {
		tx.Load(keys.Usage, &u)
		return nil
	}))
	return u
}

func TestWhatASequenceHasAcknowledgedIsDeliveredHoweverItEnds(t *testing.T) {
	storetest.OnEachEngine(t, func(t *testing.T, e storetest.Engine) {
		route := Address{Destination: "q"}
		obey := func(verb wsr.Verb) func(*fixture) {
			return func(b *fixture) {
				_, err := b.groups.ApplyControl(route, wsr.RM11, verb, "g")
				b.Must(err)
			}
		}
		for name, end := range map[string]func(*fixture){
			"closed": obey(wsr.Close), "terminated": obey(wsr.Terminate), "expired": func(b *fixture) { b.Pass(time.Hour + time.Second) },
		} {
			t.Run(name, func(t *testing.T) {
				b := newFixture(t, e, map[string]store.QueueOptions{"q": {}})
				b.Must(b.groups.CreateSequence(route, "g", wsr.Sequence{Protocol: wsr.RM11}, time.Hour))
				b.inSequence(5, wsr.Hold)
				b.inSequence(3, wsr.Hold)
				b.inSequence(1, wsr.Deliver)
				b.PowerCut()
				if u := b.usage(); u.openGroups != 1 || u.heldBytes == 0 {
					t.Errorf("while it is open, the usage is %+v", u)
				}
				end(b)
				b.inSequence(2, wsr.Refuse)
				b.Holds("q", "1 3 5")
				b.Pass(wsr.Memory + time.Hour)
				b.Leftovers(keys.Held, keys.Group)
				if b.usage() != (usage{}) {
					t.Errorf("the usage is %+v", b.usage())
				}
			})
		}
	})
}

func TestASequenceIsKnownOnlyOnItsRoute(t *testing.T) {
	storetest.OnEachEngine(t, func(t *testing.T, e storetest.Engine) {
		b := newFixture(t, e, map[string]store.QueueOptions{"q": {}, "r": {}})
		b.Must(b.groups.CreateSequence(Address{User: "x", Destination: "q"}, "g", wsr.Sequence{Protocol: wsr.RM11}, 0))
		for _, route := range []Address{{User: "y", Destination: "q"}, {User: "x", Destination: "r"}, {User: "x", Destination: "q", Service: "s"}} {
			_, err := b.groups.ApplyControl(route, wsr.RM11, wsr.Terminate, "g")
			if fault, _ := errors.AsType[*wsr.Fault](err); fault == nil || fault.Code != wsr.UnknownSequence {
				t.Errorf("%+v got %v", route, err)
			}
		}
		if standing, err := b.groups.ApplyControl(Address{User: "x", Destination: "q"}, wsr.RM11, wsr.Ask, "g"); err != nil || standing.Final {
			t.Errorf("its owner got %+v and %v", standing, err)
		}
	})
}

func TestSequencesCountAsOpenGroups(t *testing.T) {
	storetest.OnEachEngine(t, func(t *testing.T, e storetest.Engine) {
		b := newFixture(t, e, map[string]store.QueueOptions{"q": {}})
		b.Must(b.Update(func(tx *store.Tx) error {
			charge(tx, groupKey("", ""), usage{openGroups: MaxOpenGroups - 1})
			return nil
		}))
		b.Must(b.groups.CreateSequence(Address{Destination: "q"}, "g", wsr.Sequence{Protocol: wsr.RM11}, 0))
		if err := b.groups.CreateSequence(Address{Destination: "q"}, "h", wsr.Sequence{Protocol: wsr.RM11}, 0); err == nil {
			t.Error("a sequence was created past the limit")
		}
	})
}

func TestResponsesKeepTheirNumbers(t *testing.T) {
	storetest.OnEachEngine(t, func(t *testing.T, e storetest.Engine) {
		b := newFixture(t, e, map[string]store.QueueOptions{"q": {}})
		b.Must(b.groups.CreateSequence(Address{Destination: "q"}, "g", wsr.Sequence{Protocol: wsr.RM11, Offer: "o"}, 0))
		var got []uint64
		for _, request := range []uint64{3, 1, 3, 7, 1} {
			n, err := b.groups.NumberResponse("", wsr.MessageID{Group: "g", Number: request})
			b.Must(err)
			got = append(got, n)
			b.PowerCut()
		}
		if fmt.Sprint(got) != "[1 2 1 3 2]" {
			t.Errorf("the numbers are %v", got)
		}
	})
}
