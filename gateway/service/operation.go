package service

import (
	"encoding/xml"
	"errors"
	"fmt"
	"slices"
	"strings"

	"wsrgate/gateway/internal/soapmap"
	"wsrgate/soap"
	"wsrgate/store/message"
	"wsrgate/wsdl"
)

// A portOperation is an operation at one of a WSDL's ports.
type portOperation struct {
	*wsdl.Operation
	port *wsdl.Port
}

func operationsOf(ports []wsdl.Port) (all []portOperation) {
	for i := range ports {
		for j := range ports[i].Operations {
			all = append(all, portOperation{&ports[i].Operations[j], &ports[i]})
		}
	}
	return all
}

func (o portOperation) String() string {
	var parts []string
	for _, p := range o.Parts {
		parts = append(parts, p.Name)
	}
	return fmt.Sprintf("%s(%s) of the port %s with the action %q", o.Name, strings.Join(parts, ", "), o.port.Name, o.Action)
}

// A query is all that a request says about its operation.
type query struct {
	name   string   // empty if the request names none
	root   xml.Name // of the payload
	action string
	body   *message.Body
	// ofBean is set if name is a bean's method, whose call is yet to be written.
	ofBean bool
}

// errNoOperation marks the refusal of a request that no operation takes.
var errNoOperation = errors.New("no operation")

// choose returns the one operation that a request is for. It never guesses: if several are left that would be called
// differently, the request is refused.
func (q query) choose(all []portOperation) (portOperation, error) {
	found, err := q.candidates(all)
	if err != nil {
		return portOperation{}, err
	}
	found = narrow(found, func(o portOperation) bool { return o.Input == q.root })
	if q.action != "" {
		found = narrow(found, func(o portOperation) bool { return o.Action == q.action || o.RequestAction == q.action })
	}
	if len(found) > 1 {
		found = q.narrowOverloads(found)
	}
	if q.action == "" {
		found = narrow(found, func(o portOperation) bool { return o.Action == "" })
	}
	// Of ports with the same interface, the first is called.
	found = filter(found, func(o portOperation) bool {
		return o.port == found[0].port || o.port.PortType != found[0].port.PortType
	})
	if len(found) == 1 {
		return found[0], nil
	}
	// Where every choice gives the same request, it is the service that chooses, and it may raise a fault of any of them.
	merged := *found[0].Operation
	for _, o := range found[1:] {
		if !q.isSameCall(found[0], o) {
			return portOperation{}, Unfitf("it fits both %v and %v: tell them apart by its SOAP action, by the property %s or by its arguments",
				found[0], o, message.PropOperationName)
		}
		merged.Faults = slices.Concat(merged.Faults, o.Faults)
	}
	return portOperation{&merged, found[0].port}, nil
}

func (q query) candidates(all []portOperation) ([]portOperation, error) {
	found := filter(all, func(o portOperation) bool {
		if q.name != "" {
			return o.Name == q.name
		}
		// Clients disagree on the namespace of an rpc wrapper, and some give it none.
		return o.Input == q.root || o.Style == wsdl.RPC && q.root == xml.Name{Local: o.Name}
	})
	switch {
	case len(found) > 0:
		return found, nil
	case q.ofBean:
		return nil, Unfitf("the bean has no method %.100q, since its WSDL has %w of that name", q.name, errNoOperation)
	case q.name != "":
		return nil, Unfitf("the service's WSDL has %w %.100q", errNoOperation, q.name)
	}
	return nil, Unfitf("%w of the service's WSDL takes <%.100s> in the namespace %.200q", errNoOperation, q.root.Local, q.root.Space)
}

func (q query) isSameCall(a, b portOperation) bool {
	if q.ofBean && (a.Input != b.Input || a.Encoded != b.Encoded || hasEntries(q.body) && !slices.Equal(a.Parts, b.Parts)) {
		return false
	}
	return a.port.Address == b.port.Address && a.port.Version == b.port.Version && a.port.Addressing == b.port.Addressing &&
		a.Action == b.Action && a.OneWay == b.OneWay && (a.port.Addressing == "" || a.RequestAction == b.RequestAction)
}

// narrowOverloads tells rpc operations apart by the number of their arguments, then by their names, and then by their types.
func (q query) narrowOverloads(found []portOperation) []portOperation {
	if !slices.ContainsFunc(found, func(o portOperation) bool { return o.Style == wsdl.RPC }) {
		return found
	}
	arguments, ok := argumentsOf(q.body)
	if !ok {
		return found
	}
	found = narrow(found, func(o portOperation) bool { return len(o.Parts) == len(arguments) })
	found = narrow(found, func(o portOperation) bool {
		return !slices.ContainsFunc(arguments, func(a argument) bool { return partNamed(o.Parts, a.name) < 0 })
	})
	return narrow(found, func(o portOperation) bool {
		names := signatureOf(o.Operation)
		for i, a := range arguments {
			at := partNamed(o.Parts, a.name)
			if at < 0 && i < len(names) {
				at = partNamed(o.Parts, names[i])
			}
			if at < 0 || a.typeName != "" && a.typeName != o.Parts[at].Type.Local {
				return false
			}
		}
		return true
	})
}

func partNamed(parts []wsdl.Part, name string) int {
	return slices.IndexFunc(parts, func(p wsdl.Part) bool { return p.Name == name })
}

// An argument has a name and the local name of its XML Schema type. Either is empty if the request does not say.
type argument struct{ name, typeName string }

// argumentsOf returns the entries of a map or a stream, or the children of an XML payload's root, if they can be read.
func argumentsOf(b *message.Body) (arguments []argument, ok bool) {
	if hasEntries(b) || b.BodyType == message.None {
		for _, entry := range b.Entries {
			arguments = append(arguments, argument{entry.Name, schemaTypeOf(entry.Value.Kind())})
		}
		return arguments, true
	}
	payload, err := soapmap.AsXML(b)
	if err != nil {
		return nil, false
	}
	roots, err := soap.ParseElements(payload.Content)
	if err != nil {
		return nil, false
	}
	for e := range roots[0].Children() {
		arguments = append(arguments, argument{e.Name().Local, e.Resolve(e.AttrIn(soap.SchemaInstance, "type")).Local})
	}
	return arguments, true
}

func hasEntries(b *message.Body) bool {
	return b.BodyType == message.Map || b.BodyType == message.Stream
}

func schemaTypeOf(k message.Kind) string {
	switch k {
	case message.KindNull:
		return ""
	case message.KindBytes:
		return "base64Binary"
	case message.KindChar:
		return "string"
	}
	return k.String() // JMS and XML Schema have the same names for the rest
}

// filter returns a new list of the items that pass a test.
func filter[T any](list []T, passes func(T) bool) (passed []T) {
	for _, item := range list {
		if passes(item) {
			passed = append(passed, item)
		}
	}
	return passed
}

// narrow is filter, but returns the whole list if no item passes.
func narrow[T any](list []T, passes func(T) bool) []T {
	if passed := filter(list, passes); len(passed) > 0 {
		return passed
	}
	return list
}
