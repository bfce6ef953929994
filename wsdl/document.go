package wsdl

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strings"

	"github.com/beevik/etree"

	"wsrgate/soap"
)

const (
	nsWSDL   = "http://schemas.xmlsoap.org/wsdl/"
	nsSOAP11 = "http://schemas.xmlsoap.org/wsdl/soap/"
	nsSOAP12 = "http://schemas.xmlsoap.org/wsdl/soap12/"
	nsMIME   = "http://schemas.xmlsoap.org/wsdl/mime/"
	nsSchema = "http://www.w3.org/2001/XMLSchema"
)

// A document is one WSDL or schema file.
type document struct {
	url     *url.URL
	number  int // its place in the description
	root    *soap.Element
	imports []*document // one for each of its references, in their order; nil if it could not be read
}

func (d *document) String() string {
	if d.url.Scheme == "file" {
		return d.url.Path
	}
	return d.url.Redacted()
}

func (d *document) isWSDL() bool { return d.root.Is(nsWSDL, "definitions") }

// attr returns an attribute's value without the white space around it. It works on nil.
func attr(e *soap.Element, key string) string { return strings.TrimSpace(e.Attr(key)) }

// parse reads a WSDL or a schema, and returns its root.
func parse(data []byte, contentType string) (*soap.Element, error) {
	text, err := normalize(data, contentType)
	if err != nil {
		return nil, err
	}
	root, err := soap.ParseLargeElement(text)
	if err != nil {
		// The position is one in the normalized text, which the user has never seen.
		_, cause, _ := strings.Cut(err.Error(), ": ")
		return nil, errors.New(cause)
	}
	return root, nil
}

// normalize returns a WSDL or a schema as we will serve it: in UTF-8, and without what stands around its root.
// Published schemas often have a DOCTYPE there, which the SOAP parser would refuse.
func normalize(data []byte, contentType string) ([]byte, error) {
	data, err := soap.ToUTF8(data, soap.MediaType(contentType).Param("charset"))
	if err != nil {
		return nil, err
	}
	decoded := func(_ string, r io.Reader) (io.Reader, error) { return r, nil }
	// The standard decoder goes first, because etree's errors do not say where tags fail to match.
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
	switch name := (xml.Name{Space: root.NamespaceURI(), Local: root.Tag}); name {
	case xml.Name{Space: nsWSDL, Local: "definitions"}, xml.Name{Space: nsSchema, Local: "schema"}:
		return serialize(root)
	default:
		return nil, fmt.Errorf("neither WSDL 1.1 nor a schema: the root is {%.80s}%.80s", name.Space, name.Local)
	}
}

// A reference is the attribute by which one document names another.
type reference struct {
	element *soap.Element
	key     string
}

func (r reference) location() string { return attr(r.element, r.key) }

// references lists a document's imports and includes. It leaves out those with no location, which only name a namespace.
func references(root *soap.Element) []reference {
	var found []reference
	add := func(key string, elements []*soap.Element) {
		for _, e := range elements {
			if attr(e, key) != "" {
				found = append(found, reference{e, key})
			}
		}
	}
	add("location", root.ChildrenNamed(nsWSDL, "import"))
	holders := []*soap.Element{root}
	for _, types := range root.ChildrenNamed(nsWSDL, "types") {
		// Some tools put the import straight into wsdl:types.
		holders = append(append(holders, types), types.ChildrenNamed(nsSchema, "schema")...)
	}
	for _, holder := range holders {
		add("schemaLocation", holder.ChildrenNamed(nsSchema, "import", "include", "redefine", "override"))
	}
	return found
}
