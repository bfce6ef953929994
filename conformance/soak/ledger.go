// Package soak puts load on gateways while a test breaks them, and then
// accounts for every message. It speaks only HTTP, so it works with any engine,
// and with one gateway or several that share a store.
//
// A test starts a Service, gives its gateways Config, and calls Start. It then
// causes its faults, mends them, and calls Finish for the Report. A request that fails
// does not end the run: the message is noted as refused or unknown, and the Report judges it by that.
package soak

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// An Item is one message: the Nth of a sender's stream.
type Item struct {
	Stream string
	N      int
}

func (i Item) String() string { return fmt.Sprint(i.Stream, "#", i.N) }

// content follows from the item alone, so any change to it can be seen. Some span several disk blocks.
func (i Item) content() string {
	sum := sha256.Sum256([]byte(i.String()))
	repeats := 1 + int(sum[0]%4)
	if sum[1] < 4 {
		repeats = 200
	}
	return fmt.Sprintf("%s %d ", i.Stream, i.N) + strings.Repeat(fmt.Sprintf("四%x", sum), repeats)
}

// Payload returns the item as XML.
func (i Item) Payload() string { return "<item>" + i.content() + "</item>" }

var itemElement = regexp.MustCompile(`<item[^>]*>((\S+) (\d+) )`)

// itemIn finds an item in XML, and reports whether it is whole.
func itemIn(xml string) (item Item, whole bool) {
	at := itemElement.FindStringSubmatchIndex(xml)
	if at == nil {
		return item, false
	}
	item.Stream = xml[at[4]:at[5]]
	item.N, _ = strconv.Atoi(xml[at[6]:at[7]]) // one too large matches no item
	return item, strings.HasPrefix(xml[at[2]:], item.content()+"</item>")
}

// An Outcome is what a sender knows of an item.
type Outcome uint8

// The outcomes.
const (
	Unknown  Outcome = iota // it may be delivered, once
	Accepted                // it must be delivered, once
	Refused                 // it must not be delivered
)

// A Ledger has what senders were told. It is safe for concurrent use.
type Ledger struct {
	mu       sync.Mutex
	outcomes map[Item]Outcome
}

// Record notes the latest outcome of an item.
func (l *Ledger) Record(item Item, o Outcome) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.outcomes == nil {
		l.outcomes = map[Item]Outcome{}
	}
	l.outcomes[item] = o
}

// Accepted counts the items that have been accepted so far.
func (l *Ledger) Accepted() (n int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, o := range l.outcomes {
		if o == Accepted {
			n++
		}
	}
	return n
}

// A Violation is a way in which a guarantee can be broken.
type Violation string

// The violations.
const (
	Lost       Violation = "lost"
	Repeated   Violation = "repeated"
	OutOfOrder Violation = "out of order"
	Altered    Violation = "altered"
	Unexpected Violation = "refused or never sent"
	WrongKey   Violation = "with a wrong idempotency key"
	Stuck      Violation = "stuck"
)

// A Report is the account of a run.
type Report struct {
	Outcomes   [3]int // by Outcome
	Violations map[Violation][]string
}

func (r *Report) addViolation(f Violation, format string, args ...any) {
	if r.Violations == nil {
		r.Violations = map[Violation][]string{}
	}
	r.Violations[f] = append(r.Violations[f], fmt.Sprintf(format, args...))
}

// Add joins another report to r.
func (r *Report) Add(other Report) {
	for o, n := range other.Outcomes {
		r.Outcomes[o] += n
	}
	for f, cases := range other.Violations {
		for _, c := range cases {
			r.addViolation(f, "%s", c)
		}
	}
}

func (r Report) String() string {
	text := fmt.Sprintf("%d accepted, %d refused, %d unknown", r.Outcomes[Accepted], r.Outcomes[Refused], r.Outcomes[Unknown])
	for _, f := range []Violation{Lost, Repeated, OutOfOrder, Altered, Unexpected, WrongKey, Stuck} {
		cases := r.Violations[f]
		text += fmt.Sprintf(", %d %s", len(cases), f)
		if len(cases) > 0 {
			text += fmt.Sprint(" ", cases[:min(len(cases), 5)])
		}
	}
	return text
}

// Err returns nil if no guarantee was broken, and something was accepted.
func (r Report) Err() error {
	if len(r.Violations) > 0 || r.Outcomes[Accepted] == 0 {
		return fmt.Errorf("the account does not balance: %s", r)
	}
	return nil
}

// Check accounts for the payloads at each place that every item should reach, each list in delivery order.
func (l *Ledger) Check(ordered bool, places map[string][]string) (r Report) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, o := range l.outcomes {
		r.Outcomes[o]++
	}
	for _, place := range slices.Sorted(maps.Keys(places)) {
		seen, highest := map[Item]bool{}, map[string]int{}
		for _, payload := range places[place] {
			item, whole := itemIn(payload)
			switch outcome, sent := l.outcomes[item]; {
			case !whole:
				r.addViolation(Altered, "%.80q in %s", payload, place)
			case !sent || outcome == Refused:
				r.addViolation(Unexpected, "%s in %s", item, place)
			case seen[item]:
				r.addViolation(Repeated, "%s in %s", item, place)
			case ordered && item.N < highest[item.Stream]:
				r.addViolation(OutOfOrder, "%s in %s", item, place)
			}
			seen[item], highest[item.Stream] = true, max(highest[item.Stream], item.N)
		}
		for item, outcome := range l.outcomes {
			if outcome == Accepted && !seen[item] {
				r.addViolation(Lost, "%s from %s", item, place)
			}
		}
	}
	return r
}
