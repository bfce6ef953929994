package transfer

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"wsrgate/gateway/internal/budget"
	"wsrgate/soap"
	"wsrgate/wsr"
)

// A Direct is a transfer with no queue behind it, under the Response pattern.
// Its state is in memory, so it suits only messages that their sender keeps anyway.
type Direct struct {
	Peer    *soap.Endpoint
	Ordered bool
	Window  int
	// Expiry is how long each message is tried.
	Expiry  time.Duration
	Backoff func(attempts int) time.Duration

	// The messages are numbered from 0 up to Count. Load is called once for each.
	Count int
	Name  func(i int) string
	Load  func(i int) (*soap.Message, error)
	Acked func(i int, id string)
}

// A directRun is a Direct under way.
type directRun struct {
	Direct
	policy wsr.Policy
	sender wsr.Sender
	// open has the messages that have been loaded and not settled. Returned are those of them that need a new number.
	open     map[uint64]*openMessage
	returned []uint64
	next     int
	failures []error
}

type openMessage struct {
	*soap.Message
	id wsr.MessageID
}

// Run sends until every message is acknowledged. After a failure it starts no more, and waits for those under way.
func (d Direct) Run(ctx context.Context) error {
	r := &directRun{Direct: d, open: map[uint64]*openMessage{}, policy: wsr.Policy{
		Terms: wsr.Terms{Ordered: d.Ordered}, Window: d.Window, Backoff: d.Backoff,
		Expiry: d.Expiry, GroupLifetime: d.Expiry + 24*time.Hour, Timeout: min(d.Expiry, time.Minute) + timeoutMargin,
		NewGroup: func() (id, secret string) { return "mid:" + strings.ToLower(rand.Text()) + "@wsrgate", "" },
	}}
	sending, finish := context.WithCancel(ctx)
	defer finish()
	newSender(&r.policy, d.Peer, budget.New(budget.Limit(), "", func() error { return nil }), zap.NewNop()).run(sending, func(events wsr.PeerEvents) turn {
		t := r.turn(events, time.Now())
		if r.isFinished() {
			finish()
		}
		return t
	})
	if !r.isFinished() {
		return fmt.Errorf("%w; the peer may have up to %d more", ctx.Err(), len(r.open))
	}
	return errors.Join(r.failures...)
}

func (r *directRun) isFinished() bool {
	return len(r.open) == 0 && (r.next == r.Count || len(r.failures) > 0)
}

func (r *directRun) turn(events wsr.PeerEvents, now time.Time) (t turn) {
	r.sender.Hear(&r.policy, events, now)
	t.Effects, _ = r.sender.Turn(&r.policy, r, false, now)
	t.wait = time.Second
	t.wakeBy(t.Wake, now)
	for _, send := range t.Sends {
		if send.Empty {
			t.messages = append(t.messages, emptyCopy(send.Terms))
			continue
		}
		m := r.open[send.Ref]
		m.id = send.Request.MessageID
		t.messages = append(t.messages, outgoing{load: func() (*soap.Message, error) { return new(*m.Message), nil }})
	}
	return t
}

// Settle implements wsr.Outbox.
func (r *directRun) Settle(e *wsr.Effects) {
	for _, ref := range e.Acked {
		r.Acked(int(ref), r.open[ref].id.String())
		delete(r.open, ref)
	}
	for _, f := range e.Failed {
		why := cmp.Or(string(f.Fault), "no Ack came in time")
		if f.Refused {
			why = "the peer refused it"
		}
		if f.Error != "" && f.Error != why {
			why += " (" + f.Error + ")"
		}
		if f.PeerMayHave {
			why += "; the peer may have it all the same"
		}
		r.failures = append(r.failures, fmt.Errorf("%s: %s", r.Name(int(f.Ref)), why))
		delete(r.open, f.Ref)
	}
	r.returned = slices.Concat(e.Returned, r.returned)
	if len(r.failures) > 0 {
		for _, ref := range r.returned {
			delete(r.open, ref)
		}
		r.returned = nil
	}
}

// Next implements wsr.Outbox.
func (r *directRun) Next(n, bytes int) (next []wsr.Parcel) {
	for len(next) < n && bytes > 0 && (len(r.returned) > 0 || r.loadNext()) {
		m := wsr.Parcel{Ref: r.returned[0], Size: r.open[r.returned[0]].size()}
		next, r.returned, bytes = append(next, m), r.returned[1:], bytes-m.Size
	}
	return next
}

func (m *openMessage) size() int {
	size := len(m.Header) + len(m.Body)
	for _, a := range m.Attachments {
		size += len(a.Data)
	}
	return size
}

// loadNext has one more message wait for a number, if there is one to start.
func (r *directRun) loadNext() bool {
	if r.next == r.Count || len(r.failures) > 0 {
		return false
	}
	m, err := r.Load(r.next)
	if err != nil {
		r.failures = append(r.failures, fmt.Errorf("%s: %w", r.Name(r.next), err))
		return false
	}
	r.open[uint64(r.next)], r.returned = &openMessage{Message: m}, append(r.returned, uint64(r.next))
	r.next++
	return true
}
