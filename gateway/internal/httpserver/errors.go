package httpserver

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"go.uber.org/zap"

	"wsrgate/gateway/internal/auth"
	"wsrgate/gateway/internal/broker"
	"wsrgate/gateway/internal/budget"
	"wsrgate/soap"
	"wsrgate/store"
	"wsrgate/store/engine"
	"wsrgate/store/reliable"
	"wsrgate/store/selector"
)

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
	if _, ok := errors.AsType[*broker.InvalidError](err); ok {
		return http.StatusBadRequest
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
		{reliable.ErrNoGap, http.StatusConflict},
		{broker.ErrKeyReused, http.StatusConflict},
		{budget.ErrTooLarge, http.StatusRequestEntityTooLarge},
		{budget.ErrNoDisk, http.StatusServiceUnavailable},
		{budget.ErrExhausted, http.StatusServiceUnavailable},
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

// A Problem is the body of an error in JSON.
type Problem struct {
	Error string `json:"error"`
	Code  Code   `json:"code,omitempty"`
	// Position is that of a mistake in a selector, in characters from 1.
	Position int `json:"position,omitzero"`
}

// A Code tells a refusal that stored nothing from a commit whose outcome is unknown, which has the same status.
type Code string

// The codes.
const (
	Full   Code = "full"
	Paused Code = "paused"
)

// CodeOf returns an error's code, or "".
func CodeOf(err error) Code {
	switch {
	case errors.Is(err, store.ErrFull):
		return Full
	case errors.Is(err, store.ErrPaused):
		return Paused
	}
	return ""
}

// fail words an error for the caller. The cause of one that is ours goes only to the log.
func (h *handler) fail(c *Call, asSOAP bool, err error) {
	status := Status(err)
	fault, isFault := errors.AsType[*soap.Fault](err)
	if status == http.StatusInternalServerError && !isFault {
		if !errors.Is(err, context.Canceled) {
			h.log.Error("a request failed", zap.String("method", c.R.Method), zap.String("name", c.Name), zap.Error(err))
		}
		err = errors.New("the gateway failed; its log has the cause")
	}
	switch status {
	case http.StatusUnauthorized:
		c.W.Header().Set("WWW-Authenticate", `Basic realm="wsrgate", charset="UTF-8"`)
	case http.StatusServiceUnavailable, http.StatusTooManyRequests:
		c.W.Header().Set("Retry-After", "1")
	}
	if !asSOAP {
		body := Problem{Error: err.Error(), Code: CodeOf(err)}
		if e, ok := errors.AsType[*selector.Error](err); ok {
			body.Position = e.Position
		}
		// The text may quote a sender's stray bytes.
		text, _ := json.Marshal(body, jsontext.AllowInvalidUTF8(true)) // strings and a number cannot fail
		c.refuse(func() error {
			c.W.Header().Set("Content-Type", "application/json")
			c.W.Header().Set("Content-Length", strconv.Itoa(len(text)+1))
			c.W.WriteHeader(status)
			_, err := c.W.Write(append(text, '\n'))
			return err
		})
		return
	}
	switch {
	case isFault:
		fault = &soap.Fault{Code: fault.Code, Subcode: fault.Subcode, Reason: err.Error(), DetailXML: fault.DetailXML}
	case status < http.StatusInternalServerError:
		fault = soap.Clientf("%v", err)
	default:
		fault = soap.Serverf("%v", err)
	}
	// What is wrong with the message has the binding's status. What is wrong with the HTTP request keeps its own.
	switch status {
	case http.StatusBadRequest, http.StatusConflict, http.StatusRequestEntityTooLarge, http.StatusInternalServerError:
		status = fault.Status(c.Version)
	}
	answer := &soap.Message{Version: c.Version, Header: c.Addressing.Fault().Append(nil), Body: fault.XML(c.Version)}
	c.refuse(func() error { return c.Respond(answer, status) })
}
