package transfer

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"
	"time"

	"wsrgate/gateway/internal/budget"
	"wsrgate/soap"
	"wsrgate/soap/wss"
	"wsrgate/wsr"
)

// sendAll starts a turn's sends in order, as memory allows, so that large messages do not overtake each other only to be held.
func (s *sender) sendAll(ctx context.Context, sends []wsr.Send, messages []outgoing) {
	start := time.Now()
	// One that has waited for half its time goes back for a fresh timeout.
	turn, giveUp := context.WithTimeout(ctx, s.timeout/2)
	defer giveUp()
	var sending sync.WaitGroup
	defer sending.Wait()
	for i, t := range sends {
		account := s.memory.Account(s.owner)
		if err := account.Reserve(turn, int64(messages[i].size)); err != nil {
			e := wsr.Exchange{MessageID: t.Request.MessageID, Refused: true, Cut: true}
			if errors.Is(err, budget.ErrTooLarge) {
				e.Error = err.Error()
			}
			s.report(nil, e)
			continue
		}
		sending.Go(func() {
			defer account.Release()
			ctx, cancel := context.WithDeadline(ctx, start.Add(s.timeout+t.BodyTime))
			defer cancel()
			s.send(account.Attach(ctx), &t, messages[i])
		})
	}
}

func (s *sender) send(ctx context.Context, t *wsr.Send, m outgoing) {
	id := t.Request.MessageID
	out, err := m.load()
	if err != nil {
		s.report(nil, wsr.Exchange{MessageID: id, Refused: true, Cut: true, Error: err.Error()})
		return
	}
	header := http.Header{}
	if m.trace != "" {
		header.Set("Traceparent", m.trace)
	}
	if t.Protocol.IsRM() {
		s.sendInSequence(ctx, t, m.id, out, header)
		return
	}
	out.Header = append(wsr.AppendRequest(nil, &t.Request), out.Header...)
	answer, err := s.peer.Post(ctx, out, header)
	s.report(judge(id, answer, err))
}

// open returns the envelope of an answer, if it has one, or else how the exchange went wrong, if it did.
func open(id wsr.MessageID, answer *soap.Answer, err error) (*soap.Envelope, wsr.Exchange) {
	e := wsr.Exchange{MessageID: id}
	if err != nil {
		e.Cut, e.TimedOut = true, errors.Is(err, context.DeadlineExceeded)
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

// blame notes an answer that holds the message itself at fault. It is for one that has no RM fault and no Ack.
func blame(e *wsr.Exchange, status int, env *soap.Envelope) {
	isClientFault := env != nil && env.Fault != nil && env.Fault.Code == soap.Client && !wss.IsFault(env.Fault)
	switch {
	case status == http.StatusRequestEntityTooLarge:
		e.Blame, e.Refused = wsr.TooLarge, true
	case status == http.StatusBadRequest && env == nil, status == http.StatusUnsupportedMediaType, status == http.StatusUnprocessableEntity,
		isClientFault && (status == http.StatusBadRequest || status == http.StatusInternalServerError):
		e.Blame = wsr.Rejected
	}
}

// judge looks for replies whatever the status is: an Ack can come with a fault. A status alone is never an Ack.
func judge(id wsr.MessageID, answer *soap.Answer, err error) ([]wsr.Reply, wsr.Exchange) {
	env, e := open(id, answer, err)
	if env == nil {
		if !e.Cut {
			blame(&e, answer.Status, nil)
		}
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
		blame(&e, answer.Status, env)
	}
	if env.Fault != nil {
		e.Error = env.Fault.Reason
	}
	return replies, e
}
