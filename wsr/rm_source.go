package wsr

import (
	"cmp"

	"wsrgate/soap"
)

// Message returns the envelope of a Control, with its addressing but for the peer's address. Nonce makes its wsa:MessageID.
func (c *Control) Message(nonce string) (*soap.Message, *soap.Addressing) {
	p, name := c.Protocol, c.Verb.String()
	m := &soap.Message{Version: c.Version, Action: p.Action(name)}
	switch {
	case c.Verb == Create:
		m.Body = p.appendElement(nil, name, "", "", appendAcksTo(nil, soap.Addressing10, soap.Anonymous(soap.Addressing10)))
	case c.Verb == Ask:
		m.Header = p.Naming(name, c.Sequence)
	case p == RM11:
		m.Body = p.appendElement(nil, name, "", c.Sequence, appendCount(nil, "wsrm:LastMsgNumber", c.Last))
	case c.Verb == Close: // the older version ends with an empty message
		m.Action, m.Header = p.Action("LastMessage"), p.AppendSequence(nil, c.Sequence, c.Last+1, true)
	default:
		m.Body = p.Naming(name, c.Sequence)
	}
	return m, &soap.Addressing{Namespace: soap.Addressing10, Action: m.Action, MessageID: soap.UUID(nonce)}
}

// ReadAnswer reads the answer to a Control or, if its Verb is zero, to a message in its sequence. Env is nil for a success with no body.
// The error, if there is one, says why the answer is no success.
func (c *Control) ReadAnswer(env *soap.Envelope) (acks []Reply, w ControlResult, err error) {
	p, space := c.Protocol, c.Protocol.Namespace()
	w.Verb = c.Verb
	env = cmp.Or(env, &soap.Envelope{})
	for _, h := range env.Headers {
		if id, _ := p.readIdentifier(h); !h.Is(space, "SequenceAcknowledgement") || id != c.Sequence || id == "" {
			continue
		}
		// CXF writes None beside the ranges, and means the ranges.
		w.Acknowledgement, w.Final = true, w.Final || h.Child(space, "Final") != nil
		for _, r := range p.readRanges(h) {
			acks = append(acks, Reply{Group: c.Group, Numbered: true, Range: r})
		}
	}
	if fault := p.FaultIn(env); fault != nil {
		if fault.Code.EndsSequence() && c.Verb != Create {
			w.Lost = "the peer answered " + string(fault.Code)
		}
		return acks, w, fault
	}
	if env.Fault != nil {
		return acks, w, env.Fault
	}
	w.Silence = !w.Acknowledgement
	var body *soap.Element
	if c.Verb != 0 && env.Root.Is(space, c.Verb.String()+"Response") {
		body, _ = soap.ParseElement(env.Payload)
	}
	switch {
	case c.Verb == Create && body == nil:
		err = soap.Serverf("the answer to CreateSequence is not a CreateSequenceResponse in %s", space)
	case c.Verb == Create:
		w.Created, err = p.readIdentifier(body)
		w.Discards = cmp.Or(body.Child(space, "IncompleteSequenceBehavior").Token(), "NoDiscard") != "NoDiscard"
	case c.Verb == Close && body != nil && body.Child(space, "Identifier") == nil:
		w.Lost = "the peer has forgotten the sequence" // as CXF says it
	}
	return acks, w, err
}
