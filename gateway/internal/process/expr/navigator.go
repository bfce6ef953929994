package expr

import (
	"encoding/xml"
	"maps"
	"slices"

	"github.com/antchfx/xpath"

	"wsrgate/soap"
)

// A navigator is the XPath library's cursor. It moves over an imaginary document
// whose root has one element for each variable, and that element holds the variable's value.
type navigator struct {
	variables Variables
	names     []string

	on       nodeKind
	variable int           // an index in names
	item     int           // an index in the variable's elements
	element  *soap.Element // that item or one of its descendants; nil on the root and on a variable
	attrs    []xml.Attr    // on an attribute: it, and those that follow it
}

// A nodeKind says what a navigator is on. The last three are parts of its element.
type nodeKind uint8

const (
	onRoot nodeKind = iota
	onVariable
	onElement
	onAttribute
	onLeadingText
	onTail
)

func newNavigator(variables Variables) *navigator {
	return &navigator{variables: variables, names: slices.Sorted(maps.Keys(variables))}
}

func (n *navigator) value() Value { return n.variables[n.names[n.variable]] }

// atItem reports whether the element is one of those that make up the variable's value. Its parent is
// then the variable, and its siblings are the other items, whatever stood around it in its own document.
func (n *navigator) atItem() bool { return n.element == n.value().elements[n.item] }

func (n *navigator) NodeType() xpath.NodeType {
	switch n.on {
	case onRoot:
		return xpath.RootNode
	case onAttribute:
		return xpath.AttributeNode
	case onLeadingText, onTail:
		return xpath.TextNode
	default:
		return xpath.ElementNode
	}
}

func (n *navigator) name() xml.Name {
	switch n.on {
	case onVariable:
		return xml.Name{Local: n.names[n.variable]}
	case onElement:
		return n.element.Name()
	case onAttribute:
		return n.attrs[0].Name
	default:
		return xml.Name{}
	}
}

func (n *navigator) LocalName() string    { return n.name().Local }
func (n *navigator) NamespaceURL() string { return n.name().Space }

// Prefix is always empty, because the prefixes that a sender chose must not matter.
// As a result, a name with no prefix in an expression matches in any namespace.
func (n *navigator) Prefix() string { return "" }

func (n *navigator) Value() string {
	switch n.on {
	case onVariable:
		return n.value().String()
	case onElement:
		return string(n.element.AppendText(nil))
	case onAttribute:
		return n.attrs[0].Value
	case onLeadingText:
		return string(n.element.LeadingText())
	case onTail:
		return string(n.element.Tail())
	default:
		return ""
	}
}

func (n *navigator) Copy() xpath.NodeNavigator { return new(*n) }

func (n *navigator) MoveTo(other xpath.NodeNavigator) bool {
	*n = *other.(*navigator)
	return true
}

func (n *navigator) MoveToRoot() { n.on, n.element = onRoot, nil }

func (n *navigator) MoveToParent() bool {
	switch {
	case n.on == onRoot:
		return false
	case n.on == onVariable:
		n.on = onRoot
	case n.on == onAttribute || n.on == onLeadingText:
		n.on = onElement
	case n.atItem():
		n.on, n.element = onVariable, nil
	default:
		n.on, n.element = onElement, n.element.Parent()
	}
	return true
}

func (n *navigator) MoveToNextAttribute() bool {
	var rest []xml.Attr
	switch n.on {
	case onElement:
		rest = n.element.Attrs()
	case onAttribute:
		rest = n.attrs[1:]
	}
	if len(rest) == 0 {
		return false
	}
	n.on, n.attrs = onAttribute, rest
	return true
}

func (n *navigator) MoveToChild() bool {
	switch n.on {
	case onRoot:
		return n.toVariable(0)
	case onVariable:
		return n.toItem(0)
	case onElement:
		return n.toLeadingText(n.element) || n.toElement(n.element.FirstChild())
	default:
		return false
	}
}

func (n *navigator) MoveToFirst() bool {
	moved := false
	for n.MoveToPrevious() {
		moved = true
	}
	return moved
}

func (n *navigator) MoveToNext() bool {
	switch n.on {
	case onVariable:
		return n.toVariable(n.variable + 1)
	case onElement:
		if n.atItem() {
			return n.toItem(n.item + 1)
		}
		return n.toTail(n.element) || n.toElement(n.element.NextSibling())
	case onLeadingText:
		return n.toElement(n.element.FirstChild())
	case onTail:
		return n.toElement(n.element.NextSibling())
	default:
		return false
	}
}

func (n *navigator) MoveToPrevious() bool {
	switch n.on {
	case onVariable:
		return n.toVariable(n.variable - 1)
	case onElement:
		if n.atItem() {
			return n.toItem(n.item - 1)
		}
		if previous := n.element.PreviousSibling(); previous != nil {
			return n.toTail(previous) || n.toElement(previous)
		}
		return n.toLeadingText(n.element.Parent())
	case onTail:
		return n.toElement(n.element)
	default:
		return false
	}
}

// Each of the following methods moves to a node if it exists, and reports whether it did.

func (n *navigator) toVariable(i int) bool {
	if i < 0 || i >= len(n.names) {
		return false
	}
	n.on, n.variable = onVariable, i
	return true
}

func (n *navigator) toItem(i int) bool {
	items := n.value().elements
	if i < 0 || i >= len(items) {
		return false
	}
	n.item = i
	return n.toElement(items[i])
}

func (n *navigator) toElement(e *soap.Element) bool {
	if e == nil {
		return false
	}
	n.on, n.element = onElement, e
	return true
}

func (n *navigator) toLeadingText(e *soap.Element) bool {
	if len(e.LeadingText()) == 0 {
		return false
	}
	n.on, n.element = onLeadingText, e
	return true
}

func (n *navigator) toTail(e *soap.Element) bool {
	if len(e.Tail()) == 0 {
		return false
	}
	n.on, n.element = onTail, e
	return true
}
