// Package service holds the adapters, which take a message to a service and bring back its answer.
//
// Every result of a call falls in one Class, which decides what becomes of the
// message. An adapter never calls twice: only the dispatcher repeats a call. An
// error that is neither a *Failure nor a *Wait leaves the outcome unclear.
package service

import (
	"context"
	"encoding/xml"
	"fmt"

	"go.uber.org/zap"

	"wsrgate/gateway/config"
	"wsrgate/gateway/internal/process"
	"wsrgate/soap"
	"wsrgate/store/message"
	"wsrgate/wsdl"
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

// A Described adapter may have its service's WSDL.
type Described interface {
	// Description returns the WSDL, or nil if there is none.
	Description(ctx context.Context) (*wsdl.Description, error)
	// Operation returns the operation for a request whose payload has this root, or nil if it is not known.
	Operation(ctx context.Context, request *Request, root xml.Name) *wsdl.Operation
}

// A Request is one attempt at one message.
type Request struct {
	*message.Message
	// Key is the same for every attempt at this message, and for no other: a service can use it to drop repeats.
	Key string
	// Trace is the sender's W3C traceparent, or "".
	Trace string
	// Forwarded are the HTTP headers that the service's forward_headers took from its caller, each "Name: value".
	Forwarded []string
	// Host lets a business process call other services, and keeps the journal of the steps that it has done.
	Host process.Host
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

// A Response is the result of a call that succeeded.
type Response struct {
	Outcome Outcome
	// Body is the payload. If the Outcome is Empty, the Body goes only to a synchronous caller, and never to a reply
	// queue. Its ContentType is then set if the service sent an envelope with an empty Body, and not if it sent
	// nothing.
	Body message.Body
	// Forward names a queue or a topic to which the request is moved. It is put there in the same commit that removes
	// it from its own queue.
	Forward string
	// Cookies are the values of Set-Cookie headers. They go only to a synchronous caller.
	Cookies []string
}

// FaultBody returns a fault of our own as a payload.
func FaultBody(f *soap.Fault) message.Body {
	return message.Body{BodyType: message.Text, ContentType: xmlType, Data: f.XML(soap.V11)}
}

const xmlType = "text/xml"

// An Opener makes a custom adapter from a service's settings.
type Opener func(settings map[string]string) (Adapter, error)

// Plug gives a configuration the Go code for its services that say `custom: {adapter: name}`.
func Plug(c *config.Config, name string, open Opener) {
	for _, s := range c.Services {
		if s.Custom != nil && s.Custom.Adapter == name {
			s.Custom.Opener = open
		}
	}
}

// Check reports what would keep a service from being called, as far as its settings and files tell. The flaws are those
// of a WSDL file that can be used in spite of them.
func Check(ctx context.Context, s *config.Service) (flaws []error, err error) {
	adapter, err := New(s, zap.NewNop())
	if err != nil {
		return nil, err
	}
	defer adapter.Close()
	if described, ok := adapter.(interface {
		check(context.Context) ([]error, error)
	}); ok {
		return described.check(ctx)
	}
	return nil, nil
}

// New returns the adapter that a service's configuration describes. The built-in adapters do not connect to their
// service before their first call. A WSDL that cannot be used is no error here: it is logged, and makes calls Unavailable.
func New(s *config.Service, log *zap.Logger) (Adapter, error) {
	switch {
	case s.SOAP != nil:
		return newSOAP(s.SOAP, s.Concurrency, log), nil
	case s.Bean != nil:
		return &beanAdapter{newSOAP(&s.Bean.SOAPService, s.Concurrency, log), s.Bean.Namespace}, nil
	case s.HTTP != nil:
		return newHTTP(s.HTTP, s.Concurrency), nil
	case s.Queue != nil:
		return queueAdapter(s.Queue.Name), nil
	case s.SQL != nil:
		return newSQL(s.SQL, s.Concurrency)
	case s.Process != nil:
		return newProcess(s.Process, log), nil
	}
	open, ok := s.Custom.Opener.(Opener)
	if !ok {
		return nil, fmt.Errorf("this program has no custom adapter %q: it takes one of your own that calls service.Plug", s.Custom.Adapter)
	}
	return open(s.Custom.Settings)
}
