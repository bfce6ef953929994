package dispatch

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"time"

	"wsrgate/gateway/config"
	"wsrgate/gateway/internal/budget"
	"wsrgate/gateway/internal/process"
	"wsrgate/gateway/service"
	"wsrgate/soap"
	"wsrgate/store"
	"wsrgate/store/message"
)

const (
	// longWait is the longest that a process waits in memory. Beyond it the request goes back to its queue.
	longWait = time.Second
	// maxHoldOff is the longest that a process leaves between looks at a service that is stopped or down.
	maxHoldOff = 30 * time.Second
)

// A host commits a process's steps to its request's journal.
type host struct {
	*attempt
	// within names the step that invoked this process, if another did.
	within string
}

func (a *attempt) readJournal() error {
	steps, err := a.store.Steps(a.Delivery)
	if len(steps) > 0 {
		a.journal = make(map[string]store.Step, len(steps))
	}
	for _, step := range steps {
		a.journal[step.Name] = step
	}
	return err
}

// Invoke implements process.Host.
func (h host) Invoke(ctx context.Context, step string, i *config.Invoke, input message.Body) (process.Answer, error) {
	step = h.within + "/" + step
	response := &service.Response{}
	var err error
	if entry, done := h.journal[step]; !done {
		response, err = h.invoke(ctx, store.Step{Name: step, Shape: i.Shape}, h.targets[i.Service], h.request(step, i.Operation, input))
	} else if entry.Shape != i.Shape && entry.Shape != 0 && i.Shape != 0 {
		err = service.Unfitf("the process was edited after this instance had committed a different invoke under that id: give the steps their earlier ids")
	} else {
		response, err = committedResponse(entry)
	}
	if err != nil {
		return process.Answer{}, fmt.Errorf("invoke %s: %w", step[1:], err)
	}
	if response.Outcome == service.Empty {
		return process.Answer{}, nil
	}
	return process.Answer{Body: response.Body, IsFault: response.Outcome == service.UserFault}, nil
}

func committedResponse(step store.Step) (*service.Response, error) {
	result, err := store.DecodeCallResult(step.Result)
	if err != nil || result.Outcome == "" {
		return nil, service.Unfitf("the journal has something else under this id")
	}
	return &service.Response{Outcome: service.Outcome(result.Outcome), Body: result.Body}, nil
}

// request has what a reply would inherit, and nothing by which the sender could route it.
func (h host) request(step, operation string, input message.Body) *service.Request {
	m := successor(&h.Header, input)
	m.Priority, m.Timestamp, m.OrderKey = h.Priority, h.Timestamp, h.OrderKey
	m.Properties = m.Properties.Without(message.PropServiceName, message.PropOperationName)
	if operation != "" {
		m.Properties = m.Properties.With(message.PropOperationName, message.String(operation))
	}
	key := h.store.Key(h.Serial) + (&url.URL{Path: step}).EscapedPath()
	return &service.Request{Message: m, Key: key, Trace: h.Trace, Host: host{h.attempt, step}}
}

func (h host) invoke(ctx context.Context, step store.Step, t *target, request *service.Request) (*service.Response, error) {
	c, err := h.awaitTurn(t)
	if err != nil {
		return nil, err
	}
	// The process keeps its own copy of the input, under its hold. The account covers the encoding of it, and then the answer.
	account := h.memory.Account("service " + t.name)
	defer account.Release()
	response, err := h.askWithin(ctx, &account, t, c, step.Name[1:], request)
	t.throttle.leave(c)
	if err != nil {
		return nil, err
	}
	var draft *store.Draft
	if response.Forward != "" {
		if draft, err = h.draft(request.Message, store.Origin{Group: h.Group}, response.Forward); err != nil {
			return nil, err
		}
	}
	event := store.Event{Kind: store.Stepped, Service: t.name, Detail: step.Name[1:] + ": " + string(response.Outcome)}
	response.Cookies = nil // a process keeps no session
	step.Result = encode(response)
	if err := h.record(ctx, step, event, response.Forward, draft); err != nil {
		return nil, err
	}
	if !h.hold.TryAdd(int64(len(step.Result))) {
		// The answer is in the journal, and the next attempt waits for room for all of that before it starts.
		return nil, &service.Wait{Until: time.Now(), Reason: "it waits for memory"}
	}
	return response, nil
}

func (h host) askWithin(ctx context.Context, account *budget.Account, t *target, c call, name string, request *service.Request) (*service.Response, error) {
	if t.postsAtOnce {
		err := account.Reserve(ctx, int64(request.Body.Size()))
		if errors.Is(err, budget.ErrTooLarge) {
			return nil, service.Unfitf("%w", err)
		}
		if err != nil {
			return nil, h.wait("the gateway stopped while it waited for memory")
		}
	}
	return h.ask(soap.WithBuffers(ctx, &budget.Exchange{Account: account, Patience: ctx, Forget: func() {}}), t, c, name, request)
}

// patience returns a context that ends when the process should stop waiting in memory because the gateway is closing.
// An instance whose caller waits goes on for as long as calls under way do.
func (h host) patience() context.Context {
	if h.Caller.Waits() {
		return h.calls
	}
	return h.closing
}

// awaitTurn takes one of an invoked service's places. It waits in memory for a service that is busy,
// but sends the request back to its queue if the service is stopped, or cannot be called for a while.
func (h host) awaitTurn(t *target) (call, error) {
	ctx := h.patience()
	for ctx.Err() == nil {
		c := call{message: h.Serial, repeat: h.HasFailed() && !h.advanced.Load(), began: time.Now()}
		begun, offer := t.throttle.tryBegin(h.demand(h.Caller.Waits()), c)
		if begun {
			return c, nil
		}
		if offer.stopped || time.Until(offer.next) > longWait {
			holdOff := store.Backoff{First: h.shortRetry().First, Max: min(h.retry.Max, maxHoldOff)}.After(h.Deliveries)
			reason := "the service is " + string(t.throttle.status().State) + ", and may not be called yet"
			return c, &service.Wait{Until: later(offer.next, time.Now().Add(holdOff)), Reason: reason}
		}
		offer.wait(ctx.Done())
	}
	return call{}, &service.Wait{Until: time.Now(), Reason: "the gateway is stopping"}
}

// record commits a step, along with the message that it puts if there is one.
func (h host) record(ctx context.Context, step store.Step, event store.Event, destination string, draft *store.Draft) error {
	err := h.commit(ctx, func(tx *store.Tx, l *store.Lease) error {
		event := event
		if draft != nil {
			placed, err := tx.Put(destination, draft)
			if err != nil {
				h.endCall(step.Name[1:])
				return h.wait(err.Error())
			}
			event.Detail = step.Name[1:] + ": the input went to " + destination + " as " + placed.ID
		}
		l.EndCalls(step.Name[1:])
		l.Journal(step, event)
		return nil
	})
	if _, isWait := errors.AsType[*service.Wait](err); err != nil && !isWait {
		return h.wait("the step may not have been stored: " + err.Error())
	}
	if err == nil {
		h.advanced.Store(true)
	}
	return err
}

// Wait implements process.Host.
func (h host) Wait(ctx context.Context, step string, until time.Time) error {
	step = h.within + "/" + step
	entry, done := h.journal[step]
	stamp := entry.Result
	if !done {
		stamp = []byte(until.UTC().Format(time.RFC3339Nano))
		event := store.Event{Kind: store.Stepped, Service: h.target.name, Detail: step[1:] + ": until " + string(stamp)}
		if err := h.record(ctx, store.Step{Name: step, Result: stamp}, event, "", nil); err != nil {
			return err
		}
	} else if err := until.UnmarshalText(stamp); err != nil {
		return service.Unfitf("the journal has something else under the id %s", step[1:])
	}
	left := until.Sub(h.Now())
	if left <= 0 || left <= longWait && pause(h.patience(), left) {
		return nil
	}
	return &service.Wait{Until: time.Now().Add(left), Reason: step[1:] + " lasts until " + string(stamp)}
}

// Now returns the store's time, which does not follow a brief jump of the system clock.
func (h host) Now() time.Time { return h.store.Now() }
