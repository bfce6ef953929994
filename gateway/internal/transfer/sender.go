// Package transfer sends messages to a peer by WS-Reliability or WS-ReliableMessaging.
//
// The rules are those of the package wsr, and this package only makes the
// exchanges. A transfer queue's message is sent after its group and number are
// durable. Whatever goes wrong with an exchange leaves the message to be sent again.
package transfer

import (
	"context"
	"sync"
	"time"

	"go.uber.org/zap"

	"wsrgate/gateway/internal/budget"
	"wsrgate/soap"
	"wsrgate/wsr"
)

// A sender makes the exchanges with one peer, and collects what they bring.
type sender struct {
	terms   wsr.Terms
	peer    *soap.Endpoint
	timeout time.Duration // of one exchange
	action  string        // of a WS-RM message that has none of its own
	log     *zap.Logger
	// memory is drawn on in the name of owner.
	memory *budget.Budget
	owner  string

	mu      sync.Mutex
	events  wsr.PeerEvents
	failing bool
	wake    chan struct{}
}

func newSender(p *wsr.Policy, peer *soap.Endpoint, memory *budget.Budget, log *zap.Logger) *sender {
	return &sender{terms: p.Terms, peer: peer, timeout: p.Timeout - timeoutMargin, log: log, memory: memory, owner: "peer " + p.Peer, wake: make(chan struct{}, 1)}
}

// A turn is the result of one wsr.Sender.Turn, wherever its state is kept.
type turn struct {
	wsr.Effects
	// messages has the message of each of Sends.
	messages []outgoing
	// changed and heard, which may be nil, are reasons for the next turn besides the exchanges' own results.
	changed, heard <-chan struct{}
	// wait is the longest to wait for a reason: zero for as long as it takes.
	wait time.Duration
}

// wakeBy has the next turn come no later than a time, unless that is zero.
func (t *turn) wakeBy(at, now time.Time) {
	if wait := max(at.Sub(now), 1); !at.IsZero() && (t.wait == 0 || wait < t.wait) {
		t.wait = wait
	}
}

// An outgoing message is loaded only when there is memory for it.
type outgoing struct {
	id, trace string
	size      int
	load      func() (*soap.Message, error)
}

// run takes turns and makes their exchanges until ctx ends, and then waits for those under way.
func (s *sender) run(ctx context.Context, takeTurn func(wsr.PeerEvents) turn) {
	var exchanges sync.WaitGroup
	defer exchanges.Wait()
	polls := make(chan question, 1)
	exchanges.Go(func() { s.pollLoop(ctx, polls) })
	for ctx.Err() == nil {
		t := takeTurn(s.takeEvents())
		if len(t.Sends) > 0 {
			exchanges.Go(func() { s.sendAll(ctx, t.Sends, t.messages) })
		}
		for _, c := range t.Controls {
			exchanges.Go(func() { s.control(ctx, c) })
		}
		select {
		case <-polls: // only the latest list counts
		default:
		}
		polls <- question{t.Poll, t.Asks}
		var due <-chan time.Time
		if t.wait != 0 {
			due = time.After(t.wait)
		}
		select {
		case <-ctx.Done():
		case <-t.changed:
		case <-t.heard:
		case <-s.wake:
		case <-due:
		}
	}
}

func (s *sender) takeEvents() wsr.PeerEvents {
	s.mu.Lock()
	defer s.mu.Unlock()
	events := s.events
	s.events = wsr.PeerEvents{}
	return events
}

// report collects what an exchange brought, and has a turn follow.
func (s *sender) report(replies []wsr.Reply, exchanges ...wsr.Exchange) {
	s.mu.Lock()
	s.events.Replies, s.events.Exchanges = append(s.events.Replies, replies...), append(s.events.Exchanges, exchanges...)
	for _, e := range exchanges {
		if e.Verb > wsr.Create {
			continue // it carried no message
		}
		// An outage is logged when it starts and when it ends, not for each message.
		if e.Error != "" && !s.failing {
			s.log.Warn("the peer did not take a message; it will be sent again", zap.Stringer("message", e.MessageID), zap.String("error", e.Error))
		} else if e.Error == "" && s.failing {
			s.log.Info("the peer takes messages again")
		}
		s.failing = e.Error != ""
	}
	s.mu.Unlock()
	select {
	case s.wake <- struct{}{}:
	default:
	}
}
