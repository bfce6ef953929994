// Package wsdl reads a service's WSDL 1.1, rewrites it to be served under
// another address, and generates the gateway's own.
//
// A flaw costs a description only what depends on it. An import that cannot be fetched, or a reference to something that
// is not defined, leaves out that port, operation or fault, and is listed in Flaws with the document in which it
// stands. It is an error only if nothing is left to call.
package wsdl

import (
	"cmp"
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
	// Flaws say what could not be read, and what has been left out.
	Flaws []error
	// Incomplete is set if something has been left out and an imported WSDL could not be read, so that a later Read may
	// find more. It is that import's error.
	Incomplete error

	documents []*document // the root first
	// advertised has the only ports that Rewrite keeps, or is nil if it keeps all.
	advertised []Port
}

// A Port is a SOAP binding at an address.
type Port struct {
	Service string
	Name    string
	Address string
	Version soap.Version
	// PortType is the interface, which several ports may share.
	PortType xml.Name
	// Addressing is the namespace of the WS-Addressing version that the port asks for, or "".
	Addressing string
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
	// RequestAction is the wsa:Action of the request, and ResponseAction that of the response if there is one.
	RequestAction, ResponseAction string
	Style                         Style
	Encoded                       bool // use="encoded"
	OneWay                        bool
	// Input is the first child of the request's Body, or zero if it has none.
	Input xml.Name
	// Parts are those in the request's Body, in their order on the wire.
	Parts []Part
	// ParameterOrder names parts in the order of the method's signature, if the WSDL gives it.
	ParameterOrder []string
	Faults         []Fault
}

// A Fault is one that an operation declares.
type Fault struct {
	// Element is the detail's. A part that has a type rather than an element gives its own name, with no namespace.
	Element xml.Name
	// Types are the detail's type and those derived from it, unless it is one of XML Schema's own.
	Types []xml.Name
	// Action is the fault's wsa:Action.
	Action string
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
	l, err := load(ctx, client, location)
	if err != nil {
		return nil, err
	}
	ports, flaws := describe(l.documents)
	d := &Description{Ports: ports, Flaws: slices.Concat(l.flaws, flaws), documents: l.documents}
	if len(flaws) > 0 {
		d.Incomplete = l.unreadWSDL
	}
	switch {
	case len(flaws) > 0 && !slices.ContainsFunc(ports, func(p Port) bool { return len(p.Operations) > 0 }):
		return nil, cmp.Or(d.Incomplete, flaws[0])
	case len(ports) == 0:
		return nil, cmp.Or(l.unreadWSDL, fmt.Errorf("%s describes no SOAP port or binding", l.documents[0]))
	}
	return d, nil
}

// Advertising returns a description whose served documents have no ports but these.
func (d *Description) Advertising(ports []Port) *Description {
	narrowed := *d
	narrowed.advertised = ports
	return &narrowed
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

// Declared returns the operation's declaration of a fault that was read, or nil. A fault is known by the name of a
// detail entry or by its xsi:type. Axis gives every fault's part the same name, so a name that was declared with no
// namespace counts for least. It matches in any namespace.
func (o *Operation) Declared(f *soap.Fault) *Fault {
	isSent := func(t xml.Name) bool { return slices.Contains(f.DetailTypes, t) }
	for _, matches := range []func(Fault) bool{
		func(d Fault) bool { return d.Element.Space != "" && slices.Contains(f.Detail, d.Element) },
		func(d Fault) bool { return len(d.Types) > 0 && isSent(d.Types[0]) },
		func(d Fault) bool { return slices.ContainsFunc(d.Types, isSent) },
		func(d Fault) bool {
			return slices.ContainsFunc(f.Detail, func(e xml.Name) bool { return d.Element == xml.Name{Local: e.Local} })
		},
	} {
		if i := slices.IndexFunc(o.Faults, matches); i >= 0 {
			return &o.Faults[i]
		}
	}
	return nil
}
