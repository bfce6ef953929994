// Package reception is the synchronous reception: a service's own clients call it in the service's place.
//
// Each call goes through the standard reception queue, and its answer comes
// back in a note, so the node that holds the exchange need not be the one that calls the service.
package reception

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"sync"
	"time"

	"go.uber.org/zap"

	"wsrgate/gateway/config"
	"wsrgate/gateway/dispatch"
	"wsrgate/gateway/receive"
	"wsrgate/gateway/route"
	"wsrgate/gateway/service"
	"wsrgate/gateway/wire"
	"wsrgate/soap"
	"wsrgate/store"
	"wsrgate/store/message"
	"wsrgate/wsdl"
)

// A Reception serves every service of one configuration.
type Reception struct {
	// Closing ends when the gateway stops.
	Closing    context.Context
	Store      *store.Store
	Config     *config.Config
	Dispatcher *dispatch.Dispatcher
	Receiver   *receive.Receiver
	Waiting    *Waiting
	Log        *zap.Logger
}

// Waiting has the notes for which a WS-RM exchange is waiting. It outlives a reload, as the exchanges do.
type Waiting struct{ notes sync.Map }

// Routes returns each service's endpoint and its WSDL.
func (r *Reception) Routes() []route.Route {
	return []route.Route{
		{Method: http.MethodPost, Path: "/services/:name", Access: route.ServiceSender, SOAP: true, Handle: r.withService(r.post)},
		{Method: http.MethodGet, Path: "/services/:name", Access: route.ServiceSender, Handle: r.withService(r.describe)},
	}
}

// withService gives a handler the service that the path names, and no more time than its timeout.
func (r *Reception) withService(handle func(context.Context, *route.Call, service.Adapter) error) func(*route.Call) error {
	return func(c *route.Call) error {
		adapter := r.Dispatcher.Adapter(c.Name)
		if adapter == nil || r.Config.Services[c.Name] == nil {
			return route.Errorf(http.StatusNotFound, "there is no service %.100q", c.Name)
		}
		ctx, cancel := context.WithTimeout(c.R.Context(), r.timeout(c.Name))
		defer cancel()
		return handle(ctx, c, adapter)
	}
}

func (r *Reception) timeout(name string) time.Duration { return r.Config.Services[name].Timeout.Std() }

func (r *Reception) post(ctx context.Context, c *route.Call, adapter service.Adapter) error {
	env, err := c.Envelope()
	if err != nil {
		return err
	}
	m, unreadable := wire.Read(env)
	in := receive.Intake{Destination: r.Config.Reception(), Service: c.Name, Read: func() (*message.Message, error) { return m, unreadable }}
	oneWay := !adapter.Synchronous()
	if unreadable == nil {
		m.Properties = m.Properties.With(message.PropServiceName, message.String(c.Name))
		if described, ok := adapter.(service.Described); ok && env.Root != nil {
			oneWay = described.OneWay(ctx, &service.Request{Message: m}, env.Root.Name())
		}
	}
	if !oneWay {
		in.Caller = &exchange{Reception: r, ctx: ctx, call: c, action: responseAction(ctx, c, adapter, env)}
	}
	return r.Receiver.Take(c, env, in)
}

// responseAction returns the action that a client generated from the service's WSDL expects, if the call is addressed.
func responseAction(ctx context.Context, c *route.Call, adapter service.Adapter, env *soap.Envelope) string {
	described, ok := adapter.(service.Described)
	if !ok || c.Addressing == nil || env.Root == nil {
		return ""
	}
	description, _ := described.Description(ctx) // the call reports it
	for i := 0; description != nil && i < len(description.Ports); i++ {
		if operation := description.Ports[i].OperationFor(env.Root.Name(), c.Addressing.Action); operation != nil {
			return operation.ResponseAction
		}
	}
	return ""
}

func (r *Reception) describe(ctx context.Context, c *route.Call, adapter service.Adapter) error {
	address := c.BaseURL() + "/services/" + url.PathEscape(c.Name)
	var description *wsdl.Description
	if described, ok := adapter.(service.Described); ok {
		var err error
		if description, err = described.Description(ctx); err != nil {
			r.Log.Warn("a service's WSDL was asked for, and could not be read", zap.String("service", c.Name), zap.Error(err))
			return route.Errorf(http.StatusServiceUnavailable, "the service's WSDL cannot be read just now; the gateway's log has the cause")
		}
	}
	switch {
	case description == nil:
		return route.Errorf(http.StatusNotFound, "the service %s has no wsdl in the gateway's configuration; it takes any SOAP request by POST at %s", c.Name, address)
	case !wsdl.Requested(c.R.URL.RawQuery):
		return route.Errorf(http.StatusBadRequest, "this address takes SOAP by POST; its WSDL is at %s?wsdl", address)
	}
	document, err := description.Rewrite(address, c.R.URL.RawQuery)
	if errors.Is(err, wsdl.ErrNoDocument) {
		return &route.Error{Status: http.StatusNotFound, Err: err}
	} else if err != nil {
		return err
	}
	c.W.Header().Set("Content-Type", wsdl.ContentType)
	_, err = c.W.Write(document)
	return err
}
