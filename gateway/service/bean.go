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
	var payload soap.Fragment
	var err error
	if !hasEntries(&request.Body) {
		payload, err = soapmap.AsXML(&request.Body)
		if err != nil {
			return nil, Unfitf("%w", err)
		}
	}
	q := a.query(request, payload.Root)
	if !soap.IsName(q.name) {
		return nil, Unfitf("%.100q is not a method: name one in the property %s", q.name, message.PropOperationName)
	}
	found, err := a.find(ctx, q)
	if err != nil {
		return nil, err
	}
	method := cmp.Or(found.Operation, &wsdl.Operation{Name: q.name, Input: xml.Name{Space: a.namespace, Local: q.name}})
	payload.Content, err = methodCall(method, &request.Body, payload)
	if err != nil {
		return nil, err
	}
	response, err := a.send(ctx, request, payload, found)
	if err == nil && response.Outcome == Responded && len(response.Body.Attachments) == 0 {
		if wrapper, err := soap.ParseElement(response.Body.Data); err == nil && wrapper.FirstChild() == nil && wrapper.Token() == "" {
			response.Outcome = Empty // the method is void
		}
	}
	return response, err
}

func (a *beanAdapter) query(request *Request, root xml.Name) query {
	q := a.soapAdapter.query(request, root)
	q.name, q.ofBean = cmp.Or(q.name, root.Local), true
	return q
}

func (a *beanAdapter) Operation(ctx context.Context, request *Request, root xml.Name) *wsdl.Operation {
	found, _ := a.find(ctx, a.query(request, root)) // Call will report the error
	return found.Operation
}

// methodCall returns the element that is named for the method and holds its arguments.
func methodCall(method *wsdl.Operation, body *message.Body, payload soap.Fragment) ([]byte, error) {
	if payload.Root == method.Input {
		return payload.Content, nil
	}
	b := soap.AppendAttr([]byte("<bean:"+method.Input.Local), "xmlns:bean", method.Input.Space)
	if method.Encoded {
		b = soap.AppendAttr(soap.AppendAttr(b, "xmlns:env", soap.V11.Namespace()), "env:encodingStyle", soap.Encoding11)
	}
	b = append(soap.AppendAttr(b, "xmlns:xsi", soap.SchemaInstance), '>')
	var err error
	if hasEntries(body) {
		b, err = appendArguments(b, method, body)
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

// signatureOf returns the names of a method's arguments, in their order.
func signatureOf(method *wsdl.Operation) (names []string) {
	for _, part := range method.Parts {
		names = append(names, part.Name)
	}
	// parameterOrder may also list output parts (WSDL 1.1, section 2.4.6), which are not arguments.
	order := filter(method.ParameterOrder, func(name string) bool { return slices.Contains(names, name) })
	if len(order) == len(names) {
		return order
	}
	return names
}

// appendArguments takes a map's entries by name, and a stream's by position.
func appendArguments(b []byte, method *wsdl.Operation, body *message.Body) ([]byte, error) {
	arguments, parts := slices.Clone(body.Entries), method.Parts
	var signature []string
	if method.Style == wsdl.RPC {
		signature = signatureOf(method)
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
	partOf := func(f message.Field) int { return partNamed(parts, f.Name) }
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
