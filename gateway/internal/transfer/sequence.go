package transfer

import (
	"cmp"
	"context"
	"crypto/rand"
	"net/http"
	"slices"

	"go.uber.org/zap"

	"wsrgate/soap"
	"wsrgate/store"
	"wsrgate/wsr"
)

// inSequence gives an envelope the headers of a WS-RM message. It asks for the acknowledgement, which some peers give only then.
func (s *Sender) inSequence(out *soap.Message, t *wsr.Send) {
	p, number := t.Protocol, t.Request.Number
	out.Action = cmp.Or(out.Action, s.action)
	a := &soap.Addressing{Namespace: soap.Addressing10, Action: out.Action, MessageID: wsr.MessageUUID(t.Sequence, number)}
	a.To.Address = s.policy.Peer
	out.Header = slices.Concat(p.AppendSequence(a.Append(nil), t.Sequence, number, false), p.Naming(wsr.Ask.String(), t.Sequence), out.Header)
}

// judgeInSequence is judge for a WS-RM message. No fault is final for the message: only its expiry is.
func (s *Sender) judgeInSequence(t *store.Transmission, answer *soap.Answer, err error) ([]wsr.Reply, wsr.Exchange) {
	id := t.Request.MessageID
	acks, e := hear(&wsr.Control{Terms: t.Terms, Group: id.Group, Sequence: t.Sequence}, answer, err)
	if e.MessageID = id; e.Error != "" && slices.ContainsFunc(acks, func(r wsr.Reply) bool { return r.Covers(id) }) {
		s.log.Warn("the peer acknowledged a message, and answered it with a fault", zap.String("id", t.ID), zap.String("fault", e.Error))
		e.Error = ""
	}
	return acks, e
}

// control sends one of WS-RM's own messages.
func (s *Sender) control(ctx context.Context, c wsr.Control) {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	m, a := c.Message(rand.Text())
	a.To.Address = s.policy.Peer
	m.Header = a.Append(m.Header)
	answer, err := s.peer.Post(ctx, m, nil)
	s.report(hear(&c, answer, err))
}

func hear(c *wsr.Control, answer *soap.Answer, err error) (acks []wsr.Reply, e wsr.Exchange) {
	env, e := open(wsr.MessageID{Group: c.Group}, answer, err)
	if e.Verb = c.Verb; e.Error != "" {
		return nil, e
	}
	if acks, e.Word, err = c.Hear(env); err != nil {
		e.Error = err.Error()
	}
	e.Refused = e.Lost != "" || answer.Status == http.StatusUnauthorized || answer.Status == http.StatusForbidden
	return acks, e
}
