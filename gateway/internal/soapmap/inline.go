package soapmap

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	"wsrgate/soap"
	"wsrgate/store/message"
)

// ReadInline reads a message that is one element, as the queue operations carry it.
// Binary content may be in the envelope's attachments, by MTOM.
func ReadInline(e *soap.Element, parts []soap.Attachment) (*message.Message, error) {
	if e == nil {
		return nil, errors.New("there is no message element")
	}
	m := message.New()
	err := readAttributes(e, &m.Header)
	m.ContentType = e.Attr("contentType")
	for c := range e.Children() {
		if err != nil {
			return nil, err
		}
		err = readInlineChild(c, parts, m)
	}
	if err != nil || !e.HasAttr("bodyType") {
		return m, err
	}
	declared, err := message.ParseBodyType(e.Attr("bodyType"))
	inBytes := m.BodyType == message.Bytes && (declared == message.Text || declared == message.Object)
	if err == nil && declared != m.BodyType && m.BodyType != message.None && !inBytes {
		err = fmt.Errorf("bodyType is %q, but the body given is %s", declared, m.BodyType)
	}
	m.BodyType = declared
	return m, err
}

func readInlineChild(c *soap.Element, parts []soap.Attachment, m *message.Message) (err error) {
	local := c.Name().Local
	if c.Is(Namespace, "Property") {
		field, err := readField(c)
		m.Properties = append(m.Properties, field)
		return err
	}
	if c.Is(Namespace, "Attachment") {
		a := message.Attachment{ContentID: c.Attr("contentId"), ContentType: c.Attr("contentType")}
		a.Data, err = readBinary(c, parts)
		m.Attachments = append(m.Attachments, a)
		return err
	}
	if c.IsNil() { // a generated client's way to leave a body out
		return nil
	}
	if m.BodyType != message.None {
		return errors.New("a message has only one of Text, Bytes, Map, Stream and Object")
	}
	m.BodyType, err = message.ParseBodyType(local)
	if err != nil || !c.In(Namespace) || m.BodyType == message.None {
		return fmt.Errorf("a message cannot hold the element %.60s in the namespace %.200q", local, c.Name().Space)
	}
	switch m.BodyType {
	case message.Text:
		m.Data = []byte(c.Text())
		if c.FirstChild() != nil {
			err = errors.New("the element Text holds only text: escape the XML in it, or put it in a CDATA section")
		}
	case message.Map, message.Stream:
		m.Entries, err = readEntries(c, m.BodyType)
	default:
		m.Data, err = readBinary(c, parts)
	}
	return err
}

func readBinary(e *soap.Element, parts []soap.Attachment) ([]byte, error) {
	if include := e.FirstChild(); include != nil {
		if part := soap.Find(parts, include.Attr("href")); part != nil {
			return part.Data, nil
		}
		return nil, fmt.Errorf("%s holds only base64", e.Name().Local)
	}
	data, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(e.Text()), ""))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", e.Name().Local, err)
	}
	return data, nil
}

// AppendInline appends what ReadInline reads, from the attributes of an open
// start tag to just before its end tag. The prefix m must be bound to Namespace.
func AppendInline(b []byte, m *message.Message) []byte {
	b = appendHeader(b, m, false)
	switch text := string(m.Data); {
	case m.BodyType == message.None:
	case m.BodyType == message.Map || m.BodyType == message.Stream:
		b = AppendEntries(b, &m.Body)
	case m.BodyType == message.Text && soap.CanHold(text):
		b = soap.AppendElement(b, "m:Text", text)
	case m.BodyType == message.Object:
		b = append(base64.StdEncoding.AppendEncode(append(b, "<m:Object>"...), m.Data), "</m:Object>"...)
	default:
		b = append(base64.StdEncoding.AppendEncode(append(b, "<m:Bytes>"...), m.Data), "</m:Bytes>"...)
	}
	for _, a := range m.Attachments {
		b = soap.AppendAttr(soap.AppendAttr(append(b, "<m:Attachment"...), "contentId", a.ContentID), "contentType", a.ContentType)
		b = append(base64.StdEncoding.AppendEncode(append(b, '>'), a.Data), "</m:Attachment>"...)
	}
	return b
}
