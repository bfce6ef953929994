// Package service holds the adapters, which take a message to a service and bring back its answer.
//
// An adapter classifies each error once. One that it does not classify means
// that the service gave no answer: an outage, which is not the message's fault.
package service

import (
	"context"
	"fmt"
	"time"

	"wsrgate/gateway/config"
	"wsrgate/store/message"
)

// An Adapter calls one service. Calls overlap, up to the service's concurrency.
type Adapter interface {
	// Call returns the service's answer. Ctx ends at the service's timeout.
	Call(ctx context.Context, request *Request) (*Response, error)
	// Synchronous reports whether the service answers, so that a reply is due.
	Synchronous() bool
	// Close frees what the adapter holds, after the last call.
	Close()
}

// A Request is one attempt at one message.
type Request struct {
	*message.Message
	// Key is the same for every attempt at this message, and for no other: a service can use it to drop repeats.
	Key string
	// Trace is the sender's W3C traceparent, or "".
	Trace string
}

// Operation returns the operation that the request names, or "".
func (r *Request) Operation() string { return r.Properties.Get(message.PropOperationName).String() }

// An Outcome is the kind of a synchronous service's answer.
type Outcome string

// The outcomes, as the reply's JMS_WSRGATE_Outcome spells them.
const (
	Responded Outcome = "response"
	Empty     Outcome = "empty"
	// UserFault is an exception that the service declares: an answer, not an error.
	UserFault Outcome = "fault"
)

// A Response is the end of a request.
type Response struct {
	Outcome Outcome
	Body    message.Body
	// Forward is a queue or a topic that gets the request, in the commit that removes it.
	Forward string
}

// A Failure is an error that counts against the message's deliveries.
type Failure struct {
	Err error
	// Fault is the service's own answer. Without one, the message was not fit to be sent.
	Fault *message.Body
}

func (f *Failure) Error() string { return f.Err.Error() }
func (f *Failure) Unwrap() error { return f.Err }

// Unfitf returns the Failure of a message that cannot be sent as it is.
func Unfitf(format string, args ...any) error { return &Failure{Err: fmt.Errorf(format, args...)} }

// A Wait puts the request back until a time. It counts against neither the message nor the service.
type Wait struct {
	Until  time.Time
	Reason string
}

func (w *Wait) Error() string { return w.Reason }

// New returns the adapter that a service's configuration describes.
func New(s *config.Service) (Adapter, error) {
	if s.SOAP != nil {
		return newSOAP(s.SOAP, s.Concurrency)
	}
	return queueAdapter(s.Queue.Name), nil
}
