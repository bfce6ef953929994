package gateway

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"wsrgate/gateway/route"
	"wsrgate/soap"
)

// Limits on request bodies.
const (
	maxJSONSize      = soap.MaxWireSize / 3 * 4 // room for base64
	maxAnonymousSize = 4 << 20
	// A sender gets readPatience, and a second more for each minRate bytes.
	readPatience = 20 * time.Second
	minRate      = 128 << 10
)

// read reads a request within limits of size, time and memory. It returns the decoded body, and a function to call when that is no longer needed.
func (m *memory) read(c *route.Call, limit int64) (body []byte, release func(), err error) {
	r, length, control := io.Reader(c.R.Body), c.R.ContentLength, http.NewResponseController(c.W)
	if length > limit {
		return nil, nil, soap.ErrTooLarge
	}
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
	if length < 0 {
		return m.readUnsized(c.R.Context(), r, control, limit)
	}
	if length <= smallBody {
		return readSmall(r, int(length))
	}
	if release, err = m.reserve(c.R.Context(), length); err != nil {
		return nil, nil, err
	}
	if body, err = soap.ReadAll(&steadyReader{r, control, time.Now()}, length, limit); err != nil {
		release()
	}
	return body, release, err
}

var smallBodies = sync.Pool{New: func() any { return new([]byte) }}

// readSmall reads into memory that a later request will use again.
func readSmall(r io.Reader, length int) (body []byte, release func(), err error) {
	room := smallBodies.Get().(*[]byte)
	*room = slices.Grow((*room)[:0], length)
	body = (*room)[:length:length]
	_, err = io.ReadFull(r, body)
	return body, func() { smallBodies.Put(room) }, err
}

// readUnsized reads a chunked or compressed body. It reserves for each size in
// turn, so that only a body that proves large waits for room for the largest.
func (m *memory) readUnsized(ctx context.Context, r io.Reader, control *http.ResponseController, limit int64) ([]byte, func(), error) {
	body, err := io.ReadAll(io.LimitReader(r, smallBody+1))
	from, share := m.medium, int64(0)
	for _, next := range [...]struct {
		budget
		size int64
	}{{m.medium, mediumBody}, {m.large, limit}} {
		if err != nil || int64(len(body)) <= max(smallBody, share) {
			break
		}
		if err = next.reserve(ctx, next.size); err == nil {
			from.Release(share)
			from, share = next.budget, next.size
			body, err = readOn(body, &steadyReader{r, control, time.Now()}, share)
		}
	}
	if err == nil && int64(len(body)) > limit {
		err = soap.ErrTooLarge
	}
	if err != nil {
		from.Release(share)
		return nil, nil, err
	}
	kept := min(int64(len(body)), share)
	from.Release(share - kept)
	return body, func() { from.free(kept) }, nil
}

// readOn adds to a body until it ends or is past size. Room for a huge one is
// made in one step, since growing by steps would take twice the memory.
func readOn(body []byte, r io.Reader, size int64) ([]byte, error) {
	buf, more := bytes.NewBuffer(body), size+1-int64(len(body))
	_, err := buf.ReadFrom(io.LimitReader(r, min(more, hugeBody/2)))
	if more -= hugeBody / 2; err == nil && more > 0 && buf.Len() == len(body)+hugeBody/2 {
		buf.Grow(int(more) + bytes.MinRead)
		_, err = buf.ReadFrom(io.LimitReader(r, more))
	}
	return buf.Bytes(), err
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
