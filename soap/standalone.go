package soap

import "slices"

// XML returns e as a document of its own: its bytes, with the namespace declarations that it inherited.
func (e *Element) XML() []byte { return e.appendXML(nil, visible(e.inherited)) }

// AppendXML appends what XML returns. Set underDefault if a default namespace may be in force where
// the element is going: it then gains xmlns="" if it has no default of its own, and so keeps its names.
func (e *Element) AppendXML(b []byte, underDefault bool) []byte {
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

// raw returns e as it was written.
func (e *Element) raw() []byte { return e.doc[e.start:e.end] }

// nameEnd returns the offset in raw at which the name in the start tag ends. Attributes can be inserted there.
func (e *Element) nameEnd() int { return readName(new(qname), e.raw(), len("<")) }

// appendXML appends e with those of the inherited declarations that it does not override.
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
	raw, nameEnd := e.raw(), e.nameEnd()
	size := len(raw)
	for _, b := range inherited {
		size += 1 + len(b.written)
	}
	dst = append(slices.Grow(dst, size), raw[:nameEnd]...)
	for _, b := range inherited {
		if !redeclared[b] {
			dst = append(append(dst, ' '), b.written...)
		}
	}
	return append(dst, raw[nameEnd:]...)
}
