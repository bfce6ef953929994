package conformance

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/beevik/etree"

	"wsrgate/conformance/wire"
)

// probeAction is the wsa:Action of the suite's one-way messages.
const probeAction = "urn:wsrgate:conformance:probe"

// A sequence is a WS-ReliableMessaging sequence of which the suite is the source.
type sequence struct {
	t       *probe
	id      string
	name    string // in its messages' markers
	created answer
}

func (t *probe) uri() string { return "urn:wsrgate:conformance:" + t.unique() }

// protocolMessage is a message of WS-ReliableMessaging's own.
func (t *probe) protocolMessage(name, header, body string) wire.Addressed {
	// Each message with a Body gets a response, except TerminateSequence in the version of 2005.
	answered := body != "" && (t.dialect.RM == wire.RM2007 || name == "CreateSequence")
	return wire.Addressed{Dialect: t.dialect, To: t.target.url, Action: t.dialect.RM.Action(name), MessageID: t.uri(), WantsReply: answered, Header: header, Body: body}
}

func (t *probe) anonymous() string { return wire.Address(t.dialect.Addressing.Anonymous()) }

func (t *probe) createSequence(acksTo, more string) wire.Addressed {
	return t.protocolMessage("CreateSequence", "", "<r:CreateSequence><r:AcksTo>"+acksTo+"</r:AcksTo>"+more+"</r:CreateSequence>")
}

func (t *probe) addressedCall(m wire.Addressed, oldNew ...string) call {
	c := t.soap(m.SOAP, t.edit(m.XML(), oldNew...))
	c.action = m.Action
	return c
}

// transmit posts a message, after replacing each old text of its XML with the new one that follows it.
func (t *probe) transmit(m wire.Addressed, oldNew ...string) answer {
	a := t.post(t.addressedCall(m, oldNew...))
	// Another product is checked against the schema in one case only, so that one deviation does not fail every case.
	if t.target.api != "" {
		t.validRM(a)
	}
	return a
}

func (t *probe) validRM(a answer) {
	if problems := a.RMProblems(t.dialect.RM); len(problems) > 0 {
		t.failf("elements that the schema allows", "%s", strings.Join(problems, "; "))
	}
}

// response finds a protocol message's element in the Body.
func (t *probe) response(a answer, name string) *etree.Element {
	return wire.Child(a.Body, string(t.dialect.RM), name)
}

func (t *probe) createdID(a answer) string {
	return wire.Text(t.response(a, "CreateSequenceResponse"), t.dialect.RM, "Identifier")
}

// sequence creates a sequence whose acknowledgements come in HTTP responses. More follows its AcksTo.
func (t *probe) sequence(more string) *sequence {
	return t.opened(t.transmit(t.createSequence(t.anonymous(), more)))
}

// opened requires that a CreateSequence has succeeded. A destination is free to refuse one.
func (t *probe) opened(a answer) *sequence {
	if a.SequenceFault(t.dialect.RM) == "CreateSequenceRefused" {
		t.end(Declined, "", t.describe(a))
	}
	s := &sequence{t, t.createdID(a), t.unique(), a}
	if s.id == "" || !a.ok() {
		t.failf("a CreateSequenceResponse with an Identifier", "%s", t.describe(a))
	}
	t.cleanups = append(t.cleanups, func() { t.abandon(s.id) })
	return s
}

// unknown is a sequence that was never created.
func (t *probe) unknown() *sequence { return &sequence{t: t, id: t.uri(), name: t.unique()} }

// abandon lets the destination forget a sequence. It gives no verdict.
func (t *probe) abandon(id string) {
	_, _ = t.do(t.ctx, new(transcript), t.addressedCall(t.protocolMessage("TerminateSequence", "", wire.About("TerminateSequence", id, ""))))
}

func (s *sequence) marker(n uint64) string { return fmt.Sprintf("%s.%d", s.name, n) }

// at is the message with number n. It asks for an acknowledgement, since a destination may otherwise put that off.
func (s *sequence) at(n uint64) wire.Addressed {
	t := s.t
	return wire.Addressed{
		Dialect: t.dialect, To: t.target.url, Action: probeAction, MessageID: "urn:wsrgate:conformance:" + s.marker(n),
		Header: wire.SequenceBlock(s.id, n, "") + s.ackRequested() + t.correlation(), Body: payload(s.marker(n)),
	}
}

func (s *sequence) ackRequested() string { return wire.About("AckRequested", s.id, "") }

// ask sends an AckRequested by itself.
func (s *sequence) ask() answer {
	return s.t.transmit(s.t.protocolMessage("AckRequested", s.ackRequested(), ""))
}

// ending is a CloseSequence or a TerminateSequence. It names the last number unless that is 0.
func (s *sequence) ending(name string, last uint64) wire.Addressed {
	var more string
	if last > 0 && s.t.dialect.RM == wire.RM2007 {
		more = fmt.Sprintf("<r:LastMsgNumber>%d</r:LastMsgNumber>", last)
	}
	return s.t.protocolMessage(name, "", wire.About(name, s.id, more))
}

// end sends an ending, and requires the response to it if the version has one.
func (s *sequence) end(name string, last uint64) answer {
	t, m := s.t, s.ending(name, last)
	a := t.transmit(m)
	if !a.ok() || a.SOAPFault != "" {
		t.failf(name+" to succeed", "%s", t.describe(a))
	}
	if m.WantsReply {
		if wire.Text(t.response(a, name+"Response"), m.RM, "Identifier") != s.id {
			t.failf(fmt.Sprintf("a %sResponse for %s", name, s.id), "%s", t.describe(a))
		}
		t.answers(a, m)
	}
	return a
}

// answers requires the addressing of the response to a protocol message.
func (t *probe) answers(a answer, m wire.Addressed) {
	t.addressed(a, "Action", m.Action+"Response")
	t.addressed(a, "RelatesTo", m.MessageID)
}

// addressed requires a WS-Addressing header, and the dialect's versions of that and of SOAP.
func (t *probe) addressed(a answer, name, want string) {
	t.inVersion(a, t.dialect.SOAP)
	if got := wire.Text(a.Header, t.dialect.Addressing, name); got != want {
		t.failf(fmt.Sprintf("%s in {%s}%s", want, t.dialect.Addressing, name), "%q", got)
	}
}

// deliver sends messages one by one, and requires that each is acknowledged.
func (s *sequence) deliver(numbers ...uint64) (last answer) {
	for _, n := range numbers {
		last = s.t.transmit(s.at(n))
		if last.ok() && last.empty() && s.t.target.api == "" {
			// Only a wsrgate promises the acknowledgement in the very first response.
			s.t.waitGrace()
			last = s.t.transmit(s.at(n))
		}
		if !s.ack(last).Covers(n) {
			s.t.failf(fmt.Sprint("an acknowledgement of ", n), "%v", s.ack(last))
		}
	}
	return last
}

// early sends a message ahead of a gap. A destination may accept it, drop it, or keep the exchange open until the gap
// fills, but must not acknowledge the missing numbers.
func (s *sequence) early(m wire.Addressed, missing ...uint64) {
	t := s.t
	c := t.addressedCall(m)
	c.timeout = 2 * t.grace()
	a, err := t.do(t.ctx, &t.log, c)
	if !errors.Is(err, context.DeadlineExceeded) {
		s.unacked(t.valid(a, err), missing...)
	}
}

// ack requires an acknowledgement of the sequence in an answer.
func (s *sequence) ack(a answer) wire.Acknowledgement {
	ack, found := a.Acknowledgement(s.t.dialect.RM, s.id)
	if !found {
		s.t.failf("a SequenceAcknowledgement of "+s.id, "%s", s.t.describe(a))
	}
	return ack
}

// acked requires exactly these ranges, each given by its two ends.
func (s *sequence) acked(a answer, ends ...uint64) wire.Acknowledgement {
	var want wire.Acknowledgement
	for pair := range slices.Chunk(ends, 2) {
		want.Ranges = append(want.Ranges, wire.Range{From: pair[0], To: pair[1]})
	}
	got := s.ack(a)
	want.None = len(ends) == 0
	if !slices.Equal(got.Ranges, want.Ranges) || want.None && !got.None {
		s.t.failf(want.String(), "%v", got)
	}
	return got
}

func (s *sequence) unacked(a answer, numbers ...uint64) {
	ack, _ := a.Acknowledgement(s.t.dialect.RM, s.id)
	if i := slices.IndexFunc(numbers, ack.Covers); i >= 0 {
		s.t.failf(fmt.Sprint("no acknowledgement of ", numbers[i]), "%v", ack)
	}
}

// delivered requires that the case has so far caused exactly these deliveries, in this order. An acknowledgement
// speaks only of receipt, so they may take a moment.
func (s *sequence) delivered(numbers ...uint64) {
	var markers []string
	for _, n := range numbers {
		markers = append(markers, s.marker(n))
	}
	s.t.eventuallyDelivered(markers...)
}

func (t *probe) eventuallyDelivered(markers ...string) {
	t.eventually(func() bool { return t.target.api == "" || len(t.deliveries()) >= len(markers) })
	t.deliveredMarkers(markers)
}

// sequenceFault requires one of these WS-ReliableMessaging faults.
func (t *probe) sequenceFault(a answer, names ...string) {
	if a.ok() || !slices.Contains(names, a.SequenceFault(t.dialect.RM)) {
		t.failf("an HTTP error with the fault "+strings.Join(names, " or "), "%s", t.describe(a))
	}
}

// describe says what an answer holds, as far as WS-ReliableMessaging goes.
func (t *probe) describe(a answer) string {
	if a.Body == nil {
		return a.String()
	}
	parts := []string{fmt.Sprint("HTTP ", a.status)}
	for _, el := range append(a.Header.ChildElements(), a.Body.ChildElements()...) {
		if el.NamespaceURI() == string(t.dialect.RM) {
			parts = append(parts, el.Tag)
		}
	}
	if a.SOAPFault != "" {
		parts = append(parts, strings.TrimSpace("a "+a.SOAPFault+" SOAP Fault "+a.SequenceFault(t.dialect.RM)))
		for _, reason := range append(a.Body.FindElements("Fault/faultstring"), a.Body.FindElements("Fault/Reason/Text")...) {
			parts = append(parts, fmt.Sprintf("%q", reason.Text()))
		}
	}
	if len(parts) == 1 {
		parts = append(parts, "nothing of WS-ReliableMessaging")
	}
	return strings.Join(parts, ", ")
}
