package wsdl

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/url"

	"github.com/beevik/etree"

	"wsrgate/soap"
)

// A document is one WSDL or schema file.
type document struct {
	url     *url.URL
	number  int // its place in the description
	tree    *etree.Document
	imports []*document // one for each of its references, in their order
}

func (d *document) String() string {
	if d.url.Scheme == "file" {
		return d.url.Path
	}
	return d.url.Redacted()
}

func (d *document) isWSDL() bool { return is(d.tree.Root(), nsWSDL, "definitions") }

// parse returns a tree in UTF-8, with nothing outside its root but a declaration.
func parse(data []byte, contentType string) (*etree.Document, error) {
	data, err := soap.ToUTF8(data, soap.MediaType(contentType).Param("charset"))
	if err != nil {
		return nil, err
	}
	decoded := func(_ string, r io.Reader) (io.Reader, error) { return r, nil }
	// etree would not say where tags fail to match.
	decoder := xml.NewDecoder(bytes.NewReader(data))
	decoder.CharsetReader = decoded
	if err := decoder.Decode(new(struct{})); errors.Is(err, io.EOF) {
		return nil, errors.New("the document holds no XML element")
	} else if err != nil {
		return nil, err
	}
	tree := etree.NewDocument()
	tree.ReadSettings = etree.ReadSettings{CharsetReader: decoded, MaxDepth: soap.MaxDepth}
	if err := tree.ReadFromBytes(data); errors.Is(err, etree.ErrMaxDepth) {
		return nil, fmt.Errorf("the XML is over the limit of %d deep", soap.MaxDepth)
	} else if err != nil {
		return nil, err
	}
	root := tree.Root()
	if !is(root, nsWSDL, "definitions") && !is(root, nsSchema, "schema") {
		return nil, fmt.Errorf("neither WSDL 1.1 nor a schema: the root is {%.80s}%.80s", root.NamespaceURI(), root.Tag)
	}
	tree = etree.NewDocument()
	tree.CreateProcInst("xml", `version="1.0" encoding="UTF-8"`)
	tree.SetRoot(root)
	tree.WriteSettings = etree.WriteSettings{CanonicalAttrVal: true, CanonicalText: true}
	return tree, nil
}

// A reference is the attribute by which one document names another.
type reference struct {
	element *etree.Element
	key     string
}

func (r reference) location() string { return attr(r.element, r.key) }

// references leaves out imports with no location, which name a namespace alone.
func references(root *etree.Element) []reference {
	var found []reference
	add := func(key string, elements []*etree.Element) {
		for _, e := range elements {
			if attr(e, key) != "" {
				found = append(found, reference{e, key})
			}
		}
	}
	add("location", children(root, nsWSDL, "import"))
	holders := []*etree.Element{root}
	for _, types := range children(root, nsWSDL, "types") {
		// Some tools put the import straight into wsdl:types.
		holders = append(append(holders, types), children(types, nsSchema, "schema")...)
	}
	for _, holder := range holders {
		add("schemaLocation", children(holder, nsSchema, "import", "include", "redefine", "override"))
	}
	return found
}
