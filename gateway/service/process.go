package service

import (
	"context"
	"encoding/xml"
	"errors"
	"net/http"
	"slices"

	"go.uber.org/zap"

	"wsrgate/gateway/config"
	"wsrgate/gateway/internal/process"
	"wsrgate/soap"
	"wsrgate/store/message"
	"wsrgate/wsdl"
)

// A processAdapter is a business process.
type processAdapter struct {
	definition *config.Process
	*contractSource
}

func newProcess(p *config.Process, log *zap.Logger) processAdapter {
	allPorts := func(d *wsdl.Description) ([]wsdl.Port, error) { return d.Ports, nil }
	return processAdapter{p, newContractSource(p.WSDL, &http.Client{}, allPorts, log)}
}

func (a processAdapter) Operation(ctx context.Context, request *Request, root xml.Name) *wsdl.Operation {
	// A process also takes requests that its WSDL does not describe.
	found, _ := a.find(ctx, query{name: request.Operation(), root: root, action: request.Action, body: &request.Body})
	return found.Operation
}

func (processAdapter) Synchronous() bool { return true }
func (a processAdapter) Close()          { a.close() }

func (a processAdapter) Call(ctx context.Context, request *Request) (*Response, error) {
	if a.contractSource != nil {
		if _, err := a.get(ctx); err != nil {
			return nil, err
		}
	}
	answer, err := process.Run(ctx, a.definition, request.Body, request.Host)
	switch {
	case errors.Is(err, process.ErrData):
		return nil, &Failure{Err: err, Class: Rejected, Fault: new(FaultBody(soap.Serverf("%v", err)))}
	case err != nil:
		return nil, mostSevere(err)
	case answer.IsFault:
		return &Response{Outcome: UserFault, Body: answer.Body}, nil
	case answer.Body.BodyType == message.None:
		return &Response{Outcome: Empty}, nil
	}
	return &Response{Outcome: Responded, Body: answer.Body}, nil
}

// mostSevere picks the error that decides what happens when several branches of a flow have stopped. That is the most
// severe failure or, if every branch is only waiting, the wait that ends first.
func mostSevere(err error) error {
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok {
		return err
	}
	var worst error
	var first *Wait
	for _, branch := range joined.Unwrap() {
		branch = mostSevere(branch)
		wait, isWait := errors.AsType[*Wait](branch)
		switch {
		case !isWait && (worst == nil || AsFailure(branch).severity() > AsFailure(worst).severity()):
			worst = branch
		case isWait && (first == nil || wait.Until.Before(first.Until)):
			first = wait
		}
	}
	if worst != nil {
		return worst
	}
	return first
}

// severity is highest for a failure after which the service must not be called again, and lowest for one that costs
// the message nothing.
func (f *Failure) severity() int {
	return slices.Index([]Class{Unavailable, Unclear, Failed, Rejected, Unreadable}, f.Class)
}
