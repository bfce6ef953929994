//go:build interop

package interop

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"wsrgate/conformance/rig"
)

func TestBus(t *testing.T) {
	url := startShop(t)
	t.Run("round-trip", func(t *testing.T) { testRoundTrip(t, url) })
	t.Run("generated-client", func(t *testing.T) { testGeneratedClient(t, url) })
	t.Run("bean", func(t *testing.T) { testBean(t, url) })
	t.Run("checkout", func(t *testing.T) { testCheckout(t, url) })
}

// example returns a file of the manual's, with some addresses changed.
func example(t *testing.T, name string, fromTo ...string) string {
	return strings.NewReplacer(fromTo...).Replace(string(rig.Must(os.ReadFile("../../docs/examples/" + name))(t)))
}

const exampleShop = "http://127.0.0.1:9001"

func testRoundTrip(t *testing.T, url string) {
	busAddr := rig.Must(rig.FreeAddr())(t)
	requester := rig.Serve(t, rig.Options{Config: example(t, "round-trip/requester.yaml", "127.0.0.1:8080", busAddr)})
	// The bus is not up yet, and another reply will be ahead of ours.
	for _, request := range []string{example(t, "round-trip/request.json", "order-1", "order-0", ">2<", ">101<"), example(t, "round-trip/request.json")} {
		rig.Check(t, requester.Call(http.MethodPost, "/api/v1/queues/to_bus/messages", json.RawMessage(request), nil))
	}
	bus := rig.Serve(t, rig.Options{Addr: busAddr, Config: example(t, "round-trip/bus.yaml", "127.0.0.1:8081", requester.Addr, exampleShop, url)})
	for _, c := range []struct{ id, outcome, path, text string }{
		{"order-1", "response", "return", "2 x tea"}, {"order-0", "fault", "detail/SoldOut/item", "tea"},
	} {
		var got struct{ Messages []rig.Message }
		rig.Check(t, requester.Call(http.MethodPost, "/api/v1/queues/answers/receive", json.RawMessage(example(t, "round-trip/receive.json", "order-1", c.id)), &got))
		if len(got.Messages) != 1 || got.Messages[0].Property("JMS_WSRGATE_Outcome") != c.outcome || parse(t, got.Messages[0].Text).textOf(c.path) != c.text {
			t.Fatalf("%s: received %+v", c.id, got.Messages)
		}
		rig.Check(t, requester.Ack("answers", got.Messages...))
	}
	for g, queues := range map[*rig.Gateway][]string{bus: {"CSCBUSACPT_RCVQ", "to_shop", "dead"}, requester: {"to_bus", "answers", "dead"}} {
		for _, queue := range queues {
			rig.Check(t, g.AwaitDepth(queue, 0))
		}
	}
}

// testGeneratedClient requires that the client sees the same with the gateway as with the service.
func testGeneratedClient(t *testing.T, url string) {
	described, bare, dir := serveShop(t, url, true), serveShop(t, url, false), t.TempDir()
	// With no -validate, which CXF's own WSDL for MTOM fails.
	run(t, dir, "java", cxf.args(t, "org.apache.cxf.tools.wsdlto.WSDLToJava", url+"/orders?wsdl")...)
	run(t, dir, "javac", "-d", ".", "-Xprefer:source", "-sourcepath", ".", "-cp", rig.Must(cxf())(t), abs(t, "testdata/clients/Customer.java"))
	got := run(t, dir, "java", cxf.args(t, "Customer", url+"/orders", described.URL+"/services/orders", bare.URL+"/services/orders")...)
	const want = "2 x tea & cups\ndeclared: tea\nundeclared: a negative quantity of mugs, calls: 1\nsame: true, MTOM: true\n"
	if got != strings.Repeat(want, 3) {
		t.Errorf("got:\n%swant, three times:\n%s", got, want)
	}
	described.wantCalls(t, "customer", 3)
	rig.Check(t, described.AwaitDepth("dead", 0))
}

func testBean(t *testing.T, url string) {
	item, two := rig.String("茶 <1>"), rig.Value{Type: "int", Value: 2}
	for _, settings := range []string{fmt.Sprintf("wsdl: %q", url+"/stock?wsdl"), fmt.Sprintf("url: %q, namespace: 'urn:shop'", url+"/stock")} {
		g := rig.Serve(t, rig.Options{Config: `
queues:
  calls: {dispatch: {service: stock, reply_to: replies}, max_deliveries: 1}
  replies: {}
services: {stock: {bean: {` + settings + `}}}`})
		for name, c := range map[string]struct {
			method              string
			message             rig.Message
			outcome, path, text string // no outcome for a dead letter
		}{
			"XML":        {"reserve", rig.Message{Text: "<args><item>tea</item><quantity>3</quantity></args>"}, "response", "return", "97"},
			"map":        {"reserve", rig.Message{Map: map[string]rig.Value{"item": item, "quantity": two}}, "response", "return", "98"},
			"stream":     {"reserve", rig.Message{Stream: []rig.Value{item, two}}, "response", "return", "98"},
			"void":       {"reset", rig.Message{BodyType: "none"}, "empty", "", ""},
			"declared":   {"reserve", rig.Message{Map: map[string]rig.Value{"item": item, "quantity": {Type: "int", Value: 101}}}, "fault", "faultstring", "茶 <1> is sold out"},
			"undeclared": {"reserve", rig.Message{Map: map[string]rig.Value{"item": item, "quantity": {Type: "int", Value: -1}}}, "", "", ""},
		} {
			if name == "stream" && !strings.HasPrefix(settings, "wsdl") {
				continue // only the WSDL has this bean's names for its arguments
			}
			c.message.CorrelationID, c.message.Properties = name, map[string]rig.Value{"CSCServiceOperationName": rig.String(c.method)}
			rig.Must(g.Send("calls", c.message))(t)
			rig.Check(t, g.AwaitDepth("calls", 0))
			queue := "replies"
			if c.outcome == "" {
				queue = "dead"
			}
			got := rig.Must(g.Browse(queue, "JMSCorrelationID = '"+name+"'"))(t)
			if len(got) != 1 || got[0].Property("JMS_WSRGATE_Outcome") != c.outcome || c.path != "" && parse(t, got[0].Text).textOf(c.path) != c.text ||
				c.outcome == "empty" && got[0].BodyType != "none" {
				t.Errorf("%s, with %s: %s has %+v", name, settings, queue, got)
			}
		}
	}
}

func testCheckout(t *testing.T, url string) {
	g := rig.Serve(t, rig.Options{Config: example(t, "checkout.yaml", exampleShop, url)})
	for cart, want := range map[string]string{
		"<cart><item>a &amp; b</item><quantity>2</quantity></cart>": `left="98">2 x a &amp; b</confirmed>`,
		"<cart><item>tea</item><quantity>101</quantity></cart>":     `>tea is sold out</refused>`,
	} {
		if got := post(t, &g.Client, "/services/checkout", rig.Envelope("", cart)); got.Status != http.StatusOK || !strings.Contains(string(got.Body), want) {
			t.Errorf("%s: got %d %s, want %s", cart, got.Status, got.Body, want)
		}
	}
	rig.Check(t, g.AwaitDepth("shipping", 1))
}
