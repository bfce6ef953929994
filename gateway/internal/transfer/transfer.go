// Package transfer sends a transfer queue's messages to its peer by WS-Reliability or WS-ReliableMessaging.
//
// The rules are wsr's and the state is the store's; this package only carries.
// A message is sent after its group and number are durable, and whatever goes
// wrong with an exchange leaves it to be sent again.
package transfer

import (
	"cmp"
	"context"
	"crypto/rand"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"

	"wsrgate/gateway/config"
	"wsrgate/gateway/internal/budget"
	"wsrgate/gateway/internal/soapmap"
	"wsrgate/soap"
	"wsrgate/store"
	"wsrgate/wsdl"
	"wsrgate/wsr"
)

// A Sender serves one transfer queue.
type Sender struct {
	store    *store.Store
	queue    string
	transfer *store.Transfer
	policy   wsr.Policy
	peer     *soap.Endpoint
	timeout  time.Duration // of an exchange: a little less than the policy allows
	action   string        // of a WS-RM message that has none of its own
	log      *zap.Logger
	// memory bounds the bodies being sent, since a window of large ones would not fit.
	memory *budget.Budget

	mu      sync.Mutex
	news    store.News
	failing bool
	wake    chan struct{}
}

const memoryBudget = 64 << 20

// New returns the sender of a transfer queue. BaseURL is where its peer can call us back.
func New(s *store.Store, queue string, q *config.Queue, baseURL string, log *zap.Logger) (*Sender, error) {
	t := q.Transfer
	policy := wsr.Policy{
		Terms: wsr.Terms{
			Peer: t.URL, Ordered: t.QoS == config.InOrder, Pattern: t.ReplyPattern.Value,
			Version: t.SOAP.Value, Attach: t.Form == config.FormAttachment, Protocol: t.Protocol.Value,
		},
		Window: t.Window, Expiry: t.Expiry.Std(), GroupLifetime: t.GroupLifetime.Std(), Timeout: t.Timeout.Std() + time.Second,
		Backoff: q.Retry.Backoff().After,
		NewGroup: func() (id, secret string) {
			return "mid:" + strings.ToLower(rand.Text()) + "@" + s.ID() + ".wsrgate", queue + "." + rand.Text()
		},
	}
	if policy.Pattern == wsr.Callback {
		policy.Acks = baseURL + "/services/Acks/"
	}
	transfer, err := s.Transfer(queue, policy)
	return &Sender{
		store: s, queue: queue, transfer: transfer, policy: policy, peer: soapmap.Endpoint(t.Remote, t.Window+1), timeout: t.Timeout.Std(),
		action: cmp.Or(t.Action, wsdl.PostAction), log: log.With(zap.String("queue", queue)), memory: budget.New(memoryBudget), wake: make(chan struct{}, 1),
	}, err
}

// Run sends until ctx ends.
func (s *Sender) Run(ctx context.Context) {
	var exchanges sync.WaitGroup
	heard, stop := s.transfer.Heard()
	polls := make(chan question, 1)
	exchanges.Go(func() { s.pollLoop(ctx, polls) })
	for ctx.Err() == nil {
		changed := s.transfer.Changed()
		orders, err := s.transfer.Step(ctx, s.takeNews())
		if err != nil && ctx.Err() == nil {
			// The news is lost with it, which costs only resends.
			s.log.Error("a transfer step failed", zap.Error(err))
			orders = store.Orders{Full: true}
		}
		if len(orders.Sends) > 0 {
			exchanges.Go(func() { s.sendAll(ctx, orders.Sends) })
		}
		for _, c := range orders.Controls {
			exchanges.Go(func() { s.control(ctx, c) })
		}
		select {
		case <-polls:
		default:
		}
		polls <- question{orders.Poll, orders.Asks}
		if orders.Full {
			changed = nil
		}
		wait := time.Second
		if !orders.Wake.IsZero() {
			wait = min(wait, time.Until(orders.Wake))
		}
		select {
		case <-ctx.Done():
		case <-changed:
		case <-heard:
		case <-s.wake:
		case <-time.After(wait):
		}
	}
	stop()
	exchanges.Wait()
	s.peer.Close()
	if err := s.transfer.Report(s.takeNews()); err != nil {
		s.log.Warn("the last replies were not stored; their messages will be sent again", zap.Error(err))
	}
}

func (s *Sender) takeNews() store.News {
	s.mu.Lock()
	defer s.mu.Unlock()
	news := s.news
	s.news = store.News{}
	return news
}

// report adds to the news, and has a step follow.
func (s *Sender) report(replies []wsr.Reply, exchanges ...wsr.Exchange) {
	s.mu.Lock()
	s.news.Replies, s.news.Exchanges = append(s.news.Replies, replies...), append(s.news.Exchanges, exchanges...)
	for _, e := range exchanges {
		if e.Verb > wsr.Create {
			continue // it carried no message
		}
		// An outage is logged when it starts and when it ends, not for each message.
		if was := s.failing; e.Error != "" && !was {
			s.log.Warn("the peer did not take a message; it will be sent again", zap.Stringer("message", e.MessageID), zap.String("error", e.Error))
		} else if e.Error == "" && was {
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
