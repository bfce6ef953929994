// Package broker is what a client can do with queues and topics: send, receive,
// settle and browse. Every way in, such as SOAP or JSON, only translates for it.
//
// Each operation checks its client's rights and its own limits, so a new way in
// cannot forget them. An operation that returns an error has changed nothing,
// unless the error is engine.ErrUnknown. An *InvalidError blames the request.
package broker

import (
	"context"
	"fmt"
	"time"

	"wsrgate/gateway/config"
	"wsrgate/gateway/internal/auth"
	"wsrgate/gateway/internal/budget"
	"wsrgate/store"
)

// Limits and defaults of the operations.
const (
	MaxBatch     = 1000
	MaxWait      = 5 * time.Minute
	MaxLease     = 12 * time.Hour
	DefaultLease = 30 * time.Second
	DefaultLimit = 100
	// IdempotencyWindow is how long a send's key is remembered.
	IdempotencyWindow = 24 * time.Hour
)

// A Broker serves one store. It is safe for concurrent use, and outlives a reload.
type Broker struct {
	store *store.Store
}

// New returns the broker of a store.
func New(s *store.Store) *Broker { return &Broker{store: s} }

// A Client is whoever asks for an operation.
type Client struct {
	User *auth.User
	// Trace is its W3C traceparent, or "".
	Trace string
	// Memory gets the reservation for the messages that are read for the client. Its owner releases that once they are written out.
	Memory *budget.Account
}

// signature names the client in a message's history.
func (c Client) signature() string {
	if c.User.Name == "" {
		return ""
	}
	return "by " + c.User.Name
}

// An InvalidError is a request that breaks a rule or a limit. Sending it again would not help.
type InvalidError struct{ Err error }

func (e *InvalidError) Error() string { return e.Err.Error() }
func (e *InvalidError) Unwrap() error { return e.Err }

// invalid blames the request for err, unless that is nil.
func invalid(err error) error {
	if err == nil {
		return nil
	}
	return &InvalidError{err}
}

// CheckCount refuses a number of messages that is not from 1 to MaxBatch.
func CheckCount(name string, n int) error {
	if n < 1 || n > MaxBatch {
		return invalid(fmt.Errorf("%s is %d, outside 1 to the limit of %d", name, n, MaxBatch))
	}
	return nil
}

func checkDuration(name string, d, limit time.Duration) error {
	if d > limit {
		return invalid(fmt.Errorf("%s is over the limit of %v", name, limit))
	}
	return nil
}

// Stats returns a queue's figures. It needs any right on the queue.
func (b *Broker) Stats(_ context.Context, c Client, queue string) (store.Stats, error) {
	if err := c.User.OnQueue(config.Receive, queue); err != nil && c.User.OnQueue(config.Send, queue) != nil {
		return store.Stats{}, err
	}
	return b.store.Stats(queue)
}
