package gateway_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"wsrgate/conformance/rig"
	"wsrgate/gateway/internal/gatewaytest"
	"wsrgate/store/backup"
	"wsrgate/store/engine/pebble"
)

// onEachProtocol gives a test the configuration of a gateway whose queue "out" goes to an address.
func onEachProtocol(t *testing.T, test func(t *testing.T, config func(url string) string)) {
	for _, settings := range []string{"qos: in_order, window: 4", "qos: in_order, protocol: ws-rm", "qos: in_order, protocol: ws-rm-2005, window: 4"} {
		t.Run(settings, func(t *testing.T) {
			t.Parallel()
			test(t, func(url string) string {
				return fmt.Sprintf("queues: {out: {transfer: {url: '%s', %s}, retry: {first: 10ms, max: 50ms}}}", url, settings)
			})
		})
	}
}

// inFrontOf returns the address of a proxy to a peer's inbox. Intercept returns the status to answer with, or zero for the peer's own answer.
func inFrontOf(peer *gatewaytest.Gateway, intercept func(body string, forward func()) int) string {
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		status, answer := http.StatusBadGateway, ""
		forward := func() {
			if got, text, err := peer.Try(postInbox, string(body), "Content-Type", r.Header.Get("Content-Type")); err == nil {
				status, answer = got, text
			}
		}
		if own := intercept(string(body), forward); own != 0 {
			status, answer = own, ""
		} else {
			forward()
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, answer)
	}))
	peer.T.Cleanup(front.Close)
	return front.URL
}

func sendNumbers(g *gatewaytest.Gateway, from, to int) {
	for n := from; n <= to; n++ {
		g.Expect(201, "", "POST /api/v1/queues/out/messages", fmt.Sprintf(`{"type": "t%d", "text": "<n>%[1]d</n>"}`, n))
	}
}

func TestWhatThePeerWillNeverTakeGoesDeadAndTheStreamGoesOn(t *testing.T) {
	onEachProtocol(t, func(t *testing.T, config func(string) string) {
		peer := gatewaytest.Start(t, inbox)
		g := gatewaytest.Start(t, config(inFrontOf(peer, func(body string, _ func()) int {
			switch {
			case strings.Contains(body, "<n>2<"):
				return http.StatusRequestEntityTooLarge
			case strings.Contains(body, "<n>7<"):
				return http.StatusBadRequest
			}
			return 0
		})))
		sendNumbers(g, 1, 9)
		rig.Check(t, g.AwaitDepth("out", 0))
		wantTexts(peer, "inbox", "1 3 4 5 6 8 9")
		wantTexts(g, "dead", "2 7")
	})
}

func TestAMessageInFlightCanBePurged(t *testing.T) {
	for _, arrives := range []bool{false, true} {
		onEachProtocol(t, func(t *testing.T, config func(string) string) {
			peer := gatewaytest.Start(t, inbox)
			var tries atomic.Int32
			var purged atomic.Bool
			g := gatewaytest.Start(t, config(inFrontOf(peer, func(body string, forward func()) int {
				first := strings.Contains(body, "<n>1<")
				if !first && (purged.Load() || strings.Contains(body, "CreateSequence")) {
					return 0
				}
				if arrives || !first {
					forward()
				}
				if first {
					tries.Add(1)
				}
				return http.StatusGatewayTimeout
			})))
			sendNumbers(g, 1, 6)
			g.Await("a resend", func() bool { return tries.Load() > 1 })
			g.Expect(200, `"count":1`, "POST /api/v1/queues/out/purge", `{"selector": "JMSType = 't1'"}`)
			purged.Store(true)
			rig.Check(t, g.AwaitDepth("out", 0))
			wantTexts(peer, "inbox", map[bool]string{true: "1 "}[arrives]+"2 3 4 5 6")
			wantTexts(g, "dead", "")
		})
	}
}

func TestAMessageThatExpiresInFlightIsNotTransferred(t *testing.T) {
	onEachProtocol(t, func(t *testing.T, config func(string) string) {
		peer := gatewaytest.Start(t, inbox)
		var up atomic.Bool
		g := gatewaytest.Start(t, config(inFrontOf(peer, func(string, func()) int {
			if up.Load() {
				return 0
			}
			return http.StatusServiceUnavailable
		})))
		g.Expect(201, "", "POST /api/v1/queues/out/messages", `{"text": "<n>1</n>", "ttl": "300ms"}`)
		sendNumbers(g, 2, 3)
		rig.Check(t, g.AwaitDepth("dead", 1))
		up.Store(true)
		rig.Check(t, g.AwaitDepth("out", 0))
		wantTexts(peer, "inbox", "2 3")
		g.Expect(200, `"expired"`, "GET /api/v1/queues/dead/messages", "")
	})
}

func TestARestoreOfTheSenderGivesNoDuplicates(t *testing.T) {
	onEachProtocol(t, func(t *testing.T, config func(string) string) {
		peer := gatewaytest.Start(t, inbox)
		var up, tried atomic.Bool
		settings := config(inFrontOf(peer, func(body string, _ func()) int {
			if up.Load() || !strings.Contains(body, "</n>") {
				return 0
			}
			tried.Store(true)
			return http.StatusServiceUnavailable
		}))
		g := gatewaytest.Start(t, settings)
		sendNumbers(g, 1, 9) // more than the window, so some have no number
		g.Await("a send", tried.Load)
		file := g.Expect(200, "", "GET /api/v1/backup", "")
		up.Store(true)
		sendNumbers(g, 10, 10)
		rig.Check(t, g.AwaitDepth("out", 0))
		// New terms end the old group, as time would.
		rig.Check(t, g.Reload(strings.Replace(settings, "qos:", "soap: '1.2', qos:", 1)))
		sendNumbers(g, 11, 11)
		rig.Check(t, g.AwaitDepth("out", 0))
		rig.Check(t, g.Close())

		for _, n := range []int{12, 13} { // the same backup, twice
			disk := vfs.NewMem()
			backend := rig.Must(pebble.Open("store", pebble.Options{FS: disk}))(t)
			rig.Must(backup.Restore(t.Context(), backend, bytes.NewReader([]byte(file)), time.Now()))(t)
			rig.Check(t, backend.Close())
			g = gatewaytest.StartWith(t, gatewaytest.Options{FS: disk}, settings)
			sendNumbers(g, n, n)
			rig.Check(t, g.AwaitDepth("out", 0))
			rig.Check(t, g.Close())
		}
		wantTexts(peer, "inbox", "1 2 3 4 5 6 7 8 9 10 11 12 13")
	})
}

func TestInOrderKeepsOrderKeysAndOrderAcrossGroups(t *testing.T) {
	onEachProtocol(t, func(t *testing.T, config func(string) string) {
		peer := gatewaytest.Start(t, inbox)
		settings := config(peer.URL + rig.ReceiverPath("inbox"))
		g := gatewaytest.Start(t, settings)
		for _, key := range []string{"mine", "yours"} {
			g.Expect(201, "", "POST /api/v1/queues/out/messages", fmt.Sprintf(`{"text": "<a/>", "order_key": %q}`, key))
			rig.Check(t, g.AwaitDepth("out", 0))
			peer.Expect(200, fmt.Sprintf(`"order_key":%q`, key), "GET /api/v1/queues/inbox/messages", "")
			rig.Check(t, g.Reload(strings.Replace(settings, "qos:", "soap: '1.2', qos:", 1))) // which starts a new group
		}
		for _, want := range []int{1, 0} {
			if got := rig.Must(peer.Receive("inbox", rig.Take{Max: 1}))(t); len(got) != want {
				t.Fatalf("received %v, want %d", got, want)
			}
		}
	})
}

func TestWhatGrowsWhenEscapedIsTransferredOrRefusedAtOnce(t *testing.T) {
	peer := gatewaytest.Start(t, inbox)
	g := gatewaytest.Start(t, fmt.Sprintf("queues: {out: {transfer: {url: '%s'}}}", peer.URL+rig.ReceiverPath("inbox")))
	ampersands := strings.Repeat("&", 14_500_000)
	g.Expect(201, "", "POST /api/v1/queues/out/messages", `{"map": {"v": "`+ampersands+`"}}`)
	g.Expect(201, "", "POST /api/v1/queues/out/messages", `{"text": "`+strings.Repeat("<a/>", 1_500_000)+`"}`)
	g.Expect(400, "written as SOAP", "POST /api/v1/queues/out/messages", `{"map": {"`+ampersands+`": "v"}}`)
	rig.Check(t, g.AwaitDepth("out", 0))
	rig.Check(t, peer.AwaitDepth("inbox", 2))
}
