package wire

import (
	"fmt"
	"html"
	"strings"
)

// RM is a version of WS-ReliableMessaging, by its namespace.
type RM string

// The WS-ReliableMessaging versions. OASIS's 1.1 and 1.2 share a namespace.
const (
	RM2007 RM = "http://docs.oasis-open.org/ws-rx/wsrm/200702"
	RM2005 RM = "http://schemas.xmlsoap.org/ws/2005/02/rm"
)

// Action is the wsa:Action of the protocol message with this name.
func (v RM) Action(name string) string { return string(v) + "/" + name }

// Addressing is a version of WS-Addressing, by its namespace.
type Addressing string

// The WS-Addressing versions.
const (
	WSA10   Addressing = "http://www.w3.org/2005/08/addressing"
	WSA2004 Addressing = "http://schemas.xmlsoap.org/ws/2004/08/addressing"
)

// Anonymous is the address that stands for the HTTP response.
func (v Addressing) Anonymous() string {
	if v == WSA2004 {
		return string(v) + "/role/anonymous"
	}
	return string(v) + "/anonymous"
}

// A Dialect is the three versions in which a sequence is spoken.
type Dialect struct {
	RM         RM
	Addressing Addressing
	SOAP       Version
}

// Addressed is a message with WS-Addressing headers. Header and Body are XML, with the prefixes r for
// WS-ReliableMessaging and a for WS-Addressing.
type Addressed struct {
	Dialect
	To, Action, MessageID string
	WantsReply            bool // gives it an anonymous ReplyTo
	Header, Body          string
}

// XML writes the envelope.
func (m Addressed) XML() string {
	header := fmt.Sprintf(`
  <a:Action s:mustUnderstand="1">%s</a:Action>
  <a:MessageID>%s</a:MessageID>
  <a:To s:mustUnderstand="1">%s</a:To>
  `, m.Action, m.MessageID, html.EscapeString(m.To))
	if m.WantsReply {
		header += "<a:ReplyTo>" + Address(m.Addressing.Anonymous()) + "</a:ReplyTo>"
	}
	return strings.Replace(m.SOAP.Envelope(header+m.Header, m.Body),
		"<s:Envelope", fmt.Sprintf(`<s:Envelope xmlns:r="%s" xmlns:a="%s"`, m.RM, m.Addressing), 1)
}

// Address writes the address of an endpoint reference.
func Address(uri string) string { return "<a:Address>" + html.EscapeString(uri) + "</a:Address>" }

// About writes a WS-ReliableMessaging element that holds an Identifier, and then more.
func About(name, sequence, more string) string {
	return fmt.Sprintf(`<r:%s><r:Identifier>%s</r:Identifier>%s</r:%[1]s>`, name, html.EscapeString(sequence), more)
}

// SequenceBlock writes a Sequence header, with more after the number.
func SequenceBlock(sequence string, number uint64, more string) string {
	return strings.Replace(About("Sequence", sequence, fmt.Sprintf("<r:MessageNumber>%d</r:MessageNumber>%s", number, more)),
		">", ` s:mustUnderstand="1">`, 1)
}

// Offer writes the offer of a sequence whose messages come in HTTP responses.
func (d Dialect) Offer(sequence string) string {
	if d.RM == RM2005 {
		return About("Offer", sequence, "")
	}
	return About("Offer", sequence, "<r:Endpoint>"+Address(d.Addressing.Anonymous())+"</r:Endpoint>")
}
