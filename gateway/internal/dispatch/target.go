package dispatch

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"go.uber.org/zap"

	"wsrgate/gateway/service"
	"wsrgate/soap"
	"wsrgate/store"
	"wsrgate/store/message"
)

// A target is a service as one configuration describes it.
type target struct {
	name       string
	adapter    service.Adapter
	timeout    time.Duration // zero for a process, whose invokes each have their own
	repeatable bool
	throttle   *throttle
	// postsAtOnce marks our own HTTP adapters, which have no use for a request once it is encoded.
	postsAtOnce bool
}

func (t *target) isProcess() bool { return t.timeout == 0 }

// A callFailure is a failed call, with the service that was called.
type callFailure struct {
	failure service.Failure
	target  *target
}

func (f *callFailure) Error() string { return f.failure.Error() }
func (f *callFailure) Unwrap() error { return &f.failure }

// ask makes one call, for which it holds a place, and tells the service's throttle of the result.
// Name tells the call from the message's other calls.
func (a *attempt) ask(ctx context.Context, t *target, c call, name string, request *service.Request) (*service.Response, error) {
	if !t.repeatable {
		err := a.commit(ctx, func(_ *store.Tx, l *store.Lease) error {
			l.BeginCall(name)
			return nil
		})
		if err != nil {
			a.endCall(name)
			return nil, a.wait("the start of its call could not be stored: " + err.Error())
		}
	}
	response, err := t.call(ctx, request)
	if err == nil && response.Forward != "" {
		if refusal := a.store.Accepts(response.Forward, &forwarded(new(*request.Message)).Header); refusal != nil {
			err = service.Outage(refusal) // a queue that refuses messages is a service that is unavailable
		}
	}
	if err == nil {
		a.observe(t, c, nil)
		return response, nil
	}
	if _, isWait := errors.AsType[*service.Wait](err); isWait {
		a.endCall(name)
		return nil, err
	}

	f := &callFailure{failure: *service.AsFailure(err), target: t}
	f.failure.Err = err // with any words that an adapter has put around its Failure
	invoked, byInvoke := errors.AsType[*callFailure](err)
	if byInvoke {
		f.target = invoked.target
	}
	class := f.failure.Class
	switch {
	case ctx.Err() != nil && (class == service.Unclear || class == service.Unavailable):
		f.failure.Err = context.Cause(ctx) // we cut it off, which says nothing of the service
	case byInvoke && class == service.Unavailable: // a process is not down because a service that it invokes is
	case f.failure.Fault == nil && (class == service.Failed || class == service.Rejected): // the service was not called
	case t.isProcess() && a.condemned() != nil: // the invoke has been observed, and the rest is no failure of the process
	default:
		a.observe(t, c, &f.failure)
	}
	switch {
	case class == service.Unreadable:
		return nil, a.condemn(unreadable(err, f.failure.Fault))
	case class == service.Unclear && !t.repeatable:
		return nil, a.condemn(store.Death{Reason: store.OutcomeUnknown, Detail: fmt.Sprintf("the service %s is not repeatable, and may have done the work: %v", t.name, f)})
	}
	a.endCall(name)
	return nil, f
}

// unreadable returns the death of a request whose service ran, with the answer that could not be used.
func unreadable(err error, answer *message.Body) store.Death {
	d := store.Death{Reason: store.UnreadableAnswer, Detail: fmt.Sprintf("the service ran, but its answer cannot be used: %.400s", err)}
	if answer != nil && len(answer.Data) > 0 {
		d.Answer = &message.Body{ContentType: strings.Map(printableASCII, answer.ContentType), Data: answer.Data}
		d.Detail += "; the answer: " + soap.Excerpt(answer.Data, 1000)
	}
	return d
}

// printableASCII drops what a MIME header cannot hold.
func printableASCII(r rune) rune {
	if r < ' ' || r > '~' {
		return -1
	}
	return r
}

func (a *attempt) endCall(name string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.endedCalls = append(a.endedCalls, name)
}

func (a *attempt) condemned() *store.Death {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.death
}

// observe takes a call's result, which is nil for an answer, and logs the start and the end of an outage.
func (a *attempt) observe(t *target, c call, failure *service.Failure) {
	before, after := t.throttle.observe(c, failure)
	switch {
	case before != Down && after == Down:
		a.log.Warn("the service gave no answer; its messages wait, and it is tried again",
			zap.String("service", t.name), zap.String("id", a.ID), zap.Error(failure))
	case before == Down && after != Down:
		a.log.Info("the service answers again", zap.String("service", t.name))
	}
	if after == Up && t.throttle.unprovenCleared.CompareAndSwap(false, true) {
		err := a.store.Update(func(tx *store.Tx) error {
			tx.DeleteNote(store.NoteUnproven, t.name)
			return nil
		})
		t.throttle.unprovenCleared.CompareAndSwap(true, err == nil)
	}
}

// call holds an adapter, which may be a user's, to its timeout and its contract.
func (t *target) call(ctx context.Context, request *service.Request) (response *service.Response, err error) {
	defer func() {
		if problem := recover(); problem != nil {
			response, err = nil, &service.Failure{Err: fmt.Errorf("the adapter panicked: %v", problem)}
		}
	}()
	if !t.isProcess() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, t.timeout)
		defer cancel()
	}
	response, err = t.adapter.Call(ctx, request)
	switch {
	case errors.Is(err, context.DeadlineExceeded) && ctx.Err() != nil:
		return nil, fmt.Errorf("no answer within the timeout of %v: %w", t.timeout, err)
	case err != nil:
		return nil, err
	case response == nil:
		return &service.Response{Outcome: service.Empty}, nil
	case response.Outcome == "" && response.Body.BodyType == message.None:
		response.Outcome = service.Empty
	case response.Outcome == "":
		response.Outcome = service.Responded
	}
	if err := (&message.Message{Body: response.Body}).Check(); err != nil {
		return nil, &service.Failure{Err: err, Class: service.Unreadable, Fault: &response.Body}
	}
	return response, nil
}
