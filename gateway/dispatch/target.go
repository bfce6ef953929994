package dispatch

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"

	"wsrgate/gateway/service"
	"wsrgate/store/message"
)

// A target is a service, with what we know of its state.
type target struct {
	name    string
	adapter service.Adapter
	timeout time.Duration // zero for a process, whose invokes each have their own
	health  *health
	// memory bounds the large requests under way, since as many as the concurrency allows would not fit.
	memory *semaphore.Weighted
}

// A request up to smallRequest needs no share of its service's memoryBudget.
const smallRequest, memoryBudget = 1 << 20, 64 << 20

// A silence is a call that got no answer, and has been put down to the message or to an outage.
type silence struct {
	error
	ownFault bool
}

// ask makes one call, for which it holds a place, and keeps the service's health.
// Its error is a *service.Failure, a *service.Wait or a *silence.
func (a *attempt) ask(ctx context.Context, t *target, probe bool, request *service.Request) (*service.Response, error) {
	response, err := t.call(ctx, request)
	if err == nil && response.Forward != "" {
		// A queue that refuses is as good as an outage: its messages wait.
		if err = a.store.Accepts(response.Forward); err == nil {
			err = a.store.Health()
		}
	}
	failure, isFailure := errors.AsType[*service.Failure](err)
	_, isWait := errors.AsType[*service.Wait](err)
	_, isAnothers := errors.AsType[*silence](err)
	switch {
	case err == nil || isFailure && failure.Fault != nil:
		if t.health.answered(err) {
			a.log.Info("the service answers again", zap.String("service", t.name))
		}
	case isFailure || isWait || isAnothers:
	case ctx.Err() != nil:
		err = &silence{error: context.Cause(ctx)}
	default:
		ownFault, wentDown := t.health.silent(err, a.lastFailure(), probe, a.pace())
		if wentDown {
			a.log.Warn("the service gave no answer; its messages wait while it is probed",
				zap.String("service", t.name), zap.String("id", a.ID), zap.Error(err))
		}
		err = &silence{err, ownFault}
	}
	return response, err
}

// call holds an adapter, which may be a user's, to its timeout and its contract.
func (t *target) call(ctx context.Context, request *service.Request) (response *service.Response, err error) {
	defer func() {
		if problem := recover(); problem != nil {
			response, err = nil, service.Unfitf("the adapter panicked: %v", problem)
		}
	}()
	if t.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, t.timeout)
		defer cancel()
	}
	response, err = t.adapter.Call(ctx, request)
	switch {
	case errors.Is(err, context.DeadlineExceeded) && ctx.Err() != nil:
		return nil, fmt.Errorf("no answer within the timeout of %v", t.timeout)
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
		return nil, &service.Failure{Err: fmt.Errorf("the answer cannot be stored: %w", err), Fault: &message.Body{}}
	}
	return response, nil
}
