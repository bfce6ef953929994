package transfer

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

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

type outcome struct {
	replies  []wsr.Reply
	exchange wsr.Exchange
}

// Run sends until every message is acknowledged. After a failure it starts no more, and waits for those under way.
func (d Direct) Run(ctx context.Context) error {
	r := &directRun{Direct: d, open: map[uint64]*openMessage{}, policy: wsr.Policy{
		Terms: wsr.Terms{Ordered: d.Ordered}, Window: d.Window, Backoff: d.Backoff,
		Expiry: d.Expiry, GroupLifetime: d.Expiry + 24*time.Hour, Timeout: min(d.Expiry, time.Minute) + time.Second,
		NewGroup: func() (id, secret string) { return "mid:" + strings.ToLower(rand.Text()) + "@wsrgate", "" },
	}}
	var exchanges sync.WaitGroup
	defer exchanges.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	outcomes := make(chan outcome)
	for {
		e := r.step(time.Now())
		if len(r.open) == 0 && (r.next == d.Count || len(r.failures) > 0) {
			return errors.Join(r.failures...)
		}
		for _, send := range e.Sends {
			m := r.open[send.Ref]
			m.id = send.Request.MessageID
			out := *m.Message
			out.Header = append(wsr.AppendRequest(nil, &send.Request), out.Header...)
			exchanges.Go(func() {
				select {
				case outcomes <- r.post(ctx, send.Request.MessageID, &out):
				case <-ctx.Done():
				}
			})
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w; the peer may have up to %d more", ctx.Err(), len(r.open))
		case o := <-outcomes:
			r.sender.Apply(o.replies)
			r.sender.Finish(&r.policy, o.exchange, time.Now())
		case <-time.After(time.Until(e.Wake)):
		}
	}
}

func (r *directRun) step(now time.Time) wsr.Effects {
	var e wsr.Effects
	r.sender.Settle(&r.policy, now, &e)
	for _, ref := range e.Acked {
		r.Acked(int(ref), r.open[ref].id.String())
		delete(r.open, ref)
	}
	for _, f := range e.Failed {
		why := cmp.Or(string(f.Fault), "no Ack came in time")
		if f.Error != "" && f.Error != why {
			why += " (" + f.Error + ")"
		}
		if f.PeerMayHave {
			why += "; the peer may have it all the same"
		}
		r.failures = append(r.failures, fmt.Errorf("%s: %s", r.Name(int(f.Ref)), why))
		delete(r.open, f.Ref)
	}
	if r.returned = slices.Concat(e.Returned, r.returned); len(r.failures) > 0 {
		for _, ref := range r.returned {
			delete(r.open, ref)
		}
		r.returned = nil
	}
	for room := r.sender.Room(&r.policy, now); room > 0 && (len(r.returned) > 0 || r.loadNext()); room-- {
		r.sender.Admit(&r.policy, r.returned[0], now)
		r.returned = r.returned[1:]
	}
	return r.sender.Step(&r.policy, now)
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

func (r *directRun) post(ctx context.Context, id wsr.MessageID, m *soap.Message) (o outcome) {
	ctx, cancel := context.WithTimeout(ctx, r.policy.Timeout-time.Second)
	defer cancel()
	answer, err := r.Peer.Post(ctx, m, nil)
	o.replies, o.exchange = judge(id, answer, err)
	return o
}
