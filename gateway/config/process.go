package config

import (
	"encoding/xml"

	"github.com/goccy/go-yaml/ast"

	"wsrgate/gateway/internal/process/expr"
)

// A Process is a business process: steps that call other services.
type Process struct {
	// WSDL is a file that describes the process to its callers.
	WSDL       string            `yaml:"wsdl"`
	Namespaces map[string]string `yaml:"namespaces"`
	Steps      []*Step           `yaml:"steps"`

	invokes []string // the services that it names
}

// A Step is exactly one activity.
type Step struct {
	Receive string                 `yaml:"receive"` // the variable that gets the request
	Invoke  *Invoke                `yaml:"invoke"`
	Assign  map[string]*Expression `yaml:"assign"`
	Switch  []*Branch              `yaml:"switch"`
	While   *Branch                `yaml:"while"`
	Flow    [][]*Step              `yaml:"flow"`
	Wait    *Wait                  `yaml:"wait"`
	Throw   *Throw                 `yaml:"throw"`
	Try     []*Step                `yaml:"try"`
	Catch   []*Catch               `yaml:"catch"` // goes with Try
	Reply   *Expression            `yaml:"reply"`

	// ID is the key under which the journal records an invoke or a wait. By default it is the service's name, or
	// "wait", and a count: the second call of erp is "erp.2". So adding steps of other kinds, or calls of other
	// services, leaves it unchanged.
	ID string `yaml:"id"`
}

// An Expression is XPath or an XML template.
type Expression struct {
	compiled expr.Expr
	source   string
}

// UnmarshalYAML implements yaml.NodeUnmarshaler.
func (e *Expression) UnmarshalYAML(node ast.Node) error {
	return scalar(node, func(text string) error {
		e.source = text
		return nil
	})
}

// Eval returns the expression's value. An expression that was left out, and so is nil, gives an empty list of
// elements.
func (e *Expression) Eval(variables expr.Variables) (expr.Value, error) {
	if e == nil {
		return expr.Value{}, nil
	}
	return e.compiled.Eval(variables)
}

// An Invoke calls a service with Input, and keeps its answer in the variable Output.
type Invoke struct {
	Service   string      `yaml:"service"`
	Operation string      `yaml:"operation"`
	Input     *Expression `yaml:"input"`
	Output    string      `yaml:"output"`
	// Shape is a hash of the operation and the input. After a process is edited, a default ID may belong to another
	// invoke than the one in the journal, and the hash shows that. It is zero if the step has an explicit ID.
	Shape uint64 `yaml:"-"`
}

// A Branch is steps under a condition. Only the last of a switch may have none.
type Branch struct {
	When  *Expression `yaml:"when"`
	Steps []*Step     `yaml:"steps"`
}

// A Wait lasts For a time, or Until the time that an expression gives.
type Wait struct {
	For   Duration    `yaml:"for"`
	Until *Expression `yaml:"until"`
}

// A Throw raises a user-defined exception.
type Throw struct {
	Reason string      `yaml:"reason"`
	Detail *Expression `yaml:"detail"`
}

// A Catch handles the user-defined exceptions that have a detail element named Fault. If Fault is empty, it handles
// them all.
type Catch struct {
	Fault string   `yaml:"fault"`
	As    string   `yaml:"as"` // the variable that gets the detail
	Steps []*Step  `yaml:"steps"`
	Name  xml.Name `yaml:"-"` // Fault, with its prefix resolved
}
