package gateway_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"wsrgate/conformance/rig"
	"wsrgate/gateway/internal/gatewaytest"
	"wsrgate/soap"
	"wsrgate/soap/wss"
	"wsrgate/wsr"
)

// This file has what particular SOAP stacks send and expect. Package interop runs the stacks themselves.

const postQueues, postOrders = "POST /services/Queues", "POST /services/orders"

// startWithOrders runs a gateway with the service "orders", which gives one answer to every request and reports each.
func startWithOrders(t *testing.T, status int, answer string) (*gatewaytest.Gateway, chan string) {
	requests := make(chan string, 16)
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		requests <- string(body)
		w.WriteHeader(status)
		_, _ = io.WriteString(w, rig.Envelope("", answer))
	}))
	t.Cleanup(service.Close)
	return gatewaytest.Start(t, inbox+fmt.Sprintf("services: {orders: {soap: {url: %q}}}", service.URL)), requests
}

func queueOperation(name, arguments string) string {
	return fmt.Sprintf(`<%s xmlns="urn:wsrgate:queues:1">%s</%[1]s>`, name, arguments)
}

func TestSOAP12FaultsComeUnder500(t *testing.T) {
	g, _ := startWithOrders(t, 500, `<s:Fault><faultcode>s:Client</faultcode><faultstring>no</faultstring><detail><soldOut xmlns="urn:shop"/></detail></s:Fault>`)
	unknown := `<AckRequested xmlns="` + wsr.RM11.Namespace() + `"><Identifier>urn:none</Identifier></AckRequested>`
	for _, c := range []struct{ request, header, body, want string }{
		{postQueues, "", queueOperation("receive", "<queue>missing</queue>"), "<status>404</status>"},
		{postOrders, "", "<a/>", "soldOut"},
		{postInbox, "", "<a>", "Fault"},
		{postInbox, addressed(wsr.RM11.Action("AckRequested"), unknown), "", "UnknownSequence"},
	} {
		answer := g.Expect(500, c.want, c.request, rig.EnvelopeIn(rig.SOAP12, c.header, c.body))
		if !strings.Contains(answer, ":Sender<") {
			t.Errorf("%s does not blame the sender: %s", c.request, answer)
		}
	}
}

func TestATimestampIsAnsweredWithATimestamp(t *testing.T) {
	g, _ := startWithOrders(t, 200, "<done/>")
	sequence := createSequence(g, wsr.RM11, postInbox, anonymous, "")
	for _, c := range []struct {
		request, header, body string
		status                int
	}{
		{postQueues, "", queueOperation("browse", "<queue>inbox</queue>"), 200},
		{postQueues, "", queueOperation("send", "<queue>inbox</queue><message/>"), 200},
		{postQueues, "", queueOperation("browse", "<queue>missing</queue>"), 500},
		{postOrders, "", "<a/>", 200},
		{postInbox, reliable("g"), "<a/>", 200},
		{postInbox, addressed("urn:op", sequence.header(1, "")), "<a/>", 200},
	} {
		if answer := g.Expect(c.status, "Envelope", c.request, rig.Envelope(c.header, c.body)); strings.Contains(answer, "Security") {
			t.Errorf("a request with no Timestamp got %s", answer)
		}
		stamped := rig.Envelope(c.header+securityHeader(expiresAt(time.Now().Add(time.Hour))), c.body)
		env := rig.Must(soap.Parse([]byte(g.Expect(c.status, "Envelope", c.request, stamped))))(t)
		if env.Header(wss.Namespace, "Security").Child(wss.UtilityNamespace, "Timestamp") == nil || wss.Check(env, time.Now) != nil {
			t.Errorf("%s %s: the answer has no current Timestamp", c.request, c.body)
		}
	}
}

func TestOtherProtocolsControlMessagesAreNotStored(t *testing.T) {
	const (
		mc    = "http://docs.oasis-open.org/ws-rx/wsmc/200702"
		trust = "http://schemas.xmlsoap.org/ws/2005/02/trust"
		draft = "http://schemas.xmlsoap.org/ws/2004/03/rm"
	)
	g, requests := startWithOrders(t, 200, "<done/>")
	for _, c := range []struct{ header, body, advice string }{
		{addressed(mc+"/MakeConnection", ""), `<MakeConnection xmlns="` + mc + `"/>`, "MakeConnection/Enabled"},
		{addressed(trust+"/RST/SCT", ""), `<RequestSecurityToken xmlns="` + trust + `"/>`, "establishSecurityContext"},
		{"", `<RequestSecurityToken xmlns="http://docs.oasis-open.org/ws-sx/ws-trust/200512"/>`, "establishSecurityContext"},
		{addressed("http://schemas.xmlsoap.org/ws/2004/09/transfer/Get", ""), "", "?wsdl"},
		{"", `<Register xmlns="http://docs.oasis-open.org/ws-tx/wscoor/2006/06"/>`, "transactionFlow"},
		{"", `<CreateSequence xmlns="` + draft + `"/>`, "WS-RM version"},
	} {
		for _, request := range []string{postInbox, postQueues, postOrders} {
			g.Expect(500, c.advice, request, rig.Envelope(c.header, c.body))
		}
	}
	create := fmt.Sprintf(`<CreateSequence xmlns=%q><AcksTo><Address xmlns=%q>%s/anonymous?id=7</Address></AcksTo></CreateSequence>`,
		wsr.RM11.Namespace(), soap.Addressing10, mc)
	if answer := g.Expect(500, "MakeConnection/Enabled", postInbox, rig.Envelope(addressed(wsr.RM11.Action("CreateSequence"), ""), create)); !strings.Contains(answer, "CreateSequenceRefused") {
		t.Errorf("a sequence that would be polled got %s", answer)
	}
	if depth := rig.Must(g.Depth("inbox"))(t); depth != 0 || len(requests) != 0 {
		t.Errorf("%d were stored, and %d reached the service", depth, len(requests))
	}
	// The Message block says that an application has sent it.
	g.Expect(202, "", postInbox, rig.Envelope(`<Message xmlns="urn:wsrgate:message:1"/>`, `<RequestSecurityToken xmlns="`+trust+`"/>`))
}

func TestWhatAxisWritesForUnsetValuesMeansUnset(t *testing.T) {
	const null = ` xmlns:i="http://www.w3.org/2001/XMLSchema-instance" i:nil="true"/>`
	const header = `<Request xmlns="` + wsr.Namespace + `"` + null + `<Message xmlns="urn:wsrgate:message:1"` + null
	const body = `<Text xmlns="urn:wsrgate:message:1">tea</Text><Map xmlns="urn:wsrgate:message:1"` + null
	g := gatewaytest.Start(t, inbox)
	for attributes, want := range map[string]int{
		`expiration="0" hops="0" priority="0" timestamp="0" verbatim="false"`: 4,
		`expiration="0" hops="0" priority="7" timestamp="0" verbatim="false"`: 7,
		`expiration="0" hops="0" priority="0" timestamp="1700000000000"`:      0,
		`priority="0"`: 0,
	} {
		g.Expect(200, "ID:", postQueues, rig.Envelope(header, queueOperation("send", "<queue>inbox</queue><message "+attributes+">"+body+"</message>")))
		got := rig.Must(g.Receive("inbox", rig.Take{Selector: "JMSTimestamp > 0"}))(t)
		if len(got) != 1 || got[0].Text != "tea" || *got[0].Priority != want {
			t.Errorf("%s was stored as %+v, want the priority %d", attributes, got, want)
		}
	}
	g.Expect(202, "", postInbox, rig.Envelope(header, "<a/>"))
}

func TestSecurityForAnotherNodeIsPassedOn(t *testing.T) {
	g, requests := startWithOrders(t, 200, "<done/>")
	block := func(role, content string) string {
		return fmt.Sprintf(`<Security xmlns=%q s:role=%q s:mustUnderstand="true">%s</Security>`, wss.Namespace, role, content)
	}
	g.Expect(200, "<done", postOrders, rig.EnvelopeIn(rig.SOAP12, block("urn:erp", signature)+block(rig.SOAP12+"/role/next", "<UsernameToken/>"), "<a/>"))
	got := rig.Must(soap.Parse([]byte(<-requests)))(t)
	if len(got.Headers) != 1 || got.Headers[0].AttrIn(rig.SOAP11, "actor") != "urn:erp" || !soap.MustUnderstand(got.Headers[0], soap.V11) ||
		got.Headers[0].FirstChild().Name().Local != "Signature" {
		t.Errorf("the service got %d header blocks, and not just its own as SOAP 1.1", len(got.Headers))
	}
}

func TestOnlyOurUsernameTokenAuthenticates(t *testing.T) {
	t.Setenv("PASSWORD", password)
	g := gatewaytest.Start(t, inbox+"users: {u: {password: {env: PASSWORD}, admin: true}}")
	token := func(attribute, password string) string {
		return fmt.Sprintf(`<Security xmlns=%q %s><UsernameToken><Username>u</Username><Password>%s</Password></UsernameToken></Security>`, wss.Namespace, attribute, password)
	}
	const theirs = `s:actor="urn:erp"`
	g.Expect(202, "", postInbox, rig.Envelope(token(theirs, "other")+token("", password), "<a/>"))
	g.Expect(401, "credentials", postInbox, rig.Envelope(token(theirs, password), "<a/>"))
	g.Expect(500, ":FailedAuthentication<", postInbox, rig.Envelope(token(theirs, password)+token("", "wrong"), "<a/>"))
}

func TestDIMEIsRefusedByName(t *testing.T) {
	gatewaytest.Start(t, inbox).Expect(500, "DIME is not supported", postInbox, "\x0c\x20\x00\x00", "Content-Type", "application/dime")
}

func TestAnswersAndWSDLStateTheirLength(t *testing.T) {
	g, _ := startWithOrders(t, 200, "<done>"+strings.Repeat("x", 64<<10)+"</done>")
	for _, answer := range []rig.Answer{
		rig.Must(g.Do(http.MethodPost, "/services/orders", "text/xml", []byte(rig.Envelope("", "<a/>"))))(t),
		rig.Must(g.Do(http.MethodGet, "/services/Queues?wsdl", "", nil))(t),
	} {
		if length := answer.Header.Get("Content-Length"); answer.Status != 200 || length != fmt.Sprint(len(answer.Body)) {
			t.Errorf("got %d with %d bytes, and the length %q", answer.Status, len(answer.Body), length)
		}
	}
}

func TestHEADAndSingleWsdl(t *testing.T) {
	g := gatewaytest.StartWith(t, gatewaytest.Options{Dir: "service/testdata"}, inbox+"services: {stock: {soap: {wsdl: stock.wsdl}}}")
	for _, path := range []string{"/healthz", "/readyz", "/api/v1/backup", "/services/Queues?wsdl", "/services/stock?wsdl"} {
		g.Expect(200, "", "HEAD "+path, "")
	}
	for _, path := range []string{"/services/Queues", "/services/HRMReceiver/inbox", "/services/stock"} {
		g.Expect(200, g.Expect(200, "definitions", "GET "+path+"?wsdl", ""), "GET "+path+"?singleWsdl", "")
	}
}

func TestSubmitIsOneWayByItsSOAPActionAlone(t *testing.T) {
	g := gatewaytest.Start(t, inbox)
	g.Expect(202, "", postInbox, rig.Envelope("", `<submit xmlns="urn:wsrgate:receiver:1"><a/></submit>`), "SOAPAction", `"urn:wsrgate:receiver:1:post"`)
	if stored := g.Expect(200, "ID:", "GET /api/v1/queues/inbox/messages", ""); strings.Contains(stored, ":post") {
		t.Errorf("the action was stored: %s", stored)
	}
}

func TestOnlyACallerThatSendsMTOMGetsItWithoutNeed(t *testing.T) {
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_ = (&soap.Message{Body: []byte("<done/>"), XOP: true}).Respond(w, http.StatusOK)
	}))
	defer service.Close()
	g := gatewaytest.Start(t, inbox+fmt.Sprintf("services: {orders: {soap: {url: %q}}}", service.URL))
	if answer := g.Expect(200, "<done", postOrders, rig.Envelope("", "<a/>")); strings.Contains(answer, "xop+xml") {
		t.Errorf("a plain caller got %s", answer)
	}
	contentType, body := (&soap.Message{Body: []byte("<a/>"), XOP: true}).Encode()
	g.Expect(200, "xop+xml", postOrders, string(body), "Content-Type", contentType)
}
