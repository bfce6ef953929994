package config

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"

	"wsrgate/gateway/internal/process/expr"
	"wsrgate/soap"
)

// A processChecker goes through one process in the order in which it is written.
type processChecker struct {
	*checker
	process *Process
	scope   expr.Scope
	ids     map[string]bool
	counts  map[string]int
	inFlow  bool
}

func (c *checker) checkProcess(p keyPath, process *Process) {
	if strings.Contains(process.WSDL, "://") {
		c.failf(p.at("wsdl"), "a process's WSDL is a file, not a URL")
	} else if process.WSDL != "" {
		process.WSDL = c.path(process.WSDL)
	}
	for prefix, space := range process.Namespaces {
		if !soap.IsName(prefix) || space == "" {
			c.failf(p.at("namespaces", prefix), "this is not a prefix with its namespace")
		}
	}
	pc := &processChecker{
		checker: c, process: process, ids: map[string]bool{}, counts: map[string]int{},
		scope: expr.Scope{Namespaces: process.Namespaces, Variables: map[string]bool{}},
	}
	pc.steps(p.at("steps"), process.Steps)
}

// checkCycles refuses a process that leads back to itself, which would never end.
func (c *checker) checkCycles(p keyPath, name string) {
	seen := map[string]bool{}
	for pending := []string{name}; len(pending) > 0; pending = pending[1:] {
		if s := c.Services[pending[0]]; s != nil && s.Process != nil && !seen[pending[0]] {
			seen[pending[0]], pending = true, append(pending, s.Process.invokes...)
			if slices.Contains(s.Process.invokes, name) {
				c.failf(p, "it invokes itself, by way of %s", pending[0])
			}
		}
	}
}

// eachItem calls check for each item of a list, with its path. An item that was written with no value first gets an
// empty one.
func eachItem[T any](p keyPath, list []*T, check func(keyPath, int, *T)) {
	for i := range list {
		if list[i] == nil {
			list[i] = new(T)
		}
		check(p.at(strconv.Itoa(i)), i, list[i])
	}
}

func (c *processChecker) steps(p keyPath, steps []*Step) {
	if len(steps) == 0 {
		c.failf(p, "at least one step is needed")
	}
	eachItem(p, steps, func(p keyPath, _ int, s *Step) { c.step(p, s) })
}

func (c *processChecker) step(p keyPath, s *Step) {
	c.exactlyOne(p, "a step",
		choice{"receive", s.Receive != "", func(p keyPath) {
			c.declare(p, s.Receive)
			if s != c.process.Steps[0] {
				c.failf(p, "only a process's first step can be a receive")
			}
		}},
		choice{"invoke", s.Invoke != nil, func(p keyPath) { c.invoke(p, s) }},
		choice{"assign", s.Assign != nil, func(p keyPath) {
			for name, value := range entries(s.Assign) {
				c.compile(p.at(name), value, c.scope.Compile)
			}
			for name := range s.Assign {
				c.declare(p.at(name), name)
			}
		}},
		choice{"switch", s.Switch != nil, func(p keyPath) {
			eachItem(p, s.Switch, func(p keyPath, i int, b *Branch) { c.branch(p, b, i == len(s.Switch)-1) })
		}},
		choice{"while", s.While != nil, func(p keyPath) { c.branch(p, s.While, false) }},
		choice{"flow", s.Flow != nil, func(p keyPath) { c.flow(p, s.Flow) }},
		choice{"wait", s.Wait != nil, func(p keyPath) {
			c.assignID(p, s, "wait")
			if (s.Wait.For > 0) == (s.Wait.Until != nil) {
				c.failf(p, "a wait needs exactly one of for, until")
			}
			c.compile(p.at("until"), s.Wait.Until, c.scope.Compile)
		}},
		choice{"throw", s.Throw != nil, func(p keyPath) {
			c.compile(p.at("detail"), s.Throw.Detail, c.scope.Compile)
			if s.Throw.Reason == "" {
				c.failf(p, "a throw needs a reason")
			}
		}},
		choice{"try", s.Try != nil, func(p keyPath) { c.steps(p, s.Try) }},
		choice{"reply", s.Reply != nil, func(p keyPath) {
			c.compile(p, s.Reply, c.scope.Compile)
			if c.inFlow {
				c.failf(p, "a reply ends the process, so it cannot be inside a flow")
			}
		}})
	if (s.Try == nil) != (len(s.Catch) == 0) {
		c.failf(p, "try and catch go together")
	}
	if s.ID != "" && s.Invoke == nil && s.Wait == nil {
		c.failf(p.at("id"), "only an invoke or a wait has an id")
	}
	eachItem(p.at("catch"), s.Catch, func(p keyPath, _ int, catch *Catch) { c.catch(p, catch) })
}

func (c *processChecker) invoke(p keyPath, s *Step) {
	target, known := c.Services[s.Invoke.Service]
	if !known {
		c.failf(p.at("service"), "there is no service %q", s.Invoke.Service)
	}
	c.process.invokes = append(c.process.invokes, s.Invoke.Service)
	if s.ID == "" {
		s.Invoke.Shape = xxhash.Sum64String(s.Invoke.Operation+"\x00"+cmp.Or(s.Invoke.Input, &Expression{}).source) | 1
	}
	c.assignID(p, s, s.Invoke.Service)
	c.compile(p.at("input"), s.Invoke.Input, c.scope.Compile)
	if s.Invoke.Output == "" {
		return
	}
	c.declare(p.at("output"), s.Invoke.Output)
	if target != nil && (target.Queue != nil || target.SQL != nil) {
		c.failf(p.at("output"), "the service %s is asynchronous, and gives none", s.Invoke.Service)
	}
}

func (c *processChecker) assignID(p keyPath, s *Step, kind string) {
	if s.ID == "" {
		c.counts[kind]++
		s.ID = fmt.Sprint(kind, ".", c.counts[kind])
	} else {
		c.checkName(p, s.ID)
	}
	if c.ids[s.ID] {
		c.failf(p, "another step has the id %s", s.ID)
	}
	c.ids[s.ID] = true
}

func (c *processChecker) branch(p keyPath, b *Branch, mayLackCondition bool) {
	c.compile(p.at("when"), b.When, c.scope.Condition)
	if b.When == nil && !mayLackCondition {
		c.failf(p, "when is needed, but in the last case of a switch")
	}
	c.steps(p.at("steps"), b.Steps)
}

// flow checks each branch by itself, because a branch cannot see the variables that another sets.
func (c *processChecker) flow(p keyPath, branches [][]*Step) {
	before, after, inFlow := c.scope.Variables, maps.Clone(c.scope.Variables), c.inFlow
	for i, steps := range branches {
		c.scope.Variables, c.inFlow = maps.Clone(before), true
		c.steps(p.at(strconv.Itoa(i)), steps)
		maps.Copy(after, c.scope.Variables)
	}
	c.scope.Variables, c.inFlow = after, inFlow
}

func (c *processChecker) catch(p keyPath, catch *Catch) {
	catch.Name.Local = catch.Fault
	if prefix, local, ok := strings.Cut(catch.Fault, ":"); ok {
		catch.Name = (xml.Name{Space: c.scope.Namespaces[prefix], Local: local})
		if catch.Name.Space == "" {
			c.failf(p.at("fault"), "the prefix %q is not among the process's namespaces", prefix)
		}
	}
	if catch.As != "" {
		c.declare(p.at("as"), catch.As)
	}
	if catch.Steps != nil {
		c.steps(p.at("steps"), catch.Steps)
	}
}

func (c *processChecker) declare(p keyPath, variable string) {
	c.scope.Variables[variable] = true
	if !expr.ValidName.MatchString(variable) {
		c.failf(p, "%q is not a name for a variable: use letters, digits and _", variable)
	}
}

func (c *processChecker) compile(p keyPath, e *Expression, compile func(string) (expr.Expr, error)) {
	if e == nil {
		return
	}
	var err error
	e.compiled, err = compile(e.source)
	if err != nil {
		c.failf(p, "%v", err)
	}
}
