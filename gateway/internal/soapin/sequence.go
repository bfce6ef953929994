package soapin

import (
	"cmp"
	"crypto/rand"
	"errors"
	"net/http"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"wsrgate/gateway/internal/auth"
	"wsrgate/gateway/internal/broker"
	"wsrgate/gateway/internal/httpserver"
	"wsrgate/gateway/internal/soapmap"
	"wsrgate/soap"
	"wsrgate/store"
	"wsrgate/store/message"
	"wsrgate/store/reliable"
	"wsrgate/wsr"
)

// An rmExchange is one exchange with a WS-RM source.
type rmExchange struct {
	*Receiver
	wsr.RMMessage
	call    *httpserver.Call
	env     *soap.Envelope
	in      intake
	address reliable.Address
	// acks are the acknowledgements that are due, each of a different sequence.
	acks []wsr.SequenceAck
}

// takeRM is take for an envelope that uses WS-RM.
func (r *Receiver) takeRM(c *httpserver.Call, env *soap.Envelope, in intake, p wsr.Protocol) (err error) {
	if env.Header(wsr.Namespace, "Request") != nil {
		return soap.Clientf("a message travels by WS-Reliability or by WS-ReliableMessaging, not by both")
	}
	if c.Addressing == nil { // the meaning is clear without, and our answers need a version
		c.Addressing = &soap.Addressing{Namespace: soap.Addressing10}
	}
	v := &rmExchange{Receiver: r, call: c, env: env, in: in, address: in.address(c)}
	if v.RMMessage, err = wsr.ParseRMMessage(p, env, cmp.Or(c.Addressing.Action, env.Action)); err != nil {
		return v.refuse("", err)
	}
	if v.Verb == 0 && v.Request != nil && !v.Request.Last && env.Header(soapmap.Namespace, "Message") != nil {
		v.Own = false // an application's message with no body, whatever its action
	}
	if len(v.OfferAcks) > 0 {
		if err := v.groups.ConfirmResponses(v.address.User, v.OfferAcks); err != nil {
			r.log.Error("storing a source's acknowledgement failed; its next one will do", zap.Error(err))
		}
	}
	// What is only asked in passing must not cost a message its delivery.
	alone := v.Own && v.Request == nil && v.Verb == 0
	for _, id := range v.Asks {
		if v.Request != nil && id == v.Request.Group {
			continue
		}
		if err := v.applyControl(wsr.Ask, id); err != nil && alone {
			return v.refuse(id, err)
		}
	}
	switch {
	case v.Verb == wsr.Create:
		return v.refuse("", v.create())
	case v.Verb != 0:
		return v.refuse(v.ID, v.end())
	case v.Request != nil:
		return v.refuse(v.Request.Group, v.arrive())
	case !v.Own:
		return r.takePlain(c, in, v.ackHeader())
	case env.Fault != nil:
		r.log.Warn("a WS-RM source reported a fault", zap.String("user", c.User.Name), zap.String("destination", in.Destination), zap.Error(env.Fault))
	}
	return v.acknowledge()
}

func (v *rmExchange) applyControl(verb wsr.Verb, id string) error {
	ack, err := v.groups.ApplyControl(v.address, v.Protocol, verb, id)
	if err == nil {
		v.addAck(ack)
	}
	return err
}

func (v *rmExchange) create() error {
	a := v.call.Addressing
	for _, to := range []soap.Reference{v.Sequence.AcksTo, a.ReplyTo} {
		if err := v.callbacks.reach(to); err != nil {
			return wsr.Faultf(wsr.CreateSequenceRefused, "%v", err)
		}
	}
	id := soap.UUID(rand.Text())
	if err := v.groups.CreateSequence(v.address, id, v.Sequence, v.Lifetime); err != nil {
		return err
	}
	// WCF wants the very address that it wrote (R1112).
	address := a.To.Address
	if address == "" || address == soap.Anonymous(a.Namespace) {
		address = v.call.BaseURL() + v.call.R.URL.EscapedPath()
	}
	return v.answer(wsr.Create.String()+"Response", v.Created(id, a.Namespace, address))
}

// end closes or terminates a sequence, and with it the one that it offered.
func (v *rmExchange) end() error {
	if err := v.callbacks.reach(v.call.Addressing.ReplyTo); err != nil {
		return err
	}
	if v.Request != nil { // CXF gives its CloseSequence a number
		if _, err := v.groups.Arrive(v.arrival()); err != nil {
			return err
		}
	}
	if err := v.applyControl(v.Verb, v.ID); err != nil {
		return err
	}
	name, id := v.Verb.String()+"Response", v.ID
	if v.Protocol == wsr.RM10 {
		// That version has no response, but WCF expects the end of the offered sequence in its place.
		name, id = wsr.Terminate.String(), v.lastAck().Offer
		if id == "" || v.call.Addressing.ReplyTo.IsNone() {
			return accepted(v.call, http.StatusAccepted)
		}
	}
	return v.answer(name, v.Protocol.Naming(name, id))
}

func (v *rmExchange) arrival() reliable.Incoming {
	return reliable.Incoming{Address: v.address, Request: v.Request}
}

func (v *rmExchange) arrive() error {
	arrival := v.arrival()
	if !v.Own {
		if err := v.checkReplyTo(v.call, &v.in); err != nil {
			return err
		}
		arrival.TwoWay = !v.in.isOneWay()
		arrival.Unfit = v.prepare(v.call, v.in, &arrival)
		if errors.Is(arrival.Unfit, auth.ErrForbidden) {
			return arrival.Unfit // the source keeps the message until it has the right
		} else if arrival.Unfit != nil {
			arrival.Draft, arrival.Invalid = v.salvage(arrival.Unfit)
		}
	}
	got, err := v.groups.Arrive(arrival)
	if err != nil {
		return v.postpone(zap.ErrorLevel, err)
	}
	if got.SequenceAck != nil {
		v.addAck(*got.SequenceAck)
	}
	switch {
	case got.Fault == nil:
		return v.respond(&got, arrival.Unfit)
	case got.Fault.Code != wsr.MessageProcessingFailure:
		return got.Fault
	}
	return v.postpone(zap.InfoLevel, errors.New(got.Fault.Reason))
}

// postpone has the source send a message again. The answer must be empty: Metro and WCF take
// any envelope, even a fault or an acknowledgement of other numbers, as the end of the matter.
func (v *rmExchange) postpone(level zapcore.Level, cause error) error {
	v.log.Log(level, "left a message unacknowledged; its source will send it again", zap.Stringer("message", v.Request.MessageID), zap.Error(cause))
	return accepted(v.call, http.StatusAccepted)
}

// salvage returns what can be kept of a message that cannot be stored as it is: its payload, with our header block beside it.
func (v *rmExchange) salvage(cause error) (*store.Draft, *wsr.Fault) {
	m := message.New()
	m.Body = soapmap.ReadBody(v.env)
	if block := v.env.Header(soapmap.Namespace, "Message"); block != nil {
		m.Attachments = append(m.Attachments, message.Attachment{ContentID: "header@wsrgate", ContentType: "text/xml", Data: v.env.Block(block)})
	}
	draft, err := v.broker.Prepare(v.call.Client(), broker.Outgoing{Destination: v.in.Destination, Message: m, Via: v.Request.String(), Service: v.in.Service})
	if err != nil {
		return nil, wsr.Faultf(wsr.PermanentProcessingFailure, "%v", cause)
	}
	return draft, nil
}

// respond answers for a message that has been taken, now or before.
func (v *rmExchange) respond(got *reliable.Result, unfit error) (err error) {
	offer, a := got.SequenceAck.Offer, v.call.Addressing
	var answer *response
	switch {
	case v.Own && v.Request.Last && offer != "" && !a.ReplyTo.IsNone():
		v.lastAck().Withheld = nil // the source has finished, and waits for all to be acknowledged
		answer = &response{Message: soap.Message{Version: v.call.Version}, Status: http.StatusOK, Action: v.Protocol.Action("LastMessage")}
	case v.Own || v.in.isOneWay() && (unfit == nil || got.Action == wsr.Duplicate || got.Action == wsr.StillHeld):
		return v.acknowledge()
	case unfit != nil:
		fault := soap.Clientf("the message went to the dead queue, and its sequence goes on: %v", unfit)
		answer = &response{Message: soap.Message{Version: v.call.Version, Body: fault.XML(v.call.Version)}, Status: fault.Status(v.call.Version)}
	default:
		if answer, err = v.in.answer(v.call, got.Placed); err != nil {
			return v.postpone(zap.ErrorLevel, err)
		}
	}
	if answer.Pending { // with no acknowledgement, so that the source asks again
		if answer.Status != http.StatusAccepted { // after a wait, CXF would hand its caller a null for a 202
			answer.Status = http.StatusServiceUnavailable
		}
		return accepted(v.call, answer.Status)
	}
	if answer.Status == http.StatusAccepted {
		if err := v.groups.NoResponse(v.address.User, v.Request.MessageID); err != nil {
			return v.postpone(zap.ErrorLevel, err)
		}
		v.lastAck().Include(v.Request.Number)
		return v.acknowledge()
	}
	addressing := answer.addressing(a)
	if ack := v.lastAck(); ack.AcksTo.Address == addressing.To.Address {
		ack.Include(v.Request.Number)
	}
	if offer != "" && (v.Own || !v.in.isOneWay()) {
		number, err := v.groups.NumberResponse(v.address.User, v.Request.MessageID)
		if err != nil {
			return v.postpone(zap.ErrorLevel, err)
		}
		answer.Header = v.Protocol.AppendSequence(answer.Header, offer, number, v.Request.Last)
		if addressing.RelatesTo != "" {
			addressing.MessageID = wsr.MessageUUID(offer, number)
		}
	}
	return v.send(addressing, &answer.Message, answer.Status)
}
