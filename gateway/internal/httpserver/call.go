package httpserver

import (
	"context"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"wsrgate/gateway/internal/auth"
	"wsrgate/gateway/internal/broker"
	"wsrgate/gateway/internal/budget"
	"wsrgate/soap"
	"wsrgate/soap/wss"
)

// A Call is one request that has been let in.
type Call struct {
	W http.ResponseWriter
	R *http.Request
	// User is nil on a route for Anyone.
	User *auth.User
	// Name is the path's parameter.
	Name string
	// Body is the request's body, decompressed. Its memory, and so the Envelope's, is used again once the handler has returned.
	Body []byte
	// BaseURL is the gateway's address as this caller should use it.
	BaseURL func() string
	// Memory is the call's part of the memory budget, which is given back when the handler has returned.
	Memory budget.Account
	// Version is the SOAP version for a fault. Envelope sets it.
	Version soap.Version
	// Addressing is nil unless the envelope has WS-Addressing headers. Envelope sets it.
	Addressing *soap.Addressing
	// Security is the block that an answer needs. Envelope sets it.
	Security wss.Answer

	bodyEnded bool // the request's body has been read whole, or its sender has stalled
	envelope  *soap.Envelope
	buffer    budget.Buffer
	writer    bufferingWriter
}

// useMemory gives the call an account. The owner is whoever must not take all the memory.
func (c *Call) useMemory(b *budget.Budget, owner string) {
	c.Memory = b.Account(owner)
	c.writer = bufferingWriter{ResponseWriter: c.W, memory: &c.Memory, buffer: c.Memory.Buffer()}
	c.W = &c.writer
}

// finish gives the memory back, and only then sends what the handler has left in the buffer.
func (c *Call) finish() {
	c.Body, c.envelope = nil, nil
	c.buffer.Recycle()
	c.Memory.Release()
	_ = c.writer.finish() // the caller may have gone
}

// Envelope reads the body as SOAP.
func (c *Call) Envelope() (*soap.Envelope, error) {
	if c.envelope != nil {
		return c.envelope, nil
	}
	env, err := soap.Decode(c.R.Header, c.Body)
	c.Version = env.Version
	if err == nil {
		c.Addressing, err = env.Addressing()
	}
	if err == nil {
		c.envelope, c.Security = env, wss.AnswerTo(env)
	}
	return env, err
}

// Respond answers with an envelope. Every SOAP answer goes through it, so that none lacks its Security block.
func (c *Call) Respond(m *soap.Message, status int) error {
	m.Header = c.Security.Append(m.Header)
	return m.Respond(c.W, status)
}

var traceparent = regexp.MustCompile(`^00-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}$`)

// Client returns the caller as the broker knows it.
func (c *Call) Client() broker.Client {
	client := broker.Client{User: c.User, Memory: &c.Memory}
	if trace := c.R.Header["Traceparent"]; trace != nil && traceparent.MatchString(trace[0]) {
		client.Trace = trace[0]
	}
	return client
}

// ContextUntil returns a context for long work, which ends with the request or with end, whichever is first.
func (c *Call) ContextUntil(end context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(c.R.Context())
	stop := context.AfterFunc(end, cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}

// Query returns the URL's parameters. It refuses a malformed or unknown one:
// a selector that was silently dropped would match everything.
func (c *Call) Query(known ...string) (url.Values, error) {
	query, err := url.ParseQuery(c.R.URL.RawQuery)
	if err != nil {
		return nil, Errorf(http.StatusBadRequest, "the query is not URL-encoded (write %% as %%25): %w", err)
	}
	for name := range query {
		if !slices.Contains(known, name) {
			return nil, Errorf(http.StatusBadRequest, "the parameter %.40q is not one of %s", name, strings.Join(known, ", "))
		}
	}
	return query, nil
}
