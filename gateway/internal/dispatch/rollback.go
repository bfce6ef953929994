package dispatch

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"

	"wsrgate/gateway/service"
	"wsrgate/store"
)

// maxRejectedWait is the longest that a rejected message waits for its next delivery.
const maxRejectedWait = time.Second

// rollback returns the settlement for an attempt that ended in an error (Table 5-22: no reply, logged, rolled back).
func (a *attempt) rollback(err error) settlement {
	if a.death != nil {
		return func(tx *store.Tx, l *store.Lease) error {
			l.Kill(*a.death)
			tx.Answer(a.Caller, deathAnswer(a.death))
			return nil
		}
	}
	back := store.Rollback{Event: store.Event{Kind: store.Failed, Service: a.serviceOf(&a.Record), Detail: err.Error()}}
	failure := service.AsFailure(err)
	wait, isWait := errors.AsType[*service.Wait](err)
	switch {
	case isWait:
		back.Kind, back.Free, back.Delay = store.Waiting, true, time.Until(wait.Until)
	case errors.Is(err, errAborted) && (!a.Caller.Once || a.hasBegun()):
		back.Kind, back.Free = store.Waiting, true
	case a.Caller.Once:
		return a.giveUp(err)
	case failure.Class == service.Unavailable:
		// The log has one line for the whole outage. The pacer holds this node back, and the delay holds back the others.
		back.Free, back.Delay = true, max(failure.RetryAfter, a.shortRetry().First)
	case failure.Class == service.Unclear && failure.OnIdleConnection && !a.HasFailed():
		back.Free = true // once only, since the message may be what closes the connection
	default:
		a.logger().Warn("a call failed, and was rolled back", zap.Stringer("class", failure.Class), zap.Int("delivery", a.Spent+a.Unclear), zap.Error(err))
		back.Delay = a.retry.After(a.Spent + a.Unclear)
		if failure.Class == service.Rejected {
			back.Delay = store.Backoff{First: a.retry.First, Max: maxRejectedWait}.After(1)
		}
		if failure.Class == service.Unclear {
			back.Free, back.Unclear = true, true
		}
	}
	return func(tx *store.Tx, l *store.Lease) error {
		l.EndCalls(a.endedCalls...)
		dead := back.Unclear && a.killIfGuilty(tx, l, err) || l.Release(back)
		if dead {
			tx.Answer(a.Caller, finalAnswer(err))
			a.noteGivenUp(tx, err)
		}
		return nil
	}
}

// killIfGuilty applies the evidence rule to a message whose call has just had an unclear outcome.
func (a *attempt) killIfGuilty(tx *store.Tx, l *store.Lease, err error) (dead bool) {
	deliveries := l.Spent + l.Unclear
	if a.maxDeliveries == 0 || deliveries < a.maxDeliveries {
		return false
	}
	t := a.blamed(err)
	s := suspect{
		firstFailed: cmp.Or(l.UnclearSince, tx.Now()), holdsOthersUp: l.HoldsOthersUp(),
		byProxy: service.AsFailure(err).ByProxy, retrySpan: a.retry.Span(a.maxDeliveries),
	}
	last, why := tx.UnprovenDeath(t.name), "though the service has answered other messages"
	switch judge(tx.Now(), s, t.throttle.lastAnswered(), &last) {
	case keepWaiting:
		return false
	case deadUnproven:
		tx.SetUnprovenDeath(t.name, last)
		why = "with others waiting behind it; the cause may be an outage"
	}
	if !last.At.IsZero() {
		t.throttle.unprovenCleared.Store(false)
	}
	l.Kill(store.Death{Reason: store.MaxDeliveries, Detail: fmt.Sprintf("after %d deliveries, %s: %v", deliveries, why, err)})
	return true
}

// blamed returns the service whose call drew an error. For a process, that is the service which it invoked.
func (a *attempt) blamed(err error) *target {
	if failure, ok := errors.AsType[*callFailure](err); ok {
		return failure.target
	}
	return a.target
}

// noteGivenUp keeps one bad message from leaving its service shown as failing.
func (a *attempt) noteGivenUp(tx *store.Tx, err error) {
	tx.AfterCommit(func() {
		a.target.throttle.gaveUp(a.Serial)
		a.blamed(err).throttle.gaveUp(a.Serial)
	})
}
