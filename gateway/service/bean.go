package service

import (
	"cmp"
	"context"
	"encoding/xml"
	"fmt"
	"slices"

	"wsrgate/gateway/internal/soapmap"
	"wsrgate/soap"
	"wsrgate/store/message"
	"wsrgate/wsdl"
)

// A beanAdapter calls a method of a session bean, at its RPC-style SOAP endpoint.
type beanAdapter struct {
	*soapAdapter
	namespace string
}

func (a *beanAdapter) Call(ctx context.Context, request *Request) (*Response, error) {
	c, err := a.load(ctx)
	if err != nil {
		return nil, Outage(err)
	}
	call, err := a.methodCall(c.port, request)
	if err != nil {
		return nil, err
	}
	m := *request.Message
	m.BodyType, m.Data, m.Entries = message.Text, call, nil
	response, err := a.soapAdapter.Call(ctx, &Request{Message: &m, Key: request.Key, Trace: request.Trace})
	if err == nil && response.Outcome == Responded && len(response.Body.Attachments) == 0 {
		if wrapper, err := soap.ParseElement(response.Body.Data); err == nil && wrapper.FirstChild() == nil && wrapper.Token() == "" {
			response.Outcome = Empty // the method is void
		}
	}
	return response, err
}

// methodCall returns the element that is named for the method and holds its arguments.
func (a *beanAdapter) methodCall(port *wsdl.Port, request *Request) ([]byte, error) {
	var payload soap.Fragment
	hasEntries := request.BodyType == message.Map || request.BodyType == message.Stream
	if !hasEntries {
		var err error
		payload, err = soapmap.AsXML(&request.Body)
		if err != nil {
			return nil, Unfitf("%w", err)
		}
	}
	name := cmp.Or(request.Operation(), payload.Root.Local)
	if !soap.IsName(name) {
		return nil, Unfitf("%.100q is not a method: name one in the property %s", name, message.PropOperationName)
	}
	method := &wsdl.Operation{Name: name, Input: xml.Name{Space: a.namespace, Local: name}}
	if port != nil {
		method = port.Operation(name)
		if method == nil {
			return nil, Unfitf("the bean has no method %.100q", name)
		}
	}
	if payload.Root == method.Input {
		return payload.Content, nil
	}
	b := soap.AppendAttr([]byte("<bean:"+method.Input.Local), "xmlns:bean", method.Input.Space)
	if method.Encoded {
		b = soap.AppendAttr(soap.AppendAttr(b, "xmlns:env", soap.V11.Namespace()), "env:encodingStyle", "http://schemas.xmlsoap.org/soap/encoding/")
	}
	b = append(b, ` xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance">`...)
	var err error
	if hasEntries {
		b, err = appendArguments(b, method, &request.Body)
	} else if payload.Content != nil {
		b, err = appendChildren(b, payload.Content)
	}
	return fmt.Appendf(b, "</bean:%s>", method.Input.Local), err
}

func appendChildren(b, payload []byte) ([]byte, error) {
	roots, err := soap.ParseElements(payload)
	if err != nil {
		return nil, Unfitf("%w", err)
	}
	if len(roots) > 1 || roots[0].FirstChild() == nil && roots[0].Token() != "" {
		return nil, Unfitf("the payload must be one element whose children are the arguments")
	}
	for argument := range roots[0].Children() {
		b = argument.AppendXML(b, false)
	}
	return b, nil
}

// appendArguments takes a map's entries by name, and a stream's by position.
func appendArguments(b []byte, method *wsdl.Operation, body *message.Body) ([]byte, error) {
	arguments, parts := slices.Clone(body.Entries), method.Parts
	var signature []string
	if method.Style == wsdl.RPC {
		for _, part := range parts {
			signature = append(signature, part.Name)
		}
		// parameterOrder may also list output parts (WSDL 1.1, section 2.4.6), which are not arguments.
		if order := slices.DeleteFunc(slices.Clone(method.ParameterOrder), func(name string) bool { return !slices.Contains(signature, name) }); len(order) == len(signature) {
			signature = order
		}
		if len(arguments) != len(signature) {
			return nil, Unfitf("the method %s takes the %d arguments %q, and the message has %d", method.Name, len(signature), signature, len(arguments))
		}
	}
	for i := range arguments {
		name := &arguments[i].Name
		switch {
		case body.BodyType == message.Stream && signature == nil:
			*name = fmt.Sprint("arg", i) // JAX-WS's default
		case body.BodyType == message.Stream:
			*name = signature[i]
		case !soap.IsName(*name) || signature != nil && !slices.Contains(signature, *name):
			return nil, Unfitf("the method %s has no argument %.100q", method.Name, *name)
		}
	}
	partOf := func(f message.Field) int {
		return slices.IndexFunc(parts, func(p wsdl.Part) bool { return p.Name == f.Name })
	}
	if signature != nil {
		slices.SortFunc(arguments, func(x, y message.Field) int { return partOf(x) - partOf(y) })
	}
	for _, argument := range arguments {
		text := argument.Value.String()
		if !soap.CanHold(text) {
			return nil, Unfitf("the argument %s has a character that XML cannot hold", argument.Name)
		}
		b = append(append(b, '<'), argument.Name...)
		i := partOf(argument)
		if argument.Value.Kind() == message.KindNull {
			b = append(b, ` xsi:nil="true"`...)
		} else if method.Encoded && i >= 0 && parts[i].Type.Space != "" {
			b = soap.AppendAttr(soap.AppendAttr(b, "xmlns:t", parts[i].Type.Space), "xsi:type", "t:"+parts[i].Type.Local)
		}
		b = fmt.Appendf(soap.Escape(append(b, '>'), text), "</%s>", argument.Name)
	}
	return b, nil
}
