package transfer

import (
	"context"
	"slices"
	"time"

	"wsrgate/soap"
	"wsrgate/store"
	"wsrgate/wsr"
)

// A question is what a turn wants to know of its unanswered messages, in either protocol.
type question struct {
	poll wsr.PollRequest
	asks []wsr.Control
}

// pollLoop asks about the latest list of unanswered messages: soon after it changes, then less and less often.
func (s *sender) pollLoop(ctx context.Context, lists <-chan question) {
	var q question
	pace := store.Backoff{First: 10 * time.Millisecond, Max: 5 * time.Second}
	var due <-chan time.Time
	for fruitless := 0; ; {
		select {
		case <-ctx.Done():
			return
		case q = <-lists:
			if len(q.poll.Refs)+len(q.asks) == 0 {
				due, fruitless = nil, 0
			} else if due == nil {
				due = time.After(pace.First)
			}
		case <-due:
			for _, ask := range q.asks {
				s.control(ctx, ask) // its acknowledgement has the old numbers too, so it says nothing of progress
			}
			fruitless++
			if len(q.poll.Refs) > 0 && s.poll(ctx, &q.poll) {
				fruitless = 0
			}
			due = time.After(pace.After(fruitless))
		}
	}
}

// poll reports whether it brought an Ack.
func (s *sender) poll(ctx context.Context, poll *wsr.PollRequest) bool {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	account := s.memory.Account(s.owner)
	defer account.Release()
	answer, err := s.peer.Post(account.Attach(ctx), &soap.Message{Version: s.terms.Version, Header: wsr.AppendPollRequest(nil, poll)}, nil)
	if err != nil {
		return false
	}
	// With a SOAP fault, the RM fault is about the poll and not about the messages.
	env, _ := answer.Envelope()
	if env == nil || env.Fault != nil {
		return false
	}
	replies := wsr.RepliesIn(env)
	s.report(replies)
	return slices.ContainsFunc(replies, func(r wsr.Reply) bool { return r.Fault == "" })
}
