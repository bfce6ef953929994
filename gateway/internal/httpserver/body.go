package httpserver

import (
	"compress/gzip"
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"wsrgate/gateway/internal/budget"
	"wsrgate/soap"
	"wsrgate/store"
)

// Limits on request bodies.
const (
	maxJSONSize      = soap.MaxWireSize / 3 * 4 // room for base64
	maxAnonymousSize = 4 << 20
	maxDiscarded     = 2 * maxJSONSize // of a request that has been refused
	// net/http itself reads on to the end of a body that is shorter than discardedByServer.
	discardedByServer = 256 << 10
	// A sender may be silent for readPatience. It must also keep up minRate bytes a second, less that much time.
	readPatience = 20 * time.Second
	minRate      = 4 << 10
)

// readBody reads a request's body within limits of size and time, and then waits for memory to work on it.
func (c *Call) readBody(limit int64) error {
	r, length, control := io.Reader(c.R.Body), c.R.ContentLength, http.NewResponseController(c.W)
	if length > limit {
		return soap.ErrTooLarge
	}
	if length < 0 || length > budget.Free {
		r = &steadyReader{r, control, time.Now()}
	}
	var err error
	switch coding := strings.ToLower(c.R.Header.Get("Content-Encoding")); coding {
	case "", "identity", "utf-8": // some senders take it for the charset
	case "gzip", "x-gzip":
		r, err = gzip.NewReader(r)
		length = -1
	default:
		return Errorf(http.StatusUnsupportedMediaType, "the Content-Encoding %.40q is not supported: use gzip or none", coding)
	}
	c.buffer = c.Memory.IntakeBuffer()
	if err == nil {
		err = c.buffer.Fill(r, length, limit)
	}
	switch {
	case c.buffer.Size() > limit:
		return soap.ErrTooLarge
	case errors.Is(err, budget.ErrTooLarge), errors.Is(err, budget.ErrNoDisk):
		return err
	case err != nil:
		c.bodyEnded = errors.Is(err, os.ErrDeadlineExceeded)
		return Errorf(http.StatusBadRequest, "the request's body could not be read: %w", err)
	}
	c.bodyEnded = true
	_ = control.SetReadDeadline(time.Time{}) // or it would end a long poll
	ctx := c.R.Context()
	if c.buffer.Size() > budget.Free {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, store.MemoryPatience)
		defer cancel()
	}
	c.Body, err = c.buffer.Load(ctx, &c.Memory)
	return err
}

// refuse answers at once, and then discards what is left of the request. Many clients, such as Java's and Python's, read
// no answer until they have sent everything. If the connection were closed on them, they would never learn the reason.
// The answer must state its length, so that other clients see its end without waiting for the handler to return.
func (c *Call) refuse(answer func() error) {
	control := http.NewResponseController(c.W)
	isLarge := c.R.ContentLength < 0 || c.R.ContentLength >= discardedByServer
	mayBeSending := isLarge && !c.bodyEnded && !isSurplus(c.R.Context())
	if mayBeSending {
		_ = control.EnableFullDuplex() // HTTP/2 always is
		c.W.Header().Set("Connection", "close")
	}
	if answer() != nil || !mayBeSending || control.Flush() != nil {
		return
	}
	_, _ = io.CopyN(io.Discard, &steadyReader{c.R.Body, control, time.Now()}, maxDiscarded) // however it ends, the answer is out
}

// ReleaseBody gives back the memory of the request's body and its envelope, before a long wait. Neither may be used afterwards.
func (c *Call) ReleaseBody() {
	c.Body = nil
	if c.envelope != nil {
		*c.envelope = soap.Envelope{Version: c.envelope.Version}
	}
	c.buffer.Close()
	c.Memory.Release()
}

// A steadyReader moves the deadline on as bytes arrive, so that a slow sender gets through and one that stalls is dropped.
type steadyReader struct {
	r       io.Reader
	control *http.ResponseController
	earned  time.Time
}

func (s *steadyReader) Read(p []byte) (int, error) {
	_ = s.control.SetReadDeadline(s.earned.Add(readPatience))
	n, err := s.r.Read(p)
	s.earned = s.earned.Add(time.Duration(n) * time.Second / minRate)
	if s.earned.After(time.Now()) {
		s.earned = time.Now()
	}
	return n, err
}
