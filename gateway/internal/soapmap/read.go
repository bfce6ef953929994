// Package soapmap maps messages to SOAP envelopes and back.
//
// Read returns unchanged any message that Write was given. An envelope or a body that cannot be mapped is an error
// that names the cause, and no part of it is silently left out, apart from the header blocks that concern one hop.
package soapmap

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"wsrgate/soap"
	"wsrgate/soap/wss"
	"wsrgate/store/message"
	"wsrgate/wsdl"
	"wsrgate/wsr"
)

// Namespace holds the header block for JMS headers and properties, and the map and stream bodies.
const Namespace = "urn:wsrgate:message:1"

// Header blocks in these namespaces concern one hop, so they are not stored with a message or passed on.
var (
	addressing = []string{soap.Addressing10, soap.Addressing2004}
	// otherReliability has the start of the namespace of each reliability protocol and draft, other than
	// WS-Reliability 1.1. Of these we speak only WS-RM 1.0 and 1.1.
	otherReliability = []string{
		"http://docs.oasis-open.org/ws-rx/", "http://schemas.xmlsoap.org/ws/2005/02/rm", "http://schemas.xmlsoap.org/ws/2004/03/rm",
		"http://schemas.xmlsoap.org/ws/2003/03/rm", "http://schemas.fujitsu.com/rm", "http://www.oasis-open.org/committees/wsrm/",
		"http://docs.oasis-open.org/wsrm/",
	}
)

// CheckUnderstood returns a MustUnderstand fault for a reliability header that is marked so and that we do not
// implement (SOAP 1.1, section 4.2.3; SOAP 1.2 part 1, section 2.6). Storing such a message as a plain one would drop
// the guarantee that its sender asked for. It also refuses a repeated header block. P is the protocol that the
// endpoint has found in the envelope.
func CheckUnderstood(env *soap.Envelope, p wsr.Protocol) error {
	for i, h := range env.Headers {
		if h.IsNil() {
			continue
		}
		if h.Is(wsr.Namespace, "Request") || h.Is(wsr.Namespace, "Response") || h.Is(wsr.Namespace, "PollRequest") || h.Is(Namespace, "Message") {
			if name := h.Name(); !h.Is(wsr.Namespace, "Response") && env.Header(name.Space, name.Local) != env.Headers[i] {
				return soap.Clientf("the Header has more than one %s block", name.Local)
			}
		} else if name := h.Name(); isReliability(name.Space) && soap.MustUnderstand(h, env.Version) && !p.Understands(h) {
			return &soap.Fault{Code: soap.NotUnderstood, Reason: fmt.Sprintf(
				"the header block %.60s in %.200s belongs to a reliability protocol that is not spoken here", name.Local, name.Space)}
		}
	}
	return nil
}

func isReliability(space string) bool { return hasAnyPrefix(space, otherReliability) }

// isHopByHop reports whether a header block ends here. A Security block for another actor or role goes on to that node.
// A reliability or addressing block ends here whatever it names, since we answer it and the next hop has its own.
func isHopByHop(block *soap.Element) bool {
	space := block.Name().Space
	if wss.IsNamespace(space) {
		return soap.IsOurs(block)
	}
	return space == Namespace || slices.Contains(addressing, space) || isReliability(space)
}

// ParseBlock checks a header block that is to go along with a message.
func ParseBlock(text string) ([]byte, error) {
	if _, err := soap.ParseFragment([]byte(text)); err != nil {
		return nil, err
	}
	block, err := soap.ParseElement([]byte(text))
	if err != nil {
		return nil, err
	}
	if isHopByHop(block) {
		return nil, errors.New("reliability, addressing and security headers concern one hop, and cannot be sent on")
	}
	return block.XML(), nil
}

// Read returns the message that an envelope carries.
func Read(env *soap.Envelope) (*message.Message, error) {
	m := message.New()
	block := env.Header(Namespace, "Message")
	if block != nil {
		var err error
		m.Properties, err = readFields(block, "Property")
		if err = cmp.Or(err, readAttributes(block, &m.Header)); err != nil {
			return nil, err
		}
	}
	m.Body = ReadBody(env)
	if block.Attr("bodyType") == "" {
		m.ContentType = cmp.Or(block.Attr("contentType"), m.ContentType)
		return m, nil
	}
	return m, readDeclaredBody(env, block, &m.Body)
}

// Address applies a request's WS-Addressing headers to its message. RelatesTo, or else MessageID, becomes the
// correlation id, unless the message has one or another gateway is passing it on. An action that only names our own
// endpoint is removed.
func Address(m *message.Message, env *soap.Envelope, a *soap.Addressing) {
	if m.Action == wsdl.PostAction || m.Action == wsdl.SubmitAction+"Request" {
		m.Action = ""
	}
	if !isVerbatim(env.Header(Namespace, "Message")) {
		m.CorrelationID = cmp.Or(m.CorrelationID, a.RelatesTo, a.MessageID)
	}
}

// isVerbatim reports whether a Message block was written by a gateway. The message is then complete as it stands, and
// must gain nothing from its envelope, such as namespace declarations or a correlation id.
func isVerbatim(block *soap.Element) bool {
	return block.Attr("verbatim") == "true" || block.Attr("verbatim") == "1"
}

// ReadBody returns the payload, with the attachments and header blocks that go on with it.
func ReadBody(env *soap.Envelope) message.Body {
	b := message.Body{Action: env.Action, Attachments: attachmentsOf(env), MTOM: env.MTOM}
	for _, h := range env.Headers {
		if h.In(wsr.Namespace) || h.Is(Namespace, "Message") {
			continue
		}
		switch name := h.Name(); {
		case slices.Contains(addressing, name.Space):
			if name.Local == "Action" {
				b.Action = cmp.Or(b.Action, h.Token())
			}
		case !isHopByHop(h):
			b.Blocks = append(b.Blocks, env.Block(h))
		}
	}
	switch {
	case env.Payload != nil:
		b.BodyType, b.ContentType, b.Data = message.Text, "text/xml", env.Payload
	case len(b.Attachments) == 1:
		b.BodyType = message.Bytes
		takeBodyPart(&b)
	}
	return b
}

func attachmentsOf(env *soap.Envelope) []message.Attachment {
	var list []message.Attachment
	for _, a := range env.Attachments {
		list = append(list, message.Attachment(a))
	}
	return list
}

// readDeclaredBody reads a body whose type the header block states. It is in the Body or, if that is empty, the first attachment.
func readDeclaredBody(env *soap.Envelope, block *soap.Element, b *message.Body) (err error) {
	b.BodyType, err = message.ParseBodyType(block.Attr("bodyType"))
	if err != nil {
		return err
	}
	verbatim := isVerbatim(block)
	b.Attachments, b.PartID, b.PartHeaders = attachmentsOf(env), "", nil
	b.MTOM = b.MTOM && !verbatim
	switch {
	case b.BodyType == message.None:
		b.Data, b.ContentType = nil, ""
		if env.Payload != nil {
			return errors.New(`bodyType is "none", but the Body is not empty`)
		}
	case env.Payload == nil && len(b.Attachments) > 0:
		takeBodyPart(b)
		if !verbatim && b.BodyType != message.Bytes && b.BodyType != message.Object {
			b.Data, err = soap.ToUTF8(b.Data, soap.MediaType(b.ContentType).Param("charset"))
		}
	case verbatim:
		b.Data = env.Content
	}
	if b.BodyType == message.Map || b.BodyType == message.Stream {
		var list *soap.Element
		if err == nil && b.Data != nil {
			list, err = soap.ParseElement(b.Data)
		}
		b.Data, b.ContentType = nil, ""
		if err == nil {
			b.Entries, err = readEntries(list, b.BodyType)
		}
	}
	if verbatim || block.HasAttr("contentType") {
		b.ContentType = block.Attr("contentType")
	}
	return err
}
