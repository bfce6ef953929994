package wsdl

import (
	"github.com/beevik/etree"

	"wsrgate/soap"
)

// An editor changes a copy of a document. The elements to change are
// looked up in the read-only original, and copyOf leads from each to its copy.
type editor struct {
	original *soap.Element
	tree     *etree.Document
	copyOf   map[*soap.Element]*etree.Element
}

func newEditor(root *soap.Element) (*editor, error) {
	tree := etree.NewDocument()
	if err := tree.ReadFromBytes(root.XML()); err != nil {
		return nil, err
	}
	ed := &editor{original: root, tree: tree, copyOf: map[*soap.Element]*etree.Element{}}
	ed.pair(root, tree.Root())
	return ed, nil
}

func (ed *editor) pair(original *soap.Element, copied *etree.Element) {
	ed.copyOf[original] = copied
	child := original.FirstChild()
	for _, copiedChild := range copied.ChildElements() {
		ed.pair(child, copiedChild)
		child = child.NextSibling()
	}
}

// extend puts an extension where WSDL's schema wants it: first in its parent, but after any documentation.
func (ed *editor) extend(parent *soap.Element, extension *etree.Element) {
	at := 0
	if documentation := parent.Child(nsWSDL, "documentation"); documentation != nil {
		at = ed.copyOf[documentation].Index() + 1
	}
	ed.copyOf[parent].InsertChildAt(at, extension)
}

// bytes returns the changed document.
func (ed *editor) bytes() ([]byte, error) { return serialize(ed.tree.Root()) }

// serialize writes a document in UTF-8, with nothing outside its root but the XML declaration.
func serialize(root *etree.Element) ([]byte, error) {
	tree := etree.NewDocument()
	tree.CreateProcInst("xml", `version="1.0" encoding="UTF-8"`)
	tree.SetRoot(root)
	tree.WriteSettings = etree.WriteSettings{CanonicalAttrVal: true, CanonicalText: true}
	return tree.WriteToBytes()
}
