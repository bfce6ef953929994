package wsr

import (
	"encoding/xml"
	"fmt"
	"strconv"

	"wsrgate/soap"
)

// appendElement appends one of the protocol's outermost elements, which starts with an Identifier unless id is empty.
func (p Protocol) appendElement(b []byte, name, attrs, id string, content []byte) []byte {
	b = fmt.Appendf(b, `<wsrm:%s xmlns:wsrm="%s"%s>`, name, p.Namespace(), attrs)
	if id != "" {
		b = soap.AppendElement(b, "wsrm:Identifier", id)
	}
	return fmt.Appendf(b, "%s</wsrm:%s>", content, name)
}

func appendCount(b []byte, element string, n uint64) []byte {
	return soap.AppendElement(b, element, strconv.FormatUint(n, 10))
}

func appendAcksTo(b []byte, addressing, address string) []byte {
	b = append(soap.AppendAttr(append(b, "<wsrm:AcksTo"...), "xmlns:wsa", addressing), '>')
	return append(soap.AppendElement(b, "wsa:Address", address), "</wsrm:AcksTo>"...)
}

// AppendSequence appends a Sequence block.
func (p Protocol) AppendSequence(b []byte, id string, number uint64, last bool) []byte {
	content := appendCount(nil, "wsrm:MessageNumber", number)
	if last && p == RM10 {
		content = append(content, "<wsrm:LastMessage/>"...)
	}
	return p.appendElement(b, "Sequence", ` soap:mustUnderstand="1"`, id, content)
}

// MessageUUID returns the wsa:MessageID of a message in a sequence, which is the same whenever it is sent.
func MessageUUID(sequence string, number uint64) string {
	return soap.UUID(MessageID{sequence, true, number}.String())
}

// Append appends a SequenceAcknowledgement block.
func (s *SequenceAck) Append(b []byte) []byte {
	var content []byte
	received := s.listed()
	switch {
	case len(received) > 0:
	case s.Protocol == RM10:
		received = Ranges{{0, 0}} // it has no None, and this is what WCF writes
	default:
		content = []byte("<wsrm:None/>")
	}
	for _, r := range received {
		content = append(appendNumber(appendNumber(append(content, "<wsrm:AcknowledgementRange"...), "Lower", r.From), "Upper", r.To), "/>"...)
	}
	if s.Final && s.Protocol == RM11 {
		content = append(content, "<wsrm:Final/>"...)
	}
	return s.Protocol.appendElement(b, "SequenceAcknowledgement", "", s.ID, content)
}

// Created returns the Body that answers a CreateSequence. An offer is accepted, with its acknowledgements to come to our address.
func (s *RMMessage) Created(id, addressing, address string) []byte {
	var content []byte
	if s.Expires != "" {
		content = soap.AppendElement(content, "wsrm:Expires", s.Expires)
	}
	if s.Protocol == RM11 {
		content = soap.AppendElement(content, "wsrm:IncompleteSequenceBehavior", "NoDiscard")
	}
	if s.Sequence.Offer != "" {
		content = append(appendAcksTo(append(content, "<wsrm:Accept>"...), addressing, address), "</wsrm:Accept>"...)
	}
	return s.Protocol.appendElement(nil, Create.String()+"Response", "", id, content)
}

// Naming returns an element that holds only a sequence's Identifier, as most of the protocol's messages do.
func (p Protocol) Naming(element, id string) []byte {
	return p.appendElement(nil, element, "", id, nil)
}

// FaultMessage returns a fault about a sequence, with its HTTP status (WS-RM 1.2, section 4).
func (p Protocol) FaultMessage(f *Fault, id string, v soap.Version) (m *soap.Message, status int) {
	m = &soap.Message{Version: v}
	fault := &soap.Fault{Code: soap.Client, Reason: f.Error(), Subcode: xml.Name{Space: p.Namespace(), Local: string(f.Code)}}
	detail := p.appendElement(nil, "Identifier", "", "", soap.Escape(nil, id))
	if f.Code == MessageNumberRollover && p == RM11 {
		detail = p.appendElement(detail, "MaxMessageNumber", "", "", strconv.AppendUint(nil, MaxNumber, 10))
	}
	switch {
	case f.Code == PermanentProcessingFailure: // WS-RM has no fault for one message
		fault.Subcode, fault.Reason = xml.Name{}, f.Reason
	case f.Code == CreateSequenceRefused:
	case v == soap.V12:
		fault.DetailXML = detail
	default:
		if p == RM11 {
			detail = fmt.Appendf(nil, "<wsrm:Detail>%s</wsrm:Detail>", detail)
		}
		m.Header = p.appendElement(nil, "SequenceFault", "", "", append(soap.AppendElement(nil, "wsrm:FaultCode", "wsrm:"+string(f.Code)), detail...))
		fault.Subcode = xml.Name{}
	}
	m.Body = fault.XML(v)
	return m, fault.Status(v)
}
