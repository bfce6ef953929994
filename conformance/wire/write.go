// Package wire is the conformance suite's own XML, for WS-Reliability 1.1 and WS-ReliableMessaging. It writes literal
// text, so that a case can send what no encoder would, and reads with etree by namespace. It shares no code with the
// gateway: a mistake made on both sides would pass unseen.
//
// Read fails only on a body that holds no envelope. What breaks the schema is listed in Envelope.Problems.
package wire

import (
	"cmp"
	"fmt"
	"html"
	"strings"
	"time"
)

// Namespace is that of the WS-Reliability 1.1 header blocks.
const Namespace = "http://docs.oasis-open.org/wsrm/2004/06/ws-reliability-1.1.xsd"

// Version is a SOAP version, by its envelope namespace.
type Version string

// The SOAP versions.
const (
	SOAP11 Version = "http://schemas.xmlsoap.org/soap/envelope/"
	SOAP12 Version = "http://www.w3.org/2003/05/soap-envelope"
)

// ContentType is the HTTP content type of an envelope of this version.
func (v Version) ContentType() string {
	if v == SOAP12 {
		return "application/soap+xml; charset=utf-8"
	}
	return "text/xml; charset=utf-8"
}

// Envelope wraps header blocks and a body. The prefix s is bound to SOAP.
func (v Version) Envelope(header, body string) string {
	return fmt.Sprintf(`<?xml version="1.0" encoding="UTF-8"?>
<s:Envelope xmlns:s="%s">
<s:Header>%s</s:Header>
<s:Body>%s</s:Body>
</s:Envelope>`, v, header, body)
}

// Fault writes a SOAP Fault that blames one side. The detail is XML and may be empty.
func (v Version) Fault(side Side, reason, detail string) string {
	if v == SOAP12 {
		if detail != "" {
			detail = "<s:Detail>" + detail + "</s:Detail>"
		}
		return fmt.Sprintf(`<s:Fault><s:Code><s:Value>s:%s</s:Value></s:Code><s:Reason><s:Text xml:lang="en">%s</s:Text></s:Reason>%s</s:Fault>`,
			v.Code(side), html.EscapeString(reason), detail)
	}
	if detail != "" {
		detail = "<detail>" + detail + "</detail>"
	}
	return fmt.Sprintf(`<s:Fault><faultcode>s:%s</faultcode><faultstring>%s</faultstring>%s</s:Fault>`, v.Code(side), html.EscapeString(reason), detail)
}

// Side is the party that a SOAP Fault blames.
type Side string

// The two sides, by their SOAP 1.1 names.
const (
	Client Side = "Client"
	Server Side = "Server"
)

// Code is the local name of the SOAP fault code that blames side.
func (v Version) Code(side Side) string {
	switch {
	case v != SOAP12:
		return string(side)
	case side == Client:
		return "Sender"
	}
	return "Receiver"
}

// Pattern is a reply pattern.
type Pattern string

// The reply patterns.
const (
	Response Pattern = "Response"
	Callback Pattern = "Callback"
	Poll     Pattern = "Poll"
)

// The flags of a Request, in the combinations that make sense.
const (
	AtLeastOnce = `<rm:AckRequested/>`
	AtMostOnce  = `<rm:DuplicateElimination/>`
	ExactlyOnce = AtLeastOnce + AtMostOnce
	InOrder     = ExactlyOnce + `<rm:MessageOrder/>`
)

// ID identifies a message.
type ID struct {
	Group    string
	Numbered bool // false for a singleton
	Number   uint64
}

func (id ID) String() string {
	if id.Numbered {
		return fmt.Sprintf("message %d of %s", id.Number, id.Group)
	}
	return "singleton " + id.Group
}

// Message is a reliable message to send. Its text fields go on the wire as they are.
type Message struct {
	ID
	Version Version
	Timer   string // attributes of SequenceNum
	Last    string // the value of SequenceNum/@last; empty for none
	Expiry  string
	Pattern Pattern
	ReplyTo string
	Flags   string
	Header  string // further header blocks
	Body    string
}

// XML writes the envelope.
func (m Message) XML() string {
	var sequence string
	if m.Numbered {
		if m.Last != "" {
			m.Timer += fmt.Sprintf(` last="%s"`, m.Last)
		}
		sequence = fmt.Sprintf(`<rm:SequenceNum number="%d"%s/>`, m.Number, m.Timer)
	}
	return m.Version.Envelope(block("Request", fmt.Sprintf(`
  <rm:MessageId groupId="%s">%s</rm:MessageId>
  <rm:ExpiryTime>%s</rm:ExpiryTime>
  <rm:ReplyPattern><rm:Value>%s</rm:Value>%s</rm:ReplyPattern>
  %s
`, html.EscapeString(m.Group), sequence, m.Expiry, m.Pattern, replyTo(m.ReplyTo), m.Flags))+m.Header, m.Body)
}

// Time writes an xsd:dateTime in UTC.
func Time(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.999Z") }

// GroupExpiry is the timer that ends a group at t.
func GroupExpiry(t time.Time) string { return fmt.Sprintf(` groupExpiryTime="%s"`, Time(t)) }

// MaxIdle is the timer that ends a group after d of silence.
func MaxIdle(d time.Duration) string {
	return fmt.Sprintf(` groupMaxIdleDuration="PT%gS"`, d.Seconds())
}

// Range is an interval of sequence numbers that includes both ends.
type Range struct{ From, To uint64 }

// Ref is what a poll asks about one group: all of it when there are no ranges.
type Ref struct {
	Group  string
	Ranges []Range
}

// PollBlock writes a PollRequest, which is synchronous when address is empty.
func PollBlock(address string, refs ...Ref) string {
	var b strings.Builder
	for _, ref := range refs {
		fmt.Fprintf(&b, `<rm:RefToMessageIds groupId="%s">`, html.EscapeString(ref.Group))
		for _, r := range ref.Ranges {
			fmt.Fprintf(&b, `<rm:SequenceNumRange from="%d" to="%d"/>`, r.From, r.To)
		}
		b.WriteString(`</rm:RefToMessageIds>`)
	}
	return block("PollRequest", b.String()+replyTo(address))
}

// Reply is an Ack or an RM fault for a singleton, or for a range of a group.
type Reply struct {
	Group    string
	Numbered bool
	Range
	Fault Fault // empty for an Ack
}

// Reply is the reply about this message alone: an Ack if fault is empty.
func (id ID) Reply(fault Fault) Reply {
	return Reply{id.Group, id.Numbered, Range{id.Number, id.Number}, fault}
}

// Covers reports whether the reply speaks of the message.
func (r Reply) Covers(id ID) bool {
	return r.Group == id.Group && r.Numbered == id.Numbered && r.From <= id.Number && id.Number <= r.To
}

func (r Reply) String() string {
	what := cmp.Or(string(r.Fault), "an Ack")
	if r.Numbered {
		return fmt.Sprintf("%s for %d..%d of %s", what, r.From, r.To, r.Group)
	}
	return fmt.Sprintf("%s for singleton %s", what, r.Group)
}

// ResponseBlock writes a Response, or nothing if there are no replies. A fault's prefix is not that of the elements,
// so that only a reader who resolves it understands it.
func ResponseBlock(replies ...Reply) string {
	if len(replies) == 0 {
		return ""
	}
	var b strings.Builder
	for _, r := range replies {
		var fault string
		if r.Fault != "" {
			fault = fmt.Sprintf(` xmlns:oops="%s" fault="oops:%s"`, Namespace, r.Fault)
		}
		group := html.EscapeString(r.Group)
		if r.Numbered {
			fmt.Fprintf(&b, `<rm:SequenceReplies groupId="%s"><rm:ReplyRange from="%d" to="%d"%s/></rm:SequenceReplies>`, group, r.From, r.To, fault)
		} else {
			fmt.Fprintf(&b, `<rm:NonSequenceReply groupId="%s"%s/>`, group, fault)
		}
	}
	return block("Response", b.String())
}

func block(name, content string) string {
	return fmt.Sprintf(`<rm:%s xmlns:rm="%s" s:mustUnderstand="1">%s</rm:%[1]s>`, name, Namespace, content)
}

func replyTo(address string) string {
	if address == "" {
		return ""
	}
	return "<rm:ReplyTo><rm:BareURI>" + html.EscapeString(address) + "</rm:BareURI></rm:ReplyTo>"
}
