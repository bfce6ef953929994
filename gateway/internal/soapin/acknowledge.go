package soapin

import (
	"errors"
	"net/http"
	"slices"

	"wsrgate/soap"
	"wsrgate/wsr"
)

// addAck makes an acknowledgement due, in the place of an older one.
func (v *rmExchange) addAck(s wsr.SequenceAck) {
	v.acks = append(slices.DeleteFunc(v.acks, func(older wsr.SequenceAck) bool { return older.ID == s.ID }), s)
}

// lastAck returns the acknowledgement that addAck was last given.
func (v *rmExchange) lastAck() *wsr.SequenceAck { return &v.acks[len(v.acks)-1] }

// takeAcks appends the acknowledgements that are due at an address, which then no longer are.
func (v *rmExchange) takeAcks(header []byte, address string) []byte {
	v.acks = slices.DeleteFunc(v.acks, func(s wsr.SequenceAck) bool {
		if s.AcksTo.Address == address {
			header = s.Append(header)
		}
		return s.AcksTo.Address == address
	})
	return header
}

func (v *rmExchange) ackHeader() []byte { return v.takeAcks(nil, "") }

// acknowledge ends an exchange that has nothing else to say.
func (v *rmExchange) acknowledge() error {
	if i := slices.IndexFunc(v.acks, func(s wsr.SequenceAck) bool { return s.AcksTo.IsAnonymous() }); i >= 0 {
		return v.send(v.ackAddressing(v.acks[i].AcksTo), &soap.Message{Version: v.call.Version}, http.StatusOK)
	}
	release(v.call)
	v.postAcks()
	return nil
}

// An acknowledgement is no reply, so it relates to nothing.
func (v *rmExchange) ackAddressing(to soap.Reference) *soap.Addressing {
	return &soap.Addressing{Namespace: v.call.Addressing.Namespace, Action: v.Protocol.Action("SequenceAcknowledgement"), To: to}
}

// send gives an answer, with the acknowledgements that are going the same way, and posts the others.
func (v *rmExchange) send(a *soap.Addressing, m *soap.Message, status int) error {
	m.Header = v.takeAcks(m.Header, a.To.Address)
	err := v.deliver(v.call, a, m, status)
	v.postAcks()
	return err
}

func (v *rmExchange) postAcks() {
	for _, s := range v.acks {
		if !s.AcksTo.IsAnonymous() {
			v.callbacks.postTo(v.ackAddressing(s.AcksTo), &soap.Message{Version: v.call.Version, Header: s.Append(nil)})
		}
	}
}

// answer sends one of the protocol's own responses, which carries the final acknowledgement wherever it goes.
func (v *rmExchange) answer(name string, body []byte) error {
	a := v.call.Addressing.Answer(v.Protocol.Action(name))
	if a.To.IsNone() {
		a.To = soap.Reference{}
	}
	return v.deliver(v.call, a, &soap.Message{Version: v.call.Version, Header: v.allAcks(nil), Body: body}, http.StatusOK)
}

func (v *rmExchange) allAcks(header []byte) []byte {
	for _, s := range v.acks {
		header = s.Append(header)
	}
	return header
}

// refuse answers a *wsr.Fault about a sequence, and returns any other error as it is.
func (v *rmExchange) refuse(id string, err error) error {
	fault, ok := errors.AsType[*wsr.Fault](err)
	if !ok {
		return err
	}
	m, status := v.Protocol.FaultMessage(fault, id, v.call.Version)
	a := v.call.Addressing.Fault()
	if v.Protocol == wsr.RM11 && fault.Code != wsr.PermanentProcessingFailure {
		a.Action = v.Protocol.Action("fault")
	} else if v.Protocol == wsr.RM10 {
		a.Action = a.Namespace + "/fault"
	}
	m.Header = v.allAcks(m.Header)
	return v.deliver(v.call, a, m, status)
}
