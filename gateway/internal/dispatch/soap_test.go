package dispatch

import (
	"bytes"
	"compress/zlib"
	"encoding/xml"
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

func deflated(text string) string {
	var b bytes.Buffer
	w := zlib.NewWriter(&b)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return b.String()
}

func TestWhatBecomesOfAMessage(t *testing.T) {
	const (
		page        = "<html><body>Under maintenance<br></body></html>"
		declaration = `<?xml version="1.0" encoding="utf-8"?>`
		wsse        = "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-wssecurity-secext-1.0.xsd"
	)
	response := envelope("<r/>")
	refusedPassword := envelope(string((&soap.Fault{Code: soap.Client, Subcode: xml.Name{Space: wsse, Local: "FailedAuthentication"}}).XML(soap.V11)))
	encrypted := string(soap.Build(soap.V11, []byte(`<Security xmlns="`+wsse+`"><EncryptedKey xmlns="http://www.w3.org/2001/04/xmlenc#"/></Security>`), []byte("<r/>")))
	for name, c := range map[string]struct {
		status       int
		body, coding string
		// One of these is set: the reply's outcome, the reason in the dead queue, or what history says while the message waits.
		outcome string
		dead    store.DeadReason
		waits   string
	}{
		"a user's fault with 200":        {status: 200, body: fault("<SoldOut/>"), outcome: "fault"},
		"a user's fault with 400":        {status: 400, body: fault("<SoldOut/>"), outcome: "fault"},
		"a user's fault with 500":        {status: 500, body: fault("<SoldOut/>"), outcome: "fault"},
		"202":                            {status: 202, outcome: "empty"},
		"202 with a page":                {status: 202, body: page, outcome: "empty"},
		"204":                            {status: 204, outcome: "empty"},
		"an empty Body":                  {status: 200, body: envelope(""), outcome: "empty"},
		"a line before the declaration":  {status: 200, body: "\r\n" + response, outcome: "response"},
		"NULs after the end":             {status: 200, body: response + "\n\x00\x00", outcome: "response"},
		"deflate":                        {status: 200, body: deflated(response), coding: "deflate", outcome: "response"},
		"deflate with no wrapper":        {status: 200, body: deflated(response)[2:], coding: "deflate", outcome: "response"},
		"a control character":            {status: 200, body: envelope("<r>\x1a</r>"), dead: store.UnreadableAnswer},
		"a script's warning":             {status: 200, body: "<html><b>Notice</b>\n" + response, dead: store.UnreadableAnswer},
		"XML with no envelope":           {status: 200, body: declaration + "<r/>", dead: store.UnreadableAnswer},
		"damaged gzip":                   {status: 200, body: "\x1f\x8b\x08 and so on", coding: "gzip", dead: store.UnreadableAnswer},
		"an encrypted response":          {status: 200, body: encrypted, dead: store.UnreadableAnswer},
		"a bare fault with 200":          {status: 200, body: fault(""), dead: store.MaxDeliveries},
		"a bare fault with 400":          {status: 400, body: fault(""), dead: store.MaxDeliveries},
		"a user's fault with 404":        {status: 404, body: fault("<SoldOut/>"), dead: store.MaxDeliveries},
		"a plain 413":                    {status: 413, body: "too large", dead: store.MaxDeliveries},
		"Axis's noise":                   {status: 500, body: fault(`<a:hostname xmlns:a="http://xml.apache.org/axis/"/><stackTrace/>`), dead: store.MaxDeliveries},
		"Metro's noise":                  {status: 500, body: fault(`<m:exception xmlns:m="http://jax-ws.dev.java.net/"/>`), dead: store.MaxDeliveries},
		"WCF's noise":                    {status: 500, body: fault(`<ExceptionDetail xmlns="http://schemas.datacontract.org/2004/07/System.ServiceModel"/>`), dead: store.MaxDeliveries},
		"a response with 500":            {status: 500, body: response, waits: "HTTP 500: <?xml"},
		"a page with 200":                {status: 200, body: page, waits: "HTTP 200: <html><body>Under maintenance"},
		"a page with 500":                {status: 500, body: page, waits: "HTTP 500: <html><body>Under maintenance"},
		"a page with 503":                {status: 503, body: page, waits: "HTTP 503: <html><body>Under maintenance"},
		"a user's fault with 429":        {status: 429, body: fault("<Busy/>"), waits: "under HTTP 429: it broke"},
		"a fault with 401":               {status: 401, body: fault(""), waits: "under HTTP 401: it broke"},
		"a refused WS-Security password": {status: 500, body: refusedPassword, waits: "FailedAuthentication"},
		"a redirect":                     {status: 302, waits: `a redirect to "/moved"`},
	} {
		t.Run(name, func(t *testing.T) {
			var calls atomic.Int32
			b := soapBus(t, func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path != "/" {
					t.Errorf("%s was followed", r.URL)
				}
				calls.Add(1)
				w.Header().Set("Location", "/moved")
				w.Header().Set("Content-Encoding", c.coding)
				w.WriteHeader(c.status)
				_, _ = io.WriteString(w, c.body)
			})
			b.send(text("<x/>"))
			switch {
			case c.dead != "":
				b.drained(0, 1)
				dead := b.browse("dead")[0]
				if reason := dead.Properties.Get(message.PropDeadReason).String(); reason != string(c.dead) || calls.Load() != 1 {
					t.Errorf("dead as %s after %d calls", reason, calls.Load())
				}
				if kept := dead.Body.Attachments; c.dead == store.UnreadableAnswer && (len(kept) != 1 || string(kept[0].Data) != c.body) {
					t.Errorf("the dead letter keeps %q", kept)
				}
			case c.outcome != "":
				b.drained(1, 0)
				if got := b.browse("out")[0]; got.Properties.Get(message.PropOutcome).String() != c.outcome || (got.Body.BodyType == message.None) != (c.outcome == "empty") {
					t.Errorf("the reply is %+v, %+v", got.Header, got.Body)
				}
			default:
				b.await("more calls than max_deliveries", func() bool { return calls.Load() > 2 })
				if detail := b.events(store.Failed)[0].Detail; !strings.Contains(detail, c.waits) || b.depth("in") != 1 {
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
		requests = append(requests, fmt.Sprint(r.Header, string(body)))
		if len(requests) == 1 {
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
	// The repeat is the dispatcher's own, so history has it. It neither waited nor used the message's one delivery.
	if failures := b.events(store.Failed); len(failures) != 1 || calls.Load() != 3 {
		t.Errorf("%d calls, with the failures %+v", calls.Load(), failures)
	}
}
