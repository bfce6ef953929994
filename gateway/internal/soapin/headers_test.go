package soapin_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"wsrgate/conformance/rig"
	"wsrgate/soap"
)

// exchange posts a message to a service, and returns the answer's headers and envelope.
func (v *vendor) exchange(service string, m *soap.Message, header http.Header) (http.Header, *soap.Envelope) {
	contentType, body := m.Encode()
	req := rig.Must(http.NewRequestWithContext(v.T.Context(), http.MethodPost, v.URL+"/services/"+service, strings.NewReader(string(body))))(v.T)
	req.Header = header
	header.Set("Content-Type", contentType)
	resp, err := v.HTTP.Do(req)
	rig.Check(v.T, err)
	defer resp.Body.Close()
	return resp.Header, rig.Must(soap.Decode(resp.Header, rig.Must(io.ReadAll(resp.Body))(v.T)))(v.T)
}

func TestConfiguredHeadersAreSent(t *testing.T) {
	t.Setenv("KEY", "k")
	for _, adapter := range []string{"soap", "http"} {
		v := startVendor(t, "", "{"+adapter+": {url: ADDRESS, headers: {host: erp.example, User-Agent: shop, X-Tenant: east}, secret_headers: {X-Key: {env: KEY}}}}")
		v.want(v.post(request("order"), "X-Tenant", "west", "Cookie", "a=b"), "200")
		c := v.got()
		v.want(fmt.Sprint(c.Host, c.Header["User-Agent"], c.Header["X-Tenant"], c.Header["X-Key"], c.Header["Cookie"]), "erp.example[shop] [east] [k] []")
	}
}

func TestCookiesGoBetweenACallerAndItsService(t *testing.T) {
	v := startVendor(t, "", "{soap: {url: ADDRESS, forward_headers: [cookie]}}\n  other: {soap: {url: ADDRESS}}\n  flow: {process: {steps: [{invoke: {service: s, input: <a/>}}, {reply: <b/>}]}}")
	order := &soap.Message{Body: []byte("<order/>")}
	for status, body := range map[int][]byte{200: []byte("<done/>"), 500: soap.Serverf("no").XML(soap.V11)} {
		v.change(func() {
			v.answer = func(w http.ResponseWriter, _ *http.Request) {
				w.Header()["Set-Cookie"] = []string{"session=2; Domain=erp.example; path=/axis; HttpOnly", "path=3"}
				_ = (&soap.Message{Body: body}).Respond(w, status)
			}
		})
		header, _ := v.exchange("s", order, http.Header{"Cookie": {"session=1"}, "X-Other": {"x"}})
		got := v.got().Header
		v.want(fmt.Sprint(got["Cookie"], got["X-Other"], header["Set-Cookie"]),
			"[session=1] [] [session=2; Path=/services/s; HttpOnly path=3; Path=/services/s]")
		for _, service := range []string{"other", "flow"} {
			header, _ = v.exchange(service, order, http.Header{"Cookie": {"session=1"}})
			if service == "other" || status == 200 {
				v.want(fmt.Sprint(v.got().Header["Cookie"], header["Set-Cookie"]), "[] []")
			}
		}
	}
	v.want(v.post(request("order"), "Cookie", strings.Repeat("a", 17<<10)), "", "limit of 16 KiB")
}

func TestAForwardedHeaderIsNeverShown(t *testing.T) {
	v := startVendor(t, "", "{soap: {url: ADDRESS, forward_headers: [X-Session]}}")
	v.answers(http.StatusOK, "<unreadable>")
	v.want(v.post(request("order"), "X-Session", "hunter2"), "500", "cannot be read")
	v.want(v.got().Header.Get("X-Session"), "hunter2")
	dead := v.get("/api/v1/queues/dead/messages")
	history := v.get("/api/v1/history")
	v.want(dead, "200", "unreadable")
	v.want(history, "200", "ID:")
	if shown := fmt.Sprint(dead, history, v.get("/api/v1/services"), v.Logs.All()); strings.Contains(shown, "hunter2") {
		t.Errorf("the header is shown: %s", shown)
	}
}

func TestMIMEPackagingIsKept(t *testing.T) {
	report := []soap.Attachment{{ContentID: "report", ContentType: "application/pdf", Headers: []string{"Content-Disposition: attachment; filename=r.pdf"}, Data: []byte("%PDF")}}
	packaging := func(env *soap.Envelope) string {
		return fmt.Sprint(env.MTOM, string(env.Content) == "", env.Attachments)
	}
	for _, m := range []*soap.Message{
		{Body: []byte("<a/>")},
		{Body: []byte("<a/>"), XOP: true},
		{Body: []byte("<a/>"), XOP: true, Attachments: report},
		{Body: []byte("<a/>"), Attachments: report},
		{Attachments: report},
	} {
		v := startVendor(t, "", "{soap: {url: ADDRESS}}")
		v.change(func() { v.answer = func(w http.ResponseWriter, _ *http.Request) { _ = m.Respond(w, http.StatusOK) } })
		_, answer := v.exchange("s", m, http.Header{})
		c := v.got()
		want := fmt.Sprint(m.XOP, m.Body == nil, m.Attachments)
		v.want(packaging(rig.Must(soap.Decode(c.Header, []byte(c.body)))(t)), want)
		v.want(packaging(answer), want)
	}
	for _, mtom := range []bool{true, false} {
		v := startVendor(t, "", fmt.Sprintf("{soap: {url: ADDRESS, mtom: %v}}", mtom))
		v.exchange("s", &soap.Message{Body: []byte("<a/>"), XOP: !mtom}, http.Header{})
		if got := v.got().Header.Get("Content-Type"); strings.Contains(got, "xop") != mtom {
			t.Errorf("with mtom: %v, the service got %s", mtom, got)
		}
	}
}
