package dispatch

import (
	"context"
	"errors"
	"fmt"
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
	probe   bool
	replyTo string
}

var errTooManyHops = fmt.Errorf("it has been passed on %d times, which looks like a loop", message.MaxHops)

func (a *attempt) run(ctx context.Context) {
	response, err := a.call(ctx)
	var settle func(*store.Tx, *store.Lease) error
	if err == nil {
		settle, err = a.completion(response)
	}
	if err != nil {
		settle = a.rollback(ctx, err)
	} else {
		a.noteAnswer(nil)
	}
	a.target.health.leave(1, a.probe)
	err = a.store.Update(func(tx *store.Tx) error {
		lease, err := tx.Lease(a.Receipt)
		if err != nil {
			return err
		}
		return settle(tx, lease)
	})
	if err != nil {
		a.logger().Error("the end of a call was not stored; the message will be dispatched again", zap.Error(err))
	}
}

func (a *attempt) logger() *zap.Logger {
	return a.log.With(zap.String("queue", a.queue), zap.String("service", a.serviceOf(&a.Record)), zap.String("id", a.ID))
}

// call checks all that can be known to fail before it troubles the service.
func (a *attempt) call(ctx context.Context) (*service.Response, error) {
	switch name := a.serviceOf(&a.Record); {
	case a.Hops >= message.MaxHops:
		return nil, errTooManyHops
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
	if err := a.store.LoadBodies(a.Delivery); err != nil || a.Body == nil {
		return nil, a.wait(fmt.Sprint("its body could not be read: ", err))
	}
	ctx, cancel := context.WithTimeout(ctx, a.target.timeout)
	defer cancel()
	a.keepLease(ctx, cancel)
	response, err := a.target.adapter.Call(ctx, &service.Request{Message: a.Message(), Key: a.store.Key(a.Serial), Trace: a.Trace})
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("no answer within the timeout of %v", a.target.timeout)
	}
	return response, err
}

func (a *attempt) wait(reason string) error {
	return &service.Wait{Until: time.Now().Add(a.pace().After(a.Deliveries)), Reason: reason}
}

// keepLease renews the lease until ctx ends, so that no second call overlaps a slow one. If the lease is lost it ends the call.
func (a *attempt) keepLease(ctx context.Context, lost context.CancelFunc) {
	timer := time.AfterFunc(leaseLength/3, func() {
		err := a.store.Settle([]store.Receipt{a.Receipt}, func(l *store.Lease) { l.Extend(leaseLength) })
		if errors.Is(err, store.ErrStale) {
			lost()
		} else if ctx.Err() == nil {
			a.keepLease(ctx, lost)
		}
	})
	context.AfterFunc(ctx, func() { timer.Stop() })
}

func (a *attempt) noteAnswer(failure error) {
	if a.target.health.answered(failure) {
		a.logger().Info("the service answers again")
	}
}

// rollback decides what an error costs the message.
func (a *attempt) rollback(ctx context.Context, err error) func(*store.Tx, *store.Lease) error {
	back := store.Rollback{
		Event: store.Event{Kind: store.Failed, Service: a.serviceOf(&a.Record), Detail: err.Error()},
		Delay: a.retry.After(a.Spent),
	}
	failure, isFailure := errors.AsType[*service.Failure](err)
	wait, isWait := errors.AsType[*service.Wait](err)
	switch {
	case errors.Is(err, errTooManyHops):
		return func(_ *store.Tx, l *store.Lease) error {
			l.Kill(store.Death{Reason: store.HopLimit, Detail: err.Error()})
			return nil
		}
	case isWait:
		if back.Free, back.Delay = true, time.Until(wait.Until); wait.Reason == a.LastError {
			back.Kind = "" // history has it already
		}
	case isFailure:
		if failure.Fault != nil {
			a.noteAnswer(err)
		}
	case ctx.Err() != nil:
		back.Free, back.Delay, back.Detail = true, 0, "the gateway stopped during the call"
	default:
		ownFault, wentDown := a.target.health.silent(err, a.FailedAt, a.probe, a.pace())
		if !ownFault {
			back.Free, back.Delay = true, a.pace().First
		}
		if wentDown {
			a.logger().Warn("the service gave no answer; its messages wait while it is probed", zap.Error(err))
		}
	}
	if !back.Free {
		a.logger().Warn("a call failed, and was rolled back", zap.Int("delivery", a.Spent), zap.Error(err))
	}
	return func(_ *store.Tx, l *store.Lease) error {
		l.Release(back)
		return nil
	}
}
