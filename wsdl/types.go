package wsdl

import (
	"cmp"
	"encoding/xml"
	"slices"

	"wsrgate/soap"
)

// A typeIndex has as much of a description's schemas as it takes to know a fault by its xsi:type.
type typeIndex struct {
	ofElement  map[xml.Name]xml.Name
	extensions map[xml.Name][]xml.Name // by their base
}

func indexTypes(documents []*document) typeIndex {
	index := typeIndex{ofElement: map[xml.Name]xml.Name{}, extensions: map[xml.Name][]xml.Name{}}
	for _, doc := range documents {
		if !doc.isWSDL() {
			index.add(doc.root)
		}
		for _, schema := range doc.root.Child(nsWSDL, "types").ChildrenNamed(nsSchema, "schema") {
			index.add(schema)
		}
	}
	return index
}

func (index typeIndex) add(schema *soap.Element) {
	for _, e := range schema.ChildrenNamed(nsSchema, "element", "complexType") {
		name := xml.Name{Space: attr(schema, "targetNamespace"), Local: attr(e, "name")}
		if e.HasAttr("type") {
			index.ofElement[name] = e.Resolve(e.Attr("type"))
		}
		extension := e.Child(nsSchema, "complexContent").Child(nsSchema, "extension")
		if extension != nil {
			base := extension.Resolve(extension.Attr("base"))
			index.extensions[base] = append(index.extensions[base], name)
		}
	}
}

// of returns a part's type, and then those derived from it. It returns none for a built-in type such as string, which
// any stack trace may have too.
func (index typeIndex) of(p Part) []xml.Name {
	own := cmp.Or(p.Type, index.ofElement[p.Element])
	if own.Local == "" || own.Space == nsSchema || own.Space == soap.Encoding11 {
		return nil
	}
	types := []xml.Name{own}
	for i := 0; i < len(types); i++ {
		for _, derived := range index.extensions[types[i]] {
			if !slices.Contains(types, derived) {
				types = append(types, derived)
			}
		}
	}
	return types
}
