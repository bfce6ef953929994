package soapin

import (
	"context"
	"errors"
	"net/http"
	"time"

	"go.uber.org/zap"

	"wsrgate/gateway/internal/auth"
	"wsrgate/gateway/internal/httpserver"
	"wsrgate/soap"
	"wsrgate/store/reliable"
	"wsrgate/wsdl"
	"wsrgate/wsr"
)

// holdExchange is how long the exchange of an early message waits for the gap to fill.
const holdExchange = time.Second

func (r *Receiver) takeReliable(c *httpserver.Call, block *soap.Element, in intake) error {
	request, invalid := wsr.ParseRequest(block)
	if request.Group == "" {
		return invalid.SOAP() // no reply can be written without a groupId
	}
	if request.Pattern == wsr.Callback {
		if denied := r.callbacks.check(request.ReplyTo); denied != nil {
			return refuse(c, request.MessageID, denied)
		}
	}
	if err := r.checkReplyTo(c, &in); err != nil {
		return err
	}
	arrival := reliable.Incoming{Address: in.address(c), Request: &request, Invalid: invalid}
	var blame *soap.Fault
	if invalid == nil {
		err := r.prepare(c, in, &arrival)
		if errors.Is(err, auth.ErrForbidden) {
			return err // no RM fault: the sender keeps the message until it has the right
		} else if err != nil {
			arrival.Invalid = &wsr.Fault{Code: wsr.PermanentProcessingFailure, Reason: err.Error()}
			blame = soap.Clientf("%v", arrival.Invalid)
		}
	}
	got, err := r.groups.Arrive(arrival)
	if err != nil {
		r.log.Error("storing a reliable message failed", zap.Stringer("message", request.MessageID), zap.Error(err))
		got = reliable.Result{}
		got.Fault = wsr.Faultf(wsr.MessageProcessingFailure, "the store is unavailable: send the message again")
		got.Reply = request.Reply(got.Fault.Code)
	}
	for _, address := range got.Callbacks {
		r.callbacks.send(address, c.Version, got.Reply)
	}
	if got.Fault == nil {
		return r.acknowledge(c, &request, in, &got)
	}
	if got.Fault != arrival.Invalid || blame == nil {
		blame = got.Fault.SOAP()
	}
	return r.publishFault(c, &request, in, got.Fault, blame)
}

func (r *Receiver) acknowledge(c *httpserver.Call, request *wsr.Request, in intake, got *reliable.Result) error {
	ack, delivered := got.Reply, got.Acknowledged()
	if !delivered && (request.Pattern == wsr.Response || !in.isOneWay()) {
		ctx, cancel := context.WithTimeout(c.R.Context(), holdExchange)
		defer cancel()
		ack, delivered = r.groups.AwaitTurn(ctx, c.User.Name, request.MessageID)
	}
	switch {
	case !delivered:
		return accepted(c, http.StatusAccepted)
	case !request.Flags.Has(wsr.AckRequested) || request.Pattern == wsr.Poll:
	case request.Pattern == wsr.Callback:
		r.callbacks.send(request.ReplyTo, c.Version, ack)
	default:
		return r.respond(c, in, got.Placed, wsr.AppendResponse(nil, ack))
	}
	return r.respond(c, in, got.Placed, nil)
}

// publishFault sends a fault by the message's own pattern. A one-way exchange then gets only a status.
func (r *Receiver) publishFault(c *httpserver.Call, request *wsr.Request, in intake, fault *wsr.Fault, blame *soap.Fault) error {
	reply := request.Reply(fault.Code)
	if request.Pattern == wsr.Callback {
		r.callbacks.send(request.ReplyTo, c.Version, reply)
	}
	// A poll could never report a fault of identity: it is kept in no group.
	if request.Pattern == wsr.Response || !in.isOneWay() || request.Pattern == wsr.Poll && fault.Code == wsr.InvalidMessageID {
		return writeFault(c, blame, reply)
	}
	r.log.Info("refused a reliable message", zap.Stringer("message", request.MessageID), zap.Error(fault))
	if fault.Code.IsFormat() {
		return accepted(c, http.StatusBadRequest)
	}
	return accepted(c, http.StatusInternalServerError)
}

// refuse answers with an RM fault in the exchange itself.
func refuse(c *httpserver.Call, id wsr.MessageID, fault *wsr.Fault) error {
	if id.Group == "" {
		return fault.SOAP()
	}
	return writeFault(c, fault.SOAP(), id.Reply(fault.Code))
}

func writeFault(c *httpserver.Call, fault *soap.Fault, reply wsr.Reply) error {
	out := soap.Message{Version: c.Version, Header: c.Addressing.Fault().Append(wsr.AppendResponse(nil, reply)), Body: fault.XML(c.Version)}
	return c.Respond(&out, fault.Status(c.Version))
}

// answerPoll reports on the caller's own groups, in the exchange or by a callback.
func (r *Receiver) answerPoll(c *httpserver.Call, env *soap.Envelope, body []byte) error {
	block := env.Header(wsr.Namespace, "PollRequest")
	if block == nil {
		return soap.Clientf("a poll needs a PollRequest header")
	}
	poll, fault := wsr.ParsePollRequest(block)
	if fault == nil && poll.ReplyTo != "" {
		fault = r.callbacks.check(poll.ReplyTo)
	}
	if fault != nil {
		var id wsr.MessageID
		if len(poll.Refs) > 0 {
			id.Group = poll.Refs[len(poll.Refs)-1].Group
		}
		return refuse(c, id, fault)
	}
	replies, err := r.groups.Replies(c.User.Name, poll.Refs)
	if err != nil {
		return err
	}
	if poll.ReplyTo != "" {
		r.callbacks.send(poll.ReplyTo, c.Version, replies...)
		if body == nil {
			return accepted(c, http.StatusAccepted)
		}
		replies = nil
	}
	out := soap.Message{Version: c.Version, Header: wsr.AppendResponse(nil, replies...), Body: body}
	out.Header = c.Addressing.InExchange(wsdl.PollAction + "Response").Append(out.Header)
	return c.Respond(&out, http.StatusOK)
}
