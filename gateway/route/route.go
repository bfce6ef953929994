// Package route is what the gateway's HTTP handlers are written against, so
// that each states who may call it and none knows the web framework.
package route

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"wsrgate/gateway/auth"
	"wsrgate/gateway/config"
	"wsrgate/soap"
	"wsrgate/store"
	"wsrgate/store/engine"
)

// A Route is one method and path. A path's one parameter is written :name.
type Route struct {
	Method, Path string
	Access       Access
	// SOAP has errors answered as SOAP faults, and not as JSON.
	SOAP   bool
	Handle func(*Call) error
	// Doc is needed by every route under /api/: the OpenAPI document is made from it.
	Doc Doc
}

// A Doc describes a route of the JSON API.
type Doc struct {
	Summary string
	// Query has what each of the URL's parameters means.
	Query map[string]string
	// In and Out are the types of the JSON bodies: nil for none, []byte for raw content.
	In, Out reflect.Type
	// Status is that of a success: 200 by default.
	Status int
}

// Access is who may call a route. The zero Access lets nobody in.
type Access uint8

// The rules. Those about a queue or a service apply to the one that the path names.
const (
	Nobody  Access = iota
	Anyone         // with no credentials
	AnyUser        // the handler checks the rights to what the request names
	QueueSender
	QueueReceiver
	QueueAdmin
	ServiceSender
	ServiceAdmin
	Monitor
	GatewayAdmin
)

// Check returns an error unless the rule lets the user at the name.
func (a Access) Check(u *auth.User, name string) error {
	switch a {
	case Anyone, AnyUser:
		return nil
	case QueueSender:
		return u.OnQueue(config.Send, name)
	case QueueReceiver:
		return u.OnQueue(config.Receive, name)
	case QueueAdmin:
		return u.OnQueue(config.Admin, name)
	case ServiceSender:
		return u.OnService(config.Send, name)
	case ServiceAdmin:
		return u.OnService(config.Admin, name)
	case Monitor, GatewayAdmin:
		if u.IsAdmin() || a == Monitor && u.IsMonitor() {
			return nil
		}
	}
	return fmt.Errorf("%w: the user %q is not an admin", auth.ErrForbidden, u.Name)
}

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
	// MakeRoom waits for memory for an answer that holds messages, which is the call's until the handler has returned.
	MakeRoom store.Room
	// Version is the SOAP version for a fault. Envelope sets it.
	Version soap.Version
	// Addressing is nil unless the envelope has WS-Addressing headers. Envelope sets it.
	Addressing *soap.Addressing

	envelope *soap.Envelope
}

// Envelope reads the body as SOAP.
func (c *Call) Envelope() (*soap.Envelope, error) {
	if c.envelope != nil {
		return c.envelope, nil
	}
	env, err := soap.Decode(c.R.Header, c.Body)
	if c.Version = env.Version; err == nil {
		c.Addressing, err = env.Addressing()
	}
	if err == nil {
		c.envelope = env
	}
	return env, err
}

var traceparent = regexp.MustCompile(`^00-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}$`)

// Origin returns what the store keeps of the caller.
func (c *Call) Origin() store.Origin {
	origin := store.Origin{User: c.User.Name}
	if trace := c.R.Header["Traceparent"]; trace != nil && traceparent.MatchString(trace[0]) {
		origin.Trace = trace[0]
	}
	return origin
}

// An Error is a refusal with an HTTP status.
type Error struct {
	Status int
	Err    error
}

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// Errorf returns a refusal.
func Errorf(status int, format string, args ...any) error {
	return &Error{Status: status, Err: fmt.Errorf(format, args...)}
}

// BadRequest blames the request for err, unless that is nil.
func BadRequest(err error) error {
	if err == nil {
		return nil
	}
	return &Error{Status: http.StatusBadRequest, Err: err}
}

// Status classifies an error. One that it does not know is ours, and is 500.
func Status(err error) int {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Status
	}
	for _, class := range [...]struct {
		err    error
		status int
	}{
		{auth.ErrUnauthenticated, http.StatusUnauthorized},
		{auth.ErrThrottled, http.StatusTooManyRequests},
		{auth.ErrForbidden, http.StatusForbidden},
		{soap.ErrTooLarge, http.StatusRequestEntityTooLarge},
		{store.ErrNotFound, http.StatusNotFound},
		{store.ErrStale, http.StatusConflict},
		{store.ErrWrongKind, http.StatusConflict},
		{store.ErrNoGap, http.StatusConflict},
		{store.ErrFull, http.StatusServiceUnavailable},
		{store.ErrPaused, http.StatusServiceUnavailable},
		{engine.ErrUnavailable, http.StatusServiceUnavailable},
		{engine.ErrUnknown, http.StatusServiceUnavailable},
		{engine.ErrClosed, http.StatusServiceUnavailable},
	} {
		if errors.Is(err, class.err) {
			return class.status
		}
	}
	if f, ok := errors.AsType[*soap.Fault](err); ok && f.Code != soap.Server {
		return http.StatusBadRequest
	}
	return http.StatusInternalServerError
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
