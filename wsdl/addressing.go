package wsdl

import (
	"cmp"
	"slices"
	"strings"

	"wsrgate/soap"
)

// This file reads what a service's WSDL says of WS-Addressing: whether to use it, and each message's action
// (WS-Addressing 1.0 Metadata, sections 3.1 and 4.4).

// requestAction returns an input's explicit action, or else the operation's soapAction, or else the default.
func requestAction(operation *soap.Element, soapAction string) string {
	input, name := operation.Child(nsWSDL, "input"), attr(operation, "name")
	if operation.Child(nsWSDL, "output") != nil {
		name += "Request"
	}
	return cmp.Or(explicitAction(input), soapAction, defaultAction(operation.Parent(), cmp.Or(attr(input, "name"), name)))
}

func responseAction(operation *soap.Element) string {
	output := operation.Child(nsWSDL, "output")
	if output == nil {
		return ""
	}
	name := cmp.Or(attr(output, "name"), attr(operation, "name")+"Response")
	return cmp.Or(explicitAction(output), defaultAction(operation.Parent(), name))
}

func faultAction(fault *soap.Element) string {
	operation := fault.Parent()
	return cmp.Or(explicitAction(fault), defaultAction(operation.Parent(), attr(operation, "name"), "Fault", attr(fault, "name")))
}

func explicitAction(message *soap.Element) string { return qualifiedAttr(message, "Action") }

func defaultAction(portType *soap.Element, names ...string) string {
	space, delimiter := attr(portType.Parent(), "targetNamespace"), "/"
	if strings.HasPrefix(strings.ToLower(space), "urn:") {
		delimiter = ":"
	}
	return strings.Join(append([]string{strings.TrimSuffix(space, "/"), attr(portType, "name")}, names...), delimiter)
}

// qualifiedAttr returns an attribute that has any namespace. Those of WS-Addressing and WS-Policy have each had several
// over the years.
func qualifiedAttr(e *soap.Element, local string) string {
	for _, a := range e.Attrs() {
		if a.Name.Local == local && a.Name.Space != "" {
			return strings.TrimSpace(a.Value)
		}
	}
	return ""
}

// policies has a description's top-level policies, by the URIs that refer to them.
type policies map[string]*soap.Element

func indexPolicies(documents []*document) policies {
	p := policies{}
	for _, doc := range documents {
		for e := range doc.root.Children() {
			if e.Name().Local == "Policy" {
				p["#"+qualifiedAttr(e, "Id")], p[attr(e, "Name")] = e, e
			}
		}
	}
	delete(p, "")
	return p
}

// addressing returns the namespace of the WS-Addressing version that a binding or a port asks for, or "".
func (p policies) addressing(subject *soap.Element) string {
	pending := []*soap.Element{subject}
	follow := func(uri string) {
		if policy := p[uri]; policy != nil && !slices.Contains(pending, policy) {
			pending = append(pending, policy)
		}
	}
	for uri := range strings.FieldsSeq(qualifiedAttr(subject, "PolicyURIs")) {
		follow(uri)
	}
	for i := 0; i < len(pending); i++ {
		for e := range pending[i].Children() {
			switch name := e.Name(); name.Local {
			case "Policy", "ExactlyOne", "All":
				pending = append(pending, e)
			case "PolicyReference":
				follow(attr(e, "URI"))
			case "Addressing", "UsingAddressing":
				if isOptional(e) {
					continue
				}
				if strings.HasPrefix(name.Space, soap.Addressing2004) {
					return soap.Addressing2004
				}
				return soap.Addressing10
			}
		}
	}
	return ""
}

func isOptional(assertion *soap.Element) bool {
	optional, required := qualifiedAttr(assertion, "Optional"), qualifiedAttr(assertion, "required")
	return optional == "true" || optional == "1" || required == "false" || required == "0"
}
