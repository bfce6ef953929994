package dispatch

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"wsrgate/gateway/internal/budget"
	"wsrgate/gateway/service"
	"wsrgate/soap"
	"wsrgate/store"
	"wsrgate/store/engine"
	"wsrgate/store/message"
)

// An attempt is one delivery of one message. It holds one of its service's places until the call has ended.
type attempt struct {
	*lane
	*store.Delivery

	// account has the memory to work on the request, and later on its answer. Hold has what stays in memory in between, if anything.
	account budget.Account
	hold    *budget.Hold

	replyTo  string
	journal  map[string]store.Step // the steps that earlier attempts committed
	advanced atomic.Bool           // this one has committed a step

	// The branches of a process's flow share these.
	mu sync.Mutex
	// death is set once the message must go to the dead queue, whatever else goes wrong.
	death *store.Death
	// endedCalls are those of the message's OpenCalls that are known to have failed.
	endedCalls []string
}

// A settlement is the transaction that ends an attempt.
type settlement func(*store.Tx, *store.Lease) error

var (
	errAborted   = errors.New("the gateway stopped during the call")
	errLeaseLost = errors.New("the lease ended during the call")
)

func (a *attempt) run(c call) {
	ctx, cancel := context.WithCancelCause(a.calls)
	defer cancel(nil)
	a.keepLease(ctx, cancel)
	a.account = a.memory.Account("service " + a.target.name)
	defer func() {
		a.account.Release()
		a.hold.Release()
	}()
	response, err := a.call(ctx, c)
	var settle settlement
	if err == nil {
		settle, err = a.completion(response)
	}
	if err != nil {
		settle = a.rollback(err)
	}
	a.target.throttle.leave(c)
	// A settlement ends the lease, so trying again after a commit of unknown outcome cannot do it twice.
	err = a.commit(ctx, settle)
	for errors.Is(err, engine.ErrUnknown) && pause(ctx, storeRetry) {
		err = a.commit(ctx, settle)
	}
	if err != nil {
		a.logger().Error("the end of a call may not have been stored; if not, the message will be dispatched again", zap.Error(err))
	}
}

// storeRetry is the wait between tries to commit while the store is away.
const storeRetry = 200 * time.Millisecond

// commit does something to the message, if it is still ours. It waits for a store
// that is away, since an answer that was dropped would have the service called again.
func (a *attempt) commit(ctx context.Context, do settlement) error {
	for {
		err := a.store.Update(func(tx *store.Tx) error {
			lease, err := tx.Lease(a.Receipt)
			if err != nil {
				return err
			}
			return do(tx, lease)
		})
		if !errors.Is(err, engine.ErrUnavailable) || !pause(ctx, storeRetry) {
			return err
		}
	}
}

func (a *attempt) logger() *zap.Logger {
	return a.log.With(zap.String("queue", a.queue), zap.String("service", a.serviceOf(&a.Record)), zap.String("id", a.ID))
}

// condemn has the message go to the dead queue when the attempt ends, and returns an error that says why.
func (a *attempt) condemn(d store.Death) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.death == nil {
		a.death = &d
	}
	return errors.New(d.Detail)
}

// call checks all that can be known to fail before it troubles the service.
func (a *attempt) call(ctx context.Context, c call) (*service.Response, error) {
	if err := a.checkCaller(); err != nil {
		return nil, err
	}
	switch name := a.serviceOf(&a.Record); {
	case len(a.OpenCalls) > 0:
		return nil, a.condemn(store.Death{
			Reason: store.OutcomeUnknown, Detail: "the call " + a.OpenCalls[0] + " was cut off before its result was stored, and the service is not repeatable",
		})
	case a.Hops >= message.MaxHops:
		return nil, a.condemn(store.Death{Reason: store.HopLimit, Detail: fmt.Sprintf("it has been passed on %d times, which looks like a loop", message.MaxHops)})
	case name == "":
		return nil, misroutedf("it has no %s property, and its queue has no default service", message.PropServiceName)
	case a.target.adapter == nil:
		return nil, misroutedf("there is no service %.100q", name)
	case a.target.adapter.Synchronous():
		a.replyTo = a.replyQueueOf(&a.Record)
	}
	if a.replyTo != "" {
		err := a.store.Accepts(a.replyTo, a.possibleReplies(&a.Record, a.replyTo)...)
		if store.IsTemporary(err) {
			return nil, a.wait("its reply must wait: " + err.Error())
		}
		if err != nil {
			return nil, misroutedf("its reply has nowhere to go: %w", err)
		}
	}
	if err := a.load(); err != nil {
		return nil, err
	}
	request := &service.Request{Message: a.Message(), Key: a.store.Key(a.Serial), Trace: a.Trace, Forwarded: a.Forwarded, Host: host{attempt: a}}
	exchange := &budget.Exchange{Account: &a.account, Patience: ctx}
	if a.target.postsAtOnce {
		exchange.Forget = func() { a.Body, request.Body = nil, message.Body{} }
	}
	return a.ask(soap.WithBuffers(ctx, exchange), a.target, c, "to "+a.target.name, request)
}

// load waits for memory, and then reads the message's body and its journal.
func (a *attempt) load() error {
	size := int64(a.Size + a.JournalSize)
	err := a.memory.CheckStored(int64(a.Size))
	if err != nil {
		return &service.Failure{Err: err} // it was accepted under a higher limit, which an operator may give back
	}
	if a.target.postsAtOnce {
		err = a.account.Reserve(a.closing, size)
	} else {
		a.hold, err = a.memory.Hold(a.closing, a.target.name, size)
	}
	if err != nil {
		return a.wait("the gateway stopped while it waited for memory")
	}
	if err := errors.Join(a.store.LoadBodies(a.Delivery), a.readJournal()); err != nil || a.Body == nil {
		return a.wait(fmt.Sprint("it could not be read: ", err))
	}
	return nil
}

// misroutedf returns the error of a message that names something which the configuration lacks.
// It is retried with the queue's backoff, which leaves an operator time to add it.
func misroutedf(format string, args ...any) error {
	return &service.Failure{Err: fmt.Errorf(format, args...)}
}

func (a *attempt) wait(reason string) error {
	return &service.Wait{Until: time.Now().Add(a.shortRetry().After(a.Deliveries)), Reason: reason}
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
