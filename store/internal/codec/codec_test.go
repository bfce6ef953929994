package codec

import (
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"
)

// An older and a newer release's view of one record. The newer has more fields at both levels, and has dropped one.
type (
	olderItem struct{ name string }
	older     struct {
		dropped uint64
		items   []olderItem
		last    int
	}
	newerItem struct {
		name string
		at   time.Time
	}
	newer struct {
		items []newerItem
		last  int
		added []byte
	}
)

func (r *older) Code(c *Coder) {
	Uint(c, 1, &r.dropped)
	List(c, 2, &r.items, func(i *olderItem, c *Coder) { String(c, 1, &i.name) })
	Int(c, 3, &r.last)
}

func (r *newer) Code(c *Coder) {
	List(c, 2, &r.items, func(i *newerItem, c *Coder) {
		String(c, 1, &i.name)
		Time(c, 2, &i.at)
	})
	Int(c, 3, &r.last)
	Bytes(c, 4, &r.added)
}

func TestARecordCanGainAndLoseFieldsAtAnyLevel(t *testing.T) {
	long := strings.Repeat("x", 20_000) // its length takes three bytes
	var gotNewer newer
	err := Decode(Encode(&older{7, []olderItem{{"a"}, {}, {long}}, -1}, 0), &gotNewer)
	if want := (newer{items: []newerItem{{name: "a"}, {}, {name: long}}, last: -1}); err != nil || !reflect.DeepEqual(gotNewer, want) {
		t.Errorf("the newer release read %.200v (%v)", gotNewer, err)
	}
	var gotOlder older
	err = Decode(Encode(&newer{[]newerItem{{"a", time.Unix(1, 0)}, {"b", time.Unix(2, 0)}}, 5, []byte{1}}, 0), &gotOlder)
	if want := (older{items: []olderItem{{"a"}, {"b"}}, last: 5}); err != nil || !reflect.DeepEqual(gotOlder, want) {
		t.Errorf("the older release read %v (%v)", gotOlder, err)
	}
}

func TestAZeroRecordIsNotEmptyAndClearsWhatItIsReadInto(t *testing.T) {
	data, got := Encode(&older{}, 0), older{7, []olderItem{{"a"}}, 1}
	if err := Decode(data, &got); len(data) == 0 || err != nil || got.dropped != 0 || len(got.items) != 0 || got.last != 0 {
		t.Errorf("%q was read as %v (%v)", data, got, err)
	}
}

func TestDamageIsReported(t *testing.T) {
	for name, data := range map[string]string{
		"a length past the end": "\x12\x05a", "a nested length past its parent's end": "\x12\x02\x0a\x02\x18\x01",
		"the wrong type": "\x0a\x00", "a cut number": "\x08\x80", "field 0": "\x00\x00", "a cut unknown field": "\x2a\x01",
	} {
		if err := Decode([]byte(data), &older{}); !errors.Is(err, ErrDamaged) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
