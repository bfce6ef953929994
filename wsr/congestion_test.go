package wsr

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// A link shares its rate evenly among the exchanges under way, on a clock of its own. It is also the sender's outbox.
type link struct {
	Sender
	policy     Policy
	rate, size int
	// fussy is a peer that refuses whatever comes out of order.
	fussy bool

	now            time.Time
	random         *rand.Rand
	underWay       []*crossing
	refs, expected uint64
	acked, sends   int
}

type crossing struct {
	id       MessageID
	left     float64
	deadline time.Time
}

func newLink(rate, size int) *link {
	return &link{rate: rate, size: size, now: epoch, random: rand.New(rand.NewPCG(1, 0)), policy: Policy{
		Window: 128, Expiry: 1000 * time.Hour, GroupLifetime: 2000 * time.Hour, Timeout: time.Minute,
		Backoff: func(int) time.Duration { return 500 * time.Millisecond }, NewGroup: func() (string, string) { return "g", "" },
	}}
}

func (l *link) Settle(e *Effects) { l.acked += len(e.Acked) }

func (l *link) Next(n, bytes int) (next []Parcel) {
	for ; len(next) < n && bytes > 0; bytes -= l.size {
		l.refs++
		next = append(next, Parcel{Ref: l.refs, Size: l.size})
	}
	return next
}

// run goes in ticks of 20 ms, which is also the least that an exchange takes.
func (l *link) run(length time.Duration) {
	const tick = 20 * time.Millisecond
	for end := l.now.Add(length); l.now.Before(end); {
		due, _ := l.Turn(&l.policy, l, false, l.now)
		for _, s := range due.Sends {
			l.sends++
			l.underWay = append(l.underWay, &crossing{s.Request.MessageID, float64(l.size), l.now.Add(l.policy.Timeout + s.BodyTime - time.Second)})
		}
		l.now = l.now.Add(tick)
		share := float64(l.rate) * tick.Seconds() / float64(len(l.underWay))
		l.random.Shuffle(len(l.underWay), func(i, j int) { l.underWay[i], l.underWay[j] = l.underWay[j], l.underWay[i] })
		l.underWay = slices.DeleteFunc(l.underWay, func(c *crossing) bool {
			c.left -= share
			return l.end(c)
		})
	}
}

func (l *link) end(c *crossing) bool {
	e := Exchange{MessageID: c.id}
	switch {
	case l.now.After(c.deadline):
		e.Cut, e.TimedOut, e.Error = true, true, "timeout"
	case c.left > 0:
		return false
	case l.fussy && c.id.Number != l.expected:
		e.Refused, e.Error = true, "out of order"
	default:
		l.expected++
		l.Apply([]Reply{c.id.Reply("")})
	}
	l.Finish(&l.policy, e, l.now)
	return true
}

func TestTheWindowFillsALinkOfAnySpeed(t *testing.T) {
	for _, c := range []struct{ rate, size int }{{250_000, 1_000_000}, {8_000, 2_000}, {250_000, 50_000}, {50_000_000, 1_000_000}, {250_000, 60_000_000}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			l := newLink(c.rate, c.size)
			seconds := max(120, 10*c.size/c.rate)
			l.run(time.Duration(seconds) * time.Second)
			if share := 100 * l.acked * c.size / (seconds * c.rate); share < 85 || l.sends > l.acked+len(l.underWay)+l.policy.Window {
				t.Errorf("%d sends delivered %d messages, which is %d%% of the link", l.sends, l.acked, share)
			}
		})
	}
}

func TestTheWindowFollowsALinkThatSlowsDown(t *testing.T) {
	l := newLink(500_000_000, 1_000_000)
	l.run(5 * time.Second)
	l.rate = 250_000
	l.run(3 * time.Minute)
	before := l.acked
	l.run(400 * time.Second)
	if got := l.acked - before; got < 85 {
		t.Errorf("%d messages crossed, of the 100 that the link can carry", got)
	}
}

func TestAMessageThatNeedsFarLongerThanTheTimeoutGetsThrough(t *testing.T) {
	l := newLink(8_000, 5_000_000)
	l.run(time.Hour)
	if l.acked < 3 {
		t.Errorf("%d sends delivered %d messages", l.sends, l.acked)
	}
}

func TestAPeerThatRefusesEarlyMessagesGetsThemOneAtATime(t *testing.T) {
	l := newLink(1<<30, 1000)
	l.policy.Ordered, l.fussy = true, true
	l.run(time.Minute)
	const oneAtATime = 3000
	if l.acked < oneAtATime*9/10 || l.sends > l.acked*12/10 {
		t.Errorf("%d sends delivered %d messages", l.sends, l.acked)
	}
	l.fussy = false
	l.run(5 * time.Minute)
	if l.Reach != 0 {
		t.Errorf("the peer has mended its ways, and still gets only %d at a time", l.Reach)
	}
}

func TestAPeerThatRejectsEverythingForAWeekendCostsFewMessages(t *testing.T) {
	l := newLink(1, 1)
	l.policy.Ordered, l.policy.Window = true, 1
	failed := 0
	for ; l.now.Before(epoch.Add(48 * time.Hour)); l.now = l.now.Add(30 * time.Second) {
		var e Effects
		l.Sender.Settle(&l.policy, l.now, &e)
		failed += len(e.Failed)
		due, _ := l.Turn(&l.policy, l, false, l.now)
		l.Finish(&l.policy, Exchange{MessageID: due.Sends[0].Request.MessageID, Blame: Rejected, Error: "no"}, l.now)
	}
	if failed != 10 {
		t.Errorf("%d messages failed", failed)
	}
}
