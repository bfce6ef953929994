package transfer

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"wsrgate/gateway/internal/soapmap"
	"wsrgate/soap"
	"wsrgate/store"
	"wsrgate/wsr"
)

// sendAll starts a step's sends in order, as memory allows, so that large messages do not overtake each other only to be held.
func (s *Sender) sendAll(ctx context.Context, sends []store.Transmission) {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	// One that has waited for half its time goes back for a fresh timeout.
	turn, giveUp := context.WithTimeout(ctx, s.timeout/2)
	defer giveUp()
	var sending sync.WaitGroup
	defer sending.Wait()
	for _, t := range sends {
		reservation, err := s.memory.Reserve(turn, int64(t.Size))
		if err != nil {
			s.report(nil, wsr.Exchange{MessageID: t.Request.MessageID, Refused: true})
			continue
		}
		sending.Go(func() {
			defer reservation.Release()
			s.send(ctx, t)
		})
	}
}

func (s *Sender) send(ctx context.Context, t store.Transmission) {
	id := t.Request.MessageID
	if err := s.store.LoadBodies(t.Delivery); err != nil || t.Body == nil {
		s.report(nil, wsr.Exchange{MessageID: id, Refused: true, Error: "its body could not be read"})
		return
	}
	header := http.Header{}
	if t.Trace != "" {
		header.Set("Traceparent", t.Trace)
	}
	answer, err := s.peer.Post(ctx, s.envelope(t), header)
	if t.Protocol.IsRM() {
		s.report(s.judgeInSequence(&t, answer, err))
	} else {
		s.report(judge(id, answer, err))
	}
}

// envelope is the same for every send of a message: it uses nothing that can change.
func (s *Sender) envelope(t store.Transmission) *soap.Message {
	m := t.Message()
	m.Hops++
	switch {
	case t.Ordered:
		// One key for the whole queue keeps its order at the peer from one group to the next.
		m.OrderKey = s.store.ID() + "/" + s.queue
	case m.OrderKey == "" && t.Group != 0:
		m.OrderKey = s.store.ID() + "/" + strconv.FormatUint(t.Group, 16)
	}
	out := soapmap.Write(m, t.Version, t.Attach)
	if t.Protocol.IsRM() {
		s.inSequence(out, &t.Send)
	} else {
		out.Header = append(wsr.AppendRequest(nil, &t.Request), out.Header...)
	}
	return out
}

// open returns the envelope of an answer, if it has one, or else how the exchange went wrong, if it did.
func open(id wsr.MessageID, answer *soap.Answer, err error) (*soap.Envelope, wsr.Exchange) {
	e := wsr.Exchange{MessageID: id}
	if err != nil {
		failure, ok := errors.AsType[*soap.ExchangeError](err)
		e.Error, e.Refused = err.Error(), ok && !failure.Sent
		return nil, e
	}
	env, err := answer.Envelope()
	if err != nil {
		// With 5xx a proxy may have given up on a request that went through.
		e.Error, e.Refused = err.Error(), answer.Status/100 == 3 || answer.Status/100 == 4 && answer.Status != http.StatusRequestTimeout
	}
	return env, e
}

// judge looks for replies whatever the status is: an Ack can come with a fault. A status alone is never an Ack.
func judge(id wsr.MessageID, answer *soap.Answer, err error) ([]wsr.Reply, wsr.Exchange) {
	env, e := open(id, answer, err)
	if env == nil {
		return nil, e
	}
	replies := wsr.RepliesIn(env)
	own := slices.IndexFunc(replies, func(r wsr.Reply) bool { return r.Covers(id) })
	switch {
	case own >= 0 && replies[own].Fault == "":
		return replies, e
	case own >= 0:
		e.Error, e.Refused = string(replies[own].Fault), !replies[own].Fault.IsFinal()
	default:
		e.Refused = answer.Status == http.StatusUnauthorized || answer.Status == http.StatusForbidden
	}
	if env.Fault != nil {
		e.Error = env.Fault.Reason
	}
	return replies, e
}

// A question is what a step wants to know of its unanswered messages, in either protocol.
type question struct {
	poll wsr.PollRequest
	asks []wsr.Control
}

// pollLoop asks about the latest list of unanswered messages: soon after it changes, then less and less often.
func (s *Sender) pollLoop(ctx context.Context, lists <-chan question) {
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
			if fruitless++; len(q.poll.Refs) > 0 && s.poll(ctx, &q.poll) {
				fruitless = 0
			}
			due = time.After(pace.After(fruitless))
		}
	}
}

// poll reports whether it brought an Ack.
func (s *Sender) poll(ctx context.Context, poll *wsr.PollRequest) bool {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	answer, err := s.peer.Post(ctx, &soap.Message{Version: s.policy.Version, Header: wsr.AppendPollRequest(nil, poll)}, nil)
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
