package dispatch

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"wsrgate/gateway/service"
	"wsrgate/store"
	"wsrgate/store/message"
)

// An attempt is one delivery of one message. It holds one of its service's places until the call has ended.
type attempt struct {
	*lane
	*store.Delivery
	probe bool
	// draining ends when the dispatcher is told to stop.
	draining context.Context

	replyTo  string
	caller   store.Caller
	journal  map[string]store.Step // the steps that earlier attempts committed
	advanced atomic.Bool           // this one has committed a step
}

// A settlement is the transaction that ends an attempt.
type settlement func(*store.Tx, *store.Lease) error

var (
	errTooManyHops = fmt.Errorf("it has been passed on %d times, which looks like a loop", message.MaxHops)
	errAborted     = errors.New("the gateway stopped during the call")
	errLeaseLost   = errors.New("the lease ended during the call")
)

func (a *attempt) run(ctx context.Context) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	a.keepLease(ctx, cancel)
	a.caller = a.ParseCaller()
	response, err := a.call(ctx)
	var settle settlement
	if err == nil {
		settle, err = a.completion(response)
	}
	if err != nil {
		settle = a.rollback(err)
	}
	a.target.health.leave(1, a.probe)
	if err := a.commit(settle); err != nil {
		a.logger().Error("the end of a call was not stored; the message will be dispatched again", zap.Error(err))
	}
}

// commit does something to the message, if it is still ours.
func (a *attempt) commit(do settlement) error {
	return a.store.Update(func(tx *store.Tx) error {
		lease, err := tx.Lease(a.Receipt)
		if err != nil {
			return err
		}
		return do(tx, lease)
	})
}

func (a *attempt) logger() *zap.Logger {
	return a.log.With(zap.String("queue", a.queue), zap.String("service", a.serviceOf(&a.Record)), zap.String("id", a.ID))
}

// call checks all that can be known to fail before it troubles the service.
func (a *attempt) call(ctx context.Context) (*service.Response, error) {
	if err := a.checkCaller(); err != nil {
		return nil, err
	}
	switch name := a.serviceOf(&a.Record); {
	case a.Hops >= message.MaxHops:
		return nil, &service.Failure{Err: errTooManyHops}
	case name == "":
		return nil, service.Unfitf("it has no %s property, and its queue has no default service", message.PropServiceName)
	case a.target.adapter == nil:
		return nil, service.Unfitf("there is no service %.100q", name)
	case a.target.adapter.Synchronous():
		a.replyTo = a.replyQueueOf(&a.Record)
	}
	if a.replyTo != "" {
		if err := a.store.Accepts(a.replyTo); errors.Is(err, store.ErrFull) || errors.Is(err, store.ErrPaused) {
			return nil, a.wait("its reply must wait: " + err.Error())
		} else if err != nil {
			return nil, service.Unfitf("its reply has nowhere to go: %w", err)
		}
	}
	if share := int64(min(a.Size, memoryBudget)); share > smallRequest {
		if a.target.memory.Acquire(a.draining, share) != nil {
			return nil, a.wait("the gateway stopped while it waited for memory")
		}
		context.AfterFunc(ctx, func() { a.target.memory.Release(share) }) // once the attempt has ended
	}
	if err := errors.Join(a.store.LoadBodies(a.Delivery), a.readJournal()); err != nil || a.Body == nil {
		return nil, a.wait(fmt.Sprint("it could not be read: ", err))
	}
	return a.ask(ctx, a.target, a.probe, &service.Request{Message: a.Message(), Key: a.store.Key(a.Serial), Trace: a.Trace, Host: host{attempt: a}})
}

func (a *attempt) wait(reason string) error {
	return &service.Wait{Until: time.Now().Add(a.pace().After(a.Deliveries)), Reason: reason}
}

// lastFailure returns when the step that is now due last failed, or zero.
func (a *attempt) lastFailure() time.Time {
	if a.advanced.Load() {
		return time.Time{}
	}
	return a.FailedAt
}

// keepLease renews the lease until ctx ends, so that no second call overlaps a slow one. If the lease is lost it ends the call.
func (a *attempt) keepLease(ctx context.Context, lost context.CancelCauseFunc) {
	timer := time.AfterFunc(a.leaseLength/3, func() {
		err := a.store.Settle([]store.Receipt{a.Receipt}, func(l *store.Lease) { l.Extend(a.leaseLength) })
		if errors.Is(err, store.ErrStale) {
			lost(errLeaseLost)
		} else if ctx.Err() == nil {
			a.keepLease(ctx, lost)
		}
	})
	context.AfterFunc(ctx, func() { timer.Stop() })
}

// rollback decides what an error costs the message.
func (a *attempt) rollback(err error) settlement {
	back := store.Rollback{
		Event: store.Event{Kind: store.Failed, Service: a.serviceOf(&a.Record), Detail: err.Error()},
		Delay: a.retry.After(a.Spent),
	}
	quiet, isSilence := errors.AsType[*silence](err)
	wait, isWait := errors.AsType[*service.Wait](err)
	switch {
	case isWait:
		back.Kind, back.Free, back.Delay = store.Waiting, true, time.Until(wait.Until)
	case isSilence && errors.Is(quiet.error, errAborted) && (!a.caller.Once || a.hasBegun()):
		back.Kind, back.Free, back.Delay = store.Waiting, true, 0
	case a.caller.Once:
		return a.giveUp(err)
	case errors.Is(err, errTooManyHops):
		return func(tx *store.Tx, l *store.Lease) error {
			l.Kill(store.Death{Reason: store.HopLimit, Detail: err.Error()})
			a.tellCaller(tx, finalAnswer(err))
			return nil
		}
	case isSilence && !quiet.ownFault:
		back.Free, back.Delay = true, a.pace().First
	default:
		a.logger().Warn("a call failed, and was rolled back", zap.Int("delivery", a.Spent), zap.Error(err))
	}
	return func(tx *store.Tx, l *store.Lease) error {
		if dead := l.Release(back); dead && a.caller.Note != "" {
			a.tellCaller(tx, finalAnswer(err))
		}
		return nil
	}
}
