package wire

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/beevik/etree"
)

// Acknowledgement is a SequenceAcknowledgement as read.
type Acknowledgement struct {
	Ranges      []Range // in rising order
	None, Final bool
}

// Covers reports whether the message with this number is acknowledged.
func (a Acknowledgement) Covers(n uint64) bool {
	return slices.ContainsFunc(a.Ranges, func(r Range) bool { return r.From <= n && n <= r.To })
}

func (a Acknowledgement) String() string {
	s := "an acknowledgement of"
	for _, r := range a.Ranges {
		s += fmt.Sprintf(" %d..%d", r.From, r.To)
	}
	if a.None {
		s += " None"
	}
	if a.Final {
		s += " Final"
	}
	return s
}

// Text follows a path of children in one namespace, and returns the text there, or "".
func Text[N ~string](el *etree.Element, namespace N, path ...string) string {
	for _, name := range path {
		el = Child(el, string(namespace), name)
	}
	return text(el)
}

// Acknowledgement finds the header that acknowledges a sequence.
func (e *Envelope) Acknowledgement(v RM, sequence string) (ack Acknowledgement, found bool) {
	space := string(v)
	for _, block := range children(e.Header, space, "SequenceAcknowledgement") {
		if Text(block, v, "Identifier") != sequence {
			continue
		}
		for _, r := range children(block, space, "AcknowledgementRange") {
			ack.Ranges = append(ack.Ranges, Range{number(r, "Lower"), number(r, "Upper")})
		}
		slices.SortFunc(ack.Ranges, func(a, b Range) int { return cmp.Compare(a.From, b.From) })
		ack.None, ack.Final = Child(block, space, "None") != nil, Child(block, space, "Final") != nil
		return ack, true
	}
	return ack, false
}

// SequenceFault is the name of the envelope's WS-ReliableMessaging fault, or "". SOAP 1.2 has it in the Subcode.
// SOAP 1.1 has it in a SequenceFault header or, for a CreateSequence, in the faultcode.
func (e *Envelope) SequenceFault(v RM) string {
	space := string(e.Version)
	fault := Child(e.Body, space, "Fault")
	codes := []*etree.Element{Child(Child(e.Header, string(v), "SequenceFault"), string(v), "FaultCode"), Child(fault, "", "faultcode")}
	if e.Version == SOAP12 {
		codes = []*etree.Element{Child(Child(Child(fault, space, "Code"), space, "Subcode"), space, "Value")}
	}
	for _, code := range codes {
		if fault == nil || code == nil {
			continue
		}
		if namespace, name := resolve(code, text(code)); namespace == string(v) {
			return name
		}
	}
	return ""
}

// Speaks reports whether the envelope holds anything of this version of WS-ReliableMessaging.
func (e *Envelope) Speaks(v RM) bool { return len(e.parts(v)) > 0 || e.SequenceFault(v) != "" }

// parts are the children of Header and Body that belong to the version.
func (e *Envelope) parts(v RM) []*etree.Element {
	if e.Body == nil {
		return nil
	}
	return slices.DeleteFunc(append(e.Header.ChildElements(), e.Body.ChildElements()...),
		func(el *etree.Element) bool { return el.NamespaceURI() != string(v) })
}
