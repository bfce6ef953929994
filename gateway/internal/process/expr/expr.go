// Package expr computes a process's data, with XPath 1.0 and XML templates.
//
// Data never becomes part of an expression's text, and a template escapes everything that it inserts, apart from whole
// elements. So no input can change the meaning of either.
//
// Compile reports mistakes of syntax, and variables that no step sets. Eval returns an error, and never panics, when a
// value has the wrong type.
package expr

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/antchfx/xpath"

	"wsrgate/soap"
)

type kind uint8

const (
	elements kind = iota
	text
	number
	boolean
)

// A Value is a list of elements, a string, a number or a boolean. The zero Value is an empty list. A Value never
// changes.
type Value struct {
	kind     kind
	elements []*soap.Element
	text     string // of the other kinds
}

// Text returns a string value.
func Text(s string) Value { return Value{kind: text, text: s} }

// XML returns the elements of a well-formed fragment.
func XML(fragment []byte) (Value, error) {
	roots, err := soap.ParseElements(fragment)
	return Value{elements: roots}, err
}

// IsXML reports whether v is a list of elements, perhaps an empty one.
func (v Value) IsXML() bool { return v.kind == elements }

// AppendXML appends v's elements as they were written.
func (v Value) AppendXML(b []byte) []byte { return v.appendXML(b, false) }

func (v Value) appendXML(b []byte, underDefault bool) []byte {
	for _, e := range v.elements {
		b = e.AppendXML(b, underDefault)
	}
	return b
}

// String converts v as XPath's string() does.
func (v Value) String() string {
	if len(v.elements) > 0 {
		return string(v.elements[0].AppendText(nil))
	}
	return v.text
}

// Variables are values by name. A variable that is not set is an empty list of elements.
type Variables map[string]Value

// An Expr is an XPath expression or, if it starts with "<", a template. It is safe for concurrent use.
type Expr interface {
	Eval(Variables) (Value, error)
}

// A Scope is what an expression may name.
type Scope struct {
	Namespaces map[string]string // by prefix
	Variables  map[string]bool
}

// Compile checks an XPath expression or a template.
func (s Scope) Compile(source string) (Expr, error) {
	source = strings.TrimSpace(source)
	if strings.HasPrefix(source, "<") {
		return s.template(source)
	}
	return s.path(source)
}

// Condition checks an XPath expression whose value is to be "true" or "false".
func (s Scope) Condition(source string) (Expr, error) {
	p, err := s.path(source)
	if err != nil {
		return nil, err
	}
	p.source = "boolean(" + p.source + ")"
	return p, nil
}

// A path is an XPath expression. The library does not support variables, so bind rewrites $order as a path such as
// /order/node(), and the navigator presents the variables as the children of the root.
type path struct {
	source     string
	namespaces map[string]string
}

var (
	// reference also matches string literals, so as to pass over them.
	reference = regexp.MustCompile(`"[^"]*"|'[^']*'|\$[\pL_][\pL\pN_]*`)
	// ValidName is the form of a variable's name.
	ValidName = regexp.MustCompile(`^[\pL_][\pL\pN_]*$`)
)

func (s Scope) path(source string) (*path, error) {
	if strings.TrimSpace(source) == "" {
		return nil, errors.New("an XPath expression is needed")
	}
	for _, found := range reference.FindAllString(source, -1) {
		if found[0] == '$' && !s.Variables[found[1:]] {
			return nil, fmt.Errorf("no earlier step sets %s", found)
		}
	}
	p := &path{source: source, namespaces: s.Namespaces}
	if p.namespaces == nil {
		p.namespaces = map[string]string{} // or the library would take any prefix
	}
	// The library silently ignores everything from the first token that it cannot use. Putting the expression in
	// parentheses turns that into an error.
	if _, err := xpath.CompileWithNS("("+p.bind(nil)+")", p.namespaces); err != nil {
		return nil, fmt.Errorf("%.80q is not valid XPath (text goes in quotes): %w", source, err)
	}
	return p, nil
}

func (p *path) bind(variables Variables) string {
	return reference.ReplaceAllStringFunc(p.source, func(found string) string {
		if found[0] != '$' {
			return found
		}
		v, step := variables[found[1:]], "/"+found[1:]
		switch v.kind {
		case text:
			return "string(" + step + ")"
		case number:
			return "number(" + step + ")"
		case boolean:
			return v.text + "()"
		default:
			return step + "/node()"
		}
	})
}

func (p *path) Eval(variables Variables) (v Value, err error) {
	defer func() {
		if problem := recover(); problem != nil { // how the library reports an argument of the wrong type
			err = fmt.Errorf("%.80q: %v", p.source, problem)
		}
	}()
	compiled, err := xpath.CompileWithNS(p.bind(variables), p.namespaces)
	if err != nil {
		return v, fmt.Errorf("%.80q: %w", p.source, err)
	}
	switch result := compiled.Evaluate(newNavigator(variables)).(type) {
	case bool:
		return Value{kind: boolean, text: strconv.FormatBool(result)}, nil
	case float64:
		return Value{kind: number, text: strconv.FormatFloat(result, 'f', -1, 64)}, nil
	case string:
		return Text(result), nil
	case *xpath.NodeIterator:
		for result.MoveNext() {
			at := result.Current().(*navigator)
			if at.element == nil || at.NodeType() != xpath.ElementNode {
				return Text(at.Value()), nil
			}
			v.elements = append(v.elements, at.element)
		}
	}
	return v, nil
}
