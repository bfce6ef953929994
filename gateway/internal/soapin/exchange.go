package soapin

import (
	"context"
	"crypto/rand"
	"encoding/xml"
	"fmt"
	"net/http"
	"time"
	"unicode/utf8"

	"wsrgate/gateway/internal/dispatch"
	"wsrgate/gateway/internal/httpserver"
	"wsrgate/gateway/internal/soapmap"
	"wsrgate/gateway/service"
	"wsrgate/soap"
	"wsrgate/store"
	"wsrgate/store/message"
	"wsrgate/wsdl"
	"wsrgate/wsr"
)

const (
	// closingPoll is how often a caller checks, while the gateway is closing, whether its request is still being worked on.
	closingPoll = 200 * time.Millisecond
)

// A syncCall is one caller's wait for its answer.
type syncCall struct {
	*Receiver
	ctx    context.Context // ends at the timeout, or when the caller hangs up
	call   *httpserver.Call
	caller store.Caller
	// operation is nil unless the service's WSDL describes the request.
	operation *wsdl.Operation
	// pending is set once the wait has ended with no answer.
	pending bool
	// inSequence is set for a WS-RM request.
	inSequence bool
}

// Origin implements waitingCaller. All copies of a reliable message share one answer.
func (e *syncCall) Origin(request *wsr.Request) store.Caller {
	e.caller = store.Caller{Note: rand.Text(), Once: request == nil}
	deadline, _ := e.ctx.Deadline()
	e.caller.Until = e.store.Now().Add(time.Until(deadline))
	if request != nil && request.Flags.Has(wsr.DuplicateElimination) {
		e.caller.Note = fmt.Sprintf("%q %q %q %d", e.call.Name, e.call.User.Name, request.Group, request.Number)
		e.caller.Until, e.inSequence = request.AnswerKeptUntil(e.store.Now()), request.Protocol.IsRM()
	}
	return e.caller
}

// Answer implements waitingCaller.
func (e *syncCall) Answer(placed store.Placed) (*response, error) {
	// CXF resends while its first copy still waits, and fails the call if both get the response.
	if e.inSequence {
		if _, taken := e.awaited.LoadOrStore(e.caller.Note, true); taken {
			return &response{Status: http.StatusAccepted, Pending: true}, nil
		}
		defer e.awaited.Delete(e.caller.Note)
	}
	request, _ := e.call.Envelope() // it has been read
	takesMTOM := request.MTOM
	e.call.ReleaseBody()
	result, err := e.await(placed)
	if err != nil {
		return nil, err
	}
	v, body, status := e.call.Version, result.Body, http.StatusOK
	if result.Outcome == service.Empty && body.ContentType == "" {
		status = http.StatusAccepted
	} else if result.Outcome == service.UserFault {
		body, status = asFault(body, v)
	}
	// A WCF client that sends plain text refuses MTOM, so it gets that only where the payload refers to an attachment.
	body.MTOM = body.MTOM && takesMTOM
	out, _, err := soapmap.WritePayload(&body, v)
	if err != nil || soapmap.CameAsPart(&body) { // what a SOAP Body cannot hold goes beside an empty one
		out = soapmap.WriteAsPart(&body, v)
	}
	e.setCookies(result.Cookies)
	return &response{Message: *out, Status: status, Action: e.action(result), Pending: e.pending}, nil
}

// action returns the wsa:Action that the service's WSDL gives an answer, or "".
func (e *syncCall) action(answer *service.Response) string {
	if e.operation == nil {
		return ""
	}
	if answer.Outcome != service.UserFault {
		return e.operation.ResponseAction
	}
	fault, _ := soap.ParseFault(answer.Body.Data)
	if fault == nil { // a process's exception is only the detail
		payload, _ := soapmap.AsXML(&answer.Body)
		fault = &soap.Fault{Detail: []xml.Name{payload.Root}}
	}
	if declared := e.operation.Declared(fault); declared != nil {
		return declared.Action
	}
	return ""
}

// await returns the service's answer, or a fault that says what became of the request.
func (e *syncCall) await(placed store.Placed) (*service.Response, error) {
	if e.caller.Note == "" {
		return nil, soap.Clientf("this copy of the message cannot be read, and an earlier one was delivered")
	}
	soon, cancel := context.WithCancel(e.ctx)
	defer cancel()
	defer context.AfterFunc(e.closing, func() {
		e.awaitIdle(soon, placed)
		cancel()
	})()
	result, err := e.store.AwaitAnswer(soon, e.caller, e.reserve)
	if err != nil && e.caller.Once {
		if withdrawn, _ := e.store.Withdraw(e.config.Reception(), placed.Position, "withdrawn: its caller could wait no longer"); withdrawn {
			return e.unanswered("the request was withdrawn before the service got it, and can safely be sent again"), nil
		}
	}
	if err != nil {
		result, err = e.store.AwaitAnswer(soon, e.caller, e.reserve) // it looks once more, though the wait has ended
	}
	switch {
	case err == nil:
		return &service.Response{Outcome: service.Outcome(result.Outcome), Body: result.Body, Cookies: result.Cookies}, nil
	case e.caller.Once:
		return e.unanswered("the request " + placed.ID + " has been started, and its outcome is unknown"), nil
	}
	return e.unanswered("the request is stored and will be carried out; send the same message again for its answer"), nil
}

// reserve waits for memory for an answer that has come, even if the wait for the answer itself is over.
func (e *syncCall) reserve(_ context.Context, bytes int) error {
	return e.call.Client().Reserve(e.call.R.Context(), bytes)
}

// awaitIdle is for a gateway that is closing. It returns once no call for the request is under way, since none will begin here.
func (e *syncCall) awaitIdle(ctx context.Context, placed store.Placed) {
	ctx, cancel := context.WithTimeout(ctx, dispatch.DrainTime+time.Second) // another node may be making the call
	defer cancel()
	for tick := time.Tick(closingPoll); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		if leased, _ := e.store.IsLeased(e.config.Reception(), placed.Position); !leased {
			return
		}
	}
}

func (e *syncCall) unanswered(fate string) *service.Response {
	e.pending = true
	cause := fmt.Sprintf("timeout: no answer within %v", e.timeout(e.call.Name))
	if e.ctx.Err() == nil {
		cause = "the gateway is stopping"
	}
	return &service.Response{Outcome: service.UserFault, Body: service.FaultBody(soap.Serverf("%s; %s", cause, fate))}
}

// asFault returns an exception as a Fault in the caller's version, with its HTTP status. One that is so already is left alone.
func asFault(b message.Body, v soap.Version) (message.Body, int) {
	fault, version := soap.ParseFault(b.Data)
	if fault != nil && version == v {
		return b, fault.Status(v)
	}
	if fault == nil {
		fault = soap.Serverf("the service refused the request")
		if payload, err := soapmap.AsXML(&b); err == nil {
			fault.DetailXML = payload.Content
		} else if utf8.Valid(b.Data) {
			fault.Reason = string(b.Data)
		}
	}
	b.BodyType, b.ContentType, b.Data = message.Text, "", fault.XML(v)
	return b, fault.Status(v)
}
