package soap

import (
	"bytes"
	"cmp"
	"slices"
)

const (
	namespaceXML   = "http://www.w3.org/XML/1998/namespace"
	namespaceXMLNS = "http://www.w3.org/2000/xmlns/"
)

// A qname is a name as written, with the namespace that its prefix stands for.
type qname struct {
	prefix, local, space []byte
}

func (n *qname) is(space, local string) bool {
	return string(n.local) == local && string(n.space) == space
}

type tag struct {
	qname
	name  []byte
	attrs []attribute
}

type attribute struct {
	qname
	value []byte // as written
	start int
}

func (a *attribute) isDeclaration() bool {
	return string(a.prefix) == "xmlns" || a.prefix == nil && string(a.local) == "xmlns"
}

// A binding is one namespace declaration. Those in scope form a list, innermost first.
type binding struct {
	prefix, uri []byte
	written     []byte
	outer       *binding
	shadows     *binding // what the prefix meant before
}

// readName reads the name, with or without a prefix, at b[i]. It returns i if there is none.
func readName(n *qname, b []byte, i int) int {
	end := endOfName(b, i)
	if end == i || end == len(b) || b[end] != ':' {
		n.prefix, n.local = nil, b[i:end]
		return end
	}
	localEnd := endOfName(b, end+1)
	if localEnd == end+1 {
		return i
	}
	n.prefix, n.local = b[i:end], b[end+1:localEnd]
	return localEnd
}

func (s *scanner) startTag() token {
	b, t := s.doc, &s.tag
	i := readName(&t.qname, b, s.start+1)
	if i == s.start+1 {
		return s.fail(i, `a valid element name must follow "<"; in text, write "&lt;"`)
	}
	if s.around+len(s.open) == MaxDepth {
		return s.fail(s.start, "elements are nested deeper than the limit of %d", MaxDepth)
	}
	t.name, t.attrs = b[s.start+1:i], t.attrs[:0]
	s.open = append(s.open, openTag{t.name, s.scope})
	if i < len(b) && b[i] == '>' {
		s.end = i + 1
	} else {
		s.attributes(b, i)
	}
	if s.err != nil {
		return tokenEOF
	}
	t.space = s.resolve(t.prefix, s.start+1)
	if s.err != nil {
		return tokenEOF
	}
	if t.is(namespaceXOP, "Include") {
		s.references = append(s.references, string(attrValue(t.attrs, "", "href")))
	}
	return tokenStart
}

func (s *scanner) attributes(b []byte, i int) {
	t := &s.tag
	for s.err == nil {
		start := skipSpace(b, i)
		if start == len(b) {
			s.badMarkup()
			return
		}
		s.closing = bytes.HasPrefix(b[start:], []byte("/>"))
		if s.closing || b[start] == '>' {
			s.end = start + 1 + bytes.IndexByte(b[start:], '>')
			break
		}
		if len(t.attrs) == MaxAttributes {
			s.fail(start, "<%.60s> has more than the limit of %d attributes", t.name, MaxAttributes)
			return
		}
		t.attrs = append(t.attrs, attribute{start: start})
		a := &t.attrs[len(t.attrs)-1]
		nameEnd := readName(&a.qname, b, start)
		equals := skipSpace(b, nameEnd)
		open := skipSpace(b, equals+1)
		if open >= len(b) {
			s.badMarkup()
			return
		}
		if start == i || nameEnd == start || b[equals] != '=' || b[open] != '"' && b[open] != '\'' {
			s.fail(start, `in <%.60s>, expected a space and name="value", or the end of the tag`, t.name)
			return
		}
		size := bytes.IndexByte(b[open+1:], b[open])
		if size < 0 {
			s.badMarkup()
			return
		}
		i, a.value = open+size+2, b[open+1:][:size]
		s.end = i
		if s.nextAmp < s.end {
			s.checkReferences()
		}
		if lt := bytes.IndexByte(a.value, '<'); lt >= 0 {
			s.fail(open+1+lt, `"<" must be written "&lt;" in an attribute, or a closing quote is missing`)
		}
		if s.err == nil && a.isDeclaration() {
			s.declare(a, b[start:i])
		}
	}
	for i := range t.attrs {
		if a := &t.attrs[i]; a.prefix != nil && a.space == nil {
			a.space = s.resolve(a.prefix, a.start)
		}
	}
	if len(t.attrs) > 1 {
		s.checkDistinct()
	}
}

var spaceOfDeclarations, spaceOfXML = []byte(namespaceXMLNS), []byte(namespaceXML)

// declare puts a namespace declaration in force. The prefixes xml and xmlns are reserved, and only the default
// namespace may be declared empty (Namespaces in XML 1.0, section 3).
func (s *scanner) declare(a *attribute, written []byte) {
	b := &binding{uri: unescape(nil, a.value, inAttribute), written: written, outer: s.scope}
	if a.prefix != nil {
		b.prefix, a.space = a.local, spaceOfDeclarations
	}
	switch prefix, uri := string(b.prefix), b.uri; {
	case prefix == "xmlns" || string(uri) == namespaceXMLNS || (prefix == "xml") != (string(uri) == namespaceXML):
		s.fail(a.start, "%.80s misuses a reserved prefix or namespace", written)
	case prefix != "" && len(uri) == 0:
		s.fail(a.start, "the prefix %.60q is bound to an empty namespace", b.prefix)
	}
	b.shadows, s.scope, s.declared = s.lookup(b.prefix), b, s.declared+1
	s.setPrefix(b.prefix, b)
}

func (s *scanner) setPrefix(prefix []byte, b *binding) {
	switch {
	case prefix == nil:
		s.byDefault = b
	case b == nil:
		delete(s.prefixes, string(prefix))
	default:
		s.prefixes[string(prefix)] = b
	}
}

func (s *scanner) lookup(prefix []byte) *binding {
	switch {
	case prefix == nil:
		return s.byDefault
	case s.scope != nil && bytes.Equal(s.scope.prefix, prefix):
		return s.scope
	}
	return s.prefixes[string(prefix)]
}

func (s *scanner) resolve(prefix []byte, offset int) []byte {
	if b := s.lookup(prefix); b != nil {
		return b.uri
	}
	if string(prefix) == "xml" {
		return spaceOfXML
	}
	if prefix != nil {
		s.fail(offset, "the prefix %.60q is not declared", prefix)
	}
	return nil
}

// checkDistinct refuses two attributes with the same namespace and local name (Namespaces in XML 1.0, section 6.3).
func (s *scanner) checkDistinct() {
	s.sorted = s.sorted[:0]
	for i := range s.tag.attrs {
		s.sorted = append(s.sorted, &s.tag.attrs[i])
	}
	order := func(a, b *attribute) int {
		return cmp.Or(bytes.Compare(a.local, b.local), bytes.Compare(a.space, b.space))
	}
	slices.SortFunc(s.sorted, order)
	for i, a := range s.sorted[1:] {
		if before := s.sorted[i]; order(before, a) == 0 {
			s.fail(max(before.start, a.start), "the attribute %.60q is repeated in <%.60s>", a.local, s.tag.name)
		}
	}
}

func findAttr(attrs []attribute, space, local string) *attribute {
	for i := range attrs {
		if attrs[i].is(space, local) {
			return &attrs[i]
		}
	}
	return nil
}

func attrValue(attrs []attribute, space, local string) []byte {
	if a := findAttr(attrs, space, local); a != nil {
		return unescape(nil, a.value, inAttribute)
	}
	return nil
}
