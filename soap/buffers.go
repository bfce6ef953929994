package soap

import (
	"bytes"
	"context"
	"io"
)

// Buffers keep the bodies of an exchange while it waits for the network. By default both are simply in memory.
type Buffers interface {
	// Send takes over a request's body. Open returns a reader of it, and may be called until done is.
	Send(body []byte) (open func() io.Reader, done func())
	// Receive is ReadAll for the body of an answer.
	Receive(r io.Reader, length, limit int64) ([]byte, error)
}

// An UnusableError is Receive's refusal of a body for what it is, and not for a broken connection.
type UnusableError struct{ Err error }

func (e *UnusableError) Error() string { return e.Err.Error() }
func (e *UnusableError) Unwrap() error { return e.Err }

type buffersKey struct{}

// WithBuffers returns a context under which an Endpoint uses b.
func WithBuffers(ctx context.Context, b Buffers) context.Context {
	return context.WithValue(ctx, buffersKey{}, b)
}

func buffersOf(ctx context.Context) Buffers {
	if b, ok := ctx.Value(buffersKey{}).(Buffers); ok {
		return b
	}
	return inMemory{}
}

type inMemory struct{}

func (inMemory) Send(body []byte) (func() io.Reader, func()) {
	return func() io.Reader { return bytes.NewReader(body) }, func() {}
}

func (inMemory) Receive(r io.Reader, length, limit int64) ([]byte, error) {
	return ReadAll(r, length, limit)
}
