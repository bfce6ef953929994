package soapin

import (
	"context"
	"encoding/xml"
	"errors"
	"net/http"
	"time"

	"go.uber.org/zap"

	"wsrgate/gateway/internal/httpserver"
	"wsrgate/gateway/internal/soapmap"
	"wsrgate/gateway/service"
	"wsrgate/soap"
	"wsrgate/store/message"
	"wsrgate/wsdl"
	"wsrgate/wsr"
)

// This file is the synchronous reception, at which a service's own clients call the gateway in the service's place.
// Each call goes through the standard reception queue and its answer comes back through
// the store, so the node that holds the exchange need not be the one that calls the service.

// withService gives a handler the service that the path names, and no more time than its timeout.
func (r *Receiver) withService(handle func(context.Context, *httpserver.Call, service.Adapter) error) func(*httpserver.Call) error {
	return func(c *httpserver.Call) error {
		adapter := r.dispatcher.Adapter(c.Name)
		if adapter == nil || r.config.Services[c.Name] == nil {
			return httpserver.Errorf(http.StatusNotFound, "there is no service %.100q", c.Name)
		}
		ctx, cancel := context.WithTimeout(c.R.Context(), r.timeout(c.Name))
		defer cancel()
		return handle(ctx, c, adapter)
	}
}

func (r *Receiver) timeout(name string) time.Duration { return r.config.Services[name].Timeout.Std() }

func (r *Receiver) postToService(ctx context.Context, c *httpserver.Call, adapter service.Adapter) error {
	env, err := c.Envelope()
	if err != nil {
		return err
	}
	m, unreadable := soapmap.Read(env)
	in := intake{Destination: r.config.Reception(), Service: c.Name, Read: func() (*message.Message, error) {
		defer func() { m = nil }() // so that nothing holds the message while its caller waits
		return m, unreadable
	}}
	in.Forwarded, err = r.forwardedHeaders(c)
	if err != nil {
		return err
	}
	var operation *wsdl.Operation
	if unreadable == nil {
		m.Properties = m.Properties.With(message.PropServiceName, message.String(c.Name))
		operation = operationOf(ctx, adapter, env, m)
	}
	if adapter.Synchronous() && (operation == nil || !operation.OneWay) {
		in.Caller = &syncCall{Receiver: r, ctx: ctx, call: c, operation: operation}
	}
	return r.take(c, env, in)
}

// operationOf returns the operation of the service's WSDL that a request is for, or nil.
func operationOf(ctx context.Context, adapter service.Adapter, env *soap.Envelope, m *message.Message) *wsdl.Operation {
	described, ok := adapter.(service.Described)
	// A WS-RM message outside a sequence is for the gateway, and must not have the WSDL read again.
	protocol := wsr.ProtocolOf(env, m.Action)
	isControl := protocol.IsRM() && env.Header(protocol.Namespace(), "Sequence") == nil
	if !ok || isControl || env.Root == nil && m.BodyType != message.None {
		return nil
	}
	var root xml.Name
	if env.Root != nil {
		root = env.Root.Name()
	}
	return described.Operation(ctx, &service.Request{Message: m}, root)
}

func (r *Receiver) getServiceWSDL(ctx context.Context, c *httpserver.Call, adapter service.Adapter) error {
	address := serviceAddress(c)
	var description *wsdl.Description
	if described, ok := adapter.(service.Described); ok {
		var err error
		if description, err = described.Description(ctx); err != nil {
			r.log.Warn("a service's WSDL was asked for, and could not be read", zap.String("service", c.Name), zap.Error(err))
			return httpserver.Errorf(http.StatusServiceUnavailable, "the service's WSDL cannot be read just now; the gateway's log has the cause")
		}
	}
	switch {
	case description == nil:
		return httpserver.Errorf(http.StatusNotFound, "the service %s has no wsdl in the gateway's configuration; it takes any SOAP request by POST at %s", c.Name, address)
	case !wsdl.Requested(c.R.URL.RawQuery):
		return httpserver.Errorf(http.StatusBadRequest, "this address takes SOAP by POST; its WSDL is at %s?wsdl", address)
	}
	document, err := description.Rewrite(address, c.R.URL.RawQuery)
	if errors.Is(err, wsdl.ErrNoDocument) {
		return &httpserver.Error{Status: http.StatusNotFound, Err: err}
	} else if err != nil {
		return err
	}
	return writeWSDL(c, document)
}
