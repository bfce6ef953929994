package service

import (
	"cmp"
	"context"
	"encoding/xml"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"go.uber.org/zap"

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
	*contractSource
}

func newSOAP(c *config.SOAPService, connections int, log *zap.Logger) *soapAdapter {
	a := &soapAdapter{config: c, endpoint: soapmap.Endpoint(c.Remote, connections).With(c.Header())}
	choosePorts := func(d *wsdl.Description) ([]wsdl.Port, error) { return portsToCall(d, c) }
	a.contractSource = newContractSource(c.WSDL, a.endpoint.Fetcher(c.WSDL), choosePorts, log)
	return a
}

func (a *soapAdapter) Synchronous() bool { return true }

func (a *soapAdapter) Close() {
	a.close()
	a.endpoint.Close()
}

func (a *soapAdapter) query(request *Request, root xml.Name) query {
	return query{name: request.Operation(), root: root, action: cmp.Or(a.config.Action, request.Action), body: &request.Body}
}

func (a *soapAdapter) Operation(ctx context.Context, request *Request, root xml.Name) *wsdl.Operation {
	found, _ := a.find(ctx, a.query(request, root)) // Call will report the error
	return found.Operation
}

func (a *soapAdapter) Call(ctx context.Context, request *Request) (*Response, error) {
	payload, err := soapmap.AsXML(&request.Body)
	// An attachment that came beside an empty Body goes on as it came, unless it is XML.
	isPart := soapmap.CameAsPart(&request.Body) && !soap.MediaType(request.ContentType).IsXML()
	if err != nil && !isPart {
		return nil, Unfitf("%w", err)
	}
	operation, err := a.find(ctx, a.query(request, payload.Root))
	if err != nil {
		return nil, err
	}
	return a.send(ctx, request, payload, operation)
}

// send calls an operation, which is zero if there is no WSDL. The settings win over the WSDL, and the WSDL over the message.
func (a *soapAdapter) send(ctx context.Context, request *Request, payload soap.Fragment, operation portOperation) (*Response, error) {
	port := cmp.Or(operation.port, &wsdl.Port{})
	address, version, addressing := cmp.Or(a.config.URL, port.Address), port.Version, port.Addressing
	if a.config.Version.IsSet {
		version = a.config.Version.Value
	}
	switch wanted := a.config.Addressing; {
	case wanted == nil:
	case *wanted:
		addressing = cmp.Or(addressing, soap.Addressing10)
	default:
		addressing = ""
	}
	out, err := soapmap.WriteFragment(&request.Body, payload, version)
	if err != nil {
		return nil, Unfitf("%w", err)
	}
	if payload.Content == nil && soapmap.CameAsPart(&request.Body) {
		out = soapmap.WriteAsPart(&request.Body, version)
	}
	if a.config.MTOM != nil {
		out.XOP = *a.config.MTOM || len(payload.References) > 0
	}
	switch {
	case a.config.Action != "":
		out.Action = a.config.Action
	case operation.Operation == nil:
	case addressing != "":
		out.Action = operation.RequestAction
	default:
		out.Action = operation.Action
	}
	if addressing != "" {
		if out.Action == "" {
			return nil, Unfitf("WS-Addressing needs an action: give the message one, or set the service's action or wsdl")
		}
		// Every attempt has the same MessageID, by which the service can know a repeat.
		headers := soap.Addressing{Namespace: addressing, Action: out.Action, MessageID: soap.UUID(request.Key), To: soap.Reference{Address: address}}
		out.Header = append(headers.Append(nil), out.Header...)
	}
	answer, err := a.endpoint.At(address).Post(ctx, out, callHeader(request, &a.config.RequestHeaders))
	return readSOAPAnswer(answer, err, operation.Operation).conclude(&a.config.RequestHeaders)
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
		return operation.Declared(f) != nil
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
