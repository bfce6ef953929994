package soapin_test

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"wsrgate/conformance/rig"
	"wsrgate/gateway/internal/gatewaytest"
	"wsrgate/soap"
	"wsrgate/wsr"
)

// services all lead to one backend, at %[1]q.
const services = `
queues:
  CSCGW1ACPT_RCVQ: {max_deliveries: 2, retry: {first: 2ms, max: 5ms}, dispatch: {reply_to: inbox}}
  inbox: {}
services:
  plain: {soap: {url: %[1]q}}
  hasty: {soap: {url: %[1]q}, timeout: 1s}
  stock: {bean: {url: %[1]q, wsdl: ../../service/testdata/stock.wsdl}}
  rest: {http: {url: %[1]q, faults: [409]}}
  archive: {queue: {name: inbox}}
  slow: {timeout: 1s, process: {steps: [{wait: {for: 1200ms}}, {invoke: {service: plain, input: <ok/>}}]}}
`

const reception = "CSCGW1ACPT_RCVQ"

// A front is a gateway before a backend that does as each request's payload says.
type front struct {
	*gatewaytest.Gateway
	yaml    string
	calls   atomic.Int32
	release chan struct{}
}

func (f *front) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	n, says := f.calls.Add(1), func(word string) bool { return strings.Contains(string(body), word) }
	answer, status := fmt.Appendf(nil, "<answer>%d</answer>", n), http.StatusOK
	switch {
	case says("hold"):
		select {
		case <-f.release:
		case <-r.Context().Done():
		}
	case says("drop"):
		panic(http.ErrAbortHandler)
	case says("declared"):
		answer, status = (&soap.Fault{Code: soap.Client, Reason: "none left", DetailXML: []byte("<SoldOut>tea</SoldOut>")}).XML(soap.V11), 500
	case says("broken"), says("flaky") && n == 1:
		answer, status = soap.Serverf("it broke").XML(soap.V11), 500
	case says("busy"):
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	case says("garble"):
		answer = []byte("<answer>")
	case says("void"):
		answer = []byte("<orderResponse/>")
	case says("blank"):
		answer = nil
	case says("accept"):
		w.WriteHeader(http.StatusAccepted)
		return
	case says("conflict"):
		http.Error(w, "a < b", http.StatusConflict)
		return
	}
	_ = (&soap.Message{Body: answer}).Respond(w, status)
}

// start takes more of the configuration, which goes on from the last of the services.
func start(t *testing.T, more string) *front {
	f := &front{release: make(chan struct{})}
	backend := httptest.NewServer(f)
	t.Cleanup(backend.Close)
	f.yaml = fmt.Sprintf(services+more, backend.URL)
	f.Gateway = gatewaytest.StartWith(t, gatewaytest.Options{Dir: "."}, f.yaml)
	return f
}

// do returns the status, a space and the body, or else the error.
func (f *front) do(request, body string) string {
	status, answer, err := f.Try(request, body)
	if err != nil {
		return err.Error()
	}
	return fmt.Sprint(status, " ", answer)
}

func (f *front) get(path string) string { return f.do("GET "+path, "") }

func (f *front) call(service, header, payload string) string {
	return f.do("POST /services/"+service, rig.Envelope(header, payload))
}

func (f *front) operate(service, action string) {
	f.want(f.do("POST /api/v1/services/"+service+"/"+action, ""), "20")
}

// want requires a status, and then any other texts.
func (f *front) want(got, status string, texts ...string) {
	f.T.Helper()
	for _, text := range append(texts, "") {
		if !strings.HasPrefix(got, status) || !strings.Contains(got, text) {
			f.T.Fatalf("got %s\nwant %s with %q", got, status, texts)
		}
	}
}

func (f *front) holds(queue string, n int) bool {
	return strings.Contains(f.get("/api/v1/queues/"+queue), fmt.Sprintf(`"depth":%d,`, n))
}

// settled waits for the reception to empty, and requires so many calls and dead letters, and no reply in any queue.
func (f *front) settled(calls int32, dead int) {
	f.T.Helper()
	f.Await("an empty reception", func() bool { return f.holds(reception, 0) })
	if f.calls.Load() != calls || !f.holds("dead", dead) || !f.holds("inbox", 0) {
		f.T.Errorf("%d calls, want %d and %d dead: %s", f.calls.Load(), calls, dead, f.get("/api/v1/queues"))
	}
}

func reliable(group string) string {
	return fmt.Sprintf(`<Request xmlns=%q><MessageId groupId="mid:%s@test"/><ExpiryTime>%s</ExpiryTime>`+
		`<ReplyPattern><Value>Response</Value></ReplyPattern><AckRequested/><DuplicateElimination/></Request>`,
		wsr.Namespace, group, time.Now().Add(time.Hour).UTC().Format(time.RFC3339))
}

const ack = "NonSequenceReply"

func TestAPlainCallIsTriedOnce(t *testing.T) {
	for name, c := range map[string]struct{ service, payload, status, text string }{
		"a response":           {"plain", "<ok/>", "200", "<answer"},
		"no response":          {"plain", "<accept/>", "202", ""},
		"an empty Body":        {"plain", "<blank/>", "200", "<soap:Body></soap:Body>"},
		"a void method":        {"stock", "<order><void/></order>", "200", "<orderResponse"},
		"a declared exception": {"plain", "<declared/>", "500", "<SoldOut>tea</SoldOut>"},
		"another fault":        {"plain", "<flaky/>", "500", "it broke"},
		"no answer":            {"plain", "<drop/>", "500", "the outcome is unknown"},
		"an outage":            {"plain", "<busy/>", "500", "did not take the request"},
		"an HTTP exception":    {"rest", "<conflict/>", "500", "<faultstring>a &lt; b"},
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t, "")
			f.want(f.call(c.service, "", c.payload), c.status, c.text)
			f.settled(1, 0)
		})
	}
}

func TestNoIdleConnectionRepeatsACall(t *testing.T) {
	f := start(t, "")
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() { f.call("plain", "", "<hold/>") })
	}
	f.Await("eight connections", func() bool { return f.calls.Load() == 8 })
	close(f.release)
	callers.Wait()
	f.want(f.call("plain", "", "<drop/>"), "500", "the outcome is unknown")
	f.settled(9, 0)
}

func TestAnUnreadableAnswerIsKept(t *testing.T) {
	f := start(t, "")
	f.want(f.call("plain", "", "<garble/>"), "500", "the service ran")
	f.want(f.call("plain", reliable("g"), "<garble/>"), "500", ack, "the service ran")
	f.settled(2, 2)
}

func TestStoppingAnswersEveryCaller(t *testing.T) {
	f := start(t, `  twice: {process: {steps: [{invoke: {service: plain, input: <hold/>}}, {invoke: {service: plain, input: <ok/>, output: x}}, {reply: $x}]}}
  parked: {process: {steps: [{invoke: {service: plain, input: <ok/>}}, {wait: {for: 1h}}]}}`)
	f.operate("stock", "stop")
	running, parked, unstarted := make(chan string, 1), make(chan string, 1), make(chan string, 1)
	go func() { running <- f.call("twice", "", "<ok/>") }()
	go func() { parked <- f.call("parked", "", "<ok/>") }()
	go func() { unstarted <- f.call("stock", "", "<reserve/>") }()
	f.Await("the requests", func() bool { return f.calls.Load() == 2 && f.holds(reception, 3) })
	closed := make(chan error)
	go func() { closed <- f.Close() }()
	f.want(<-parked, "500", "the gateway is stopping", "has been started")
	f.want(<-unstarted, "500", "the gateway is stopping", "withdrawn")
	close(f.release)
	f.want(<-running, "200", ">3</answer>")
	rig.Check(t, <-closed)
}

func TestAFaultComesInTheCallersVersion(t *testing.T) {
	f := start(t, "")
	got := f.do("POST /services/plain", rig.EnvelopeIn(rig.SOAP12, "", "<declared/>"))
	f.want(got, "500", soap.V12.Namespace(), "soap:Sender", "none left", "<soap:Detail><SoldOut", ">tea<")
}

func TestBadRequests(t *testing.T) {
	f := start(t, "")
	f.want(f.call("nobody", "", "<ok/>"), "404", "there is no service")
	f.want(f.call("plain", "", "<ok>"), "500", "soap:Client")
	f.want(f.call("stock", "", "<steal/>"), "500", "soap:Client", "no method")
	f.settled(0, 0)
}

func TestATimeoutSaysWhatBecameOfTheRequest(t *testing.T) {
	t.Run("not started", func(t *testing.T) {
		t.Parallel()
		f := start(t, "")
		f.operate("hasty", "stop")
		f.want(f.call("hasty", "", "<ok/>"), "500", "timeout: no answer within 1s", "withdrawn")
		f.settled(0, 0)
	})
	t.Run("started", func(t *testing.T) {
		t.Parallel()
		f := start(t, "")
		f.want(f.call("hasty", "", "<hold/>"), "500", "outcome is unknown")
		f.settled(1, 0)
	})
	t.Run("a process goes on", func(t *testing.T) {
		t.Parallel()
		f := start(t, "")
		f.want(f.call("slow", "", "<ok/>"), "500", "timeout", "outcome is unknown")
		f.settled(1, 0)
	})
	t.Run("reliable", func(t *testing.T) {
		t.Parallel()
		f := start(t, "")
		f.operate("hasty", "stop")
		f.want(f.call("hasty", reliable("g"), "<ok/>"), "500", ack, "timeout", "send the same message again")
		f.operate("hasty", "start")
		f.settled(1, 0)
		f.want(f.call("hasty", reliable("g"), "<ok/>"), "200", ack, ">1</answer>")
	})
}

func TestHangingUpWithdraws(t *testing.T) {
	f := start(t, "")
	f.operate("plain", "stop")
	ctx, hangUp := context.WithCancel(t.Context())
	var calling sync.WaitGroup
	calling.Go(func() {
		_, _, _ = f.TryContext(ctx, "POST /services/plain", rig.Envelope("", "<ok/>")) // it hangs up before any answer
	})
	f.Await("the request", func() bool { return f.holds(reception, 1) })
	hangUp()
	calling.Wait()
	f.settled(0, 0)
}

func TestAReloadCutsOffNoCaller(t *testing.T) {
	f := start(t, "")
	answer := make(chan string)
	go func() { answer <- f.call("plain", "", "<hold/>") }()
	f.Await("the call", func() bool { return f.calls.Load() == 1 })
	rig.Check(t, f.Reload(f.yaml))
	close(f.release)
	f.want(<-answer, "200", "<answer")
	f.settled(1, 0)
}

func TestCopiesOfAReliableCallShareOneAnswer(t *testing.T) {
	f := start(t, "")
	answers, header := make(chan string), reliable("g")
	for range 10 {
		go func() { answers <- f.call("plain", header, "<hold/>") }()
	}
	f.Await("the call", func() bool { return f.calls.Load() == 1 })
	close(f.release)
	first := ""
	for range 10 {
		got := <-answers
		first = cmp.Or(first, got)
		f.want(got, "200", ack, ">1</answer>", first)
	}
	f.want(f.call("plain", header, "<hold/>"), first)
	f.want(f.call("hasty", header, "<ok/>"), "500", "InvalidMessageId")
	f.want(f.call("plain", reliable("other"), "<ok/>"), "200", ">2</answer>")
	f.settled(2, 0)
}

func TestAReliableCallIsRetried(t *testing.T) {
	f := start(t, "")
	f.want(f.call("plain", reliable("a"), "<flaky/>"), "200", ack, ">2</answer>")
	f.want(f.call("plain", reliable("b"), "<broken/>"), "500", ack, "it broke")
	f.want(f.call("plain", reliable("b"), "<broken/>"), "500", ack, "it broke")
	f.settled(4, 1)
}

func TestAOneWayCallIsAnsweredOnceStored(t *testing.T) {
	f := start(t, "")
	f.operate("stock", "stop")
	const reset = `<s:reset xmlns:s="urn:stock"><flaky/></s:reset>`
	f.want(f.call("stock", "", reset), "202")
	f.want(f.call("stock", reliable("g"), reset), "200", ack)
	f.operate("stock", "start")
	f.settled(3, 0)
	f.want(f.call("archive", "", "<ok/>"), "202")
	f.Await("the forward", func() bool { return f.holds("inbox", 1) })
}

func TestWSDL(t *testing.T) {
	f := start(t, "")
	f.want(f.get("/services/stock?WSDL"), "200", `location="`+f.URL+`/services/stock"`)
	f.want(f.get("/services/stock?xsd=9"), "404", "no such")
	f.want(f.get("/services/stock"), "400", "stock?wsdl")
	f.want(f.get("/services/plain?wsdl"), "404", "has no wsdl", f.URL+"/services/plain")
	f.want(f.get("/services/nobody?wsdl"), "404", "there is no service")
	if index := f.get("/services/"); !strings.Contains(index, "/stock?wsdl") || strings.Contains(index, "/plain?wsdl") {
		t.Errorf("the index should link each WSDL that there is, and no other:\n%s", index)
	}
}

func TestAProcessWithAWSDL(t *testing.T) {
	f := start(t, `  shop: {process: {wsdl: ../../service/testdata/stock.wsdl, steps: [{receive: in}, {invoke: {service: plain, input: $in, output: out}}, {reply: $out}]}}`)
	f.want(f.get("/services/shop?wsdl"), "200", `location="`+f.URL+`/services/shop"`)
	f.want(f.call("shop", "", `<s:reserve xmlns:s="urn:stock"/>`), "200", ">1</answer>")
	// A one-way operation is answered while its process is still under way.
	f.want(f.call("shop", "", `<s:reset xmlns:s="urn:stock">hold</s:reset>`), "202")
	f.Await("the invoke", func() bool { return f.calls.Load() == 2 })
	close(f.release)
}

func TestNamingSomethingGivesNoRightToIt(t *testing.T) {
	t.Setenv("PASSWORD", "password")
	f := start(t, `users:
  client: {password: {env: PASSWORD}, services: {plain: [send]}}
  second: {password: {env: PASSWORD}, services: {plain: [send]}}
  admin: {password: {env: PASSWORD}, admin: true}`)
	block := func(attributes, property, value string) string {
		return fmt.Sprintf(`<Message xmlns="urn:wsrgate:message:1" %s><Property name=%q>%s</Property></Message>`, attributes, property, value)
	}
	f.want(f.call("plain", "", "<ok/>"), "401")
	f.User, f.Password = "client", "password"
	f.want(f.call("archive", "", "<ok/>"), "403")
	f.want(f.get("/services/stock?wsdl"), "403")
	f.want(f.call("plain", block("", "CSCReplyToQueueName", "inbox"), "<ok/>"), "403")
	f.want(f.call("plain", block(`replyTo="inbox" hops="1"`, "JMS_WSRGATE_Outcome", "response"), "<ok/>"), "403")
	f.want(f.call("plain", reliable("g")+block("", "CSCServiceName", "archive"), "<ok/>"), "200", ">1</answer>")
	f.User = "second"
	f.want(f.call("plain", reliable("g"), "<ok/>"), "200", ">2</answer>")
	f.User = "admin"
	f.settled(2, 0)
}
