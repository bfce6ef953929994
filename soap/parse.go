package soap

import (
	"bytes"
	"encoding/xml"
	"math"
	"slices"
)

// ParseElement reads a whole UTF-8 document as a tree of up to MaxTreeSize elements.
func ParseElement(doc []byte) (*Element, error) { return newScanner(doc).document() }

// ParseLargeElement is ParseElement with no limit on the number of elements.
// It is for documents that the operator chose, such as a WSDL, and never for messages.
func ParseLargeElement(doc []byte) (*Element, error) {
	s := newScanner(doc)
	s.maxTreeSize = math.MaxInt
	return s.document()
}

// ParseElements reads what ParseFragment accepts, and returns a tree for each outermost element.
func ParseElements(text []byte) ([]*Element, error) {
	var roots []*Element
	s := newScanner(text)
	for more := s.root(); more; more = s.nextTag("outside an element") == tokenStart {
		roots = append(roots, s.tree(MaxDepth))
	}
	return roots, s.failure()
}

func (s *scanner) document() (*Element, error) {
	if !s.root() {
		return nil, s.failure()
	}
	e := s.tree(MaxDepth)
	if err := s.finish(); err != nil {
		return nil, err
	}
	return e, nil
}

// current returns the element whose start tag was just read, without its attributes or content.
func (s *scanner) current() Element {
	return Element{
		space: s.tag.space, local: s.tag.local,
		doc: s.doc, start: s.start, end: s.end, contentStart: s.end, contentEnd: s.end,
		scope: s.scope, inherited: s.open[len(s.open)-1].scope,
	}
}

// tree reads the element whose start tag was just read. It keeps the given
// number of levels of descendants, and only checks those that lie deeper.
func (s *scanner) tree(levels int) *Element {
	s.treeSize++
	if s.treeSize > s.maxTreeSize {
		where := ""
		if s.inEnvelope {
			where = " outside the payload"
		}
		s.fail(s.start, "there are more than the limit of %d elements%s", s.maxTreeSize, where)
	}
	// Elements are allocated ten at a time, which is enough for the headers of most messages.
	if len(s.elements) == cap(s.elements) {
		s.elements = make([]Element, 0, 10)
	}
	s.elements = append(s.elements, s.current())
	e := &s.elements[len(s.elements)-1]
	if len(s.tag.attrs) > 0 {
		e.attrs = slices.Clone(s.tag.attrs)
	}
	if levels == 0 {
		s.skip()
	} else {
		s.content(e, levels)
	}
	e.end = s.end
	return e
}

// content reads up to e's end tag, and links e to its children.
func (s *scanner) content(e *Element, levels int) {
	var last *Element
	for {
		t := s.next()
		if t == tokenEnd || s.err != nil {
			return
		}
		if t == tokenStart {
			child := s.tree(levels - 1)
			child.parent, child.previous = e, last
			if last == nil {
				e.first = child
			} else {
				last.next = child
			}
			last = child
		}
		e.contentEnd = s.end
	}
}

// A Fragment is XML that can stand in a SOAP Body.
type Fragment struct {
	Content []byte   // the text, less any byte-order mark and XML declaration
	Root    xml.Name // of the first element
	// Elements counts those at the top.
	Elements int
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
	first, elements := s.current(), 1
	for s.skip(); s.nextTag("outside an element") == tokenStart; elements++ {
		s.skip()
	}
	size, _ := declaration(text)
	return Fragment{Content: text[size:], Root: first.Name(), Elements: elements, References: s.references}, s.failure()
}
