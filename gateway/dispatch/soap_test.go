package dispatch

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"wsrgate/soap"
	"wsrgate/store"
	"wsrgate/store/message"
)

func envelope(body string) string { return string(soap.Build(soap.V11, nil, []byte(body))) }

func fault(detail string) string {
	return envelope(string((&soap.Fault{Code: soap.Server, Reason: "it broke", DetailXML: []byte(detail)}).XML(soap.V11)))
}

// soapBus has a real HTTP server as the service a, and a single delivery for each message.
func soapBus(t *testing.T, handler http.HandlerFunc) *bus {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	b := newBus(t, strings.Replace(queues, "max_deliveries: 3", "max_deliveries: 1", 1)+fmt.Sprintf("services: {a: {soap: {url: %q}}}", server.URL), nil)
	b.start()
	return b
}

func TestAnAnswerIsJudgedByItsBodyFirst(t *testing.T) {
	const page = "<html><body>Under maintenance<br></body></html>"
	for name, c := range map[string]struct {
		status int
		body   string
		// want is a reply's outcome, or "dead", or what the history must say of an outage.
		want string
	}{
		"a response with 500":     {500, envelope("<r/>"), "response"},
		"a user's fault with 200": {200, fault("<SoldOut/>"), "fault"},
		"a user's fault with 400": {400, fault("<SoldOut/>"), "fault"},
		"a bare fault with 200":   {200, fault(""), "dead"},
		"a bare fault with 400":   {400, fault(""), "dead"},
		"Axis's noise":            {500, fault(`<a:hostname xmlns:a="http://xml.apache.org/axis/"/><stackTrace/>`), "dead"},
		"Metro's noise":           {500, fault(`<m:exception xmlns:m="http://jax-ws.dev.java.net/"/>`), "dead"},
		"WCF's noise":             {500, fault(`<ExceptionDetail xmlns="http://schemas.datacontract.org/2004/07/System.ServiceModel"/>`), "dead"},
		"202":                     {202, "", "empty"},
		"204":                     {204, "", "empty"},
		"an empty Body":           {200, envelope(""), "empty"},
		"a page with 200":         {200, page, "HTTP 200: <html><body>Under maintenance"},
		"a page with 500":         {500, page, "HTTP 500: <html><body>Under maintenance"},
		"a page with 503":         {503, page, "HTTP 503: <html><body>Under maintenance"},
		"a redirect":              {302, "", `a redirect to "/moved"`},
	} {
		t.Run(name, func(t *testing.T) {
			b := soapBus(t, func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path != "/" {
					t.Errorf("%s was followed", r.URL)
				}
				w.Header().Set("Location", "/moved")
				w.WriteHeader(c.status)
				_, _ = io.WriteString(w, c.body)
			})
			b.send(text("<x/>"))
			switch c.want {
			case "dead":
				b.drained(0, 1)
			case "response", "empty", "fault":
				b.drained(1, 0)
				if got := b.browse("out")[0]; got.Properties.Get(message.PropOutcome).String() != c.want || (got.Body.BodyType == message.None) != (c.want == "empty") {
					t.Errorf("the reply is %+v, %+v", got.Header, got.Body)
				}
			default:
				b.await("probes", func() bool { return len(b.events(store.Failed)) > 1 })
				if detail := b.events(store.Failed)[0].Detail; !strings.Contains(detail, c.want) || b.depth("in") != 1 {
					t.Errorf("history says %q, and in has %d", detail, b.depth("in"))
				}
			}
		})
	}
}

func TestARetryIsTheSameRequest(t *testing.T) {
	var mu sync.Mutex
	var requests []string
	b := soapBus(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.ContentLength != int64(len(body)) || r.Header.Get("Idempotency-Key") == "" {
			t.Errorf("the Content-Length is %d, and the headers %v", r.ContentLength, r.Header)
		}
		mu.Lock()
		defer mu.Unlock()
		if requests = append(requests, fmt.Sprint(r.Header, string(body))); len(requests) == 1 {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	m := text("<x/>")
	m.Attachments = []message.Attachment{{ContentID: "a", Data: []byte{0, 255}}}
	b.send(m)
	b.drained(1, 0)
	mu.Lock()
	defer mu.Unlock()
	if len(requests) != 2 || requests[0] != requests[1] {
		t.Errorf("the requests were %q", requests)
	}
}

func TestAClosedIdleConnectionCostsNothing(t *testing.T) {
	var calls atomic.Int32
	b := soapBus(t, func(w http.ResponseWriter, _ *http.Request) {
		if calls.Add(1) == 2 {
			panic(http.ErrAbortHandler) // as a close that crosses the next request looks to the client
		}
		w.WriteHeader(http.StatusAccepted)
	})
	for n := 1; n <= 2; n++ {
		b.send(text("<x/>"))
		b.drained(n, 0)
	}
	if failures := b.events(store.Failed); len(failures) != 0 || calls.Load() != 3 {
		t.Errorf("%d calls, with the failures %+v", calls.Load(), failures)
	}
}
