package dispatch

import (
	"errors"

	"go.uber.org/zap"

	"wsrgate/gateway/service"
	"wsrgate/soap"
	"wsrgate/store"
	"wsrgate/store/message"
)

// hasBegun reports whether a process has committed a step, and so must be seen through whoever is waiting.
func (a *attempt) hasBegun() bool { return a.HasSteps() || a.advanced.Load() }

// checkCaller keeps a request from its service if its caller may by now have sent it again.
// That also covers one that was redriven.
func (a *attempt) checkCaller() error {
	switch {
	case !a.Caller.Once || a.hasBegun():
	case a.Spent > 1:
		return errors.New("an earlier call was cut off, and is not repeated")
	case a.store.HungUp(a.Caller):
		return &service.Failure{
			Err:   errors.New("its caller has gone, so it was not called"),
			Fault: new(service.FaultBody(soap.Serverf("timeout: the request was withdrawn before the service got it"))),
		}
	}
	return nil
}

// giveUp ends the request of a caller who retries by itself.
func (a *attempt) giveUp(err error) settlement {
	a.logger().Warn("a call failed, and is left to its caller to retry", zap.Error(err))
	answer := finalAnswer(err)
	return func(tx *store.Tx, l *store.Lease) error {
		tx.Answer(a.Caller, answer)
		l.Remove(store.Event{Kind: store.Dropped, Service: a.Service, Detail: "its one try failed: " + err.Error()})
		a.noteGivenUp(tx, err)
		return nil
	}
}

// finalAnswer words, for a caller, the error that ended its request. What we know of the way to the service stays in the log.
func finalAnswer(err error) []byte {
	switch failure := service.AsFailure(err); {
	case failure.Fault != nil && failure.Fault.BodyType != message.None:
		return encode(&service.Response{Outcome: service.UserFault, Body: *failure.Fault, Cookies: failure.Cookies})
	case failure.Class == service.Unavailable:
		return faultAnswer(soap.Serverf("the service is unavailable, and did not take the request; the gateway's log has the cause"))
	case failure.Class == service.Unclear:
		return faultAnswer(soap.Serverf("the service gave no answer, so the outcome is unknown; the gateway's log has the cause"))
	case failure.Fault == nil:
		return faultAnswer(soap.Clientf("the request cannot be given to the service: %v", err))
	}
	return faultAnswer(soap.Serverf("%v", err))
}

// deathAnswer is finalAnswer for a request that has gone straight to the dead queue.
func deathAnswer(d *store.Death) []byte {
	switch d.Reason {
	case store.UnreadableAnswer:
		return faultAnswer(soap.Serverf("the service ran, but its answer cannot be read; the gateway's dead queue has the answer"))
	case store.OutcomeUnknown:
		return faultAnswer(soap.Serverf("the service gave no answer, so the outcome is unknown; the gateway's dead queue has the request"))
	}
	return faultAnswer(soap.Clientf("the request cannot be given to the service: %s", d.Detail))
}

func faultAnswer(f *soap.Fault) []byte {
	return encode(&service.Response{Outcome: service.UserFault, Body: service.FaultBody(f)})
}

func encode(r *service.Response) []byte {
	return (&store.CallResult{Outcome: string(r.Outcome), Body: r.Body, Cookies: r.Cookies}).Encode()
}
