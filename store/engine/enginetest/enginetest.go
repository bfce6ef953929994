// Package enginetest is the suite that every engine.Backend must pass.
package enginetest

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"wsrgate/store/engine"
)

// Run tests a backend. Create makes an empty database, and returns a function that opens it.
func Run(t *testing.T, create func(t *testing.T) (open func() engine.Backend)) {
	for name, test := range map[string]func(*testing.T, *engine.Engine) string{
		"writes": writes, "rollback": rollback, "counter": counter, "spans": spans, "snapshot": snapshot,
		"chain": chain, "sizes": sizes,
	} {
		t.Run(name, func(t *testing.T) {
			open := create(t)
			e := engine.New(open())
			want := test(t, e)
			check(t, e.Close())
			if err := e.Update(func(*engine.Tx) error { return nil }); !errors.Is(err, engine.ErrClosed) {
				t.Errorf("after Close, Update gave %v", err)
			}
			e = engine.New(open())
			defer e.Close()
			if got := list(t, e, everything); got != want {
				t.Errorf("opened again, it holds %.200q, want %.200q", got, want)
			}
		})
	}
}

var everything = engine.Span{From: "\x00", To: "\xff\xff"}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Error(err)
	}
}

func set(t *testing.T, e *engine.Engine, pairs ...string) {
	check(t, e.Update(func(tx *engine.Tx) error {
		for i := 0; i < len(pairs); i += 2 {
			tx.Set(pairs[i], []byte(pairs[i+1]))
		}
		return nil
	}))
}

func list(t *testing.T, e *engine.Engine, span engine.Span) (all string) {
	check(t, e.View(func(s engine.Snapshot) error {
		return s.Scan(span, func(key, value []byte) bool {
			all += fmt.Sprintf("%s=%s ", key, value)
			return true
		})
	}))
	return all
}

func writes(t *testing.T, e *engine.Engine) string {
	set(t, e, "a", "1", "b", "2", "\xff\x00", "\x00")
	var seen string
	check(t, e.Update(func(tx *engine.Tx) error {
		tx.Delete("a", 1)
		tx.Set("c", tx.Get("b"))
		seen = fmt.Sprintf("%q %q %q", tx.Get("a"), tx.Get("c"), tx.Get("d"))
		return nil
	}))
	if seen != `"" "2" ""` {
		t.Errorf("the transaction saw %s", seen)
	}
	return "b=2 c=2 \xff\x00=\x00 "
}

// rollback has refused transactions share commits with good ones.
func rollback(t *testing.T, e *engine.Engine) string {
	refusal := errors.New("refused")
	var all sync.WaitGroup
	for range 50 {
		all.Go(func() { set(t, e, "kept", "good") })
		all.Go(func() {
			err := e.Update(func(tx *engine.Tx) error {
				tx.Set("kept", []byte("bad"))
				tx.Set("new", []byte("bad"))
				tx.Delete("kept", 0)
				tx.Drop(everything)
				tx.After(func() { t.Error("a refused transaction's hook ran") })
				return refusal
			})
			if !errors.Is(err, refusal) {
				t.Errorf("got %v", err)
			}
		})
	}
	all.Wait()
	return "kept=good "
}

func counter(t *testing.T, e *engine.Engine) string {
	var all sync.WaitGroup
	hooks := 0
	for range 200 {
		all.Go(func() {
			check(t, e.Update(func(tx *engine.Tx) error {
				n, _ := strconv.Atoi(string(tx.Get("n")))
				tx.Set("n", []byte(strconv.Itoa(n+1)))
				tx.After(func() {
					hooks++
					if hooks != n+1 {
						t.Errorf("hook %d ran in place %d", n+1, hooks)
					}
				})
				return nil
			}))
		})
	}
	all.Wait()
	return "n=200 "
}

func spans(t *testing.T, e *engine.Engine) string {
	set(t, e, "a", "1", "b", "2", "b\x00", "3", "c", "4", "d", "5")
	if got := list(t, e, engine.Span{From: "b", To: "d", Reverse: true}); got != "c=4 b\x00=3 b=2 " {
		t.Errorf("backwards, the span holds %q", got)
	}
	check(t, e.Update(func(tx *engine.Tx) error {
		tx.Drop(engine.Span{From: "b", To: "d"})
		return nil
	}))
	return "a=1 d=5 "
}

func snapshot(t *testing.T, e *engine.Engine) string {
	set(t, e, "k", "old")
	check(t, e.View(func(s engine.Snapshot) error {
		before, err := s.Get("k")
		check(t, err)
		set(t, e, "k", "new")
		after, err := s.Get("k")
		if string(before) != "old" || string(after) != "old" {
			t.Errorf("one view saw %q, then %q", before, after)
		}
		return err
	}))
	return "k=new "
}

// chain has a transaction learn each key from the one before, and scans more keys than fit in a page.
func chain(t *testing.T, e *engine.Engine) (want string) {
	const length = 300
	var pairs, all []string
	for i := range length {
		key, next := fmt.Sprintf("%03d", i), fmt.Sprintf("%03d", (i+7)%length)
		pairs, all = append(pairs, key, next), append(all, key+"="+next+" ")
	}
	set(t, e, pairs...)
	var steps int
	check(t, e.Update(func(tx *engine.Tx) error {
		steps = 1
		for key := tx.Get("000"); key != nil && string(key) != "000"; key = tx.Get(string(key)) {
			steps++
		}
		return nil
	}))
	if steps != length {
		t.Errorf("it went round in %d steps", steps)
	}
	want = strings.Join(all, "")
	slices.Reverse(all)
	if got := list(t, e, engine.Span{To: "9", Reverse: true}); got != strings.Join(all, "") {
		t.Errorf("backwards, it holds %q", got)
	}
	return want
}

// sizes has keys that differ only after more than an index takes, and a large value.
func sizes(t *testing.T, e *engine.Engine) string {
	long, large := strings.Repeat("k", 10_000), strings.Repeat("0123456789", 100_000)
	set(t, e, long+"a", "1", long+"b", large, "z", large)
	values, err := e.Lookup(long+"b", long+"c", long+"a", "z")
	check(t, err)
	if fmt.Sprintf("%s", values) != "["+large+"  1 "+large+"]" {
		t.Errorf("looked up %.20q", values)
	}
	if got := list(t, e, engine.Span{From: long + "a", To: long + "b"}); got != long+"a=1 " {
		t.Errorf("the span holds %.20q", got)
	}
	check(t, e.Update(func(tx *engine.Tx) error {
		tx.Set("a", tx.Get(long+"a"))
		tx.Delete(long+"a", 0)
		return nil
	}))
	return "a=1 " + long + "b=" + large + " z=" + large + " "
}
