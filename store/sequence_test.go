package store

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"wsrgate/wsr"
)

func (b *bed) inSequence(n uint64, want wsr.Action) {
	b.t.Helper()
	r := b.request(n, wsr.MessageOrder)
	r.Protocol, r.Expiry = wsr.RM11, time.Time{}
	b.arrive("", r, want)
}

func (b *bed) usage() (u usage) {
	b.must(b.Update(func(tx *Tx) error {
		tx.load(keyUsage, &u)
		return nil
	}))
	return u
}

func TestWhatASequenceHasAcknowledgedIsDeliveredHoweverItEnds(t *testing.T) {
	route := Route{Destination: "q"}
	obey := func(verb wsr.Verb) func(*bed) {
		return func(b *bed) {
			_, err := b.Obey(route, wsr.RM11, verb, "g")
			b.must(err)
		}
	}
	for name, end := range map[string]func(*bed){
		"closed": obey(wsr.Close), "terminated": obey(wsr.Terminate), "expired": func(b *bed) { b.pass(time.Hour + time.Second) },
	} {
		t.Run(name, func(t *testing.T) {
			b := newBed(t, map[string]QueueOptions{"q": {}})
			b.must(b.CreateSequence(route, "g", wsr.Sequence{Protocol: wsr.RM11}, time.Hour))
			b.inSequence(5, wsr.Hold)
			b.inSequence(3, wsr.Hold)
			b.inSequence(1, wsr.Deliver)
			b.cut()
			if u := b.usage(); u.openGroups != 1 || u.heldBytes == 0 {
				t.Errorf("while it is open, the usage is %+v", u)
			}
			end(b)
			b.inSequence(2, wsr.Refuse)
			b.holds("q", "1 3 5")
			b.pass(wsr.Memory + time.Hour)
			if b.leftovers(keyHeld, keyGroup); b.usage() != (usage{}) {
				t.Errorf("the usage is %+v", b.usage())
			}
		})
	}
}

func TestASequenceIsKnownOnlyOnItsRoute(t *testing.T) {
	b := newBed(t, map[string]QueueOptions{"q": {}, "r": {}})
	b.must(b.CreateSequence(Route{User: "x", Destination: "q"}, "g", wsr.Sequence{Protocol: wsr.RM11}, 0))
	for _, route := range []Route{{User: "y", Destination: "q"}, {User: "x", Destination: "r"}, {User: "x", Destination: "q", Service: "s"}} {
		_, err := b.Obey(route, wsr.RM11, wsr.Terminate, "g")
		if fault, _ := errors.AsType[*wsr.Fault](err); fault == nil || fault.Code != wsr.UnknownSequence {
			t.Errorf("%+v got %v", route, err)
		}
	}
	if standing, err := b.Obey(Route{User: "x", Destination: "q"}, wsr.RM11, wsr.Ask, "g"); err != nil || standing.Final {
		t.Errorf("its owner got %+v and %v", standing, err)
	}
}

func TestSequencesCountAsOpenGroups(t *testing.T) {
	b := newBed(t, map[string]QueueOptions{"q": {}})
	b.must(b.Update(func(tx *Tx) error {
		tx.charge(groupKey("", ""), usage{openGroups: MaxOpenGroups - 1})
		return nil
	}))
	b.must(b.CreateSequence(Route{Destination: "q"}, "g", wsr.Sequence{Protocol: wsr.RM11}, 0))
	if err := b.CreateSequence(Route{Destination: "q"}, "h", wsr.Sequence{Protocol: wsr.RM11}, 0); err == nil {
		t.Error("a sequence was created past the limit")
	}
}

func TestResponsesKeepTheirNumbers(t *testing.T) {
	b := newBed(t, map[string]QueueOptions{"q": {}})
	b.must(b.CreateSequence(Route{Destination: "q"}, "g", wsr.Sequence{Protocol: wsr.RM11, Offer: "o"}, 0))
	var got []uint64
	for _, request := range []uint64{3, 1, 3, 7, 1} {
		n, err := b.NumberResponse("", wsr.MessageID{Group: "g", Number: request})
		b.must(err)
		got = append(got, n)
		b.cut()
	}
	if fmt.Sprint(got) != "[1 2 1 3 2]" {
		t.Errorf("the numbers are %v", got)
	}
}
