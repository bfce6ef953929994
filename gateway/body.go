package gateway

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"wsrgate/gateway/route"
	"wsrgate/soap"
)

// Limits on request bodies.
const (
	maxJSONSize      = soap.MaxWireSize / 3 * 4 // room for base64
	maxAnonymousSize = 4 << 20
	// A body up to smallBody needs no share of the budget, so large ones never hold up the rest.
	smallBody = 128 << 10
	// bodyBudget bounds the large bodies in memory at once.
	bodyBudget = 128 << 20
	budgetWait = 30 * time.Second
	// A sender gets readPatience, and a second more for each minRate bytes.
	readPatience = 20 * time.Second
	minRate      = 128 << 10
)

// A bodyReader reads request bodies within limits of size, time and memory.
type bodyReader struct {
	budget *semaphore.Weighted
}

func newBodyReader() *bodyReader { return &bodyReader{budget: semaphore.NewWeighted(bodyBudget)} }

// read returns the decoded body, and a function to call when it is no longer needed.
func (b *bodyReader) read(c *route.Call, limit int64) (body []byte, release func(), err error) {
	r, length, control := io.Reader(c.R.Body), c.R.ContentLength, http.NewResponseController(c.W)
	if length > limit {
		return nil, nil, soap.ErrTooLarge
	}
	_ = control.SetReadDeadline(time.Now().Add(readPatience))
	defer func() {
		if err == nil {
			_ = control.SetReadDeadline(time.Time{}) // or it would end a long poll
		} else if _, ours := errors.AsType[*route.Error](err); !ours && !errors.Is(err, soap.ErrTooLarge) {
			err = route.Errorf(http.StatusBadRequest, "the request's body could not be read: %w", err)
		}
	}()
	switch coding := strings.ToLower(c.R.Header.Get("Content-Encoding")); coding {
	case "", "identity", "utf-8": // some senders take it for the charset
	case "gzip", "x-gzip":
		if r, err = gzip.NewReader(r); err != nil {
			return nil, nil, err
		}
		length = -1
	default:
		return nil, nil, route.Errorf(http.StatusUnsupportedMediaType, "the Content-Encoding %.40q is not supported: use gzip or none", coding)
	}
	share := length
	if length < 0 {
		if body, err = io.ReadAll(io.LimitReader(r, smallBody+1)); err != nil || len(body) <= smallBody {
			return body, func() {}, err
		}
		r, share = io.MultiReader(bytes.NewReader(body), r), limit
	} else if length <= smallBody {
		body, err = soap.ReadAll(r, length, limit)
		return body, func() {}, err
	}
	if err := b.reserve(c.R.Context(), share); err != nil {
		return nil, nil, err
	}
	body, err = soap.ReadAll(&steadyReader{r, control, time.Now()}, length, limit)
	kept := min(int64(len(body)), share)
	if err != nil {
		kept = 0
	}
	b.budget.Release(share - kept)
	return body, func() { b.budget.Release(kept) }, err
}

func (b *bodyReader) reserve(ctx context.Context, share int64) error {
	ctx, cancel := context.WithTimeout(ctx, budgetWait)
	defer cancel()
	if b.budget.Acquire(ctx, share) != nil {
		return route.Errorf(http.StatusServiceUnavailable, "the limit of %d MiB of large messages in flight has been reached: send it again", bodyBudget>>20)
	}
	return nil
}

// A steadyReader moves the deadline on as bytes arrive, so a sender that stalls soon loses its share of the budget.
type steadyReader struct {
	r       io.Reader
	control *http.ResponseController
	earned  time.Time
}

func (s *steadyReader) Read(p []byte) (int, error) {
	_ = s.control.SetReadDeadline(s.earned.Add(readPatience))
	n, err := s.r.Read(p)
	if s.earned = s.earned.Add(time.Duration(n) * time.Second / minRate); s.earned.After(time.Now()) {
		s.earned = time.Now()
	}
	return n, err
}
