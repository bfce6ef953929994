package wsdl

import (
	"encoding/xml"
	"slices"
	"strings"

	"github.com/beevik/etree"
)

const (
	nsWSDL   = "http://schemas.xmlsoap.org/wsdl/"
	nsSOAP11 = "http://schemas.xmlsoap.org/wsdl/soap/"
	nsSOAP12 = "http://schemas.xmlsoap.org/wsdl/soap12/"
	nsMIME   = "http://schemas.xmlsoap.org/wsdl/mime/"
	nsSchema = "http://www.w3.org/2001/XMLSchema"
)

// is goes by namespace, where etree's own look-ups go by prefix.
func is(e *etree.Element, space string, locals ...string) bool {
	return slices.Contains(locals, e.Tag) && e.NamespaceURI() == space
}

// children of a nil element are none, so that look-ups can be chained.
func children(e *etree.Element, space string, locals ...string) []*etree.Element {
	if e == nil {
		return nil
	}
	return slices.DeleteFunc(e.ChildElements(), func(c *etree.Element) bool { return !is(c, space, locals...) })
}

func child(e *etree.Element, space, local string) *etree.Element {
	if found := children(e, space, local); len(found) > 0 {
		return found[0]
	}
	return nil
}

func lookupAttr(e *etree.Element, prefix, key string) (string, bool) {
	if e != nil {
		for _, a := range e.Attr {
			if a.Space == prefix && a.Key == key {
				return strings.TrimSpace(a.Value), true
			}
		}
	}
	return "", false
}

func attr(e *etree.Element, key string) string {
	value, _ := lookupAttr(e, "", key)
	return value
}

// qname resolves an attribute that holds a QName. It is zero if the attribute
// is absent, and not ok if its prefix is unbound.
func qname(e *etree.Element, key string) (name xml.Name, ok bool) {
	value := attr(e, key)
	if value == "" {
		return xml.Name{}, true
	}
	declarationPrefix, declarationKey := "", "xmlns"
	prefix, local, prefixed := strings.Cut(value, ":")
	if prefixed {
		declarationPrefix, declarationKey = "xmlns", prefix
	} else {
		local = value
	}
	for ; e != nil; e = e.Parent() {
		if space, found := lookupAttr(e, declarationPrefix, declarationKey); found {
			return xml.Name{Space: space, Local: local}, true
		}
	}
	return xml.Name{Local: local}, !prefixed
}
