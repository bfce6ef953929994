package httpserver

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

	"wsrgate/gateway/internal/budget"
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

// readBody reads a request within limits of size, time and memory. It returns the decoded body, and a function to call when that is no longer needed.
func readBody(c *Call, memory *budget.Tiered, limit int64) (body []byte, release func(), err error) {
	r, length, control := io.Reader(c.R.Body), c.R.ContentLength, http.NewResponseController(c.W)
	if length > limit {
		return nil, nil, soap.ErrTooLarge
	}
	defer func() {
		if err == nil {
			_ = control.SetReadDeadline(time.Time{}) // or it would end a long poll
		} else if _, ours := errors.AsType[*Error](err); !ours && !errors.Is(err, soap.ErrTooLarge) && !errors.Is(err, budget.ErrExhausted) {
			err = Errorf(http.StatusBadRequest, "the request's body could not be read: %w", err)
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
		return nil, nil, Errorf(http.StatusUnsupportedMediaType, "the Content-Encoding %.40q is not supported: use gzip or none", coding)
	}
	if length < 0 {
		return readUnsized(c.R.Context(), memory, r, control, limit)
	}
	if length <= budget.Small {
		return readSmall(r, int(length))
	}
	reservation, err := memory.Reserve(c.R.Context(), length)
	if err != nil {
		return nil, nil, err
	}
	body, err = soap.ReadAll(&steadyReader{r, control, time.Now()}, length, limit)
	if err != nil {
		reservation.Release()
	}
	return body, reservation.Release, err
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
func readUnsized(ctx context.Context, memory *budget.Tiered, r io.Reader, control *http.ResponseController, limit int64) ([]byte, func(), error) {
	body, err := io.ReadAll(io.LimitReader(r, budget.Small+1))
	var held budget.Reservation
	room := int64(budget.Small)
	for _, size := range [...]int64{budget.Medium, limit} {
		if err != nil || int64(len(body)) <= room {
			break
		}
		var larger budget.Reservation
		larger, err = memory.Reserve(ctx, size)
		held.Release()
		held, room = larger, size
		if err == nil {
			body, err = readOn(body, &steadyReader{r, control, time.Now()}, room)
		}
	}
	if err == nil && int64(len(body)) > limit {
		err = soap.ErrTooLarge
	}
	if err != nil {
		held.Release()
		return nil, nil, err
	}
	held.Shrink(int64(len(body)))
	return body, held.Release, nil
}

const hugeBody = 16 << 20

// readOn adds to a body until it ends or is past size. Room for a huge one is
// made in one step, since growing by steps would take twice the memory.
func readOn(body []byte, r io.Reader, size int64) ([]byte, error) {
	buf, more := bytes.NewBuffer(body), size+1-int64(len(body))
	_, err := buf.ReadFrom(io.LimitReader(r, min(more, hugeBody/2)))
	more -= hugeBody / 2
	if err == nil && more > 0 && buf.Len() == len(body)+hugeBody/2 {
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
	s.earned = s.earned.Add(time.Duration(n) * time.Second / minRate)
	if s.earned.After(time.Now()) {
		s.earned = time.Now()
	}
	return n, err
}
