// Package soapin is the SOAP way in: the queue transfer application, the queue
// operations and the synchronous reception, by WS-Reliability, WS-ReliableMessaging or neither.
//
// It translates between envelopes and the broker. Nothing is answered, called
// back or polled until the store has made it durable. When the store fails, a
// reliable sender is told to try again, and any other gets a fault.
package soapin

import (
	"context"
	"net/http"
	"sync"

	"go.uber.org/zap"

	"wsrgate/gateway/config"
	"wsrgate/gateway/internal/broker"
	"wsrgate/gateway/internal/budget"
	"wsrgate/gateway/internal/dispatch"
	"wsrgate/gateway/internal/httpserver"
	"wsrgate/gateway/internal/soapmap"
	"wsrgate/store"
	"wsrgate/store/reliable"
)

// A Receiver serves the SOAP endpoints of one configuration.
type Receiver struct {
	*Exchanges
	// replaced ends long polls when the configuration is replaced or the gateway stops.
	replaced   context.Context
	config     *config.Config
	broker     *broker.Broker
	store      *store.Store
	groups     *reliable.Store
	dispatcher *dispatch.Dispatcher
}

// New returns the Receiver of a configuration, whose settings for callbacks apply from now on.
func New(replaced context.Context, c *config.Config, b *broker.Broker, s *reliable.Store, d *dispatch.Dispatcher, e *Exchanges) *Receiver {
	e.callbacks.configure(c)
	return &Receiver{Exchanges: e, replaced: replaced, config: c, broker: b, store: s.Queues, groups: s, dispatcher: d}
}

// Exchanges is what is known of the exchanges under way. It outlives a reload, as they do.
type Exchanges struct {
	// closing ends when the gateway stops.
	closing   context.Context
	log       *zap.Logger
	callbacks *callbacks
	// awaited has the callers for whose answer a WS-RM exchange is waiting.
	awaited sync.Map
}

// NewExchanges returns the Exchanges of a gateway, which must be closed after its last request.
func NewExchanges(closing context.Context, memory *budget.Budget, log *zap.Logger) *Exchanges {
	return &Exchanges{closing: closing, log: log, callbacks: newCallbacks(memory, log)}
}

// Close drops the callbacks that have not been made. A resend draws a new one.
func (e *Exchanges) Close() { e.callbacks.close() }

// Routes returns every SOAP endpoint with its WSDL.
func (r *Receiver) Routes() []httpserver.Route {
	const get, post = http.MethodGet, http.MethodPost
	return []httpserver.Route{
		// Cosminexus senders address the queue transfer application under a context root.
		{Method: post, Path: "/services/HRMReceiver/:name", Access: httpserver.QueueSender, SOAP: true, Handle: refusingControl(r.postToQueue)},
		{Method: post, Path: "/:root/services/HRMReceiver/:name", Access: httpserver.QueueSender, SOAP: true, Handle: refusingControl(r.postToQueue)},
		{Method: get, Path: "/services/HRMReceiver/:name", Access: httpserver.QueueSender, Handle: r.getReceiverWSDL},
		{Method: get, Path: "/:root/services/HRMReceiver/:name", Access: httpserver.QueueSender, Handle: r.getReceiverWSDL},
		// The secret in the path is the credential.
		{Method: post, Path: "/services/Acks/:name", Access: httpserver.Anyone, SOAP: true, Handle: r.postAcks},

		{Method: post, Path: "/services/Queues", Access: httpserver.AnyUser, SOAP: true, Handle: refusingControl(r.postOperation)},
		{Method: get, Path: "/services/Queues", Access: httpserver.AnyUser, Handle: r.getQueuesWSDL},

		{Method: post, Path: "/services/:name", Access: httpserver.ServiceSender, SOAP: true, Handle: refusingControl(r.withService(r.postToService))},
		{Method: get, Path: "/services/:name", Access: httpserver.ServiceSender, Handle: r.withService(r.getServiceWSDL)},
		{Method: get, Path: "/services", Access: httpserver.AnyUser, Handle: r.getIndex},
	}
}

// refusingControl keeps other protocols' control messages from a handler. An envelope that cannot be read is left for
// the handler to refuse.
func refusingControl(handle func(*httpserver.Call) error) func(*httpserver.Call) error {
	return func(c *httpserver.Call) error {
		if env, err := c.Envelope(); err == nil {
			if err := soapmap.RefuseControl(env, c.Addressing); err != nil {
				return err
			}
		}
		return handle(c)
	}
}
