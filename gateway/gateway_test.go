package gateway

import (
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"wsrgate/conformance/rig"
	"wsrgate/gateway/config"
	"wsrgate/store/engine/pebble"
	"wsrgate/wsr"
)

// A running gateway is one in this process, on Pebble in memory.
type running struct {
	*Gateway
	rig.Client
	t    *testing.T
	dir  string
	logs *observer.ObservedLogs
	http *http.Client
}

func run(t *testing.T, yaml string) *running { return runOn(t, vfs.NewMem(), t.TempDir(), yaml) }

func runOn(t *testing.T, fs vfs.FS, dir, yaml string) *running {
	t.Helper()
	core, logs := observer.New(zap.DebugLevel)
	g := &running{t: t, dir: dir, logs: logs, http: &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}}
	backend := rig.Must(pebble.Open("store", pebble.Options{FS: fs}))(t)
	g.Gateway = rig.Must(StartOn(backend, g.parse(yaml), zap.New(core)))(t)
	g.Client.URL = g.Gateway.URL()
	t.Cleanup(func() {
		http.DefaultClient.CloseIdleConnections()
		rig.Check(t, g.Close())
	})
	return g
}

func (g *running) parse(yaml string) *config.Config {
	g.t.Helper()
	if !strings.Contains(yaml, "listen:") {
		yaml += "\nlisten: 127.0.0.1:0"
	}
	return rig.Must(config.Parse(filepath.Join(g.dir, "wsrgate.yaml"), []byte(yaml)))(g.t)
}

// try makes a request, such as "POST /path", with headers as names and values in turn.
func (g *running) try(request, body string, headers ...string) (status int, answer string, err error) {
	method, path, _ := strings.Cut(request, " ")
	req, err := http.NewRequest(method, g.Client.URL+path, strings.NewReader(body))
	if err != nil {
		return 0, "", err
	}
	for i := 0; i < len(headers); i += 2 {
		if req.Header.Set(headers[i], headers[i+1]); headers[i] == "Host" {
			req.Host = headers[i+1]
		}
	}
	resp, err := g.http.Do(req)
	if err != nil {
		return 0, "", err
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	return resp.StatusCode, string(data), err
}

// expect requires a status, and a text in the answer, which it returns.
func (g *running) expect(status int, text, request, body string, headers ...string) string {
	g.t.Helper()
	got, answer, err := g.try(request, body, headers...)
	if err != nil || got != status || !strings.Contains(answer, text) {
		g.t.Fatalf("%s: got %d %s (%v), want %d with %q", request, got, answer, err, status, text)
	}
	return answer
}

func envelope(header, body string) string {
	return `<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/"><s:Header>` + header + `</s:Header><s:Body>` + body + `</s:Body></s:Envelope>`
}

func reliable(group string) string {
	return fmt.Sprintf(`<Request xmlns="%s"><MessageId groupId="%s"/><ExpiryTime>%s</ExpiryTime><ReplyPattern><Value>Response</Value></ReplyPattern>`+
		`<AckRequested/><DuplicateElimination/></Request>`, wsr.Namespace, group, time.Now().Add(time.Hour).Format(time.RFC3339))
}

func ack(group string) string { return `<wsrm:NonSequenceReply groupId="` + group + `"/>` }

const (
	inbox     = "queues: {inbox: {}}\n"
	postInbox = "POST /services/HRMReceiver/inbox"
)

func TestReload(t *testing.T) {
	g := run(t, "queues: {inbox: {}, old: {}}")
	g.expect(201, "ID:", "POST /api/v1/queues/old/messages", `{"text": "kept"}`)
	for _, bad := range []string{"name: GW2", "services: {s: {soap: {wsdl: missing.wsdl}}}"} {
		if err := g.Reload(g.parse(bad)); err == nil {
			t.Errorf("%s was taken", bad)
		}
		g.expect(200, `"kind":"local"`, "GET /api/v1/queues/old", "")
	}
	rig.Check(t, g.Reload(g.parse("queues: {inbox: {}, new: {dispatch: {service: on}}}\nservices: {on: {queue: {name: inbox}}}")))
	g.expect(404, "does not exist", "POST /api/v1/queues/old/messages", `{}`)
	g.expect(200, "kept", "POST /api/v1/queues/old/receive", "")
	g.expect(201, "ID:", "POST /api/v1/queues/new/messages", `{"text": "dispatched"}`)
	g.expect(200, "dispatched", "POST /api/v1/queues/inbox/receive", `{"wait": "30s"}`)
}

func TestMetrics(t *testing.T) {
	g := run(t, inbox+"services: {s: {queue: {name: inbox}}}")
	g.expect(200, ack("g"), postInbox, envelope(reliable("g"), "<a/>"))
	early := strings.NewReplacer(`groupId="h"/>`, `groupId="h"><SequenceNum number="1"/></MessageId>`, ">Response<", ">Poll<", "</Request>", "<MessageOrder/></Request>")
	g.expect(202, "", postInbox, envelope(early.Replace(reliable("h")), "<a/>"))
	g.expect(200, "", "POST /api/v1/services/s/stop", "")
	for _, line := range []string{
		`wsrgate_queue_depth{queue="inbox"} 1`, `wsrgate_queue_oldest_age_seconds{queue="inbox"} `, "wsrgate_dead_letters 0",
		"wsrgate_groups_with_gaps 1", `wsrgate_service_state{service="s",state="stopped"} 1`, "wsrgate_ready 1", "wsrgate_commit_seconds_count",
		`wsrgate_http_requests_total{method="POST",route="/services/HRMReceiver/:name",status="200"} 1`,
	} {
		g.expect(200, line, "GET /metrics", "")
	}
}
