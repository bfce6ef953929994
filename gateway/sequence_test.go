package gateway_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"wsrgate/conformance/rig"
	"wsrgate/gateway/internal/gatewaytest"
	"wsrgate/soap"
	"wsrgate/wsr"
)

// A source writes WS-RM to one address by hand.
type source struct {
	*gatewaytest.Gateway
	wsr.Protocol
	request, id string
}

func addressed(action, more string) string {
	return fmt.Sprintf(`<Action xmlns="%s">%s</Action><MessageID xmlns="%[1]s">urn:request</MessageID>%[3]s`, soap.Addressing10, action, more)
}

func reference(element, space, address string) string {
	return fmt.Sprintf(`<%s xmlns="%s"><Address xmlns="%s">%s</Address><ReferenceParameters xmlns="%[3]s"><key xmlns="urn:k">7</key></ReferenceParameters></%[1]s>`,
		element, space, soap.Addressing10, address)
}

func (s *source) creation(acksTo, more string) string {
	return rig.Envelope(addressed(s.Action("CreateSequence"), ""),
		fmt.Sprintf(`<CreateSequence xmlns="%s">%s%s</CreateSequence>`, s.Namespace(), reference("AcksTo", s.Namespace(), acksTo), more))
}

const offer = "<Offer><Identifier>urn:offer</Identifier></Offer>"

var anonymous = soap.Anonymous(soap.Addressing10)

func createSequence(g *gatewaytest.Gateway, p wsr.Protocol, request, acksTo, more string) *source {
	g.T.Helper()
	s := &source{Gateway: g, Protocol: p, request: request}
	s.id = regexp.MustCompile(`Identifier>([^<]+)`).FindStringSubmatch(g.Expect(200, ">urn:request</wsa:RelatesTo>", request, s.creation(acksTo, more)))[1]
	return s
}

func (s *source) header(n int, more string) string {
	return fmt.Sprintf(`<Sequence xmlns="%s" s:mustUnderstand="1"><Identifier>%s</Identifier><MessageNumber>%d</MessageNumber>%s</Sequence>`, s.Namespace(), s.id, n, more)
}

func (s *source) send(n, status int, text string, blocks ...string) string {
	s.T.Helper()
	return s.Expect(status, text, s.request, rig.Envelope(addressed("urn:op", s.header(n, "")+strings.Join(blocks, "")), fmt.Sprintf("<n>%d</n>", n)))
}

func (s *source) tell(verb wsr.Verb, status int, text string) {
	s.T.Helper()
	header, body := addressed(s.Action(verb.String()), ""), string(s.Naming(verb.String(), s.id))
	if verb == wsr.Ask {
		header, body = header+body, ""
	}
	s.Expect(status, text, s.request, rig.Envelope(header, body))
}

// confirm returns the source's acknowledgement of some responses.
func (s *source) confirm(from, to int) string {
	return fmt.Sprintf(`<SequenceAcknowledgement xmlns="%s"><Identifier>urn:offer</Identifier><AcknowledgementRange Lower="%d" Upper="%d"/></SequenceAcknowledgement>`,
		s.Namespace(), from, to)
}

func received(ranges ...int) (text string) {
	for i := 0; i < len(ranges); i += 2 {
		text += fmt.Sprintf(`<wsrm:AcknowledgementRange Lower="%d" Upper="%d"/>`, ranges[i], ranges[i+1])
	}
	return "</wsrm:Identifier>" + text
}

// holds requires the numbers that are the payloads of a queue's messages.
func wantTexts(g *gatewaytest.Gateway, queue, want string) {
	g.T.Helper()
	var got []string
	for _, m := range regexp.MustCompile(`(?:>|\\u003e)(\d+)(?:<|\\u003c)/n`).FindAllStringSubmatch(g.Expect(200, "", "GET /api/v1/queues/"+queue+"/messages", ""), -1) {
		got = append(got, m[1])
	}
	if strings.Join(got, " ") != want {
		g.T.Fatalf("%s holds %v, want %s", queue, got, want)
	}
}

func TestSequenceEndsWithAGap(t *testing.T) {
	g := gatewaytest.Start(t, "queues: {inbox: {}, other: {}}")
	s := createSequence(g, wsr.RM11, postInbox, anonymous, "")
	s.tell(wsr.Ask, 200, "<wsrm:None/>")
	s.send(2, 200, received(2, 2))
	wantTexts(g, "inbox", "")
	s.send(1, 200, received(1, 2))
	s.send(1, 200, `IsReferenceParameter="true"`)
	s.send(6, 200, received(1, 2, 6, 6))
	s.send(4, 200, received(1, 2, 4, 4, 6, 6))
	g.Expect(200, `"missing":["3","5"]`, "GET /api/v1/groups", "")
	g.Expect(500, "wsrm:UnknownSequence", "POST /services/HRMReceiver/other", rig.Envelope(s.header(3, ""), "<a/>"))
	g.Expect(500, "InvalidMessageId", postInbox, rig.Envelope(reliable(s.id), "<a/>"))
	for range 2 {
		s.tell(wsr.Close, 200, received(1, 2, 4, 4, 6, 6)+"<wsrm:Final/>")
	}
	s.send(3, 500, "wsrm:SequenceClosed")
	for range 2 {
		s.tell(wsr.Terminate, 200, "TerminateSequenceResponse")
	}
	s.send(3, 500, "wsrm:UnknownSequence")
	wantTexts(g, "inbox", "1 2 4 6")
	g.Expect(200, "never came: [3 5]", "GET /api/v1/history?correlation_id=urn:request", "")
}

func TestSequenceGoesOnPastWhatIsNotForTheQueue(t *testing.T) {
	g := gatewaytest.Start(t, "queues: {inbox: {capacity: 2}}")
	s := createSequence(g, wsr.RM10, postInbox, anonymous, "")
	s.tell(wsr.Ask, 200, received(0, 0))
	g.Expect(200, received(5, 5), postInbox, rig.Envelope(addressed(s.Action("LastMessage"), s.header(5, "<LastMessage/>")), ""))
	s.send(6, 500, "wsrm:LastMessageNumberExceeded")
	const bad = `<Message xmlns="urn:wsrgate:message:1" priority="high"/>`
	s.send(2, 500, "went to the dead queue", bad)
	s.send(2, 200, received(2, 2, 5, 5), bad)
	s.send(3, 200, received(2, 3, 5, 5))
	s.send(1, 200, received(1, 3, 5, 5))
	if answer := s.send(4, 202, ""); answer != "" {
		t.Errorf("a full queue answered %s", answer)
	}
	wantTexts(g, "inbox", "1 3")
	wantTexts(g, "dead", "2")
	g.Expect(200, "", "POST /api/v1/queues/inbox/purge", `{"all": true}`)
	s.send(4, 200, received(1, 5))
	s.tell(wsr.Terminate, 202, "")
	wantTexts(g, "inbox", "4")
	g.Expect(200, `"closed":"it is complete"`, "GET /api/v1/groups", "")
}

func TestResponsesTravelInTheOfferedSequence(t *testing.T) {
	var calls atomic.Int32
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, rig.Envelope("", fmt.Sprintf("<call>%d</call>", calls.Add(1))))
	}))
	defer service.Close()
	g := gatewaytest.Start(t, "services: {echo: {soap: {url: "+service.URL+"}}}")
	s := createSequence(g, wsr.RM11, "POST /services/echo", anonymous, offer)
	first := s.send(1, 200, "urn:offer</wsrm:Identifier><wsrm:MessageNumber>1<")
	s.send(2, 200, received(1, 2), s.confirm(1, 1), reference("ReplyTo", soap.Addressing10, soap.Addressing10+"/none"))
	if third := s.send(3, 200, "urn:offer</wsrm:Identifier><wsrm:MessageNumber>2<"); !strings.Contains(third, ">3</call>") {
		t.Errorf("the third answer is %s", third)
	}
	if again := s.send(1, 200, ">urn:opResponse<", s.confirm(1, 2)); again != strings.Replace(first, received(1, 1), received(1, 3), 1) || calls.Load() != 3 {
		t.Errorf("after %d calls, %s became %s", calls.Load(), first, again)
	}
}

func TestARequestWhoseResponseMayBeLostIsAcknowledgedOnlyWithIt(t *testing.T) {
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); !strings.Contains(string(body), ">4</n>") {
			_, _ = io.WriteString(w, rig.Envelope("", "<done/>"))
		}
	}))
	defer service.Close()
	g := gatewaytest.Start(t, "services: {echo: {soap: {url: "+service.URL+"}}}")
	const end = "</wsrm:SequenceAcknowledgement>"
	for _, p := range []wsr.Protocol{wsr.RM11, wsr.RM10} {
		s := createSequence(g, p, "POST /services/echo", anonymous, offer)
		s.send(1, 200, received(1, 1)+end) // and this answer is lost
		s.send(2, 200, received(2, 2)+end)
		s.send(3, 200, received(2, 3)+end, s.confirm(2, 2))
		s.tell(wsr.Ask, 200, received(2, 2)+end)
		s.send(1, 200, "<done")
		g.Expect(202, "", s.request, rig.Envelope(addressed(s.Action("SequenceAcknowledgement"), s.confirm(1, 3)), ""))
		s.send(4, 200, received(1, 4)+end) // it has no response
		s.tell(wsr.Ask, 200, received(1, 4)+end)
	}
}

func TestARequestWithNoResponseYetIsNotAcknowledged(t *testing.T) {
	g := gatewaytest.Start(t, "services: {echo: {soap: {url: 'http://127.0.0.1:1'}, timeout: 20ms}}")
	g.Expect(200, "", "POST /api/v1/services/echo/stop", "")
	s := createSequence(g, wsr.RM11, "POST /services/echo", anonymous, offer)
	for range 2 {
		if answer := s.send(1, 503, ""); answer != "" {
			t.Errorf("the answer is %s", answer)
		}
	}
	g.Expect(200, `"depth":1`, "GET /api/v1/queues/CSCGW1ACPT_RCVQ", "")
}

func TestOnlyOneCopyOfARequestWaitsForItsResponse(t *testing.T) {
	called, answer := make(chan struct{}), make(chan struct{})
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		close(called)
		<-answer
		_, _ = io.WriteString(w, rig.Envelope("", "<done/>"))
	}))
	defer service.Close()
	g := gatewaytest.Start(t, "services: {echo: {soap: {url: "+service.URL+"}}}")
	s := createSequence(g, wsr.RM11, "POST /services/echo", anonymous, offer)
	statuses := make(chan int, 2)
	for range 2 {
		go func() {
			status := 0
			request := rig.Envelope(addressed("urn:op", s.header(1, "")), "<n>1</n>")
			if response, err := http.Post(g.URL+"/services/echo", "text/xml", strings.NewReader(request)); err == nil {
				status = response.StatusCode
				response.Body.Close()
			}
			statuses <- status
		}()
	}
	<-called
	first := <-statuses
	close(answer)
	if second := <-statuses; first != http.StatusAccepted || second != http.StatusOK {
		t.Errorf("the copies got %d and then %d", first, second)
	}
	s.send(1, 200, "<done")
}

func TestAddressableSource(t *testing.T) {
	posts := make(chan string, 8)
	client := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		posts <- r.URL.Path + " " + string(body)
	}))
	defer client.Close()
	g := gatewaytest.Start(t, inbox+"callbacks: {allow: ['"+client.URL+"/allowed']}")
	s := createSequence(g, wsr.RM11, postInbox, client.URL+"/allowed/acks", "")
	g.Expect(500, "callbacks.allow", postInbox, s.creation(client.URL+"/other", ""))
	s.send(1, 202, "")
	if got := <-posts; !strings.HasPrefix(got, "/allowed/acks ") || !strings.Contains(got, received(1, 1)) || !strings.Contains(got, ">7</key>") {
		t.Errorf("the callback is %s", got)
	}
	const submit = `<submit xmlns="urn:wsrgate:receiver:1"><a/></submit>`
	g.Expect(500, "callbacks.allow", postInbox, rig.Envelope(addressed("urn:op", reference("ReplyTo", soap.Addressing10, client.URL+"/other")), submit))
	g.Expect(202, "", postInbox, rig.Envelope(addressed("urn:op", reference("ReplyTo", soap.Addressing10, client.URL+"/allowed")), submit))
	if got := <-posts; !strings.Contains(got, "<submitResponse") || !strings.Contains(got, ">urn:request</wsa:RelatesTo>") {
		t.Errorf("the response is %s", got)
	}
	g.Expect(200, `"depth":2`, "GET /api/v1/queues/inbox", "")
}

func TestAddressingGivesCorrelation(t *testing.T) {
	g := gatewaytest.Start(t, inbox)
	const relatesTo = `<RelatesTo xmlns="` + soap.Addressing10 + `">urn:earlier</RelatesTo>`
	for blocks, want := range map[string]string{
		"": "urn:request", relatesTo: "urn:earlier", relatesTo + `<Message xmlns="urn:wsrgate:message:1" correlationId="own"/>`: "own",
	} {
		g.Expect(202, "", postInbox, rig.Envelope(addressed("urn:op", blocks), "<a/>"))
		g.Expect(200, `"correlation_id":"`+want+`"`, "POST /api/v1/queues/inbox/receive", "")
	}
	g.Expect(404, ">urn:request</wsa:RelatesTo>", "POST /services/HRMReceiver/nowhere", rig.Envelope(addressed("urn:op", ""), "<a/>"))
}

func TestAPayloadThatLooksLikeTheProtocolIsCarried(t *testing.T) {
	peer := gatewaytest.Start(t, inbox)
	for _, protocol := range []string{"ws-reliability", "ws-rm"} {
		g := gatewaytest.Start(t, fmt.Sprintf("queues: {out: {transfer: {url: '%s', protocol: %s}}}", peer.URL+rig.ReceiverPath("inbox"), protocol))
		for _, text := range []string{string(wsr.RM11.Naming("TerminateSequence", "urn:x")), `<submit xmlns="urn:wsrgate:receiver:1"><a/></submit>`} {
			rig.Must(g.Send("out", rig.Message{Text: text}))(t)
			got := rig.Must(peer.Receive("inbox", rig.Take{Wait: "30s"}))(t)
			rig.Check(t, peer.Ack("inbox", got...))
			if len(got) != 1 || got[0].Text != text {
				t.Errorf("by %s, %s became %+v", protocol, text, got)
			}
		}
	}
}

// TestTransferCarriesOnWhenThePeerForgets replaces the peer with an empty one, after it has taken a message whose answer is lost.
func TestTransferCarriesOnWhenThePeerForgets(t *testing.T) {
	for _, protocol := range []string{"ws-rm", "ws-rm-2005"} {
		first, second := gatewaytest.Start(t, inbox), gatewaytest.Start(t, inbox)
		var peer atomic.Pointer[gatewaytest.Gateway]
		peer.Store(first)
		var messages atomic.Int32
		front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			status, answer, _ := peer.Load().Try(postInbox, string(body), "Content-Type", r.Header.Get("Content-Type"))
			if strings.Contains(string(body), "</n>") && messages.Add(1) == 2 {
				peer.Store(second)
				status, answer = http.StatusBadGateway, ""
			}
			w.WriteHeader(status)
			_, _ = io.WriteString(w, answer)
		}))
		t.Cleanup(front.Close)
		g := gatewaytest.Start(t, fmt.Sprintf("queues: {out: {transfer: {url: '%s', protocol: %s, qos: in_order}, retry: {first: 10ms}}}", front.URL, protocol))
		for n := 1; n <= 3; n++ {
			g.Expect(201, "", "POST /api/v1/queues/out/messages", fmt.Sprintf(`{"id": "ID:%d", "text": "<n>%[1]d</n>"}`, n))
		}
		rig.Check(t, g.AwaitDepth("out", 0))
		wantTexts(first, "inbox", "1 2")
		wantTexts(second, "inbox", "2 3")
		if got := second.Expect(200, `"id":"ID:2"`, "GET /api/v1/queues/inbox/messages", ""); strings.Contains(got, "correlation_id") || strings.Contains(got, "action") {
			t.Errorf("the messages were changed on the way: %s", got)
		}
		g.Expect(200, `"repeated"`, "GET /api/v1/history?id=ID:2", "")
		if warnings := g.Logs.FilterMessageSnippet("may see it twice").All(); len(warnings) != 1 || warnings[0].ContextMap()["id"] != "ID:2" {
			t.Errorf("the warnings are %v", warnings)
		}
	}
}
