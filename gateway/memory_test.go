package gateway_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"wsrgate/conformance/rig"
	"wsrgate/gateway/internal/budget"
	"wsrgate/gateway/internal/gatewaytest"
)

// Under this limit the largest message has about 4 MiB, and there is memory to work on one of those at a time.
const smallContainer = 200 << 20

func startInSmallContainer(t *testing.T, o gatewaytest.Options, yaml string) *gatewaytest.Gateway {
	t.Helper()
	actual := budget.ContainerLimit
	budget.ContainerLimit = func() int64 { return smallContainer }
	defer func() { budget.ContainerLimit = actual }()
	return gatewaytest.StartWith(t, o, yaml)
}

func envelopeOf(size int) string {
	return `<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/"><s:Body><a>` + strings.Repeat("x", size) + `</a></s:Body></s:Envelope>`
}

// postAll writes a whole request before it reads anything, as Java's and Python's clients do.
func postAll(t *testing.T, g *gatewaytest.Gateway, path, contentType, body string) *http.Response {
	t.Helper()
	conn := rig.Must(net.Dial("tcp", strings.TrimPrefix(g.URL, "http://")))(t)
	t.Cleanup(func() { _ = conn.Close() })
	rig.Must(fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: localhost\r\nContent-Type: %s\r\nContent-Length: %d\r\n\r\n%s", path, contentType, len(body), body))(t)
	return rig.Must(http.ReadResponse(bufio.NewReader(conn), nil))(t)
}

func TestASenderThatReadsOnlyAfterWritingLearnsWhyItWasRefused(t *testing.T) {
	g := startInSmallContainer(t, gatewaytest.Options{}, `queues: {in: {}}`)
	for path, want := range map[string]string{"/services/HRMReceiver/in": "can never fit in memory", "/nowhere": "there is no POST"} {
		response := postAll(t, g, path, "text/xml", envelopeOf(20<<20))
		answer := rig.Must(io.ReadAll(response.Body))(t)
		rig.Check(t, response.Body.Close())
		if !strings.Contains(string(answer), want) {
			t.Errorf("%s: got %s", path, answer)
		}
	}
}

func TestCallersWhoWaitForAServiceHoldNoMemory(t *testing.T) {
	const callers = 6
	var arrived atomic.Int32
	release := make(chan struct{})
	hung := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		arrived.Add(1)
		<-release
		w.Header().Set("Content-Type", "text/xml")
		_, _ = io.WriteString(w, envelopeOf(4<<20))
	}))
	defer hung.Close()
	g := startInSmallContainer(t, gatewaytest.Options{}, fmt.Sprintf("queues: {other: {}}\nservices: {hung: {soap: {url: %q}}}", hung.URL))
	var calls sync.WaitGroup
	defer calls.Wait()
	defer close(release)
	for range callers {
		calls.Go(func() {
			status, answer, err := g.Try("POST /services/hung", envelopeOf(4<<20), "Content-Type", "text/xml")
			if status != http.StatusOK || len(answer) < 4<<20 {
				t.Errorf("got %d %.300s (%v)", status, answer, err)
			}
		})
	}
	g.Await("every call to reach the service", func() bool { return arrived.Load() == callers })
	g.Expect(http.StatusAccepted, "", "POST /services/HRMReceiver/other", envelopeOf(4<<20), "Content-Type", "text/xml")
}

func TestConsumersWhoDoNotReadHoldNoMemory(t *testing.T) {
	const stalled = 4
	g := startInSmallContainer(t, gatewaytest.Options{}, `queues: {in: {}}`)
	for range stalled + 1 {
		g.Expect(http.StatusAccepted, "", "POST /services/HRMReceiver/in", envelopeOf(4<<20), "Content-Type", "text/xml")
	}
	for range stalled {
		response := postAll(t, g, "/api/v1/queues/in/receive", "application/json", "{}") //nolint:bodyclose // closing would read it
		if response.StatusCode != http.StatusOK {
			t.Fatalf("got %s", response.Status)
		}
	}
	g.Expect(http.StatusOK, strings.Repeat("x", 4<<20), "POST /api/v1/queues/in/receive", "{}", "Content-Type", "application/json")
}

func TestLargeResponsesWaitTheirTurnAndCostNoDelivery(t *testing.T) {
	const requests = 12
	var calls atomic.Int32
	reports := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		calls.Add(1)
		w.Header().Set("Content-Type", "text/xml")
		_, _ = io.WriteString(w, envelopeOf(4<<20))
	}))
	defer reports.Close()
	g := startInSmallContainer(t, gatewaytest.Options{}, fmt.Sprintf(`
queues: {in: {dispatch: {service: reports, reply_to: out}}, out: {}}
services: {reports: {soap: {url: %q}}}`, reports.URL))
	for range requests {
		g.Expect(http.StatusAccepted, "", "POST /services/HRMReceiver/in", envelopeOf(1), "Content-Type", "text/xml")
	}
	g.Await("every reply", func() bool {
		return strings.Contains(g.Expect(http.StatusOK, "", "GET /api/v1/queues/out", ""), fmt.Sprintf(`"depth":%d`, requests))
	})
	if calls.Load() != requests {
		t.Errorf("%d calls for %d requests", calls.Load(), requests)
	}
}

func TestAStoredMessageThatNoLongerFitsHoldsUpNoOther(t *testing.T) {
	options := gatewaytest.Options{FS: vfs.NewMem()}
	g := gatewaytest.StartWith(t, options, `queues: {in: {}}`)
	for _, size := range []int{12 << 20, 5} {
		g.Expect(http.StatusAccepted, "", "POST /services/HRMReceiver/in", envelopeOf(size), "Content-Type", "text/xml")
	}
	rig.Check(t, g.Close())
	g = startInSmallContainer(t, options, `queues: {in: {}}`)
	g.Expect(http.StatusRequestEntityTooLarge, "can never fit", "POST /api/v1/queues/in/receive", "{}", "Content-Type", "application/json")
	g.Expect(http.StatusOK, "xxxxx", "POST /api/v1/queues/in/receive", "{}", "Content-Type", "application/json")
	g.Expect(http.StatusOK, `"depth":2`, "GET /api/v1/queues/in", "")
}
