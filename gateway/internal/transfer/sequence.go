package transfer

import (
	"cmp"
	"context"
	"crypto/rand"
	"net/http"
	"slices"

	"go.uber.org/zap"

	"wsrgate/soap"
	"wsrgate/wsr"
)

// sendInSequence sends a WS-RM message. It asks for the acknowledgement, which some peers give only then.
// WS-RM has no fault that is final for a message, so only blame or its expiry ends it.
func (s *sender) sendInSequence(ctx context.Context, t *wsr.Send, messageID string, out *soap.Message, header http.Header) {
	p, id := t.Protocol, t.Request.MessageID
	out.Action = cmp.Or(out.Action, s.action)
	a := &soap.Addressing{Namespace: soap.Addressing10, Action: out.Action, MessageID: wsr.MessageUUID(t.Sequence, id.Number)}
	a.To.Address = s.terms.Peer
	out.Header = slices.Concat(p.AppendSequence(a.Append(nil), t.Sequence, id.Number, false), p.Naming(wsr.Ask.String(), t.Sequence), out.Header)
	answer, err := s.peer.Post(ctx, out, header)
	acks, e := judgeInSequence(&wsr.Control{Terms: t.Terms, Group: id.Group, Sequence: t.Sequence}, answer, err)
	e.MessageID = id
	if e.Error != "" && slices.ContainsFunc(acks, func(r wsr.Reply) bool { return r.Covers(id) }) {
		s.log.Warn("the peer acknowledged a message, and answered it with a fault", zap.String("id", messageID), zap.String("fault", e.Error))
		e.Error, e.Blame = "", 0
	}
	s.report(acks, e)
}

// control sends one of WS-RM's own messages.
func (s *sender) control(ctx context.Context, c wsr.Control) {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	m, a := c.Message(rand.Text())
	a.To.Address = s.terms.Peer
	m.Header = a.Append(m.Header)
	account := s.memory.Account(s.owner)
	defer account.Release()
	answer, err := s.peer.Post(account.Attach(ctx), m, nil)
	s.report(judgeInSequence(&c, answer, err))
}

// judgeInSequence is judge for any exchange of a WS-RM sequence.
func judgeInSequence(c *wsr.Control, answer *soap.Answer, err error) (acks []wsr.Reply, e wsr.Exchange) {
	env, e := open(wsr.MessageID{Group: c.Group}, answer, err)
	e.Verb = c.Verb
	if e.Error != "" {
		if !e.Cut {
			blame(&e, answer.Status, nil)
		}
		return nil, e
	}
	acks, e.ControlResult, err = c.ReadAnswer(env)
	if err != nil {
		e.Error = err.Error()
	}
	e.Refused = e.Lost != "" || answer.Status == http.StatusUnauthorized || answer.Status == http.StatusForbidden
	if e.Lost == "" {
		blame(&e, answer.Status, env)
	}
	return acks, e
}
