// Package wsdl reads a service's WSDL 1.1, rewrites it to be served under
// another address, and generates the gateway's own.
//
// A description is read whole or not at all. An import that cannot be fetched, or a reference to something that is not
// defined, is an error that names the document in which it stands.
package wsdl

import (
	"context"
	"encoding/xml"
	"fmt"
	"net/http"
	"slices"

	"wsrgate/soap"
)

// A Description is a WSDL with all that it imports. It never changes after
// Read, and is safe for concurrent use.
type Description struct {
	// Ports are the SOAP ports in document order, and there is at least one. If
	// no service is defined, each SOAP binding stands as a port with no address.
	Ports []Port

	documents []*document // the root first
}

// A Port is a SOAP binding at an address.
type Port struct {
	Service    string
	Name       string
	Address    string
	Version    soap.Version
	Operations []Operation
}

// A Style says how an operation's parts are laid out in the SOAP Body.
type Style string

// The styles of WSDL 1.1, section 3.5.
const (
	Document Style = "document"
	RPC      Style = "rpc"
)

// An Operation is one call that a port takes.
type Operation struct {
	Name   string
	Action string // unquoted, and often empty
	// ResponseAction is the wsa:Action of the response, if there is one.
	ResponseAction string
	Style          Style
	Encoded        bool // use="encoded"
	OneWay         bool
	// Input is the first child of the request's Body, or zero if it has none.
	Input xml.Name
	// Parts are those in the request's Body, in their order on the wire.
	Parts []Part
	// ParameterOrder names parts in the order of the method's signature, if the WSDL gives it.
	ParameterOrder []string
	// Faults are the declared detail elements. A part that has a type rather
	// than an element gives its own name, with no namespace.
	Faults []xml.Name
}

// A Part of a message has either an Element or a Type.
type Part struct {
	Name    string
	Element xml.Name
	Type    xml.Name
}

// Read loads the WSDL at location, which is a file's path or a file, http or
// https URL, and all that it imports. The client fetches what is remote.
func Read(ctx context.Context, client *http.Client, location string) (*Description, error) {
	documents, err := load(ctx, client, location)
	if err != nil {
		return nil, err
	}
	ports, err := describe(documents)
	if err != nil {
		return nil, err
	}
	return &Description{Ports: ports, documents: documents}, nil
}

// Port returns the named port, or the first if name is empty.
func (d *Description) Port(name string) (*Port, error) {
	var names []string
	for i := range d.Ports {
		if name == "" || d.Ports[i].Name == name {
			return &d.Ports[i], nil
		}
		names = append(names, d.Ports[i].Name)
	}
	return nil, fmt.Errorf("the WSDL has no SOAP port %.80q, only %q", name, names)
}

// Operation returns the first operation with the given name, or nil.
func (p *Port) Operation(name string) *Operation {
	for i := range p.Operations {
		if p.Operations[i].Name == name {
			return &p.Operations[i]
		}
	}
	return nil
}

// OperationFor returns the operation that takes a payload with the given root,
// or nil. Where several do, action picks one; failing that it is the first.
func (p *Port) OperationFor(root xml.Name, action string) *Operation {
	var first *Operation
	for i := range p.Operations {
		switch o := &p.Operations[i]; {
		case o.Input != root:
		case o.Action == action:
			return o
		case first == nil:
			first = o
		}
	}
	return first
}

// Declares reports whether a fault with this detail element is one of the
// operation's own. A fault declared with no namespace matches in any.
func (o *Operation) Declares(detail xml.Name) bool {
	return slices.Contains(o.Faults, detail) || slices.Contains(o.Faults, xml.Name{Local: detail.Local})
}
