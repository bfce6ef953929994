package soap

import (
	"cmp"
	"encoding/xml"
	"strings"
)

// SchemaInstance is the namespace of xsi:type and xsi:nil.
const SchemaInstance = "http://www.w3.org/2001/XMLSchema-instance"

// A faultReader reads a Fault element and the elements that follow it in the Body. SOAP encoding puts the value of a
// detail entry there, as a multiRef (SOAP 1.1, section 5.1).
type faultReader struct {
	fault   *Fault
	root    *Element
	entries []*Element
	// referred has the ids that the entries refer to.
	referred map[string]bool
}

// readFault reads the Fault whose start tag was just read. It matches the children by their local names alone, since
// stacks disagree on which of them have a namespace.
func (s *scanner) readFault() *faultReader {
	const levels = 4 // as deep as the text of Code/Subcode/Value
	f := &Fault{Code: Server}
	r := &faultReader{fault: f, root: s.tree(levels), referred: map[string]bool{}}
	for c := range r.root.Children() {
		switch string(c.local) {
		case "faultcode":
			f.readCode(c)
		case "Code":
			f.readCode(c.Child(namespace12, "Value"))
			if value := c.Child(namespace12, "Subcode").Child(namespace12, "Value"); value != nil {
				f.Subcode = value.Resolve(value.Text())
			}
		case "faultstring":
			f.Reason = c.Token()
		case "Reason":
			f.Reason = c.FirstChild().Token()
		case "faultactor", "Node", "Role":
			f.Actor = cmp.Or(f.Actor, c.Token())
		case "detail", "Detail":
			for entry := range c.Children() {
				r.addEntry(entry)
			}
		}
	}
	return r
}

// readCode takes whatever is not one of SOAP's own codes as the Subcode.
func (f *Fault) readCode(value *Element) {
	if value == nil {
		return
	}
	name := value.Resolve(value.Text())
	if name.Space != "" && name.Space != namespace11 && name.Space != namespace12 {
		f.Subcode = name
		return
	}
	// SOAP 1.1 refines a code after a dot, as in Client.Authentication (section 4.4.1).
	class, refinement, _ := strings.Cut(name.Local, ".")
	switch code := Code(class); code {
	case Client, "Sender":
		f.Code = Client
	case Server, "Receiver":
	case VersionMismatch, NotUnderstood:
		f.Code = code
	default:
		refinement = name.Local
	}
	f.Subcode = xml.Name{Local: refinement}
}

func (r *faultReader) addEntry(entry *Element) {
	r.entries = append(r.entries, entry)
	r.fault.Detail = append(r.fault.Detail, entry.Name())
	r.addType(entry)
	if id, ok := strings.CutPrefix(entry.Attr("href"), "#"); ok {
		r.referred[id] = true
	}
}

func (r *faultReader) addType(e *Element) {
	if name := e.AttrIn(SchemaInstance, "type"); name != "" {
		r.fault.DetailTypes = append(r.fault.DetailTypes, e.Resolve(name))
	}
}

// readFollower reads an element after the Fault, whose start tag was just read. It builds no tree, because an encoded
// exception may have more multiRefs than a tree may have elements.
func (r *faultReader) readFollower(s *scanner) {
	e := s.current()
	e.attrs = s.tag.attrs
	if id := e.Attr("id"); r.referred[id] {
		delete(r.referred, id)
		r.addType(&e)
	}
	s.skip()
}

// ParseFault reads a payload that starts with a Fault element, so that it can be written in either version. It returns
// nil for any other payload. The elements after the Fault are put at the end of DetailXML, because SOAP 1.2 allows
// nothing beside a Fault (part 1, section 5.4).
func ParseFault(payload []byte) (*Fault, Version) {
	s, v := newScanner(payload), V11
	if !s.root() {
		return nil, V11
	}
	if s.tag.is(namespace12, "Fault") {
		v = V12
	} else if !s.tag.is(namespace11, "Fault") {
		return nil, V11
	}
	r := s.readFault()
	if s.err != nil {
		return nil, V11
	}
	f := r.fault
	for _, entry := range r.entries {
		f.DetailXML = append(f.DetailXML, entry.XML()...)
		s.checkGrowth(len(f.DetailXML))
		if s.err != nil {
			return nil, V11
		}
	}
	for s.nextTag("outside an element") == tokenStart {
		start := s.start
		r.readFollower(s)
		if s.err == nil {
			f.DetailXML = append(f.DetailXML, payload[start:s.end]...)
		}
	}
	if s.err != nil {
		return nil, V11
	}
	return f, v
}
