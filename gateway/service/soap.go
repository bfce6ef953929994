package service

import (
	"cmp"
	"context"
	"encoding/xml"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"wsrgate/gateway/config"
	"wsrgate/gateway/internal/soapmap"
	"wsrgate/soap"
	"wsrgate/soap/wss"
	"wsrgate/store/message"
	"wsrgate/wsdl"
)

// A soapAdapter calls a synchronous web service.
type soapAdapter struct {
	config   *config.SOAPService
	endpoint *soap.Endpoint

	binding atomic.Pointer[binding]
	loading *semaphore.Weighted // a lock that a call can give up on
}

// A binding is what the configuration and the WSDL together say of a service.
type binding struct {
	contract
	endpoint *soap.Endpoint
	version  soap.Version
}

func newSOAP(c *config.SOAPService, connections int) (*soapAdapter, error) {
	a := &soapAdapter{config: c, endpoint: soapmap.Endpoint(c.Remote, connections), loading: semaphore.NewWeighted(1)}
	// A remote WSDL is read at the first call: its service may be down now.
	if strings.Contains(c.WSDL, "://") {
		return a, nil
	}
	_, err := a.load(context.Background())
	return a, err
}

func (a *soapAdapter) Synchronous() bool { return true }
func (a *soapAdapter) Close()            { a.endpoint.Close() }

func (a *soapAdapter) load(ctx context.Context) (*binding, error) {
	if c := a.binding.Load(); c != nil {
		return c, nil
	}
	if err := a.loading.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer a.loading.Release(1)
	if c := a.binding.Load(); c != nil {
		return c, nil
	}
	c := &binding{endpoint: a.endpoint, version: a.config.Version.Value}
	if location := a.config.WSDL; location != "" {
		var err error
		c.contract, err = readContract(ctx, a.endpoint.Fetcher(location), location, a.config.Port)
		if err != nil {
			return nil, err
		}
		address := cmp.Or(a.config.URL, c.port.Address)
		if !strings.HasPrefix(address, "http") {
			return nil, fmt.Errorf("the WSDL gives the address %q: set the service's url", address)
		}
		c.endpoint = a.endpoint.At(address)
		if !a.config.Version.IsSet {
			c.version = c.port.Version
		}
	}
	a.binding.Store(c)
	return c, nil
}

func (a *soapAdapter) Description(ctx context.Context) (*wsdl.Description, error) {
	c, err := a.load(ctx)
	if err != nil {
		return nil, err
	}
	return c.description, nil
}

func (a *soapAdapter) OneWay(ctx context.Context, request *Request, root xml.Name) bool {
	c, err := a.load(ctx)
	return err == nil && c.isOneWay(request, root)
}

func (a *soapAdapter) Call(ctx context.Context, request *Request) (*Response, error) {
	c, err := a.load(ctx)
	if err != nil {
		return nil, Outage(err)
	}
	out, payload, err := soapmap.WritePayload(&request.Body, c.version)
	if err != nil {
		return nil, Unfitf("%w", err)
	}
	operation, err := c.operation(request, payload.Root)
	if err != nil {
		return nil, err
	}
	if operation != nil {
		out.Action = operation.Action
	}
	out.Action = cmp.Or(a.config.Action, out.Action)
	answer, err := c.endpoint.Post(ctx, out, soapmap.CallHeader(request.Key, request.Trace))
	return readSOAPAnswer(answer, err, operation).conclude()
}

// readSOAPAnswer says what a SOAP exchange brought. The operation is nil if there is no WSDL.
func readSOAPAnswer(answer *soap.Answer, err error, operation *wsdl.Operation) *exchange {
	e := newExchange(answer, err)
	e.twoWay = operation != nil && !operation.OneWay
	if err != nil {
		return e
	}
	if answer.IsBlank() {
		if e.twoWay && answer.Status/100 == 2 {
			e.problem = fmt.Errorf("%s, though the operation %s has a response", answer, operation.Name)
		}
		return e
	}
	env, err := answer.Envelope()
	if err != nil {
		e.content, e.problem = kindOfNonEnvelope(answer, operation), err
		return e
	}
	// Nobody after us could decrypt it, because its key is in the Security header, which is not passed on.
	if wss.IsEncrypted(env) {
		e.content, e.problem = unusableContent, fmt.Errorf("HTTP %d with an envelope that is encrypted by WS-Security", answer.Status)
		return e
	}
	e.content, e.body = responseContent, soapmap.ReadBody(env)
	e.body.Action = ""
	if f := env.Fault; f != nil {
		e.content = kindOfFault(f, operation)
		e.problem = fmt.Errorf("SOAP fault %.100s under HTTP %d: %s", cmp.Or(f.Subcode.Local, string(f.Code)), answer.Status, f.Reason)
	} else if e.body.BodyType == message.None {
		e.body.ContentType = xmlType
	}
	return e
}

func kindOfNonEnvelope(answer *soap.Answer, operation *wsdl.Operation) bodyKind {
	switch {
	case answer.HasEnvelopeTag():
		return unusableContent
	case answer.Status == http.StatusAccepted:
		return noContent // a body may only describe the request's status (RFC 9110, section 15.3.3)
	case answer.IsHTML():
		return htmlPage
	case operation != nil && operation.OneWay:
		return noContent
	}
	return unusableContent
}

func kindOfFault(f *soap.Fault, operation *wsdl.Operation) bodyKind {
	switch {
	case wss.IsFault(f):
		return securityFault
	case isUserFault(f, operation):
		return userFault
	case f.Code == soap.Client:
		return senderFault
	}
	return otherFault
}

// isUserFault reports whether a fault is one that the WSDL declares or, with no WSDL, has a detail of the application's own.
func isUserFault(f *soap.Fault, operation *wsdl.Operation) bool {
	if operation != nil {
		return slices.ContainsFunc(f.Detail, operation.Declares)
	}
	return slices.ContainsFunc(f.Detail, func(detail xml.Name) bool { return !isAddedByStack(detail) })
}

// isAddedByStack reports whether a detail element is one that SOAP stacks add to any unexpected exception, such as a
// stack trace.
func isAddedByStack(detail xml.Name) bool {
	switch detail.Space {
	case "http://xml.apache.org/axis/", "http://jax-ws.dev.java.net/", "http://jax-ws.java.net/", "http://cxf.apache.org/fault":
		return true
	case "":
		if strings.EqualFold(detail.Local, "exception") { // Axis2
			return true
		}
	}
	return detail.Local == "hostname" || detail.Local == "stackTrace" || detail.Local == "ExceptionDetail"
}
