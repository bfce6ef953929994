package wire

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/textproto"
	"strconv"
	"strings"
	"time"

	"github.com/beevik/etree"
	"golang.org/x/net/html/charset"
)

// Envelope is a SOAP message as read. Reading is lenient; Problems says what the schema would refuse.
type Envelope struct {
	Version     Version
	Header      *etree.Element // never nil
	Body        *etree.Element
	Attachments []Part
	SOAPFault   string // the local name of the Body's fault code, without subcodes; empty for none
	Request     *Request
	Poll        *PollRequest
	Replies     []Reply
	Problems    []string
}

// Part is a MIME part.
type Part struct {
	Header textproto.MIMEHeader
	Bytes  []byte
}

// Request is a Request header block as read. Times are kept as they were written.
type Request struct {
	ID
	Expiry, GroupExpiry, MaxIdle string
	Last                         bool
	Pattern                      Pattern
	ReplyTo                      ReplyTo
	Ack, Unique, Ordered         bool
}

// PollRequest is a PollRequest header block as read.
type PollRequest struct {
	Refs    []Ref
	ReplyTo ReplyTo
}

// ReplyTo is an address for replies.
type ReplyTo struct {
	Present bool
	URI     string // the BareURI
	Scheme  string // the reference-scheme
}

// Asks reports whether the poll asks about the message.
func (p *PollRequest) Asks(id ID) bool {
	for _, ref := range p.Refs {
		asked := len(ref.Ranges) == 0
		for _, r := range ref.Ranges {
			asked = asked || r.From <= id.Number && id.Number <= r.To
		}
		if asked && ref.Group == id.Group {
			return true
		}
	}
	return false
}

// Read parses an HTTP body that holds an envelope, alone or as the root of a multipart.
func Read(contentType string, body []byte) (*Envelope, error) {
	body, attachments, err := split(contentType, body)
	if err != nil {
		return nil, fmt.Errorf("broken multipart: %w", err)
	}
	doc := etree.NewDocument()
	doc.ReadSettings.CharsetReader = charset.NewReaderLabel
	if err := doc.ReadFromBytes(body); err != nil {
		return nil, fmt.Errorf("not XML: %w", err)
	}
	root := doc.Root()
	if root == nil || root.Tag != "Envelope" {
		return nil, errors.New("no SOAP envelope")
	}
	space := root.NamespaceURI()
	e := &Envelope{Version: Version(space), Header: Child(root, space, "Header"), Body: Child(root, space, "Body"), Attachments: attachments}
	if e.Version != SOAP11 && e.Version != SOAP12 || e.Body == nil {
		return nil, errors.New("no SOAP Body")
	}
	if e.Header == nil {
		e.Header = etree.NewElement("Header")
	}
	fault := Child(e.Body, space, "Fault")
	code := text(Child(fault, "", "faultcode")) + text(Child(Child(fault, space, "Code"), space, "Value"))
	e.SOAPFault, _, _ = strings.Cut(localName(code), ".")
	for _, block := range e.Header.ChildElements() {
		if block.NamespaceURI() != Namespace {
			continue
		}
		e.Problems = append(e.Problems, checkBlock(block, e.Version)...)
		switch block.Tag {
		case "Request":
			e.Request = readRequest(block)
		case "PollRequest":
			e.Poll = readPoll(block)
		case "Response":
			e.Replies = append(e.Replies, readReplies(block)...)
		}
	}
	return e, nil
}

// Payload is the Body's content and the attachments as one string, for comparing and searching.
func (e *Envelope) Payload() string {
	var b bytes.Buffer
	for _, child := range e.Body.ChildElements() {
		child.WriteTo(&b, &etree.WriteSettings{})
	}
	for _, part := range e.Attachments {
		b.Write(part.Bytes)
	}
	return b.String()
}

// Child finds the first child with a namespace and a local name. It is nil if there is none, or no parent.
func Child(parent *etree.Element, namespace, name string) *etree.Element {
	if found := children(parent, namespace, name); len(found) > 0 {
		return found[0]
	}
	return nil
}

// ParseTime reads an xsd:dateTime, taking one with no zone as UTC.
func ParseTime(s string) (time.Time, error) {
	if t, err := time.Parse("2006-01-02T15:04:05", s); err == nil {
		return t, nil
	}
	return time.Parse(time.RFC3339, s)
}

func split(contentType string, body []byte) (root []byte, attachments []Part, err error) {
	media, params, _ := mime.ParseMediaType(contentType)
	if media != "multipart/related" {
		return body, nil, nil
	}
	parts := multipart.NewReader(bytes.NewReader(body), params["boundary"])
	for {
		part, err := parts.NextRawPart()
		if errors.Is(err, io.EOF) {
			return root, attachments, nil
		} else if err != nil {
			return nil, nil, err
		}
		content, err := io.ReadAll(part)
		if err != nil {
			return nil, nil, err
		}
		if start := params["start"]; root == nil && (start == "" || strings.Trim(start, "<>") == strings.Trim(part.Header.Get("Content-ID"), "<>")) {
			root = content
		} else {
			attachments = append(attachments, Part{part.Header, content})
		}
	}
}

func readRequest(block *etree.Element) *Request {
	id, pattern := Child(block, Namespace, "MessageId"), Child(block, Namespace, "ReplyPattern")
	sequence := Child(id, Namespace, "SequenceNum")
	last := attr(sequence, "last")
	return &Request{
		ID:          ID{attr(id, "groupId"), sequence != nil, number(sequence, "number")},
		Expiry:      text(Child(block, Namespace, "ExpiryTime")),
		GroupExpiry: attr(sequence, "groupExpiryTime"),
		MaxIdle:     attr(sequence, "groupMaxIdleDuration"),
		Last:        last == "true" || last == "1",
		Pattern:     Pattern(text(Child(pattern, Namespace, "Value"))),
		ReplyTo:     readReplyTo(pattern),
		Ack:         Child(block, Namespace, "AckRequested") != nil,
		Unique:      Child(block, Namespace, "DuplicateElimination") != nil,
		Ordered:     Child(block, Namespace, "MessageOrder") != nil,
	}
}

func readPoll(block *etree.Element) *PollRequest {
	poll := &PollRequest{ReplyTo: readReplyTo(block)}
	for _, el := range children(block, Namespace, "RefToMessageIds") {
		ref := Ref{Group: attr(el, "groupId")}
		for _, r := range children(el, Namespace, "SequenceNumRange") {
			ref.Ranges = append(ref.Ranges, readRange(r))
		}
		poll.Refs = append(poll.Refs, ref)
	}
	return poll
}

func readReplies(block *etree.Element) (replies []Reply) {
	for _, el := range block.ChildElements() {
		if el.NamespaceURI() == Namespace && el.Tag == "NonSequenceReply" {
			replies = append(replies, Reply{Group: attr(el, "groupId"), Fault: Fault(localName(attr(el, "fault")))})
		}
		for _, r := range children(el, Namespace, "ReplyRange") {
			replies = append(replies, Reply{attr(el, "groupId"), true, readRange(r), Fault(localName(attr(r, "fault")))})
		}
	}
	return replies
}

func readRange(el *etree.Element) Range { return Range{number(el, "from"), number(el, "to")} }

func readReplyTo(parent *etree.Element) ReplyTo {
	el := Child(parent, Namespace, "ReplyTo")
	return ReplyTo{el != nil, text(Child(el, Namespace, "BareURI")), attr(el, "reference-scheme")}
}

func children(parent *etree.Element, namespace, name string) (found []*etree.Element) {
	if parent == nil {
		return nil
	}
	for _, el := range parent.ChildElements() {
		if el.Tag == name && el.NamespaceURI() == namespace {
			found = append(found, el)
		}
	}
	return found
}

// attr reads an unqualified attribute. etree's own look-up would match any prefix.
func attr(el *etree.Element, name string) string {
	if el != nil {
		for _, a := range el.Attr {
			if a.Space == "" && a.Key == name {
				return strings.TrimSpace(a.Value)
			}
		}
	}
	return ""
}

func text(el *etree.Element) string {
	if el == nil {
		return ""
	}
	return strings.TrimSpace(el.Text())
}

// number drops the error because the schema check reports it.
func number(el *etree.Element, name string) uint64 {
	n, _ := parseNumber(attr(el, name))
	return n
}

func parseNumber(s string) (uint64, error) {
	return strconv.ParseUint(strings.TrimPrefix(s, "+"), 10, 64)
}

func localName(qname string) string { return qname[strings.Index(qname, ":")+1:] }
