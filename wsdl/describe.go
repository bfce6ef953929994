package wsdl

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"slices"
	"strings"

	"wsrgate/soap"
)

// A symbol names a top-level definition. Definitions of different kinds, such as a message and a portType, may have
// the same name (WSDL 1.1, section 2.1.1).
type symbol struct {
	kind string
	name xml.Name
}

// A describer follows references from each port to its binding, portType, messages and parts. It keeps the first error
// and carries on with nil elements, which have no children or attributes, so that no step needs a check of its own.
type describer struct {
	symbols   map[symbol]*soap.Element
	documents map[*soap.Element]*document // by root
	bindings  map[*soap.Element]Port
	err       error
}

func describe(documents []*document) ([]Port, error) {
	d := describer{
		symbols:   map[symbol]*soap.Element{},
		documents: map[*soap.Element]*document{},
		bindings:  map[*soap.Element]Port{},
	}
	var services, bindings []*soap.Element
	for _, doc := range documents {
		root := doc.root
		d.documents[root] = doc
		space := attr(root, "targetNamespace")
		for _, e := range root.ChildrenNamed(nsWSDL, "message", "portType", "binding") {
			key := symbol{e.Name().Local, xml.Name{Space: space, Local: attr(e, "name")}}
			d.symbols[key] = cmp.Or(d.symbols[key], e)
		}
		services = append(services, root.ChildrenNamed(nsWSDL, "service")...)
		bindings = append(bindings, root.ChildrenNamed(nsWSDL, "binding")...)
	}
	var ports []Port
	for _, service := range services {
		for _, e := range service.ChildrenNamed(nsWSDL, "port") {
			if port, ok := d.binding(d.definition("binding", e, "binding")); ok {
				port.Service, port.Name = attr(service, "name"), attr(e, "name")
				port.Address = attr(cmp.Or(e.Child(nsSOAP11, "address"), e.Child(nsSOAP12, "address")), "location")
				ports = append(ports, port)
			}
		}
	}
	if len(services) == 0 {
		for _, e := range bindings {
			if port, ok := d.binding(e); ok {
				ports = append(ports, port)
			}
		}
	}
	if d.err == nil && len(ports) == 0 {
		return nil, fmt.Errorf("%s describes no SOAP port or binding", documents[0])
	}
	return ports, d.err
}

func (d *describer) fail(e *soap.Element, format string, args ...any) {
	if d.err != nil {
		return
	}
	place := ""
	for ; d.documents[e] == nil; e = e.Parent() {
		place = strings.TrimSpace(fmt.Sprintf("%s %.80s", e.Name().Local, attr(e, "name"))) + ": " + place
	}
	d.err = fmt.Errorf("%s: %s%s", d.documents[e], place, fmt.Sprintf(format, args...))
}

// qname resolves an attribute that holds a QName. The result is zero if the attribute is absent.
func (d *describer) qname(e *soap.Element, key string) xml.Name {
	value := attr(e, key)
	if value == "" {
		return xml.Name{}
	}
	name := e.Resolve(value)
	if name.Space == "" && strings.Contains(value, ":") {
		d.fail(e, "the prefix of %.80q is not declared", value)
	}
	return name
}

// definition returns what the attribute key of e refers to.
func (d *describer) definition(kind string, e *soap.Element, key string) *soap.Element {
	name := d.qname(e, key)
	found := d.symbols[symbol{kind, name}]
	if found == nil {
		d.fail(e, "the %s {%.80s}%.80s is not defined", kind, name.Space, name.Local)
	}
	return found
}

// binding returns a port with no address, and whether e binds to SOAP at all.
func (d *describer) binding(e *soap.Element) (Port, bool) {
	if port, ok := d.bindings[e]; ok {
		return port, true
	}
	extension := cmp.Or(e.Child(nsSOAP11, "binding"), e.Child(nsSOAP12, "binding"))
	if extension == nil {
		return Port{}, false
	}
	port, nsSOAP := Port{Name: attr(e, "name")}, extension.Name().Space
	if nsSOAP == nsSOAP12 {
		port.Version = soap.V12
	}
	abstract := map[string][]*soap.Element{}
	for _, o := range d.definition("portType", e, "type").ChildrenNamed(nsWSDL, "operation") {
		abstract[attr(o, "name")] = append(abstract[attr(o, "name")], o)
	}
	for _, bound := range e.ChildrenNamed(nsWSDL, "operation") {
		candidates := abstract[attr(bound, "name")]
		if len(candidates) == 0 {
			d.fail(bound, "the portType has no such operation")
			break
		}
		// Overloaded operations differ in the names of their inputs (WSDL 1.1, section 2.5).
		i := slices.IndexFunc(candidates, func(o *soap.Element) bool { return inputName(o) == inputName(bound) })
		if o := candidates[max(i, 0)]; startsWithInput(o) {
			port.Operations = append(port.Operations, d.operation(o, bound, nsSOAP, attr(extension, "style")))
		}
	}
	d.bindings[e] = port
	return port, true
}

func inputName(operation *soap.Element) string {
	return attr(operation.Child(nsWSDL, "input"), "name")
}

// startsWithInput reports whether a client can call the operation. It is false for notification and solicit-response
// operations, which the service starts (WSDL 1.1, section 2.4).
func startsWithInput(operation *soap.Element) bool {
	messages := operation.ChildrenNamed(nsWSDL, "input", "output")
	return len(messages) > 0 && messages[0].Name().Local == "input"
}

func (d *describer) operation(abstract, bound *soap.Element, nsSOAP, defaultStyle string) Operation {
	extension := bound.Child(nsSOAP, "operation")
	o := Operation{
		Name:   attr(abstract, "name"),
		Action: attr(extension, "soapAction"),
		Style:  Document,
		OneWay: abstract.Child(nsWSDL, "output") == nil,
	}
	o.ResponseAction = responseAction(abstract)
	o.ParameterOrder = slices.Collect(strings.FieldsSeq(attr(abstract, "parameterOrder")))
	body, parts := d.body(d.definition("message", abstract.Child(nsWSDL, "input"), "message"), bound.Child(nsWSDL, "input"), nsSOAP)
	o.Parts, o.Encoded = parts, attr(body, "use") == "encoded"
	if cmp.Or(attr(extension, "style"), defaultStyle) == string(RPC) {
		space := cmp.Or(attr(body, "namespace"), attr(abstract.Parent().Parent(), "targetNamespace"))
		o.Style, o.Input = RPC, xml.Name{Space: space, Local: o.Name}
	} else if len(parts) > 0 {
		o.Input = parts[0].root()
	}
	for _, fault := range abstract.ChildrenNamed(nsWSDL, "fault") {
		for _, part := range d.parts(d.definition("message", fault, "message")) {
			o.Faults = append(o.Faults, part.root())
		}
	}
	return o
}

// responseAction returns an output's explicit action, or else the default (WS-Addressing 1.0 Metadata, section 4.4).
func responseAction(operation *soap.Element) string {
	output := operation.Child(nsWSDL, "output")
	if output == nil {
		return ""
	}
	for _, a := range output.Attrs() {
		// The attribute has had three namespaces over the years, so any is accepted.
		if a.Name.Local == "Action" && a.Name.Space != "" {
			return strings.TrimSpace(a.Value)
		}
	}
	portType := operation.Parent()
	space, delimiter := attr(portType.Parent(), "targetNamespace"), "/"
	if strings.HasPrefix(strings.ToLower(space), "urn:") {
		delimiter = ":"
	}
	name := cmp.Or(attr(output, "name"), attr(operation, "name")+"Response")
	return strings.Join([]string{strings.TrimSuffix(space, "/"), attr(portType, "name"), name}, delimiter)
}

// body returns the soap:body of a bound input, and the parts that it carries (WSDL 1.1, section 3.5). Those are the
// parts that it lists or, if it has no list, all that are not bound to a header or an attachment.
func (d *describer) body(message, input *soap.Element, nsSOAP string) (*soap.Element, []Part) {
	var body *soap.Element
	elsewhere := map[string]bool{}
	for _, holder := range append(input.Child(nsMIME, "multipartRelated").ChildrenNamed(nsMIME, "part"), input) {
		body = cmp.Or(body, holder.Child(nsSOAP, "body"))
		for _, content := range holder.ChildrenNamed(nsMIME, "content") {
			elsewhere[attr(content, "part")] = true
		}
		for _, header := range holder.ChildrenNamed(nsSOAP, "header") {
			if d.definition("message", header, "message") == message {
				elsewhere[attr(header, "part")] = true
			}
		}
	}
	names, listed := strings.Fields(body.Attr("parts")), body.HasAttr("parts")
	var parts []Part
	for _, p := range d.parts(message) {
		if slices.Contains(names, p.Name) || !listed && !elsewhere[p.Name] {
			parts = append(parts, p)
		}
	}
	return body, parts
}

func (d *describer) parts(message *soap.Element) []Part {
	var parts []Part
	for _, e := range message.ChildrenNamed(nsWSDL, "part") {
		parts = append(parts, Part{Name: attr(e, "name"), Element: d.qname(e, "element"), Type: d.qname(e, "type")})
	}
	return parts
}

func (p Part) root() xml.Name { return cmp.Or(p.Element, xml.Name{Local: p.Name}) }
