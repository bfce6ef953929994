package wsdl

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"slices"
	"strings"

	"github.com/beevik/etree"

	"wsrgate/soap"
)

// A symbol names a top-level definition. Each kind has names of its own.
type symbol struct {
	kind string
	name xml.Name
}

// A describer follows names from ports down to parts. It keeps the first
// error and goes on with nil elements, which have no children or attributes.
type describer struct {
	symbols   map[symbol]*etree.Element
	documents map[*etree.Element]*document // by root
	bindings  map[*etree.Element]Port
	err       error
}

func describe(documents []*document) ([]Port, error) {
	d := describer{
		symbols:   map[symbol]*etree.Element{},
		documents: map[*etree.Element]*document{},
		bindings:  map[*etree.Element]Port{},
	}
	var services, bindings []*etree.Element
	for _, doc := range documents {
		root := doc.tree.Root()
		d.documents[root] = doc
		space := attr(root, "targetNamespace")
		for _, e := range children(root, nsWSDL, "message", "portType", "binding") {
			key := symbol{e.Tag, xml.Name{Space: space, Local: attr(e, "name")}}
			d.symbols[key] = cmp.Or(d.symbols[key], e)
		}
		services = append(services, children(root, nsWSDL, "service")...)
		bindings = append(bindings, children(root, nsWSDL, "binding")...)
	}
	var ports []Port
	for _, service := range services {
		for _, e := range children(service, nsWSDL, "port") {
			if port, ok := d.binding(d.definition("binding", e, "binding")); ok {
				port.Service, port.Name = attr(service, "name"), attr(e, "name")
				port.Address = attr(cmp.Or(child(e, nsSOAP11, "address"), child(e, nsSOAP12, "address")), "location")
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

func (d *describer) fail(e *etree.Element, format string, args ...any) {
	if d.err != nil {
		return
	}
	place := ""
	for ; d.documents[e] == nil; e = e.Parent() {
		place = strings.TrimSpace(fmt.Sprintf("%s %.80s", e.Tag, attr(e, "name"))) + ": " + place
	}
	d.err = fmt.Errorf("%s: %s%s", d.documents[e], place, fmt.Sprintf(format, args...))
}

func (d *describer) qname(e *etree.Element, key string) xml.Name {
	name, ok := qname(e, key)
	if !ok {
		d.fail(e, "the prefix of %.80q is not declared", attr(e, key))
	}
	return name
}

// definition returns what the attribute key of e refers to.
func (d *describer) definition(kind string, e *etree.Element, key string) *etree.Element {
	name := d.qname(e, key)
	found := d.symbols[symbol{kind, name}]
	if found == nil {
		d.fail(e, "the %s {%.80s}%.80s is not defined", kind, name.Space, name.Local)
	}
	return found
}

// binding returns a port with no address, and whether e binds to SOAP at all.
func (d *describer) binding(e *etree.Element) (Port, bool) {
	if port, ok := d.bindings[e]; ok {
		return port, true
	}
	extension := cmp.Or(child(e, nsSOAP11, "binding"), child(e, nsSOAP12, "binding"))
	if extension == nil {
		return Port{}, false
	}
	port, nsSOAP := Port{Name: attr(e, "name")}, extension.NamespaceURI()
	if nsSOAP == nsSOAP12 {
		port.Version = soap.V12
	}
	abstract := map[string][]*etree.Element{}
	for _, o := range children(d.definition("portType", e, "type"), nsWSDL, "operation") {
		abstract[attr(o, "name")] = append(abstract[attr(o, "name")], o)
	}
	for _, bound := range children(e, nsWSDL, "operation") {
		candidates := abstract[attr(bound, "name")]
		if len(candidates) == 0 {
			d.fail(bound, "the portType has no such operation")
			break
		}
		// Overloaded operations differ in the names of their inputs (WSDL 1.1, section 2.5).
		i := slices.IndexFunc(candidates, func(o *etree.Element) bool { return inputName(o) == inputName(bound) })
		if o := candidates[max(i, 0)]; takesCalls(o) {
			port.Operations = append(port.Operations, d.operation(o, bound, nsSOAP, attr(extension, "style")))
		}
	}
	d.bindings[e] = port
	return port, true
}

func inputName(operation *etree.Element) string {
	return attr(child(operation, nsWSDL, "input"), "name")
}

// takesCalls is false of notification and solicit-response, which the service starts.
func takesCalls(operation *etree.Element) bool {
	messages := children(operation, nsWSDL, "input", "output")
	return len(messages) > 0 && messages[0].Tag == "input"
}

func (d *describer) operation(abstract, bound *etree.Element, nsSOAP, defaultStyle string) Operation {
	extension := child(bound, nsSOAP, "operation")
	o := Operation{
		Name:   attr(abstract, "name"),
		Action: attr(extension, "soapAction"),
		Style:  Document,
		OneWay: child(abstract, nsWSDL, "output") == nil,
	}
	o.ResponseAction = responseAction(abstract)
	o.ParameterOrder = slices.Collect(strings.FieldsSeq(attr(abstract, "parameterOrder")))
	body, parts := d.body(d.definition("message", child(abstract, nsWSDL, "input"), "message"), child(bound, nsWSDL, "input"), nsSOAP)
	o.Parts, o.Encoded = parts, attr(body, "use") == "encoded"
	if cmp.Or(attr(extension, "style"), defaultStyle) == string(RPC) {
		space := cmp.Or(attr(body, "namespace"), attr(abstract.Parent().Parent(), "targetNamespace"))
		o.Style, o.Input = RPC, xml.Name{Space: space, Local: o.Name}
	} else if len(parts) > 0 {
		o.Input = parts[0].root()
	}
	for _, fault := range children(abstract, nsWSDL, "fault") {
		for _, part := range d.parts(d.definition("message", fault, "message")) {
			o.Faults = append(o.Faults, part.root())
		}
	}
	return o
}

// responseAction returns an output's explicit action, or else the default (WS-Addressing 1.0 Metadata, section 4.4).
func responseAction(operation *etree.Element) string {
	output := child(operation, nsWSDL, "output")
	if output == nil {
		return ""
	}
	for _, a := range output.Attr {
		if a.Key == "Action" && a.Space != "" { // it has had three namespaces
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

// body returns the soap:body of a bound input, and the parts that it carries:
// those it lists, or else all that no header or attachment takes.
func (d *describer) body(message, input *etree.Element, nsSOAP string) (*etree.Element, []Part) {
	var body *etree.Element
	elsewhere := map[string]bool{}
	for _, holder := range append(children(child(input, nsMIME, "multipartRelated"), nsMIME, "part"), input) {
		body = cmp.Or(body, child(holder, nsSOAP, "body"))
		for _, content := range children(holder, nsMIME, "content") {
			elsewhere[attr(content, "part")] = true
		}
		for _, header := range children(holder, nsSOAP, "header") {
			if d.definition("message", header, "message") == message {
				elsewhere[attr(header, "part")] = true
			}
		}
	}
	list, listed := lookupAttr(body, "", "parts")
	names := strings.Fields(list)
	var parts []Part
	for _, p := range d.parts(message) {
		if slices.Contains(names, p.Name) || !listed && !elsewhere[p.Name] {
			parts = append(parts, p)
		}
	}
	return body, parts
}

func (d *describer) parts(message *etree.Element) []Part {
	var parts []Part
	for _, e := range children(message, nsWSDL, "part") {
		parts = append(parts, Part{Name: attr(e, "name"), Element: d.qname(e, "element"), Type: d.qname(e, "type")})
	}
	return parts
}

func (p Part) root() xml.Name { return cmp.Or(p.Element, xml.Name{Local: p.Name}) }
