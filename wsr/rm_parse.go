package wsr

import (
	"cmp"
	"strings"
	"time"

	"wsrgate/soap"
)

// maxAsks bounds the AckRequested blocks of one envelope, each of which costs a transaction.
const maxAsks = 16

// ProtocolOf returns the version of WS-RM that an envelope uses, or else Reliability. Action is its wsa:Action.
func ProtocolOf(env *soap.Envelope, action string) Protocol {
	// Under a WS-Reliability header, the Body and the action are only payload.
	bare := env.Header(Namespace, "Request") == nil
	for _, p := range [...]Protocol{RM11, RM10} {
		space := p.Namespace()
		for _, h := range env.Headers {
			if h.In(space) {
				return p
			}
		}
		if bare && (env.Root != nil && env.Root.In(space) || strings.HasPrefix(action, space)) {
			return p
		}
	}
	return Reliability
}

// Understands reports whether a header block is one of WS-RM's that we act on, or may pass over.
func (p Protocol) Understands(h *soap.Element) bool {
	space := p.Namespace()
	return p.IsRM() && (h.Is(space, "Sequence") || h.Is(space, Ask.String()) || h.Is(space, "SequenceAcknowledgement") || h.Is(space, "SequenceFault"))
}

// An RMMessage is all that an envelope says to a WS-RM destination.
type RMMessage struct {
	Protocol Protocol
	// Request is the Sequence header, or nil.
	Request *Request
	// Asks are the sequences whose acknowledgement is requested.
	Asks []string
	// OfferAcks are the first few acknowledgements, which can only be of sequences that the source has offered.
	OfferAcks []OfferAck
	// Own marks a message that is the protocol's own, and has nothing for an application.
	Own bool

	// Verb is what the Body asks for, if anything: to Create a Sequence, or to Close or Terminate the one with this ID.
	Verb     Verb
	ID       string
	Sequence Sequence
	Expires  string // as the source wrote it
	Lifetime time.Duration
}

// An OfferAck says which responses of an offered sequence its source has.
type OfferAck struct {
	Offer     string
	Responses []Range
}

// ParseRMMessage reads an envelope for which ProtocolOf gave p.
func ParseRMMessage(p Protocol, env *soap.Envelope, action string) (s RMMessage, err error) {
	space := p.Namespace()
	s.Protocol = p
	for _, h := range env.Headers {
		var id string
		switch {
		case h.Is(space, "Sequence") && s.Request != nil:
			err = soap.Clientf("the Header has more than one Sequence block")
		case h.Is(space, "Sequence"):
			s.Request, err = p.readSequence(h)
		case h.Is(space, Ask.String()) && len(s.Asks) == maxAsks:
			err = soap.Clientf("the Header has more than the limit of %d AckRequested blocks", maxAsks)
		case h.Is(space, Ask.String()):
			id, err = p.readIdentifier(h)
			s.Asks = append(s.Asks, id)
		case h.Is(space, "SequenceAcknowledgement") && len(s.OfferAcks) < maxAsks:
			id, _ = p.readIdentifier(h) // one that cannot be read confirms nothing
			ranges := p.readRanges(h)
			s.OfferAcks = append(s.OfferAcks, OfferAck{id, ranges[:min(len(ranges), maxUnconfirmed)]})
		}
		if err != nil {
			return s, err
		}
	}
	ownBody, empty := env.Root != nil && env.Root.In(space), env.Root == nil && len(env.Attachments) == 0
	// An application's message under one of the protocol's actions is still the application's: dropping it would lose it.
	s.Own = ownBody || s.Request == nil && (empty || p.FaultIn(env) != nil) ||
		empty && (strings.HasPrefix(action, space) || s.Request.Last && action == "")
	if ownBody {
		err = s.readBody(env)
	}
	return s, err
}

func (p Protocol) readIdentifier(parent *soap.Element) (string, error) {
	id := parent.Child(p.Namespace(), "Identifier").Token()
	if id == "" || len(id) > MaxGroupIDLength {
		return "", soap.Clientf("%s needs an Identifier, of up to %d bytes", parent.Name().Local, MaxGroupIDLength)
	}
	return id, nil
}

// readRanges returns the ranges of a SequenceAcknowledgement.
func (p Protocol) readRanges(block *soap.Element) (ranges []Range) {
	for e := range block.Children() {
		if r, ok := readRange(e, "Lower", "Upper"); ok && e.Is(p.Namespace(), "AcknowledgementRange") {
			ranges = append(ranges, r)
		}
	}
	return ranges
}

func (p Protocol) readSequence(block *soap.Element) (*Request, error) {
	id, err := p.readIdentifier(block)
	text := block.Child(p.Namespace(), "MessageNumber").Token()
	n, ok := ParseNumber(text)
	if err == nil && (!ok || n == 0) {
		err = soap.Clientf("MessageNumber %.40q is not a whole number from 1 to 2^63-1", text)
	}
	last := p == RM10 && block.Child(p.Namespace(), "LastMessage") != nil
	return &Request{Protocol: p, MessageID: MessageID{id, true, n}, Last: last, Flags: allFlags}, err
}

func (s *RMMessage) readBody(env *soap.Envelope) error {
	p, space := s.Protocol, s.Protocol.Namespace()
	body, err := soap.ParseElement(env.Payload)
	switch {
	case err != nil:
		return err
	case body.Is(space, Close.String()):
		s.Verb = Close
	case body.Is(space, Terminate.String()):
		s.Verb = Terminate
	case body.Is(space, Create.String()):
		s.Verb = Create
		return s.readCreate(body)
	default:
		return soap.Clientf("%.60s is not a request that a WS-RM destination takes", body.Name().Local)
	}
	s.ID, err = p.readIdentifier(body)
	return err
}

func (s *RMMessage) readCreate(body *soap.Element) (err error) {
	p, space := s.Protocol, s.Protocol.Namespace()
	s.Sequence.Protocol = p
	acksTo := body.Child(space, "AcksTo")
	if s.Sequence.AcksTo, err = soap.ReadReference(acksTo); err != nil {
		return Faultf(CreateSequenceRefused, "%v", err)
	}
	if acksTo == nil || s.Sequence.AcksTo.IsNone() {
		return Faultf(CreateSequenceRefused, "CreateSequence needs an AcksTo that acknowledgements can reach")
	}
	s.Expires = body.Child(space, "Expires").Token()
	if s.Expires != "" {
		var ok bool
		s.Lifetime, ok = ParseDuration(s.Expires)
		if !ok {
			return Faultf(CreateSequenceRefused, "Expires %.40q is not a duration such as PT10M", s.Expires)
		}
	}
	if offer := body.Child(space, "Offer"); offer != nil {
		if s.Sequence.Offer, err = p.readIdentifier(offer); err != nil {
			return Faultf(CreateSequenceRefused, "%v", err)
		}
	}
	return nil
}

// FaultIn returns the WS-RM fault that an envelope carries, or nil. SOAP 1.1 has its code in a header block.
func (p Protocol) FaultIn(env *soap.Envelope) *Fault {
	if env.Fault == nil {
		return nil
	}
	name := env.Fault.Subcode
	if code := env.Header(p.Namespace(), "SequenceFault").Child(p.Namespace(), "FaultCode"); code != nil {
		name = code.Resolve(code.Text())
	} else if name.Space != p.Namespace() {
		return nil
	}
	return &Fault{Code: FaultCode(name.Local), Reason: cmp.Or(env.Fault.Reason, "no reason was given")}
}
