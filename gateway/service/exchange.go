package service

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"wsrgate/gateway/config"
	"wsrgate/gateway/internal/soapmap"
	"wsrgate/soap"
	"wsrgate/store/message"
)

// maxRetryAfter bounds how long one header can hold a service's messages.
const maxRetryAfter = time.Hour

// An exchange is one HTTP call to a service. Its adapter fills in what the body holds, and then concludes it.
type exchange struct {
	result
	answer *soap.Answer // nil if no status came
	body   message.Body
	// problem describes the call if it turns out to be an error. By default that is the status and the start of the body.
	problem          error
	onIdleConnection bool
}

// callHeader returns the HTTP headers that differ from call to call. A forwarded header that a reload has since taken
// off the list is left out.
func callHeader(request *Request, headers *config.RequestHeaders) http.Header {
	header := soapmap.CallHeader(request.Key, request.Trace)
	for _, line := range request.Forwarded {
		name, value, _ := strings.Cut(line, ": ")
		if slices.Contains(headers.Forward, name) {
			header.Add(name, value)
		}
	}
	return header
}

// newExchange takes the results of soap.Endpoint.Do.
func newExchange(answer *soap.Answer, err error) *exchange {
	e := &exchange{result: result{sent: true}, answer: answer, problem: err}
	if answer != nil {
		e.status = answer.Status
	}
	if failure, ok := errors.AsType[*soap.ExchangeError](err); ok {
		e.sent, e.content, e.onIdleConnection = failure.Sent, cutContent, failure.OnIdleConnection
		if failure.BadBody {
			e.content = unusableContent
		}
	}
	return e
}

// conclude returns what Adapter.Call returns.
func (e *exchange) conclude(headers *config.RequestHeaders) (*Response, error) {
	class := classify(e.result)
	response := &Response{Outcome: Responded, Body: e.body}
	if e.answer != nil && slices.Contains(headers.Forward, "Cookie") {
		response.Cookies = e.answer.Header.Values("Set-Cookie")
	}
	switch {
	case class != Answered:
		failure := e.failure(class)
		failure.Cookies = response.Cookies
		return nil, failure
	case e.content == userFault || e.listedAsFault:
		response.Outcome = UserFault
	case e.body.BodyType == message.None && len(e.body.Attachments) == 0:
		response.Outcome = Empty
	}
	return response, nil
}

func (e *exchange) failure(class Class) *Failure {
	f := &Failure{Err: e.problem, Class: class, OnIdleConnection: e.onIdleConnection}
	if f.Err == nil {
		f.Err = errors.New(e.answer.String())
	}
	switch {
	case class == Unreadable:
		f.Fault = &message.Body{BodyType: message.Bytes, ContentType: e.answer.Header.Get("Content-Type"), Data: e.answer.Body}
	case class == Rejected || class == Failed || e.content == userFault || e.content == senderFault || e.content == otherFault:
		f.Fault = &e.body
	}
	if class == Unavailable && e.answer != nil {
		f.RetryAfter = min(e.answer.RetryAfter(time.Now()), maxRetryAfter)
	}
	f.ByProxy = class == Unclear && (e.status == http.StatusBadGateway || e.status == http.StatusGatewayTimeout)
	return f
}
