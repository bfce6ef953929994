package service

import (
	"errors"
	"fmt"
	"net"
	"time"

	"wsrgate/store/message"
)

// A Failure is an error that has been classified. With only Err set, it costs the message a delivery.
type Failure struct {
	Err error
	// Fault is the service's own answer. It is nil if the service gave none, or was not called.
	Fault *message.Body
	Class Class
	// Cookies go to a synchronous caller with the Fault, as those of a Response do.
	Cookies []string
	// RetryAfter is how long an Unavailable service has asked to be left alone.
	RetryAfter time.Duration
	// ByProxy marks an Unclear call that a proxy ended with 502 or 504, to say that the service is away.
	ByProxy bool
	// OnIdleConnection marks an Unclear call whose kept-alive connection closed before any answer.
	// The usual cause is that the service closed it as idle just as the request set out.
	OnIdleConnection bool
}

func (f *Failure) Error() string { return f.Err.Error() }
func (f *Failure) Unwrap() error { return f.Err }

// Unfitf returns the Failure of a message that the adapter cannot send to its service, such as one that is not XML for
// a SOAP service. The service has not been called.
func Unfitf(format string, args ...any) error {
	return &Failure{Err: fmt.Errorf(format, args...), Class: Rejected}
}

// Rejection returns the Failure of a message that the service has refused, and would refuse again.
func Rejection(err error) error { return &Failure{Err: err, Class: Rejected, Fault: &message.Body{}} }

// Outage returns the Failure of a request that the service has not taken up, through no fault of the message.
func Outage(err error) error { return &Failure{Err: err, Class: Unavailable} }

// AsFailure returns the Failure in err. An error that no adapter has classified
// is Unclear, unless it says that no connection could be made.
func AsFailure(err error) *Failure {
	if failure, ok := errors.AsType[*Failure](err); ok {
		return failure
	}
	netErr, ok := errors.AsType[*net.OpError](err)
	notSent := ok && netErr.Op == "dial"
	return &Failure{Err: err, Class: classify(result{sent: !notSent, content: cutContent})}
}

// A Wait is an error that puts the request back in its queue until a time. It costs the message no delivery, and does
// not count as a failure of the service.
type Wait struct {
	Until  time.Time
	Reason string
}

func (w *Wait) Error() string { return w.Reason }
