package gateway_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"wsrgate/conformance/rig"
	"wsrgate/gateway/internal/gatewaytest"
	"wsrgate/wsr"
)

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
	g := gatewaytest.Start(t, "queues: {inbox: {}, old: {}}")
	g.Expect(201, "ID:", "POST /api/v1/queues/old/messages", `{"text": "kept"}`)
	for _, bad := range []string{"name: GW2", "services: {s: {soap: {wsdl: missing.wsdl}}}"} {
		if err := g.Reload(bad); err == nil {
			t.Errorf("%s was taken", bad)
		}
		g.Expect(200, `"kind":"local"`, "GET /api/v1/queues/old", "")
	}
	rig.Check(t, g.Reload("queues: {inbox: {}, new: {dispatch: {service: on}}}\nservices: {on: {queue: {name: inbox}}}"))
	g.Expect(404, "does not exist", "POST /api/v1/queues/old/messages", `{}`)
	g.Expect(200, "kept", "POST /api/v1/queues/old/receive", "")
	g.Expect(201, "ID:", "POST /api/v1/queues/new/messages", `{"text": "dispatched"}`)
	g.Expect(200, "dispatched", "POST /api/v1/queues/inbox/receive", `{"wait": "30s"}`)
}

func TestMetrics(t *testing.T) {
	g := gatewaytest.Start(t, inbox+"services: {s: {queue: {name: inbox}}}")
	g.Expect(200, ack("g"), postInbox, rig.Envelope(reliable("g"), "<a/>"))
	early := strings.NewReplacer(`groupId="h"/>`, `groupId="h"><SequenceNum number="1"/></MessageId>`, ">Response<", ">Poll<", "</Request>", "<MessageOrder/></Request>")
	g.Expect(202, "", postInbox, rig.Envelope(early.Replace(reliable("h")), "<a/>"))
	g.Expect(200, "", "POST /api/v1/services/s/stop", "")
	for _, line := range []string{
		`wsrgate_queue_depth{queue="inbox"} 1`, `wsrgate_queue_oldest_age_seconds{queue="inbox"} `, "wsrgate_dead_letters 0",
		"wsrgate_groups_with_gaps 1", `wsrgate_service_state{service="s",state="stopped"} 1`, "wsrgate_ready 1", "wsrgate_commit_seconds_count",
		`wsrgate_http_requests_total{method="POST",route="/services/HRMReceiver/:name",status="200"} 1`,
	} {
		g.Expect(200, line, "GET /metrics", "")
	}
}
