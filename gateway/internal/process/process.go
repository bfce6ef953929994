// Package process runs business processes.
//
// A process instance keeps no state between attempts. Each attempt runs the steps again from the top, and for each
// invoke or wait that has been done already, the Host returns the result from its journal. So whatever a step computes
// must depend only on the request and on those results.
//
// An error from the Host ends the attempt, and a later attempt goes on from the journal. A step that cannot work with
// the instance's data fails with ErrData, which no further attempt would cure.
package process

import (
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"wsrgate/gateway/config"
	"wsrgate/gateway/internal/process/expr"
	"wsrgate/soap"
	"wsrgate/store/message"
)

// MaxIterations is the limit on the iterations of all of an instance's loops together.
const MaxIterations = 10_000

// A Host carries out the steps that have an effect or read the clock, and journals them so that each is done once. A
// step has the same name in every attempt. An error ends the attempt.
type Host interface {
	// Invoke returns a service's committed answer.
	Invoke(ctx context.Context, step string, i *config.Invoke, input message.Body) (Answer, error)
	// Wait returns nil once the time has passed. Only the time given in the step's first attempt counts, so a retry
	// does not start the wait afresh.
	Wait(ctx context.Context, step string, until time.Time) error
	// Now returns the time by which Wait goes.
	Now() time.Time
}

// An Answer is a response or a user-defined exception.
type Answer struct {
	Body    message.Body
	IsFault bool
}

// ErrData marks the error of a step that cannot be done with this instance's data.
var ErrData = errors.New("the process cannot go on")

func dataError(activity string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %s: %w", ErrData, activity, err)
}

// An earlyExit is returned as an error, so that a reply or a fault skips all the remaining steps. A catch can stop one
// that holds a fault.
type earlyExit struct{ Answer }

func (*earlyExit) Error() string { return "the process has its answer" }

// Run makes one attempt at an instance. Where several branches of a flow could not go on, their errors are joined.
func Run(ctx context.Context, p *config.Process, request message.Body, host Host) (Answer, error) {
	t := &thread{instance: &instance{host: host, request: request}, variables: expr.Variables{}, set: map[string]bool{}}
	err := t.steps(ctx, p.Steps)
	if end, ok := errors.AsType[*earlyExit](err); ok {
		return end.Answer, nil
	}
	return Answer{}, err
}

type instance struct {
	host       Host
	request    message.Body
	iterations atomic.Int64
}

// A thread is the main line of an instance, or a branch of a flow.
type thread struct {
	*instance
	variables expr.Variables
	set       map[string]bool // by this thread
	attached  []attachedPayload
	// iteration has the count of each loop that is under way, such as ":2:5". It is appended to a step's ID, so that
	// each run of the step has its own entry in the journal.
	iteration string
}

func (t *thread) assign(name string, v expr.Value) { t.variables[name], t.set[name] = v, true }

func (t *thread) steps(ctx context.Context, steps []*config.Step) error {
	for _, s := range steps {
		if err := t.step(ctx, s); err != nil {
			return err
		}
	}
	return nil
}

func (t *thread) step(ctx context.Context, s *config.Step) error {
	switch {
	case s.Receive != "":
		return dataError("receive", t.setVariable(s.Receive, t.request))
	case s.Invoke != nil:
		return t.invoke(ctx, s.ID, s.Invoke)
	case s.Assign != nil:
		before := maps.Clone(t.variables)
		for name, e := range s.Assign {
			v, err := e.Eval(before)
			if err != nil {
				return dataError("assign "+name, err)
			}
			t.assign(name, v)
		}
	case s.Switch != nil:
		for _, b := range s.Switch {
			if taken, err := t.branch(ctx, b); taken || err != nil {
				return err
			}
		}
	case s.While != nil:
		return t.loop(ctx, s.While)
	case s.Flow != nil:
		return t.flow(ctx, s.Flow)
	case s.Wait != nil:
		return t.wait(ctx, s.ID, s.Wait)
	case s.Throw != nil:
		return t.throw(s.Throw)
	case s.Try != nil:
		return t.catch(ctx, s.Catch, t.steps(ctx, s.Try))
	case s.Reply != nil:
		body, err := t.body(s.Reply)
		if err != nil {
			return dataError("reply", err)
		}
		return &earlyExit{Answer{Body: body}}
	}
	return nil
}

func (t *thread) invoke(ctx context.Context, id string, i *config.Invoke) error {
	input, err := t.body(i.Input)
	if err != nil {
		return dataError("the input of "+id, err)
	}
	answer, err := t.host.Invoke(ctx, id+t.iteration, i, input)
	switch {
	case err != nil:
		return err
	case answer.IsFault:
		return &earlyExit{answer}
	}
	return dataError("the output of "+id, t.setVariable(i.Output, answer.Body))
}

func (t *thread) branch(ctx context.Context, b *config.Branch) (taken bool, err error) {
	if b.When != nil {
		if holds, err := b.When.Eval(t.variables); err != nil || holds.String() != "true" {
			return false, dataError("when", err)
		}
	}
	return true, t.steps(ctx, b.Steps)
}

func (t *thread) loop(ctx context.Context, b *config.Branch) error {
	outer := t.iteration
	defer func() { t.iteration = outer }()
	for n := 1; ; n++ {
		t.iteration = fmt.Sprint(outer, ":", n)
		if taken, err := t.branch(ctx, b); !taken || err != nil {
			return err
		}
		if t.iterations.Add(1) > MaxIterations {
			return dataError("while", fmt.Errorf("its loops are over the limit of %d turns", MaxIterations))
		}
	}
}

// flow runs its branches in parallel, each as far as it can go. Their results are merged in the order in which the
// branches are written, and not in that in which they ended, so that every attempt gets the same.
func (t *thread) flow(ctx context.Context, branches [][]*config.Step) error {
	threads, errs := make([]*thread, len(branches)), make([]error, len(branches))
	var running sync.WaitGroup
	for i, steps := range branches {
		threads[i] = &thread{t.instance, maps.Clone(t.variables), map[string]bool{}, slices.Clip(t.attached), t.iteration}
		running.Go(func() { errs[i] = threads[i].steps(ctx, steps) })
	}
	running.Wait()
	var fault error
	shared := len(t.attached)
	for i, branch := range threads {
		for name := range branch.set {
			t.assign(name, branch.variables[name])
		}
		t.attached = append(t.attached, branch.attached[shared:]...)
		if _, ended := errors.AsType[*earlyExit](errs[i]); ended {
			if fault == nil {
				fault = errs[i]
			}
			errs[i] = nil
		}
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	return fault
}

func (t *thread) wait(ctx context.Context, id string, w *config.Wait) error {
	until := t.host.Now().Add(w.For.Std())
	if w.Until != nil {
		v, err := w.Until.Eval(t.variables)
		if err != nil {
			return dataError(id, err)
		}
		var ok bool
		until, ok = soap.ParseDateTime(strings.TrimSpace(v.String()))
		if !ok {
			return dataError(id, fmt.Errorf("%.40q is not a time such as 2030-01-31T09:00:00Z", v.String()))
		}
	}
	return t.host.Wait(ctx, id+t.iteration, until)
}

func (t *thread) throw(throw *config.Throw) error {
	body, err := t.body(throw.Detail)
	if err == nil && body.BodyType != message.None && body.ContentType != xmlType {
		err = errors.New("its detail is not elements")
	}
	if err != nil {
		return dataError("throw", err)
	}
	fault := soap.Fault{Code: soap.Server, Reason: throw.Reason, DetailXML: body.Data}
	body.BodyType, body.ContentType, body.Data = message.Text, xmlType, fault.XML(soap.V11)
	return &earlyExit{Answer{Body: body, IsFault: true}}
}

// catch takes the result of a try's steps. If that is a fault, it runs the first handler that matches it.
func (t *thread) catch(ctx context.Context, handlers []*config.Catch, err error) error {
	end, ok := errors.AsType[*earlyExit](err)
	if !ok || !end.IsFault {
		return err
	}
	detail, names := detailOf(end.Body)
	for _, h := range handlers {
		fits := func(name xml.Name) bool { return name == h.Name || h.Name == xml.Name{Local: name.Local} }
		if h.Fault == "" || slices.ContainsFunc(names, fits) {
			if err := t.setVariable(h.As, detail); err != nil {
				return dataError("catch", err)
			}
			return t.steps(ctx, h.Steps)
		}
	}
	return err
}
