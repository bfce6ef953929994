//go:build interop

package interop

import (
	"bytes"
	"fmt"
	"mime/multipart"
	"net/http"
	"net/textproto"
	"strconv"
	"strings"
	"testing"

	"wsrgate/conformance/rig"
)

// A shop is a gateway in front of the JAX-WS services.
type shop struct {
	*rig.Gateway
	java rig.Client
}

// serveShop gives each service a queue of its name. With described, the
// gateway has the services' WSDL, and otherwise only their addresses.
func serveShop(t *testing.T, url string, described bool) shop {
	config := "queues:\n  replies: {}\n"
	services := "services:\n"
	for _, name := range []string{"orders", "stock"} {
		target := fmt.Sprintf("url: %q", url+"/"+name)
		if described {
			target = fmt.Sprintf("wsdl: %q", url+"/"+name+"?wsdl")
		}
		config += fmt.Sprintf("  %s: {dispatch: {service: %[1]s, reply_to: replies}, max_deliveries: 3, retry: {first: 10ms, max: 20ms}}\n", name)
		services += fmt.Sprintf("  %s: {soap: {%s}}\n", name, target)
	}
	return shop{rig.Serve(t, rig.Options{Config: config + services}), rig.Client{URL: url}}
}

func call(operation, item string, quantity int) string {
	arguments := "<item>" + item + "</item>"
	if quantity != 0 {
		arguments += fmt.Sprintf("<quantity>%d</quantity>", quantity)
	}
	return fmt.Sprintf(`<shop:%s xmlns:shop="urn:shop">%s</shop:%[1]s>`, operation, arguments)
}

// A form is a way for a sender to carry a payload. It returns a content type and a body.
type form func(t *testing.T, header, payload string) (string, []byte)

func inBody(_ *testing.T, header, payload string) (string, []byte) {
	const routing = `<m:Message xmlns:m="urn:wsrgate:message:1"><m:Property name="CSCReplyToQueueName">replies</m:Property></m:Message>`
	return contentType(rig.SOAP11), []byte(rig.Envelope(header+routing, payload))
}

// asAttachment is what Cosminexus RM sends: an empty Body, one part, and no properties.
func asAttachment(t *testing.T, header, payload string) (string, []byte) {
	return related(t, `type="text/xml"`, "text/xml; charset=utf-8", rig.Envelope(header, ""), []byte(payload))
}

func related(t *testing.T, parameters, rootType, root string, attachment []byte) (string, []byte) {
	var b bytes.Buffer
	w := multipart.NewWriter(&b)
	add := func(id, contentType string, data []byte) {
		part := rig.Must(w.CreatePart(textproto.MIMEHeader{"Content-Id": {id}, "Content-Type": {contentType}}))(t)
		rig.Must(part.Write(data))(t)
	}
	add("<root@test>", rootType, []byte(root))
	add("<data@test>", "application/octet-stream", attachment)
	rig.Check(t, w.Close())
	return `multipart/related; start="<root@test>"; boundary=` + w.Boundary() + "; " + parameters, b.Bytes()
}

// submit sends one reliable message, waits for it to leave the queue, and
// takes whatever that left in replies and in dead.
func (s shop) submit(t *testing.T, queue string, f form, payload string) (replies, dead []rig.Message) {
	t.Helper()
	group := "mid:" + t.Name()
	mediaType, body := f(t, request(group, singleton, "Response", ""), payload)
	answer := rig.Must(s.Do(http.MethodPost, rig.ReceiverPath(queue), mediaType, body))(t)
	valid(t, answer.Body).wantOutcome(t, group, singleton, "ack")
	rig.Check(t, s.AwaitDepth(queue, 0))
	drain := func(queue string) []rig.Message {
		messages := rig.Must(s.Receive(queue, rig.Take{Max: 10}))(t)
		if len(messages) > 0 {
			rig.Check(t, s.Ack(queue, messages...))
		}
		return messages
	}
	return drain("replies"), drain("dead")
}

// calls asks the service itself how often it has been called with an item.
func (s shop) calls(t *testing.T, item string) string {
	_, rest, _ := strings.Cut(string(post(t, &s.java, "/orders", rig.Envelope("", call("calls", item, 0))).Body), "<return>")
	count, _, _ := strings.Cut(rest, "</return>")
	return count
}

// wantCalls waits, since the service answers a one-way call before it makes it.
func (s shop) wantCalls(t *testing.T, item string, want int) {
	t.Helper()
	rig.Check(t, rig.Await(fmt.Sprintf("%d calls", want), func() (bool, error) {
		return s.calls(t, item) == strconv.Itoa(want), nil
	}))
}

func TestJAXWS(t *testing.T) {
	url := startShop(t)
	for name, described := range map[string]bool{"address": false, "WSDL": true} {
		t.Run(name, func(t *testing.T) {
			s := serveShop(t, url, described)
			t.Run("body", func(t *testing.T) { testOutcomes(t, s, inBody) })
			t.Run("attachment", func(t *testing.T) { testOutcomes(t, s, asAttachment) })
			t.Run("MTOM", func(t *testing.T) { testMTOM(t, s) })
		})
	}
	t.Run("served-WSDL", func(t *testing.T) { testServedWSDL(t, serveShop(t, url, true)) })
}

func testOutcomes(t *testing.T, s shop, f form) {
	for _, c := range []struct {
		name, queue, operation string
		quantity               int
		outcome, path, text    string // of the reply, if there is one; ITEM stands for the item
	}{
		{"response", "orders", "place", 2, "response", "return", "2 x ITEM"},
		{"one-way", "orders", "note", 0, "empty", "", ""},
		{"declared-exception", "orders", "place", 101, "fault", "detail/SoldOut/item", "ITEM"},
		{"RuntimeException", "orders", "place", -1, "", "", ""},
		{"RPC-response", "stock", "reserve", 2, "response", "return", "98"},
		{"RPC-declared-exception", "stock", "reserve", 101, "fault", "detail/SoldOut/item", "ITEM"},
		{"RPC-RuntimeException", "stock", "reserve", -1, "", "", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			item, calls := "茶 "+t.Name(), 1
			replies, dead := s.submit(t, c.queue, f, call(c.operation, item, c.quantity))
			switch {
			case c.outcome == "":
				calls = 3
				if len(replies) != 0 || len(dead) != 1 || dead[0].Property("JMS_WSRGATE_OriginalQueue") != c.queue ||
					!strings.Contains(dead[0].Text+string(dead[0].Bytes), item) {
					t.Errorf("replies %+v, dead %+v; want the request dead and no reply", replies, dead)
				}
			case len(replies) != 1 || len(dead) != 0 || replies[0].Property("JMS_WSRGATE_Outcome") != c.outcome:
				t.Errorf("replies %+v, dead %+v; want one reply, %s", replies, dead, c.outcome)
			case c.outcome == "empty":
				if replies[0].BodyType != "none" {
					t.Errorf("the reply has a payload: %+v", replies[0])
				}
			case parse(t, replies[0].Text).textOf(c.path) != strings.ReplaceAll(c.text, "ITEM", item):
				t.Errorf("the reply is %s, want %q at %s", replies[0].Text, c.text, c.path)
			}
			if c.queue == "orders" {
				s.wantCalls(t, item, calls)
			}
		})
	}
}

func testMTOM(t *testing.T, s shop) {
	data := bytes.Repeat([]byte("\x00\xff\r\n--"), 20_000)
	mtom := func(t *testing.T, header, payload string) (string, []byte) {
		return related(t, `type="application/xop+xml"; start-info="text/xml"`,
			`application/xop+xml; charset=utf-8; type="text/xml"`, rig.Envelope(header, payload), data)
	}
	replies, dead := s.submit(t, "orders", mtom, `<shop:echo xmlns:shop="urn:shop"><data>`+
		`<xop:Include xmlns:xop="http://www.w3.org/2004/08/xop/include" href="cid:data@test"/></data></shop:echo>`)
	if len(replies) != 1 || len(dead) != 0 || len(replies[0].Attachments) != 1 {
		t.Fatalf("%d replies and %d dead; want one reply with one attachment", len(replies), len(dead))
	}
	attachment, include := replies[0].Attachments[0], parse(t, replies[0].Text).FindElement("return/Include")
	if include == nil || include.SelectAttrValue("href", "") != "cid:"+attachment.ContentID {
		t.Errorf("the reply does not refer to %s: %s", attachment.ContentID, replies[0].Text)
	}
	if !bytes.Equal(attachment.Bytes, data) {
		t.Errorf("the attachment came back changed, with %d bytes of %d", len(attachment.Bytes), len(data))
	}
}

// testServedWSDL gives zeep nothing but the gateway's address.
func testServedWSDL(t *testing.T, s shop) {
	for _, service := range []string{"orders", "stock"} {
		served := valid(t, rig.Must(s.Do(http.MethodGet, "/services/"+service+"?wsdl", "", nil))(t).Body)
		if strings.Contains(served.text, s.java.URL) {
			t.Errorf("the service's own address is left in %s", served.text)
		}
	}
	const want = "2 x tea\ntea\nb'\\x00\\xff'\n98\n"
	if got := run(t, "", python, "testdata/clients/shop.py", s.URL+"/services"); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
