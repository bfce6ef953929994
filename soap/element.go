package soap

import (
	"encoding/xml"
	"iter"
	"slices"
	"strings"
)

// An Element is a read-only XML tree, such as a header block or a WSDL. It holds
// offsets into the document that it was read from, and decodes text only when asked.
// The strings that it returns are copies.
// Where a method says so, it also works on nil, so that look-ups can be chained.
type Element struct {
	space, local []byte
	attrs        []attribute

	doc                      []byte
	start, end               int // the element in doc, with its tags
	contentStart, contentEnd int // the content that was read and found well formed

	parent, first, previous, next *Element

	// scope has the namespace declarations in force inside the element, and inherited those in force around it.
	scope, inherited *binding
}

// Is reports whether e has this namespace and local name. It is false for nil.
func (e *Element) Is(space, local string) bool {
	return e != nil && string(e.local) == local && string(e.space) == space
}

// In reports whether e is in this namespace.
func (e *Element) In(space string) bool { return string(e.space) == space }

// Name returns e's namespace and local name.
func (e *Element) Name() xml.Name { return xml.Name{Space: string(e.space), Local: string(e.local)} }

// Children yields e's child elements: none for nil.
func (e *Element) Children() iter.Seq[*Element] {
	return func(yield func(*Element) bool) {
		for c := e.FirstChild(); c != nil && yield(c); {
			c = c.next
		}
	}
}

// FirstChild returns e's first child element, or nil. It works on nil.
func (e *Element) FirstChild() *Element {
	if e == nil {
		return nil
	}
	return e.first
}

// Parent returns the element that holds e. It is nil for the root of a tree, which a header block is too.
func (e *Element) Parent() *Element { return e.parent }

// NextSibling returns the element after e in its parent, or nil.
func (e *Element) NextSibling() *Element { return e.next }

// PreviousSibling returns the element before e in its parent, or nil.
func (e *Element) PreviousSibling() *Element { return e.previous }

// ChildrenNamed returns the children that are in a namespace and have one of the local names. It works on nil.
func (e *Element) ChildrenNamed(space string, locals ...string) []*Element {
	var found []*Element
	for c := range e.Children() {
		if c.In(space) && slices.Contains(locals, string(c.local)) {
			found = append(found, c)
		}
	}
	return found
}

// Child returns the first child with this name, or nil. It works on nil.
func (e *Element) Child(space, local string) *Element {
	for c := range e.Children() {
		if c.Is(space, local) {
			return c
		}
	}
	return nil
}

// Attr returns the value of an attribute that has no prefix, or "". It works on nil.
func (e *Element) Attr(local string) string { return e.AttrIn("", local) }

// AttrIn returns the value of an attribute in a namespace, or "". It works on nil.
func (e *Element) AttrIn(space, local string) string {
	if e == nil {
		return ""
	}
	return string(attrValue(e.attrs, space, local))
}

// HasAttr reports whether e has an attribute with no prefix, empty or not. It is false for nil.
func (e *Element) HasAttr(local string) bool { return e != nil && findAttr(e.attrs, "", local) != nil }

// IsNil reports whether e has xsi:nil set, which stands for a value that is absent.
func (e *Element) IsNil() bool {
	value := e.AttrIn("http://www.w3.org/2001/XMLSchema-instance", "nil")
	return value == "true" || value == "1"
}

// Attrs returns e's attributes in the order in which they were written, without the namespace declarations.
func (e *Element) Attrs() []xml.Attr {
	var attrs []xml.Attr
	for _, a := range e.attrs {
		if !a.isDeclaration() {
			name := xml.Name{Space: string(a.space), Local: string(a.local)}
			attrs = append(attrs, xml.Attr{Name: name, Value: string(unescape(nil, a.value, inAttribute))})
		}
	}
	return attrs
}

// Resolve expands a QName that was written in e's text or attributes. An undeclared prefix gives no namespace.
func (e *Element) Resolve(name string) xml.Name {
	prefix, local, ok := strings.Cut(strings.TrimSpace(name), ":")
	if !ok {
		prefix, local = "", prefix
	}
	for b := e.scope; b != nil; b = b.outer {
		if string(b.prefix) == prefix {
			return xml.Name{Space: string(b.uri), Local: local}
		}
	}
	return xml.Name{Local: local}
}
