package expr

import (
	"encoding/xml"
	"maps"
	"slices"

	"github.com/antchfx/xpath"

	"wsrgate/soap"
)

// A navigator shows the library a document whose root has one element for each variable, which holds the value.
type navigator struct {
	variables Variables
	names     []string

	variable int        // in names; -1 at the root
	item     int        // in the variable's elements
	node     *soap.Node // nil above the elements
	attr     int        // in the node's attributes; -1 at the node itself
}

func newNavigator(variables Variables) *navigator {
	return &navigator{variables: variables, names: slices.Sorted(maps.Keys(variables)), variable: -1, attr: -1}
}

func (n *navigator) value() Value { return n.variables[n.names[n.variable]] }

// atItem reports whether the node is one of a variable's own, whose parent and siblings are not those that it was read with.
func (n *navigator) atItem() bool { return n.node != nil && n.node == n.value().elements[n.item] }

func (n *navigator) NodeType() xpath.NodeType {
	switch {
	case n.variable < 0:
		return xpath.RootNode
	case n.attr >= 0:
		return xpath.AttributeNode
	case n.node != nil && !n.node.IsElement():
		return xpath.TextNode
	}
	return xpath.ElementNode
}

func (n *navigator) name() xml.Name {
	switch {
	case n.variable < 0:
		return xml.Name{}
	case n.attr >= 0:
		return n.node.Attrs[n.attr].Name
	case n.node != nil:
		return n.node.Name
	}
	return xml.Name{Local: n.names[n.variable]}
}

func (n *navigator) LocalName() string    { return n.name().Local }
func (n *navigator) NamespaceURL() string { return n.name().Space }

// Prefix is never the sender's, which must not matter. So a name with no prefix matches in any namespace.
func (n *navigator) Prefix() string { return "" }

func (n *navigator) Value() string {
	switch {
	case n.variable < 0:
		return ""
	case n.attr >= 0:
		return n.node.Attrs[n.attr].Value
	case n.node != nil:
		return string(n.node.AppendText(nil))
	}
	return n.value().String()
}

func (n *navigator) Copy() xpath.NodeNavigator { return new(*n) }

func (n *navigator) MoveTo(other xpath.NodeNavigator) bool {
	*n = *other.(*navigator)
	return true
}

func (n *navigator) MoveToRoot() { n.variable, n.node, n.attr = -1, nil, -1 }

func (n *navigator) MoveToParent() bool {
	switch {
	case n.variable < 0:
		return false
	case n.attr >= 0:
		n.attr = -1
	case n.node == nil:
		n.variable = -1
	case n.atItem():
		n.node = nil
	default:
		n.node = n.node.Parent
	}
	return true
}

func (n *navigator) MoveToNextAttribute() bool {
	if n.node == nil || n.attr+1 >= len(n.node.Attrs) {
		return false
	}
	n.attr++
	return true
}

func (n *navigator) MoveToChild() bool {
	switch {
	case n.variable < 0:
		return n.toVariable(0)
	case n.attr >= 0:
		return false
	case n.node == nil:
		return n.toItem(0)
	}
	return n.toNode(n.node.First)
}

func (n *navigator) MoveToFirst() bool {
	moved := false
	for n.MoveToPrevious() {
		moved = true
	}
	return moved
}

func (n *navigator) MoveToNext() bool     { return n.toSibling(1) }
func (n *navigator) MoveToPrevious() bool { return n.toSibling(-1) }

func (n *navigator) toSibling(step int) bool {
	switch {
	case n.variable < 0 || n.attr >= 0:
		return false
	case n.node == nil:
		return n.toVariable(n.variable + step)
	case n.atItem():
		return n.toItem(n.item + step)
	case step > 0:
		return n.toNode(n.node.Next)
	}
	return n.toNode(n.node.Previous)
}

func (n *navigator) toVariable(i int) bool {
	if i < 0 || i >= len(n.names) {
		return false
	}
	n.variable = i
	return true
}

func (n *navigator) toItem(i int) bool {
	items := n.value().elements
	if i < 0 || i >= len(items) {
		return false
	}
	n.item, n.node = i, items[i]
	return true
}

func (n *navigator) toNode(to *soap.Node) bool {
	if to != nil {
		n.node = to
	}
	return to != nil
}
