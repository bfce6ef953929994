package service

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"go.uber.org/zap"

	"wsrgate/gateway/config"
	"wsrgate/soap"
	"wsrgate/store/message"
)

// A script is one call: what the service is to answer, and what it got.
type script struct {
	status              int
	contentType, answer string

	method, body string
	header       http.Header
}

func (s *script) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	s.method, s.body, s.header = r.Method, string(body), r.Header
	w.Header().Set("Content-Type", s.contentType)
	w.WriteHeader(s.status)
	_, _ = io.WriteString(w, s.answer)
}

// call sends a request through an adapter, whose settings have %q for the service's URL.
func (s *script) call(t *testing.T, settings, operation string, body message.Body) (*Response, error) {
	server := httptest.NewServer(s)
	defer server.Close()
	c, err := config.Parse("test.yaml", fmt.Appendf(nil, "services: {s: {"+settings+"}}", server.URL))
	if err != nil {
		t.Fatal(err)
	}
	adapter, err := New(c.Services["s"], zap.NewNop())
	if err != nil {
		t.Fatal(err)
	}
	defer adapter.Close()
	m := &message.Message{Body: body}
	if operation != "" {
		m.Properties = m.Properties.With(message.PropOperationName, message.String(operation))
	}
	return adapter.Call(t.Context(), &Request{Message: m, Key: "k"})
}

// class names the way in which a call ended.
func class(response *Response, err error) string {
	if err == nil {
		return string(response.Outcome)
	}
	failure := AsFailure(err)
	if failure.Class == Rejected && failure.Fault == nil {
		return "unfit: " + err.Error()
	}
	return failure.Class.String()
}

func textBody(text string) message.Body {
	return message.Body{BodyType: message.Text, Data: []byte(text)}
}

func entries(t message.BodyType, fields ...message.Field) message.Body {
	return message.Body{BodyType: t, Entries: fields}
}

const (
	described   = "bean: {url: %q, wsdl: testdata/stock.wsdl}"
	undescribed = "bean: {url: %q, namespace: 'urn:stock'}"
)

func TestABeansArguments(t *testing.T) {
	item, quantity := message.Field{Name: "item", Value: message.String("a<b")}, message.Field{Name: "quantity", Value: message.Int(2)}
	stream := entries(message.Stream, message.Field{Value: quantity.Value}, message.Field{Value: item.Value})
	const both = "<bean:reserve><item>a&lt;b</item><quantity>2</quantity></bean:reserve>"
	declarations := regexp.MustCompile(` xmlns:\w+="[^"]*"`)
	for name, c := range map[string]struct {
		settings, operation string
		body                message.Body
		want                string
	}{
		"the call itself":      {described, "", textBody(`<s:reserve xmlns:s="urn:stock"><item/></s:reserve>`), "<s:reserve><item/></s:reserve>"},
		"XML under any root":   {described, "reserve", textBody("<args><item>a&lt;b</item> <quantity>2</quantity></args>"), both},
		"XML that names it":    {undescribed, "", textBody("<reserve><item>a&lt;b</item><quantity>2</quantity></reserve>"), both},
		"a map":                {described, "reserve", entries(message.Map, quantity, item), both},
		"a map, with no WSDL":  {undescribed, "reserve", entries(message.Map, item, quantity), both},
		"a stream":             {described, "reserve", stream, both},
		"a stream, no WSDL":    {undescribed, "reserve", stream, "<bean:reserve><arg0>2</arg0><arg1>a&lt;b</arg1></bean:reserve>"},
		"none":                 {described, "reset", message.Body{}, "<bean:reset></bean:reset>"},
		"encoded, with a null": {described, "order", entries(message.Map, message.Field{Name: "item"}, quantity), `soap/encoding/"><item xsi:nil="true"></item><quantity xsi:type="t:int">2</quantity>`},
		"too few":              {described, "reserve", entries(message.Map, item), "unfit: the method reserve takes the 2 arguments"},
		"a wrong name":         {described, "reserve", entries(message.Map, item, message.Field{Name: "n"}), `unfit: the method reserve has no argument "n"`},
		"markup as a name":     {undescribed, "reserve", entries(message.Map, message.Field{Name: "a><b"}), "unfit: the method reserve has no argument"},
		"markup as a method":   {undescribed, "a><b", message.Body{}, `unfit: "a><b" is not a method`},
		"no method":            {described, "", stream, "unfit: \"\" is not a method: name one in the property CSCServiceOperationName"},
		"an unknown method":    {described, "steal", stream, `unfit: the bean has no method "steal"`},
		"text as arguments":    {described, "reserve", textBody("<item>tea</item>"), "unfit: the payload must be one element"},
	} {
		t.Run(name, func(t *testing.T) {
			s := &script{status: http.StatusAccepted}
			got := class(s.call(t, c.settings, c.operation, c.body))
			if _, err := soap.Parse([]byte(s.body)); err == nil {
				got = declarations.ReplaceAllString(s.body, "")
			}
			if !strings.Contains(got, c.want) {
				t.Errorf("got %s\nwant %s", got, c.want)
			}
		})
	}
}

func TestABeansOutcomes(t *testing.T) {
	fault := func(detail string) string {
		return string((&soap.Fault{Code: soap.Server, DetailXML: []byte(detail)}).XML(soap.V11))
	}
	for answer, want := range map[string]string{
		"<r><return/></r>": "response", "<r> </r>": "empty", fault("<SoldOut/>"): "fault", fault("<Undeclared/>"): "failed",
	} {
		s := &script{status: http.StatusOK, contentType: xmlType, answer: string(soap.Build(soap.V11, nil, []byte(answer)))}
		if got := class(s.call(t, described, "", textBody("<reserve/>"))); got != want || s.header.Get("Soapaction") != `"urn:reserve"` {
			t.Errorf("%s: got %s with the action %s, want %s", answer, got, s.header.Get("Soapaction"), want)
		}
	}
}

func TestWhatPicksASOAPOperation(t *testing.T) {
	const described, reserve = "soap: {url: %q, wsdl: testdata/stock.wsdl", `<s:reserve xmlns:s="urn:stock"/>`
	for name, c := range map[string]struct{ settings, operation, payload, want string }{
		"the root":     {described + "}", "", reserve, `text/xml; charset=utf-8 "urn:reserve"`},
		"the property": {described + "}", "reset", reserve, `text/xml; charset=utf-8 ""`},
		"the setting":  {described + ", action: 'urn:all'}", "", reserve, `text/xml; charset=utf-8 "urn:all"`},
		"SOAP 1.2":     {described + ", version: '1.2'}", "", reserve, `application/soap+xml; charset=utf-8; action="urn:reserve" `},
		"no such root": {described + "}", "", `<reserve xmlns="urn:other"/>`, `unfit: no operation of the service's WSDL takes <reserve> in the namespace "urn:other"`},
		"no namespace": {described + "}", "", "<reserve/>", `text/xml; charset=utf-8 "urn:reserve"`},
		"no such name": {described + "}", "steal", reserve, `unfit: the service's WSDL has no operation "steal"`},
		"no WSDL yet":  {"soap: {wsdl: %q}", "", reserve, "unavailable"},
	} {
		s := &script{status: http.StatusOK, answer: string(soap.Build(soap.V11, nil, nil))}
		got := class(s.call(t, c.settings, c.operation, textBody(c.payload)))
		if got == string(Empty) {
			got = s.header.Get("Content-Type") + " " + s.header.Get("Soapaction")
		}
		if got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestNothingIsNoAnswerToATwoWayOperation(t *testing.T) {
	for payload, want := range map[string]string{`<s:reserve xmlns:s="urn:stock"/>`: "unreadable", `<s:reset xmlns:s="urn:stock"/>`: "empty"} {
		for _, status := range []int{http.StatusOK, http.StatusAccepted, http.StatusNoContent} {
			s := &script{status: status}
			if got := class(s.call(t, "soap: {url: %q, wsdl: testdata/stock.wsdl}", "", textBody(payload))); got != want {
				t.Errorf("%s, answered with a blank %d: got %s, want %s", payload, status, got, want)
			}
		}
	}
}

func TestHTTPStatuses(t *testing.T) {
	for status, want := range map[int]string{
		200: "response", 204: "empty", 302: "unavailable", 400: "rejected", 401: "unavailable", 403: "unclear", 404: "fault", 407: "unavailable", 409: "fault",
		413: "rejected", 415: "rejected", 422: "rejected", 429: "unavailable", 500: "failed", 502: "unclear", 503: "unavailable",
	} {
		s := &script{status: status, answer: "x"}
		if got := class(s.call(t, "http: {url: %q, faults: [404, 409], errors: [500]}", "", textBody("x"))); got != want {
			t.Errorf("%d: got %s, want %s", status, got, want)
		}
	}
}

func TestHTTPCarriesAnyPayload(t *testing.T) {
	t.Setenv("API_KEY", "secret")
	const settings = "http: {url: %q, method: put, headers: {accept: a/b}, secret_headers: {X-Key: {env: API_KEY}}}"
	for name, c := range map[string]struct {
		contentType, data string
		sent              message.BodyType
		sentAs            string
		back              message.BodyType
		backData          string
	}{
		"JSON":             {"application/json", `{"a": "茶"}`, message.Text, "application/json; charset=utf-8", message.Text, `{"a": "茶"}`},
		"binary":           {"image/png", "\x00\xff", message.Bytes, "image/png", message.Bytes, "\x00\xff"},
		"Shift_JIS text":   {"text/plain; charset=Shift_JIS", "\x92\x83", message.Bytes, "text/plain; charset=Shift_JIS", message.Text, "茶"},
		"Shift_JIS XML":    {"text/xml; charset=Shift_JIS", "<a>\x92\x83</a>", message.Bytes, "text/xml; charset=Shift_JIS", message.Bytes, "<a>\x92\x83</a>"},
		"text that is not": {"text/plain", "\xff", message.Bytes, "text/plain", message.Bytes, "\xff"},
	} {
		s := &script{status: http.StatusOK, contentType: c.contentType, answer: c.data}
		response, err := s.call(t, settings, "", message.Body{BodyType: c.sent, ContentType: c.contentType, Data: []byte(c.data)})
		if err != nil || response.Body.BodyType != c.back || string(response.Body.Data) != c.backData {
			t.Errorf("%s: got %+v (%v)", name, response, err)
		}
		if h := s.header; s.method != http.MethodPut || s.body != c.data || h.Get("Content-Type") != c.sentAs || h.Get("Accept")+h.Get("X-Key")+h.Get("Idempotency-Key") != "a/bsecretk" {
			t.Errorf("%s: the service got %+v", name, s)
		}
	}
	s := &script{}
	if got := class(s.call(t, settings, "", message.Body{Attachments: []message.Attachment{{}}})); !strings.HasPrefix(got, "unfit") || s.method != "" {
		t.Errorf("with an attachment: %s", got)
	}
}

func TestMistakesInSettings(t *testing.T) {
	for settings, want := range map[string]string{
		"":                                  "exactly one of soap, bean, http, queue, sql, process, custom",
		"bean: {url: 'http://127.0.0.1:1'}": "wsdl, or the namespace",
		"http: {url: 'http://127.0.0.1:1', method: GET}":                           "not one of POST, PUT, PATCH",
		"http: {url: 'http://127.0.0.1:1', faults: [200]}":                         "from 400 to 599",
		"http: {url: 'http://127.0.0.1:1', errors: [404], faults: [404]}":          "also among the faults",
		"http: {url: 'http://127.0.0.1:1'}, rate: 5":                               "not a rate",
		"http: {url: 'http://127.0.0.1:1'}, rate: 0/s":                             "not a rate",
		"http: {url: 'http://127.0.0.1:1', headers: {'a b': c}}":                   "HTTP header",
		"soap: {url: 'http://127.0.0.1:1', headers: {SOAPAction: a}}":              "writes Soapaction itself",
		"soap: {url: 'http://127.0.0.1:1', headers: {Host: 'a b'}}":                "a host's name",
		"soap: {url: 'http://127.0.0.1:1', forward_headers: [authorization]}":      "cannot be forwarded",
		"soap: {url: 'http://127.0.0.1:1', forward_headers: [a], headers: {A: b}}": "given twice",
		"sql: {url: 'mysql://127.0.0.1:1/db', table: t}":                           "postgres://",
		"sql: {url: 'postgres://u:hunter2@127.0.0.1:1/db', table: t}":              "does not belong in a URL",
		"sql: {url: 'postgres://127.0.0.1:1/db', table: 't; drop'}":                "not a table",
		"custom: {adapter: ftp}":                                                   `no custom adapter "ftp"`,
	} {
		c, err := config.Parse("test.yaml", []byte("services: {s: {"+settings+"}}"))
		if err == nil {
			_, err = New(c.Services["s"], zap.NewNop())
		}
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q", settings, err, want)
		}
	}
}
