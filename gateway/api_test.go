package gateway_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/legacy"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"wsrgate/conformance/rig"
	"wsrgate/gateway/internal/gatewaytest"
)

const queueAPI = "/api/v1/queues/inbox"

// described holds each exchange with the JSON API to the OpenAPI document.
type described struct {
	t      *testing.T
	router routers.Router
}

func (d described) RoundTrip(req *http.Request) (*http.Response, error) {
	sent := rig.Must(io.ReadAll(req.Body))(d.t)
	req.Body = io.NopCloser(bytes.NewReader(sent))
	resp, err := http.DefaultTransport.RoundTrip(req)
	if err != nil || !strings.HasPrefix(req.URL.Path, "/api/") {
		return resp, err
	}
	body := rig.Must(io.ReadAll(resp.Body))(d.t)
	rig.Check(d.t, resp.Body.Close())
	resp.Body = io.NopCloser(bytes.NewReader(body))
	found, params, err := d.router.FindRoute(req)
	rig.Check(d.t, err)
	input := &openapi3filter.ResponseValidationInput{
		RequestValidationInput: &openapi3filter.RequestValidationInput{Request: req, PathParams: params, Route: found},
		Status:                 resp.StatusCode, Header: resp.Header,
	}
	if err := openapi3filter.ValidateResponse(req.Context(), input.SetBodyBytes(body)); err != nil {
		d.t.Errorf("%s %s: %v", req.Method, req.URL, err)
	}
	if _, listed := found.Operation.Responses.Map()[fmt.Sprint(resp.StatusCode)]; !listed && resp.StatusCode < 400 {
		d.t.Errorf("%s %s: the status %d is not documented", req.Method, req.URL, resp.StatusCode)
	}
	return resp, nil
}

func runDescribed(t *testing.T, yaml string) *gatewaytest.Gateway {
	g := gatewaytest.Start(t, yaml)
	doc := rig.Must(openapi3.NewLoader().LoadFromData([]byte(g.Expect(200, "", "GET /api/v1/openapi.json", ""))))(t)
	g.HTTP.Transport = described{t, rig.Must(legacy.NewRouter(doc))(t)} // which also validates the document
	return g
}

func TestEveryAPIRouteIsDescribed(t *testing.T) {
	g := runDescribed(t, inbox+"services: {inbox: {queue: {name: inbox}}}")
	g.Expect(201, "", "POST "+queueAPI+"/messages", `{"text": "a"}`)
	for _, r := range g.Server.Routes() {
		if !strings.HasPrefix(r.Path, "/api/") || strings.HasSuffix(r.Path, "/openapi.json") {
			continue
		}
		if r.Doc.Summary == "" || r.Doc.Out == nil {
			t.Errorf("%s %s has no Doc", r.Method, r.Path)
		}
		if status, answer, err := g.Try(r.Method+" "+strings.Replace(r.Path, ":name", "inbox", 1), ""); err != nil || status >= 500 {
			t.Errorf("%s %s: %d %s %v", r.Method, r.Path, status, answer, err)
		}
	}
}

var receiptIn = regexp.MustCompile(`receipt(?:":|=)"(\w+)"`)

func TestConsuming(t *testing.T) {
	g := runDescribed(t, "queues: {inbox: {}, next: {capacity: 1}}")
	receive := func(want string) string {
		return receiptIn.FindStringSubmatch(g.Expect(200, want, "POST "+queueAPI+"/receive", `{"wait": "30s"}`))[1]
	}
	g.Expect(201, "ids", "POST "+queueAPI+"/batch", `{"messages": [{"text": "a"}, {"text": "b"}]}`)
	g.Expect(200, `"next":"`, "GET "+queueAPI+"/messages?limit=1", "")
	first := receive(`"JMSXDeliveryCount":{"type":"int","value":1}`)
	g.Expect(200, `"state":"leased"`, "GET "+queueAPI+"/messages", "")
	g.Expect(200, "", "POST "+queueAPI+"/release", `{"receipts": ["`+first+`"]}`)
	second := receive(`"redelivered":true,"delivery_count":2`)
	g.Expect(200, "", "POST "+queueAPI+"/extend", `{"receipts": ["`+second+`"], "lease": "1h"}`)
	g.Expect(409, "stale", "POST "+queueAPI+"/ack", `{"receipts": ["`+second+`", "`+first+`"]}`)

	// Acknowledge these and send those: all or nothing, and safe to repeat under a key.
	g.Expect(503, "is full", "POST "+queueAPI+"/ack", `{"receipts": ["`+second+`"], "send": [{"destination": "next"}, {"destination": "next"}]}`)
	g.Expect(200, `"depth":2`, "GET "+queueAPI, "")
	transact := `{"receipts": ["` + second + `"], "send": [{"destination": "next"}]}`
	ids := g.Expect(200, "ID:", "POST "+queueAPI+"/ack", transact, "Idempotency-Key", "k")
	g.Expect(200, ids, "POST "+queueAPI+"/ack", transact, "Idempotency-Key", "k")
	g.Expect(200, `"depth":1`, "GET "+queueAPI, "")
	g.Expect(200, `"depth":1`, "GET /api/v1/queues/next", "")
}

func TestAnIdempotencyKeyIsForOneRequest(t *testing.T) {
	g := gatewaytest.Start(t, inbox)
	id := g.Expect(201, "ID:", "POST "+queueAPI+"/messages", `{"text": "a"}`, "Idempotency-Key", "k")
	g.Expect(201, id, "POST "+queueAPI+"/messages", `{"text": "a"}`, "Idempotency-Key", "k")
	g.Expect(409, "different request", "POST "+queueAPI+"/messages", `{"text": "b"}`, "Idempotency-Key", "k")
	g.Expect(200, `"depth":1`, "GET "+queueAPI, "")
}

func TestBadRequestsNameTheirCauseAndStoreNothing(t *testing.T) {
	g := runDescribed(t, inbox)
	for body, cause := range map[string]string{
		`{"txt": "a"}`:                                          `txt\" is not known`,
		`{"text": "a", "text": "b"}`:                            "duplicate",
		"{\"text\": \"\xff\"}":                                  "UTF-8",
		`{"text": "a", "bytes": ""}`:                            "only one of",
		`{"body_type": "map", "text": "a"}`:                     "but the body given is text",
		`{"priority": 260}`:                                     "outside 0 to 9",
		`{"properties": {"n": {"type": "byte", "value": 200}}}`: "not a valid byte",
		`{"properties": {"n": 9223372036854775808}}`:            "not a valid long",
		`{"properties": {"n": [1]}}`:                            "properties/n",
		`{"correlation_id": "a\r\nb"}`:                          "control character",
		`{"soap_headers": ["<a>"]}`:                             "soap_headers/0",
		`{"attachments": [{"headers": ["a b"]}]}`:               "Name: value",
		`<order/>`: "not valid JSON at byte 0",
		``:         "no body",
	} {
		g.Expect(400, cause, "POST "+queueAPI+"/messages", body)
	}
	g.Expect(400, `"position":5`, "GET "+queueAPI+"/messages?selector="+url.QueryEscape("a = = 1"), "")
	g.Expect(400, "%25", "GET "+queueAPI+"/messages?selector=a+LIKE+'x%'", "")
	g.Expect(400, "selecter", "GET "+queueAPI+"/messages?selecter=a", "")
	g.Expect(400, "limit of 1000", "GET "+queueAPI+"/messages?limit=1001", "")
	g.Expect(400, "with a unit", "POST "+queueAPI+"/receive", `{"wait": 5}`)
	g.Expect(404, "does not exist", "POST /api/v1/queues/nowhere/ack", `{}`)
	g.Expect(409, "dead queue", "POST /api/v1/queues/dead/messages", `{}`)
	g.Expect(500, "MessageProcessingFailure", "POST /root/services/HRMReceiver/nowhere/", rig.Envelope(reliable("g"), "<a/>"))
	g.Expect(500, "line 1, column", postInbox, rig.Envelope(reliable("g"), "<a>"))
	g.Expect(200, `"in":0`, "GET "+queueAPI, "")
}

func TestRawBodies(t *testing.T) {
	g := runDescribed(t, inbox)
	g.Expect(201, "", "POST "+queueAPI+"/raw?priority=9&property=n:int=5&property=from=a=b", "\xff\x00", "Content-Type", "application/x-www-form-urlencoded")
	g.Expect(201, "", "POST "+queueAPI+"/messages", "<a>\x92\x83</a>", "Content-Type", "text/xml; charset=Shift_JIS")
	g.Expect(200, `"body_type":"bytes","bytes":"/wA=","priority":9`, "GET "+queueAPI+"/messages?selector="+url.QueryEscape("n = 5 AND from = 'a=b'"), "")
	g.Expect(200, `"text":"<a>茶</a>","content_type":"text/xml; charset=utf-8"`, "GET "+queueAPI+"/messages", "")
}

func TestTheArticlesSelectorsOnAQueueAndATopic(t *testing.T) {
	const one, either = "from = '四次元太郎'", "from = '四次元太郎' OR brother = '四次元太郎'"
	g := runDescribed(t, fmt.Sprintf("%stopics: {news: {subscriptions: {one: {selector: %q}, either: {selector: %q}}}}", inbox, one, either))
	for _, to := range []string{queueAPI, "/api/v1/topics/news"} {
		g.Expect(201, "", "POST "+to+"/messages", `{"text": "nobody", "properties": {"from": "四次元三郎"}}`)
		g.Expect(201, "", "POST "+to+"/messages", `{"text": "tarou", "properties": {"from": "四次元太郎"}}`)
		jirou := `<Message xmlns="urn:wsrgate:message:1"><Property name="from">四次元次郎</Property><Property name="brother">四次元太郎</Property></Message>`
		g.Expect(200, ack(to), "POST /services/HRMReceiver/"+to[strings.LastIndexByte(to, '/')+1:], rig.Envelope(reliable(to)+jirou, "<jirou/>"))
	}
	for _, c := range []struct{ queue, selector, want string }{
		{"inbox", one, "太郎"}, {"inbox", either, "太郎次郎"}, {"one", "", "太郎"}, {"either", "", "太郎次郎"},
	} {
		got, taken := "", rig.Must(g.Receive(c.queue, rig.Take{Max: 10, Selector: c.selector}))(t)
		for _, m := range taken {
			got += strings.TrimPrefix(m.Property("from"), "四次元")
		}
		rig.Check(t, g.Release(c.queue, taken...))
		if got != c.want {
			t.Errorf("%s with %q gave %s, want %s", c.queue, c.selector, got, c.want)
		}
	}
}

// everything is a message's headers with each property type, as the API writes them.
const everything = `"priority":0,"correlation_id":"c <1>","type":"注文","reply_to":"r","delivery_mode":"NON_PERSISTENT",` +
	`"timestamp":1700000000123,"expiration":4102444800000,"order_key":"k","properties":{"s":{"type":"string","value":" a\r\n\u0001 "},` +
	`"t":{"type":"boolean","value":true},"b":{"type":"byte","value":-128},"h":{"type":"short","value":32767},"i":{"type":"int","value":5},` +
	`"l":{"type":"long","value":-9223372036854775807},"f":{"type":"float","value":0.1},"d":{"type":"double","value":"-INF"},"z":{"type":"null","value":null}}`

// TestEveryBodyIsIdenticalEverywhere sends each through a transfer, and out and in again as SOAP.
func TestEveryBodyIsIdenticalEverywhere(t *testing.T) {
	far := runDescribed(t, inbox)
	near := gatewaytest.Start(t, fmt.Sprintf(`queues: {out: {transfer: {url: %q}}, attached: {transfer: {url: %[1]q, form: attachment, soap: "1.2"}}}`,
		far.URL+"/services/HRMReceiver/inbox"))
	inline := regexp.MustCompile(`(?s)<message .*</message>`)
	for _, body := range []string{
		`"body_type":"none"`,
		`"body_type":"text","text":""`,
		`"body_type":"text","text":"\n<a b='&#10;'><![CDATA[<]]>\r\n</a>\n","content_type":"application/xml"`,
		`"body_type":"text","text":"<?xml version=\"1.0\" encoding=\"Shift_JIS\"?><a>茶</a>"`,
		`"body_type":"text","text":"not XML: \u0000 <"`,
		`"body_type":"bytes","bytes":"/wANCg==","content_type":"image/png"`,
		`"body_type":"object","bytes":"rO0ABQ=="`,
		`"body_type":"map","map":{"c":{"type":"char","value":"\u0000"},"b":{"type":"bytes","value":"AAE="}}`,
		`"body_type":"stream","stream":[{"type":"long","value":9007199254740993},{"type":"string","value":""}]`,
	} {
		for _, attachments := range []string{"", `,"attachments":[{"content_id":"a@b","content_type":"text/plain","bytes":"LS0NCg=="}]`} {
			for _, queue := range []string{"out", "attached"} {
				sent := `{"id":"ID:mine",` + body + "," + everything + attachments
				near.Expect(201, "ID:mine", "POST /api/v1/queues/"+queue+"/messages", sent+"}")
				got := far.Expect(200, "receipt", "POST /services/Queues", rig.Envelope("", `<receive xmlns="urn:wsrgate:queues:1"><queue>inbox</queue><wait>PT30S</wait></receive>`))
				far.Expect(200, "<id>ID:mine</id>", "POST /services/Queues",
					rig.Envelope("", `<send xmlns="urn:wsrgate:queues:1" xmlns:m="urn:wsrgate:message:1"><queue>inbox</queue>`+inline.FindString(got)+`</send>`))
				var page struct {
					Messages []jsontext.Value `json:"messages"`
				}
				rig.Check(t, json.Unmarshal([]byte(far.Expect(200, "", "GET "+queueAPI+"/messages", "")), &page))
				if len(page.Messages) != 2 || !bytes.HasPrefix(page.Messages[0], []byte(sent)) || !bytes.HasPrefix(page.Messages[1], []byte(sent)) {
					t.Fatalf("by %s, sent\n%s\ngot\n%s", queue, sent, page.Messages)
				}
				far.Expect(200, "acknowledgeResponse", "POST /services/Queues", rig.Envelope("",
					`<acknowledge xmlns="urn:wsrgate:queues:1"><queue>inbox</queue><receipt>`+receiptIn.FindStringSubmatch(got)[1]+`</receipt></acknowledge>`))
				rig.Check(t, far.Ack("inbox", rig.Must(far.Receive("inbox", rig.Take{}))(t)...))
			}
		}
	}
}

func TestWSDLIsServedAtThePublicURL(t *testing.T) {
	g := gatewaytest.Start(t, "public_url: https://gw.example:8443/\nqueues: {受信: {}}")
	g.Expect(200, `location="https://gw.example:8443/services/Queues"`, "GET /services/Queues?WSDL", "")
	g.Expect(200, `location="https://gw.example:8443/root/services/HRMReceiver/%E5%8F%97%E4%BF%A1"`, "GET /root/services/HRMReceiver/受信?wsdl", "")
	g.Expect(404, "does not exist", "GET /services/HRMReceiver/nowhere?wsdl", "")
	g.Expect(200, `href="https://gw.example:8443/services/Queues?wsdl"`, "GET /services/", "")
}
