package wsr

import (
	"fmt"
	"slices"

	"wsrgate/soap"
)

// isEnding reports whether the source still has a sequence to terminate. Only then has the destination delivered all.
func (w *world) isEnding() bool {
	return slices.ContainsFunc(w.sender.Groups, func(g OutGroup) bool { return g.Sequence != "" })
}

// exchange carries a Control, or else a message, and its answer. Both go as XML.
func (w *world) exchange(c Control, send *Send) {
	var out *soap.Message
	e, life := Exchange{MessageID: MessageID{Group: c.Group}}, w.life
	if send != nil {
		e.MessageID = send.Request.MessageID
		out = &soap.Message{Header: c.Protocol.AppendSequence(nil, c.Sequence, e.Number, false), Body: []byte("<a/>")}
	} else {
		out, _ = c.Message("")
	}
	copied := w.chance(0.1)
	if copied {
		w.transmit(func() { w.serve(out, send) })
	}
	w.transmit(func() {
		answer := w.serve(out, send)
		w.transmit(func() {
			acks, word, err := c.ReadAnswer(w.parse(answer))
			e.ControlResult, e.Refused = word, word.Lost != "" && !copied
			if err != nil {
				e.Error = err.Error()
			}
			if life == w.life {
				w.sender.Apply(acks)
				w.sender.Finish(&w.policy, e, w.now)
			}
		})
	})
}

func (w *world) parse(m *soap.Message) *soap.Envelope {
	env, err := soap.Parse(soap.Build(m.Version, m.Header, m.Body))
	if err != nil {
		w.problem = err
	}
	return env
}

// serve is the destination.
func (w *world) serve(m *soap.Message, send *Send) *soap.Message {
	p, now := w.policy.Protocol, w.receiverTime()
	s, err := ParseRMMessage(p, w.parse(m), m.Action)
	if err != nil {
		w.problem = err
	}
	id, verb := s.ID, s.Verb
	switch {
	case verb == Create:
		w.sequences++
		id = fmt.Sprint("s", w.sequences)
		w.groups[id] = new(NewSequence(id, "inbox", s.Sequence, 0, now))
		return &soap.Message{Body: s.Created(id, soap.Addressing10, "")}
	case s.Request != nil:
		id = s.Request.Group
	case verb == 0:
		id, verb = s.Asks[0], Ask
	}
	g := w.groups[id]
	if g == nil {
		g = &Group{ID: id}
	}
	var fault *Fault
	var stranded Leftovers
	if verb != 0 {
		stranded, fault = g.ApplyControl(verb, p, "inbox", now)
		w.release(id, stranded.ToDeliver)
	} else {
		fault = w.arrive(g, s.Request, send)
	}
	ack, answer := g.SequenceAck(), &soap.Message{}
	switch {
	case fault == nil:
	case fault.Code == MessageProcessingFailure:
		return answer
	default:
		answer, _ = p.FaultMessage(fault, id, soap.V11)
		if fault.Code == UnknownSequence {
			return answer
		}
	}
	answer.Header = ack.Append(answer.Header)
	return answer
}

func (w *world) arrive(g *Group, r *Request, send *Send) *Fault {
	a := Arrival{Request: r, Destination: "inbox"}
	if send != nil && w.chance(0.05) {
		a.Unavailable = Faultf(MessageProcessingFailure, "full")
	}
	v := g.Receive(a, w.receiverTime())
	w.release(g.ID, v.ToDeliver)
	switch {
	case send == nil:
	case v.Action == Deliver:
		w.delivered = append(w.delivered, send.Ref)
	case v.Action == Hold:
		w.held[r.MessageID] = send.Ref
	}
	w.release(g.ID, v.Released)
	return v.Fault
}
