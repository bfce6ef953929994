package soap

import (
	"encoding/xml"
	"slices"
)

// A Node is an element or a run of text, in a payload that is searched and not just carried.
// Unlike an Element it keeps text and elements in their order, and knows its neighbours.
type Node struct {
	Name  xml.Name // zero for text
	Attrs []xml.Attr
	Text  []byte

	Parent, First, Previous, Next *Node

	element *Element
}

// ParseNodes reads what ParseFragment accepts, and returns its outermost elements.
func ParseNodes(text []byte) ([]*Node, error) {
	var roots []*Node
	s := newScanner(text)
	for more := s.root(); more; more = s.nextTag("outside an element") == tokenStart {
		roots = append(roots, s.node())
	}
	return roots, s.failure()
}

// node reads the element whose start tag was just read.
func (s *scanner) node() *Node {
	if s.treeSize++; s.treeSize > MaxTreeSize {
		s.fail(s.start, "there are more than the limit of %d elements", MaxTreeSize)
	}
	e, start := s.current(), s.start
	n := &Node{Name: e.Name(), element: &e}
	for _, a := range s.tag.attrs {
		if name := (xml.Name{Space: string(a.space), Local: string(a.local)}); string(a.prefix) != "xmlns" && (a.prefix != nil || name.Local != "xmlns") {
			n.Attrs = append(n.Attrs, xml.Attr{Name: name, Value: string(attrValue(s.tag.attrs, name.Space, name.Local))})
		}
	}
	var last *Node
	add := func(child *Node) {
		if child.Parent, child.Previous = n, last; last == nil {
			n.First = child
		} else {
			last.Next = child
		}
		last = child
	}
	for {
		t := s.next()
		switch {
		case s.err != nil:
			return n
		case t == tokenEnd:
			e.raw = s.doc[start:s.end]
			return n
		case t == tokenStart:
			add(s.node())
			continue
		case last == nil || last.IsElement():
			add(&Node{})
		}
		if t == tokenText {
			last.Text = unescape(last.Text, s.raw(), inContent)
		} else {
			last.Text = unescape(last.Text, s.doc[s.start+len("<![CDATA["):s.end-len("]]>")], inCDATA)
		}
	}
}

// IsElement reports whether n is an element, and not text.
func (n *Node) IsElement() bool { return n.element != nil }

// Elements returns n's child elements.
func (n *Node) Elements() (children []*Node) {
	for c := n.First; c != nil; c = c.Next {
		if c.IsElement() {
			children = append(children, c)
		}
	}
	return children
}

// AppendText appends all the text inside n.
func (n *Node) AppendText(b []byte) []byte {
	b = append(b, n.Text...)
	for c := n.First; c != nil; c = c.Next {
		b = c.AppendText(b)
	}
	return b
}

// AppendXML appends an element's own bytes, with the declarations that it inherited.
// UnderDefault says that a default namespace may be in force there, which the element must not fall into.
func (n *Node) AppendXML(b []byte, underDefault bool) []byte {
	e := n.element
	inherited := visible(e.inherited)
	declaresDefault := slices.ContainsFunc(inherited, func(d *binding) bool { return len(d.prefix) == 0 })
	for d := e.scope; d != e.inherited; d = d.outer {
		declaresDefault = declaresDefault || len(d.prefix) == 0
	}
	if underDefault && !declaresDefault {
		inherited = append(inherited, &binding{written: []byte(`xmlns=""`)})
	}
	return e.appendXML(b, inherited)
}

// ParseFault reads a payload that is a Fault element, with its DetailXML, so that it can be written in either version.
// It returns nil for any other payload.
func ParseFault(payload []byte) (*Fault, Version) {
	e, _ := ParseElement(payload)
	for _, v := range [...]Version{V11, V12} {
		if !e.Is(v.Namespace(), "Fault") {
			continue
		}
		fault := readFault(e, v)
		for c := range e.Children() {
			if local := string(c.local); local == "detail" || local == "Detail" {
				for entry := range c.Children() {
					fault.DetailXML = append(fault.DetailXML, entry.XML()...)
				}
			}
		}
		return fault, v
	}
	return nil, V11
}
