package soapin

import (
	"cmp"
	"net/http"

	"wsrgate/gateway/internal/httpserver"
	"wsrgate/soap"
	"wsrgate/store"
)

// A response is the response to a message that has been stored.
type response struct {
	soap.Message
	// Status is 202 for an answer that needs no envelope.
	Status int
	// Action is the response's wsa:Action, if it is known.
	Action string
	// Pending marks the fault which says that the service has not answered yet or, with a 202, that another
	// copy of the request is waiting for it.
	Pending bool
}

func (in *intake) answer(c *httpserver.Call, placed store.Placed) (*response, error) {
	if in.Caller != nil {
		return in.Caller.Answer(placed)
	}
	answer := &response{Message: soap.Message{Version: c.Version}, Status: http.StatusAccepted, Action: in.Action}
	var err error
	if in.Respond != nil {
		answer.Status = http.StatusOK
		answer.Body, err = in.Respond(placed)
	}
	return answer, err
}

// addressing returns the answer's headers, given the request's: nil for nil.
func (a *response) addressing(request *soap.Addressing) *soap.Addressing {
	switch {
	case request == nil:
		return nil
	case a.Status >= http.StatusBadRequest:
		fault := request.Fault()
		fault.Action = cmp.Or(a.Action, fault.Action)
		if !request.ReplyTo.IsNone() {
			fault.To = request.ReplyTo
		}
		return fault
	}
	return request.Answer(cmp.Or(a.Action, cmp.Or(request.Action, "urn:wsrgate:")+"Response"))
}

// respond answers for a message that has been stored, with some more header blocks.
func (r *Receiver) respond(c *httpserver.Call, in intake, placed store.Placed, header []byte) error {
	switch { // most messages take one of these, which allocate no response
	case in.isOneWay() && header == nil:
		return accepted(c, http.StatusAccepted)
	case in.isOneWay() && c.Addressing == nil:
		return c.Respond(&soap.Message{Version: c.Version, Header: header}, http.StatusOK)
	}
	answer, err := in.answer(c, placed)
	if err != nil {
		return err
	}
	addressing := answer.addressing(c.Addressing)
	if answer.Status == http.StatusAccepted {
		if header == nil {
			return accepted(c, http.StatusAccepted)
		}
		answer.Status = http.StatusOK
		if addressing != nil {
			addressing.To = soap.Reference{}
		}
	}
	answer.Header = append(answer.Header, header...)
	return r.deliver(c, addressing, &answer.Message, answer.Status)
}

// checkReplyTo refuses a request whose response could not be sent, before it is stored. One that wants none becomes one-way.
func (r *Receiver) checkReplyTo(c *httpserver.Call, in *intake) error {
	if c.Addressing == nil || in.isOneWay() {
		return nil
	}
	if c.Addressing.ReplyTo.IsNone() {
		in.Respond, in.Caller = nil, nil
	}
	return r.callbacks.reach(c.Addressing.ReplyTo)
}

// deliver sends a message where its addressing says: in the exchange, or after it by a callback.
func (r *Receiver) deliver(c *httpserver.Call, a *soap.Addressing, m *soap.Message, status int) error {
	if a == nil || a.To.IsAnonymous() {
		m.Header = a.Append(m.Header)
		return c.Respond(m, status)
	}
	release(c)
	m.Header = c.Security.Append(m.Header)
	r.callbacks.postTo(a, m)
	return nil
}

// accepted answers with no body.
func accepted(c *httpserver.Call, status int) error {
	c.W.WriteHeader(status)
	return nil
}

// release lets a caller go while its handler has more to do.
func release(c *httpserver.Call) {
	c.W.Header().Set("Content-Length", "0")
	c.W.WriteHeader(http.StatusAccepted)
	_ = http.NewResponseController(c.W).Flush() // the caller may have gone
}
