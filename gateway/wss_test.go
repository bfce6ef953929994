package gateway_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"wsrgate/conformance/rig"
	"wsrgate/gateway/internal/gatewaytest"
	"wsrgate/soap"
	"wsrgate/soap/wss"
	"wsrgate/wsr"
)

func securityHeader(content string) string {
	return `<Security xmlns="` + wss.Namespace + `">` + content + `</Security>`
}

func expiresAt(at time.Time) string {
	return fmt.Sprintf(`<Timestamp xmlns="%s"><Expires>%s</Expires></Timestamp>`, wss.UtilityNamespace, at.Format(time.RFC3339))
}

const signature = `<Signature xmlns="http://www.w3.org/2000/09/xmldsig#"/>`

func TestEverySOAPEndpointRefusesSecurityThatItCannotCheck(t *testing.T) {
	var calls atomic.Int32
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		calls.Add(1)
		_, _ = io.WriteString(w, rig.Envelope("", "<done/>"))
	}))
	defer service.Close()
	g := gatewaytest.Start(t, inbox+`services: {orders: {soap: {url: "`+service.URL+`"}}}`)
	sequence := createSequence(g, wsr.RM11, postInbox, anonymous, "")
	endpoints := []struct {
		request, header, body string
		status                int
		answer                string
	}{
		{postInbox, "", "<a/>", 202, ""},
		{postInbox, reliable("g"), "<a/>", 200, ack("g")},
		{postInbox, addressed("urn:op", sequence.header(1, "")), "<a/>", 200, received(1, 1)},
		{"POST /services/Queues", "", `<send xmlns="urn:wsrgate:queues:1"><queue>inbox</queue><message/></send>`, 200, "ID:"},
		{"POST /services/orders", "", "<a/>", 200, "<done"},
	}
	for _, e := range endpoints {
		for content, code := range map[string]string{
			signature: "UnsupportedAlgorithm",
			`<EncryptedKey xmlns="http://www.w3.org/2001/04/xmlenc#"/>`: "UnsupportedAlgorithm",
			expiresAt(time.Now().AddDate(-3, 0, 0)):                     "MessageExpired",
		} {
			answer := g.Expect(500, ":"+code+"</faultcode>", e.request, rig.Envelope(e.header+securityHeader(content), e.body))
			if strings.Contains(answer, "wsrm:") {
				t.Errorf("%s: the fault has a reliability header: %s", e.request, answer)
			}
		}
	}
	g.Expect(200, `"depth":0,`, "GET /api/v1/queues/inbox", "")
	sequence.tell(wsr.Ask, 200, "<wsrm:None/>")

	// The refusals have used up no message number, so the corrected messages are not taken for duplicates.
	for _, e := range endpoints {
		g.Expect(e.status, e.answer, e.request, rig.Envelope(e.header+securityHeader(expiresAt(time.Now().Add(time.Hour))), e.body))
	}
	g.Expect(200, `"depth":4,`, "GET /api/v1/queues/inbox", "")
	if calls.Load() != 1 {
		t.Errorf("the service was called %d times, want 1", calls.Load())
	}
}

func TestSecurityIsCheckedAfterAuthentication(t *testing.T) {
	t.Setenv("PASSWORD", password)
	g := gatewaytest.Start(t, inbox+"users: {u: {password: {env: PASSWORD}, admin: true}}")
	signed := securityHeader(signature)
	g.Expect(401, "credentials", postInbox, rig.Envelope(signed, "<a/>"))
	g.Expect(500, "Signature", postInbox, rig.Envelope(usernameToken("u", "<w:Password>"+password+"</w:Password>")+signed, "<a/>"))
	g.Expect(500, "<soap:Subcode><soap:Value>code:UnsupportedAlgorithm<", postInbox,
		string(soap.Build(soap.V12, []byte(signed), []byte("<a/>"))), "Authorization", basic("u", password))
}
