package service

import "context"

// A queueAdapter is an asynchronous service behind the queue that it names.
type queueAdapter string

func (q queueAdapter) Call(context.Context, *Request) (*Response, error) {
	return &Response{Forward: string(q)}, nil
}

func (queueAdapter) Synchronous() bool { return false }
func (queueAdapter) Close()            {}
