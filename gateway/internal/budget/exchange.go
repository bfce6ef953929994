package budget

import (
	"bytes"
	"context"
	"errors"
	"io"

	"wsrgate/soap"
)

// An Exchange is the memory of an outgoing HTTP exchange. It implements soap.Buffers.
type Exchange struct {
	*Account
	// Patience bounds the wait for room for the answer. That wait is not the other party's doing, so its timeout does not apply.
	Patience context.Context
	// Forget, if set, drops every reference to the request's message. Without it the account keeps its memory while the request is sent.
	Forget func()
}

// Send implements soap.Buffers.
func (e *Exchange) Send(body []byte) (open func() io.Reader, done func()) {
	buffer := e.Buffer()
	if !e.IsReserved() || e.Forget == nil || buffer.Keep(body) != nil { // with no disk either, it stays in memory so that queues still drain
		return func() io.Reader { return bytes.NewReader(body) }, buffer.Close
	}
	e.Forget()
	e.Release()
	return buffer.Reader, buffer.Close
}

// Receive implements soap.Buffers.
func (e *Exchange) Receive(r io.Reader, length, limit int64) ([]byte, error) {
	if length > limit {
		return nil, soap.ErrTooLarge
	}
	buffer := e.Buffer()
	defer buffer.Close()
	err := buffer.Fill(r, length, limit)
	switch {
	case buffer.Size() > limit:
		return nil, soap.ErrTooLarge
	case errors.Is(err, ErrTooLarge):
		return nil, &soap.UnusableError{Err: err}
	case err != nil:
		return nil, err
	}
	return buffer.Load(e.Patience, e.Account)
}

// Attach returns a context under which a soap.Endpoint uses the account, for a message that its caller holds no other reference to.
func (a *Account) Attach(ctx context.Context) context.Context {
	return soap.WithBuffers(ctx, &Exchange{Account: a, Patience: ctx, Forget: func() {}})
}
