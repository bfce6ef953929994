package soapmap

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"time"

	"wsrgate/soap"
	"wsrgate/store/message"
	"wsrgate/wsdl"
	"wsrgate/wsr"
)

// Write returns the envelope that carries a whole message to a queue. The body
// goes in the SOAP Body if that can carry it unchanged and attach is false, and otherwise as the first attachment.
func Write(m *message.Message, v soap.Version, attach bool) *soap.Message {
	return Transfer{}.Write(m, v, attach)
}

// Write is the function Write for a message of a transfer queue.
func (t Transfer) Write(m *message.Message, v soap.Version, attach bool) *soap.Message {
	compact := needsCompactForm(m)
	out := envelopeFor(&m.Body, v)
	header := append(out.Header, `<m:Message xmlns:m="`+Namespace+`" verbatim="true"`...)
	out.Header = append(appendHeader(t.appendAttributes(header), m, compact), "</m:Message>"...)

	data, contentType := m.Data, m.ContentType
	switch m.BodyType {
	case message.None:
		return out
	case message.Map, message.Stream:
		data, contentType = appendEntries(nil, &m.Body, compact), ""
		fallthrough
	case message.Text:
		xml, err := soap.ParseFragment(data)
		if err == nil && !attach && fitsInBody(xml) && len(xml.Content) == len(data) && soap.CheckReferences(xml.References, out.Attachments) == nil {
			out.Body, out.XOP = data, len(xml.References) > 0
			return out
		}
		contentType = soap.MediaType(contentType).Type()
		if contentType == "" && err == nil {
			contentType = "text/xml"
		}
		contentType = cmp.Or(contentType, "text/plain") + "; charset=utf-8"
	}
	addBodyPart(out, &m.Body, contentType, data)
	return out
}

// fitsInBody reports whether a receiver would store this content of a Body. It gives each element at the top its own copy of the envelope's namespace declaration.
func fitsInBody(xml soap.Fragment) bool {
	const declaration = 64
	return !isReserved(xml.Root.Space) && len(xml.Content)+xml.Elements*declaration <= soap.MaxWireSize
}

// isReserved reports whether a receiver would act on a Body in this namespace, and not store it.
func isReserved(space string) bool {
	return space == wsr.RM11.Namespace() || space == wsr.RM10.Namespace() || space == wsdl.ReceiverNamespace
}

// envelopeFor returns an envelope with all that goes along with a body, and no payload yet.
func envelopeFor(b *message.Body, v soap.Version) *soap.Message {
	out := &soap.Message{Version: v, Action: b.Action}
	for _, block := range b.Blocks {
		out.Header = append(out.Header, soap.Retarget(block, v)...)
	}
	for _, a := range b.Attachments {
		out.Attachments = append(out.Attachments, soap.Attachment(a))
	}
	return out
}

// WritePayload returns the envelope that gives a body to an ordinary SOAP
// program, which knows nothing of JMS. It fails if the body is not XML.
func WritePayload(b *message.Body, v soap.Version) (*soap.Message, soap.Fragment, error) {
	xml, err := AsXML(b)
	out, badReference := WriteFragment(b, xml, v)
	return out, xml, cmp.Or(err, badReference)
}

// WriteFragment is WritePayload with the given XML in the place of the body's own.
func WriteFragment(b *message.Body, xml soap.Fragment, v soap.Version) (*soap.Message, error) {
	out := envelopeFor(b, v)
	out.Body, out.XOP = xml.Content, b.MTOM || len(xml.References) > 0
	return out, soap.CheckReferences(xml.References, out.Attachments)
}

// AsXML returns a body as XML in UTF-8. If the body's type is None, the result is empty.
func AsXML(b *message.Body) (xml soap.Fragment, err error) {
	data := b.Data
	switch b.BodyType {
	case message.None:
		return xml, nil
	case message.Object:
		return xml, errors.New("an object body is not XML")
	case message.Map, message.Stream:
		data = AppendEntries(nil, b)
	case message.Bytes:
		data, err = soap.ToUTF8(data, soap.MediaType(b.ContentType).Param("charset"))
	}
	if err == nil {
		xml, err = soap.ParseFragment(data)
	}
	if err != nil {
		return soap.Fragment{}, fmt.Errorf("the %s body is not well-formed XML: %w", b.BodyType, err)
	}
	return xml, nil
}

// appendHeader appends the attributes of a Message block, ends its start tag,
// and appends its properties. The prefix m must be bound to Namespace.
func appendHeader(b []byte, h *message.Message, compact bool) []byte {
	for _, attr := range [...][2]string{
		{"bodyType", h.BodyType.String()}, {"contentType", h.ContentType},
		{"id", h.ID}, {"correlationId", h.CorrelationID}, {"replyTo", h.ReplyTo}, {"type", h.Type},
		{"priority", strconv.Itoa(int(h.Priority))}, {"deliveryMode", h.DeliveryMode()},
		{"timestamp", formatTime(h.Timestamp)}, {"expiration", formatTime(h.Expiration)}, {"orderKey", h.OrderKey},
	} {
		b = soap.AppendAttr(b, attr[0], attr[1])
	}
	if h.Hops > 0 {
		b = soap.AppendAttr(b, "hops", strconv.Itoa(h.Hops))
	}
	return appendFields(append(b, '>'), "m:Property", h.Properties, compact)
}

func formatTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return strconv.FormatInt(t.UnixMilli(), 10)
}

func listName(t message.BodyType) string {
	if t == message.Map {
		return "Map"
	}
	return "Stream"
}

// AppendEntries appends a map or stream body as an element that stands alone.
func AppendEntries(b []byte, body *message.Body) []byte { return appendEntries(b, body, false) }

func appendEntries(b []byte, body *message.Body, compact bool) []byte {
	b = fmt.Appendf(b, `<m:%s xmlns:m="%s">`, listName(body.BodyType), Namespace)
	return fmt.Appendf(appendFields(b, "m:Entry", body.Entries, compact), "</m:%s>", listName(body.BodyType))
}

// appendFields writes text that XML cannot hold in base64. In the compact form it does so wherever that is shorter.
func appendFields(b []byte, element string, fields message.Fields, compact bool) []byte {
	for _, f := range fields {
		b = soap.AppendAttr(append(append(b, '<'), element...), "name", f.Name)
		if kind := f.Value.Kind(); kind != message.KindString {
			b = soap.AppendAttr(b, "type", kind.String())
		}
		if text := f.Value.String(); soap.CanHold(text) && (!compact || escapedSize(text) <= base64Size(text)) {
			b = soap.Escape(append(b, '>'), text)
		} else {
			b = base64.StdEncoding.AppendEncode(append(b, ` encoding="base64">`...), []byte(text))
		}
		b = append(append(append(b, "</"...), element...), '>')
	}
	return b
}
