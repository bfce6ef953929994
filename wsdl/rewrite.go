package wsdl

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/beevik/etree"

	"wsrgate/soap"
)

// ContentType is that of every document from this package.
const ContentType = "text/xml; charset=utf-8"

// ErrNoDocument says that a query names none of a description's documents.
var ErrNoDocument = errors.New("no such WSDL or schema document")

// Requested reports whether a URL's raw query asks for a WSDL or a schema, in any letter case.
func Requested(query string) bool {
	document, _ := splitQuery(query)
	key, _, _ := strings.Cut(document, "=")
	return key == "wsdl" || key == "xsd"
}

// Rewrite returns the document that a raw query names, as it is to be served
// at address: "wsdl" is the root, and its imports become address?wsdl=N and
// address?xsd=N. Every port is at address. With "&ws-rm", every binding has the WS-RM policy.
func (d *Description) Rewrite(address, query string) ([]byte, error) {
	query, reliable := splitQuery(query)
	for _, doc := range d.documents {
		if doc.query() == query {
			return doc.rewrite(address, reliable, d.advertises)
		}
	}
	return nil, ErrNoDocument
}

func (d *Description) advertises(service, port *soap.Element) bool {
	return d.advertised == nil || slices.ContainsFunc(d.advertised, func(p Port) bool {
		return p.Service == attr(service, "name") && p.Name == attr(port, "name")
	})
}

func (d *document) query() string {
	switch {
	case d.number == 0:
		return "wsdl"
	case d.isWSDL():
		return fmt.Sprint("wsdl=", d.number)
	}
	return fmt.Sprint("xsd=", d.number)
}

func (d *document) rewrite(address string, reliable bool, advertises func(service, port *soap.Element) bool) ([]byte, error) {
	ed, err := newEditor(d.root)
	if err != nil {
		return nil, err
	}
	for i, ref := range references(d.root) {
		if d.imports[i] == nil {
			continue // the client may be able to read what we could not
		}
		location := address + "?" + d.imports[i].query()
		if reliable && d.imports[i].isWSDL() {
			location += "&" + reliableFlag
		}
		ed.copyOf[ref.element].CreateAttr(ref.key, location)
	}
	for _, service := range d.root.ChildrenNamed(nsWSDL, "service") {
		for _, port := range service.ChildrenNamed(nsWSDL, "port") {
			relocate(ed.copyOf[port], address)
			if !advertises(service, port) {
				ed.copyOf[service].RemoveChild(ed.copyOf[port])
			}
		}
		if ed.copyOf[service].SelectElement("port") == nil {
			ed.tree.Root().RemoveChild(ed.copyOf[service])
		}
	}
	if reliable {
		if err := ed.requireReliability(); err != nil {
			return nil, err
		}
	}
	return ed.bytes()
}

// relocate sets a port's address. It matches elements by their local names, to cover every binding and each version of
// WS-Addressing.
func relocate(port *etree.Element, address string) {
	for _, e := range port.SelectElements("address") {
		e.CreateAttr("location", address)
	}
	for _, e := range port.FindElements("EndpointReference/Address") {
		e.SetText(address)
	}
}
