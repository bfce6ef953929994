package conformance

import (
	"fmt"
	"net/http"
	"slices"
	"sync"

	"wsrgate/conformance/wire"
)

// An outcome is how a service ends a call: a column of Table 5-22.
type outcome string

const (
	response      outcome = "response"
	noResponse    outcome = "no-response"
	userException outcome = "user-exception"
	otherError    outcome = "other-error"
	down          outcome = "down" // not in the table: the connection is dropped with no answer
)

// A backend is the SOAP service behind a gateway in the bridge cases.
type backend struct {
	t *probe

	mu      sync.Mutex
	outcome outcome
	gate    chan struct{} // if set, answers wait until it is closed
	calls   []arrival
}

func (b *backend) set(o outcome) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.outcome = o
}

// hold makes answers wait until release is called.
func (b *backend) hold() (release func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	gate := make(chan struct{})
	b.gate = gate
	return func() { close(gate) }
}

func (b *backend) called() []arrival {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.calls)
}

// answerTo is the text by which a reply is known to hold the service's answer to the request with a marker.
func answerTo(marker string) string { return "answer to [" + marker + "]" }

func (b *backend) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	a := arrival{answer: readRequest(&b.t.log, r), header: r.Header}
	b.mu.Lock()
	b.calls = append(b.calls, a)
	outcome, gate := b.outcome, b.gate
	b.mu.Unlock()
	if gate != nil {
		select {
		case <-gate:
		case <-r.Context().Done():
		}
	}

	element := func(name string) string {
		return fmt.Sprintf(`<o:%s xmlns:o="urn:example:orders">%s</o:%[1]s>`, name, answerTo(marker(string(a.body))))
	}
	v, ack := wire.SOAP11, ""
	if a.Request != nil { // an asynchronous service is called reliably
		ack = wire.ResponseBlock(a.Request.Reply(""))
	}
	switch outcome {
	case response:
		b.t.respond(w, http.StatusOK, v, v.Envelope(ack, element("confirmation")))
	case noResponse:
		if ack != "" {
			b.t.respond(w, http.StatusOK, v, v.Envelope(ack, ""))
		} else {
			b.t.respond(w, http.StatusAccepted, v, "")
		}
	case userException:
		b.t.respond(w, http.StatusInternalServerError, v, v.Envelope("", v.Fault(wire.Server, "out of stock", element("OutOfStock"))))
	case otherError:
		b.t.respond(w, http.StatusInternalServerError, v, v.Envelope("", v.Fault(wire.Server, backendError, "")))
	case down:
		panic(http.ErrAbortHandler) // net/http's way to drop a connection
	}
}

const backendError = "the order database is gone"
