package soap

import (
	"bytes"
	"encoding/xml"
	"iter"
	"slices"
	"strings"
)

// An Element is a read-only view of XML that we interpret, such as a header
// block. It points into its document; the strings that it returns are copies.
// Where it says so, a method also works on nil, so that look-ups chain.
type Element struct {
	qname
	attrs            []attribute
	text             []byte
	first, next      *Element
	raw              []byte
	scope, inherited *binding
}

// ParseElement reads a whole UTF-8 document as a tree.
func ParseElement(doc []byte) (*Element, error) {
	s := newScanner(doc)
	if !s.root() {
		return nil, s.failure()
	}
	e := s.tree(MaxDepth)
	if err := s.finish(); err != nil {
		return nil, err
	}
	return e, nil
}

// current returns the element whose start tag was just read, still without content.
func (s *scanner) current() Element {
	return Element{qname: s.tag.qname, scope: s.scope, inherited: s.open[len(s.open)-1].scope}
}

// tree reads the element whose start tag was just read, keeping so many levels of its descendants.
func (s *scanner) tree(levels int) *Element {
	if s.treeSize++; s.treeSize > MaxTreeSize {
		s.fail(s.start, "there are more than the limit of %d elements outside the payload", MaxTreeSize)
	}
	if len(s.elements) == cap(s.elements) {
		s.elements = make([]Element, 0, 10)
	}
	s.elements = append(s.elements, s.current())
	e, start := &s.elements[len(s.elements)-1], s.start
	if len(s.tag.attrs) > 0 {
		e.attrs = slices.Clone(s.tag.attrs)
	}
	if levels == 0 {
		s.skip()
	}
	for last, more := &e.first, levels > 0; more; {
		switch s.next() {
		case tokenStart:
			*last = s.tree(levels - 1)
			last = &(*last).next
		case tokenText:
			if s.err == nil && (e.first == nil || !isBlank(s.raw())) {
				e.text = unescape(e.text, s.raw(), inContent)
			}
		case tokenCDATA:
			e.text = unescape(e.text, s.doc[s.start+len("<![CDATA["):s.end-len("]]>")], inCDATA)
		case tokenEnd, tokenEOF:
			more = false
		}
	}
	e.raw = s.doc[start:s.end]
	return e
}

// Is reports whether e has this namespace and local name. It is false for nil.
func (e *Element) Is(space, local string) bool { return e != nil && e.is(space, local) }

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

// Child returns the first child with this name, or nil. It works on nil.
func (e *Element) Child(space, local string) *Element {
	for c := range e.Children() {
		if c.is(space, local) {
			return c
		}
	}
	return nil
}

// Text returns the text directly inside e: none for nil.
func (e *Element) Text() string {
	if e == nil {
		return ""
	}
	return string(e.text)
}

// Token returns Text without the white space around it.
func (e *Element) Token() string { return strings.TrimSpace(e.Text()) }

// Attr returns the value of an attribute that has no prefix, or "". It works on nil.
func (e *Element) Attr(local string) string { return e.AttrIn("", local) }

// AttrIn returns the value of an attribute in a namespace, or "". It works on nil.
func (e *Element) AttrIn(space, local string) string {
	if e == nil {
		return ""
	}
	return string(attrValue(e.attrs, space, local))
}

// HasAttr reports whether e has an attribute with no prefix, empty or not.
func (e *Element) HasAttr(local string) bool { return findAttr(e.attrs, "", local) != nil }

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

// XML returns e as a document of its own: its bytes, with the namespace declarations that it inherited.
func (e *Element) XML() []byte { return e.appendXML(nil, visible(e.inherited)) }

// visible lists the declarations that are in force in a scope, outermost first.
func visible(scope *binding) []*binding {
	var list []*binding
	var hidden map[*binding]bool
	for b := scope; b != nil; b = b.outer {
		if b.shadows != nil {
			if hidden == nil {
				hidden = map[*binding]bool{}
			}
			hidden[b.shadows] = true
		}
		if !hidden[b] && len(b.uri) > 0 {
			list = append(list, b)
		}
	}
	slices.Reverse(list)
	return list
}

func (e *Element) nameEnd() int {
	if e.prefix == nil {
		return 1 + len(e.local)
	}
	return 2 + len(e.prefix) + len(e.local)
}

func (e *Element) appendXML(dst []byte, inherited []*binding) []byte {
	var redeclared map[*binding]bool
	for b := e.scope; b != e.inherited; b = b.outer {
		if b.shadows != nil {
			if redeclared == nil {
				redeclared = map[*binding]bool{}
			}
			redeclared[b.shadows] = true
		}
	}
	size := len(e.raw)
	for _, b := range inherited {
		size += 1 + len(b.written)
	}
	dst = append(slices.Grow(dst, size), e.raw[:e.nameEnd()]...)
	for _, b := range inherited {
		if !redeclared[b] {
			dst = append(append(dst, ' '), b.written...)
		}
	}
	return append(dst, e.raw[e.nameEnd():]...)
}

// A Fragment is XML that can stand in a SOAP Body.
type Fragment struct {
	Content []byte   // the text, less any byte-order mark and XML declaration
	Root    xml.Name // of the first element
	// References are the attachments that it names with xop:Include.
	References []string
}

// ParseFragment checks that UTF-8 text is one or more well-formed elements that declare their own prefixes.
func ParseFragment(text []byte) (Fragment, error) {
	text = bytes.TrimPrefix(text, []byte(utf8Mark))
	s := newScanner(text)
	defer s.recycle()
	s.around = 2 // the Envelope and the Body
	if !s.root() {
		return Fragment{}, s.failure()
	}
	first := s.current()
	for s.skip(); s.nextTag("outside an element") == tokenStart; {
		s.skip()
	}
	size, _ := declaration(text)
	return Fragment{Content: text[size:], Root: first.Name(), References: s.references}, s.failure()
}
