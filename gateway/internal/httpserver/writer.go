package httpserver

import (
	"io"
	"net/http"

	"wsrgate/gateway/internal/budget"
)

// A bufferingWriter keeps an answer from the client for as long as its handler has memory reserved, so that a slow reader holds none.
type bufferingWriter struct {
	http.ResponseWriter
	memory *budget.Account
	buffer budget.Buffer
	// direct is set once the buffer has been sent.
	direct bool
}

func (w *bufferingWriter) Write(p []byte) (int, error) {
	// A short first part only goes into net/http's own buffer, and is usually the whole answer.
	if w.buffer.Size() == 0 && (!w.memory.IsReserved() || len(p) <= 2048) {
		return w.ResponseWriter.Write(p)
	}
	if !w.direct {
		if n, err := w.buffer.Write(p); err == nil {
			return n, nil
		}
		// With no disk either, the answer goes out from memory, so that queues still drain.
		if err := w.finish(); err != nil {
			return 0, err
		}
	}
	return w.ResponseWriter.Write(p)
}

// finish sends what has been kept.
func (w *bufferingWriter) finish() (err error) {
	defer w.buffer.Close()
	if !w.direct && w.buffer.Size() > 0 {
		_, err = io.Copy(w.ResponseWriter, w.buffer.Reader())
	}
	w.direct = true
	return err
}

// Unwrap is for http.ResponseController.
func (w *bufferingWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
