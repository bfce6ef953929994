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

// A describer follows references from each port to its binding, portType, messages and parts. After a flaw it carries
// on with nil elements, which have no children or attributes, so that no step needs a check of its own.
type describer struct {
	symbols   map[symbol]*soap.Element
	documents map[*soap.Element]*document // by root
	bindings  map[*soap.Element]Port
	policies  policies
	types     typeIndex
	flaws     []error
}

// describe returns the ports, and an error for each thing that it had to leave out.
func describe(documents []*document) ([]Port, []error) {
	d := describer{
		symbols:   map[symbol]*soap.Element{},
		documents: map[*soap.Element]*document{},
		bindings:  map[*soap.Element]Port{},
		policies:  indexPolicies(documents),
		types:     indexTypes(documents),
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
				port.Addressing = cmp.Or(d.policies.addressing(e), port.Addressing)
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
	return ports, d.flaws
}

func (d *describer) fail(e *soap.Element, format string, args ...any) {
	place := ""
	for ; d.documents[e] == nil; e = e.Parent() {
		place = strings.TrimSpace(fmt.Sprintf("%s %.80s", e.Name().Local, attr(e, "name"))) + ": " + place
	}
	d.flaws = append(d.flaws, fmt.Errorf("%s: %s%s", d.documents[e], place, fmt.Sprintf(format, args...)))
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
	before := len(d.flaws)
	name := d.qname(e, key)
	found := d.symbols[symbol{kind, name}]
	if found == nil && len(d.flaws) == before {
		d.fail(e, "the %s {%.80s}%.80s is not defined", kind, name.Space, name.Local)
	}
	return found
}

// binding returns a port with no address, and whether e binds a portType to SOAP at all.
func (d *describer) binding(e *soap.Element) (Port, bool) {
	if port, ok := d.bindings[e]; ok {
		return port, true
	}
	extension := cmp.Or(e.Child(nsSOAP11, "binding"), e.Child(nsSOAP12, "binding"))
	if extension == nil {
		return Port{}, false
	}
	portType := d.definition("portType", e, "type")
	if portType == nil {
		return Port{}, false
	}
	port := Port{Name: attr(e, "name"), PortType: e.Resolve(attr(e, "type")), Addressing: d.policies.addressing(e)}
	nsSOAP := extension.Name().Space
	if nsSOAP == nsSOAP12 {
		port.Version = soap.V12
	}
	abstract := map[string][]*soap.Element{}
	for _, o := range portType.ChildrenNamed(nsWSDL, "operation") {
		abstract[attr(o, "name")] = append(abstract[attr(o, "name")], o)
	}
	seen := map[string]int{}
	for _, bound := range e.ChildrenNamed(nsWSDL, "operation") {
		name := attr(bound, "name")
		candidates, nth := abstract[name], seen[name]
		seen[name]++
		if len(candidates) == 0 {
			d.fail(bound, "the portType has no such operation")
			continue
		}
		// Overloaded operations differ in the names of their inputs (WSDL 1.1, section 2.5). Tools that leave those
		// names out bind the operations in the portType's order.
		matches := func(o *soap.Element) bool { return inputName(o) == inputName(bound) }
		i := slices.IndexFunc(candidates, matches)
		if i < 0 || slices.ContainsFunc(candidates[i+1:], matches) {
			i = min(nth, len(candidates)-1)
		}
		if !startsWithInput(candidates[i]) {
			continue
		}
		if o, ok := d.operation(candidates[i], bound, nsSOAP, attr(extension, "style")); ok {
			port.Operations = append(port.Operations, o)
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

// operation returns an operation, and whether the Body of its request is known.
func (d *describer) operation(abstract, bound *soap.Element, nsSOAP, defaultStyle string) (Operation, bool) {
	before := len(d.flaws)
	message := d.definition("message", abstract.Child(nsWSDL, "input"), "message")
	allParts := d.parts(message)
	if len(d.flaws) > before {
		return Operation{}, false
	}
	extension := bound.Child(nsSOAP, "operation")
	o := Operation{
		Name:   attr(abstract, "name"),
		Action: attr(extension, "soapAction"),
		Style:  Document,
		OneWay: abstract.Child(nsWSDL, "output") == nil,
	}
	o.RequestAction, o.ResponseAction = requestAction(abstract, o.Action), responseAction(abstract)
	o.ParameterOrder = slices.Collect(strings.FieldsSeq(attr(abstract, "parameterOrder")))
	body, parts := d.body(message, allParts, bound.Child(nsWSDL, "input"), nsSOAP)
	o.Parts, o.Encoded = parts, attr(body, "use") == "encoded"
	if cmp.Or(attr(extension, "style"), defaultStyle) == string(RPC) {
		space := cmp.Or(attr(body, "namespace"), attr(abstract.Parent().Parent(), "targetNamespace"))
		o.Style, o.Input = RPC, xml.Name{Space: space, Local: o.Name}
	} else if len(parts) > 0 {
		o.Input = parts[0].root()
	}
	for _, fault := range abstract.ChildrenNamed(nsWSDL, "fault") {
		for _, part := range d.parts(d.definition("message", fault, "message")) {
			o.Faults = append(o.Faults, Fault{Element: part.root(), Types: d.types.of(part), Action: faultAction(fault)})
		}
	}
	return o, true
}

// body returns the soap:body of a bound input, and the parts that it carries (WSDL 1.1, section 3.5). Those are the
// parts that it lists or, if it has no list, all that are not bound to a header or an attachment.
func (d *describer) body(message *soap.Element, all []Part, input *soap.Element, nsSOAP string) (*soap.Element, []Part) {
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
	for _, p := range all {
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
