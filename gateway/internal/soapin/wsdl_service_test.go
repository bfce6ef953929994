package soapin_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"wsrgate/conformance/rig"
	"wsrgate/gateway"
	"wsrgate/gateway/config"
	"wsrgate/gateway/internal/gatewaytest"
	"wsrgate/soap"
)

// A vendor is a service that serves its own WSDL, gives one answer and remembers the last call, with a gateway before it.
type vendor struct {
	*front
	url string

	mu     sync.Mutex
	wsdl   string // with ADDRESS for the vendor's own; empty while it is down
	reads  int
	answer http.HandlerFunc
	last   call
}

type call struct {
	*http.Request
	body string
}

func (v *vendor) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	v.mu.Lock()
	defer v.mu.Unlock()
	switch {
	case r.Method == http.MethodPost:
		body, _ := io.ReadAll(r.Body)
		v.last = call{r, string(body)}
		v.answer(w, r)
	case r.URL.RawQuery == "wsdl" && v.wsdl != "":
		v.reads++
		_, _ = io.WriteString(w, strings.ReplaceAll(v.wsdl, "ADDRESS", v.url))
	default:
		w.WriteHeader(http.StatusBadGateway)
	}
}

func (v *vendor) change(do func()) {
	v.mu.Lock()
	defer v.mu.Unlock()
	do()
}

func (v *vendor) answers(status int, body string) {
	v.change(func() {
		v.answer = func(w http.ResponseWriter, _ *http.Request) {
			_ = (&soap.Message{Body: []byte(body)}).Respond(w, status)
		}
	})
}

// got returns the last call, and forgets it.
func (v *vendor) got() (c call) {
	v.change(func() { c, v.last = v.last, call{} })
	return c
}

// gotAt returns the last call's path and SOAPAction, or "nothing".
func (v *vendor) gotAt() string {
	c := v.got()
	if c.Request == nil {
		return "nothing"
	}
	return c.URL.Path + " " + c.Header.Get("Soapaction")
}

// startVendor takes the settings of the service s, to which the queue q is dispatched. The WSDL is also in the file s.wsdl.
func startVendor(t *testing.T, wsdl, settings string) *vendor {
	v := &vendor{front: &front{}, wsdl: wsdl}
	v.answers(http.StatusOK, "<done>yes</done>")
	server := httptest.NewServer(v)
	t.Cleanup(server.Close)
	v.change(func() { v.url = server.URL })
	dir := t.TempDir()
	rig.Check(t, os.WriteFile(filepath.Join(dir, "s.wsdl"), []byte(strings.ReplaceAll(wsdl, "ADDRESS", v.url)), 0o600))
	v.Gateway = gatewaytest.StartWith(t, gatewaytest.Options{Dir: dir}, `
queues:
  replies: {}
  q: {max_deliveries: 1, dispatch: {service: s, reply_to: replies}}
services:
  s: `+strings.ReplaceAll(settings, "ADDRESS", v.url))
	return v
}

func (v *vendor) post(envelope string, headers ...string) string {
	status, answer, err := v.Try("POST /services/s", envelope, headers...)
	rig.Check(v.T, err)
	return fmt.Sprint(status, " ", answer)
}

// dispatch sends a JSON message to q, and returns what comes of it in a queue.
func (v *vendor) dispatch(message, to string) string {
	v.T.Helper()
	v.want(v.do("POST /api/v1/queues/q/messages", message), "20")
	v.Await("a message in "+to, func() bool { return v.holds(to, 1) })
	return v.get("/api/v1/queues/" + to + "/messages")
}

func definitions(content ...string) string {
	return `<definitions xmlns="http://schemas.xmlsoap.org/wsdl/" xmlns:s="http://schemas.xmlsoap.org/wsdl/soap/"
		xmlns:x="http://www.w3.org/2001/XMLSchema" xmlns:t="urn:t" targetNamespace="urn:t">` + strings.Join(content, "") + `</definitions>`
}

// port defines a document-style port. Each operation is "name:element", and its action is the port's name, a slash and its own.
func port(name, address string, operations ...string) string {
	var messages, abstract, bound string
	for _, o := range operations {
		operation, element, _ := strings.Cut(o, ":")
		messages += fmt.Sprintf(`<message name="%s%s"><part name="p" element="t:%s"/></message>`, name, operation, element)
		abstract += fmt.Sprintf(`<operation name="%[2]s"><input message="t:%[1]s%[2]s"/><output message="t:%[1]s%[2]s"/></operation>`, name, operation)
		bound += fmt.Sprintf(`<operation name="%[2]s"><s:operation soapAction="%[1]s/%[2]s"/></operation>`, name, operation)
	}
	return fmt.Sprintf(`%[3]s<portType name="%[1]s">%[4]s</portType><binding name="%[1]s" type="t:%[1]s"><s:binding/>%[5]s</binding>`+
		`<service name="%[1]s"><port name="%[1]s" binding="t:%[1]s"><s:address location="%[2]s"/></port></service>`, name, address, messages, abstract, bound)
}

func request(element string) string { return rig.Envelope("", "<"+element+` xmlns="urn:t"/>`) }

func TestEveryAdvertisedPortIsCalledAtItsOwnAddress(t *testing.T) {
	const local = "{soap: {wsdl: s.wsdl}}"
	wsdl := definitions(port("Tcp", "net.tcp://127.0.0.1:1/", "pay:pay"),
		port("Orders", "ADDRESS/orders", "add:item", "remove:item", "cancel:cancel"),
		port("Billing", "ADDRESS/billing", "pay:pay", "cancel:cancel"))
	for _, c := range []struct{ settings, element, action, want, says string }{
		{local, "pay", "", `/billing "Billing/pay"`, "done"},
		{local, "cancel", "Billing/cancel", `/billing "Billing/cancel"`, "done"},
		{local, "cancel", "Orders/cancel", `/orders "Orders/cancel"`, "done"},
		{local, "item", "Orders/remove", `/orders "Orders/remove"`, "done"},
		{local, "cancel", "", "nothing", "it fits both"},
		{local, "item", "urn:unknown", "nothing", "it fits both"},
		{"{soap: {wsdl: s.wsdl, port: Billing}}", "cancel", "", `/billing "Billing/cancel"`, "done"},
		{"{soap: {wsdl: s.wsdl, url: 'ADDRESS/moved'}}", "cancel", "", `/moved "Orders/cancel"`, "done"},
		{"{soap: {wsdl: s.wsdl, url: 'ADDRESS/moved'}}", "pay", "Billing/pay", "nothing", "no operation"},
	} {
		v := startVendor(t, wsdl, c.settings)
		v.want(v.post(request(c.element), "SOAPAction", c.action), "", c.says)
		v.want(v.gotAt(), c.want)
		served := v.get("/services/s?wsdl")
		if strings.Contains(served, `<port name="Tcp"`) || strings.Contains(served, `<port name="Billing"`) == strings.Contains(c.settings, "url") {
			t.Errorf("%s advertises the wrong ports: %s", c.settings, served)
		}
	}
	v := startVendor(t, wsdl, local)
	v.dispatch(`{"text": "<item xmlns='urn:t'/>", "properties": {"CSCServiceOperationName": "remove"}}`, "replies")
	v.want(v.gotAt(), `/orders "Orders/remove"`)
}

// encoded is an rpc/encoded service in the manner of Axis 1.4, with an overloaded method and faults that have a type.
var encoded = definitions(`
<types><x:schema targetNamespace="urn:t">
  <x:complexType name="SoldOut"/>
  <x:complexType name="Discontinued"><x:complexContent><x:extension base="t:SoldOut"/></x:complexContent></x:complexType>
</x:schema></types>
<message name="both"><part name="sku" type="x:string"/><part name="n" type="x:int"/></message>
<message name="sku"><part name="sku" type="x:string"/></message>
<message name="n"><part name="n" type="x:int"/></message>
<message name="SoldOut"><part name="fault" type="t:SoldOut"/></message>
<message name="Late"><part name="late" type="x:string"/></message>
<portType name="P">
  <operation name="order"><input name="a" message="t:both"/><output message="t:n"/></operation>
  <operation name="order"><input name="b" message="t:sku"/><output message="t:n"/>
    <fault name="Late" message="t:Late"/>
    <fault name="SoldOut" message="t:SoldOut" xmlns:w="http://www.w3.org/2007/05/addressing/metadata" w:Action="urn:sold-out"/>
  </operation>
  <operation name="order"><input name="c" message="t:n"/><output message="t:n"/></operation>
</portType>
<binding name="B" type="t:P"><s:binding style="rpc"/>
  <operation name="order"><input name="a"><s:body use="encoded" namespace="urn:t"/></input></operation>
  <operation name="order"><input name="b"><s:body use="encoded" namespace="urn:t"/></input></operation>
  <operation name="order"><input name="c"><s:body use="encoded" namespace="urn:t"/></input></operation>
</binding>
<service name="S"><port name="P" binding="t:B"><s:address location="ADDRESS"/></port></service>`)

func TestAnOverloadedMethodIsKnownByItsArguments(t *testing.T) {
	for body, want := range map[string]string{
		`"stream": ["K9"]`:                        `"t:string">K9</sku></bean:order>`,
		`"stream": [{"type": "int", "value": 2}]`: `"t:int">2</n></bean:order>`,
		`"stream": ["K9", 2]`:                     `K9</sku><n `,
		`"map": {"n": 2}`:                         `"t:int">2</n></bean:order>`,
		`"text": "<order><sku>K9</sku></order>"`:  `<sku>K9</sku></bean:order>`,
		`"stream": [true]`:                        "",
	} {
		v := startVendor(t, encoded, "{bean: {wsdl: s.wsdl}}")
		message := "{" + body + `, "properties": {"CSCServiceOperationName": "order"}}`
		if want == "" {
			v.want(v.dispatch(message, "dead"), "200", "it fits both")
			continue
		}
		v.dispatch(message, "replies")
		v.want(v.got().body, "", want)
	}
}

func encodedFault(code, detail, followers string) string {
	const prefixes = ` xmlns:t="urn:t" xmlns:x="http://www.w3.org/2001/XMLSchema" xmlns:i="http://www.w3.org/2001/XMLSchema-instance"`
	return "<soap:Fault" + prefixes + "><faultcode>" + code + "</faultcode><faultstring>no</faultstring><faultactor>urn:shop</faultactor>" +
		"<detail>" + detail + "</detail></soap:Fault>" + strings.ReplaceAll(followers, "<multiRef", "<multiRef"+prefixes)
}

const orderK9 = `<t:order xmlns:t="urn:t"><sku>K9</sku></t:order>`

func TestADeclaredFaultIsKnownByItsType(t *testing.T) {
	for _, c := range []struct{ detail, followers, queue string }{
		{`<shop.SoldOut i:type="t:SoldOut">K9</shop.SoldOut>`, "", "replies"},
		{`<shop.Discontinued i:type="t:Discontinued">K9</shop.Discontinued>`, "", "replies"},
		{`<shop.SoldOut href="#id1"/>`, `<multiRef id="id0"/><multiRef id="id1" i:type="t:SoldOut">K9</multiRef>`, "replies"},
		{`<shop.Broken href="#id0"/>`, `<multiRef id="id0" i:type="t:Broken"/><multiRef id="id1" i:type="t:SoldOut"/>`, "dead"},
		{`<trace i:type="x:string"/>`, "", "dead"},
	} {
		v := startVendor(t, encoded, "{soap: {wsdl: s.wsdl}}")
		v.answers(500, encodedFault("soap:Server.userException", c.detail, c.followers))
		v.want(v.dispatch(fmt.Sprintf(`{"text": %q}`, orderK9), c.queue), "200", "K9")
	}
}

func TestAFaultReachesItsCallerWhole(t *testing.T) {
	v := startVendor(t, encoded, "{soap: {wsdl: s.wsdl}}")
	addressed := (&soap.Addressing{Namespace: soap.Addressing10, Action: "urn:order", MessageID: "urn:1"}).Append(nil)
	many := strings.Repeat("<multiRef/>", soap.MaxTreeSize)
	for code, subcode := range map[string]string{
		"soap:Server.userException": "userException", "SoldOut": "SoldOut", "404": "_404", "t:SoldOut": "code:SoldOut",
	} {
		v.answers(500, encodedFault(code, `<t:fault href="#id0"/>`, `<multiRef id="id0" i:type="t:SoldOut">K9</multiRef>`))
		v.want(v.post(string(soap.Build(soap.V11, addressed, []byte(orderK9)))),
			"500", ">urn:sold-out<", "<faultcode>"+code+"<", "urn:shop</faultactor>", "</soap:Fault><multiRef", "K9")
		v.want(v.post(string(soap.Build(soap.V12, addressed, []byte(orderK9)))),
			"500", ">urn:sold-out<", "soap:Receiver</soap:Value><soap:Subcode><soap:Value>"+subcode+"<", "urn:shop</soap:Node>", "K9</multiRef></soap:Detail>")
	}
	v.answers(500, encodedFault("soap:Server", `<t:fault href="#id0"/>`, many+`<multiRef id="id0" i:type="t:SoldOut">K9</multiRef>`))
	v.want(v.post(string(soap.Build(soap.V11, addressed, []byte(orderK9)))), "500", ">urn:sold-out<", "K9")
	v.answers(500, encodedFault("soap:Server", "<undeclared/>", ""))
	v.want(v.post(string(soap.Build(soap.V11, addressed, []byte(orderK9)))), "500", "/soap/fault<")
}

func TestAFlawCostsOnlyWhatDependsOnIt(t *testing.T) {
	good := definitions(port("P", "ADDRESS", "order:order"))
	for flaw, change := range map[string][2]string{
		"502 Bad Gateway":   {"<message", `<types><x:schema><x:import schemaLocation="ADDRESS/gone.xsd"/></x:schema></types>`},
		"no such file":      {"<message", `<import location="gone.wsdl"/>`},
		"binding {urn:t}No": {"</service>", `<port name="Old" binding="t:No"/>`},
		"message {urn:t}No": {"</operation>", `<fault name="f" message="t:No"/>`},
		"no such operation": {"<s:binding", `<operation name="old"/>`},
	} {
		v := startVendor(t, strings.Replace(good, change[0], change[1]+change[0], 1), "{soap: {wsdl: s.wsdl}}")
		v.want(v.post(request("order")), "200", "done")
		v.want(v.get("/services/s?wsdl"), "200", `<port name="P"`)
		v.want(fmt.Sprint(v.Logs.FilterMessageSnippet("has flaws").All()[0].ContextMap()), "", flaw)
	}
}

func TestAServiceWithAnUnusableWSDLIsDownAndSaysWhy(t *testing.T) {
	for _, settings := range []string{"{soap: {wsdl: s.wsdl}}", "{process: {wsdl: s.wsdl, steps: [{reply: <a/>}]}}"} {
		v := startVendor(t, "<html/>", settings)
		v.want(v.post(request("order")), "500", "unavailable")
		v.want(v.get("/api/v1/services"), "200", `"down"`, "neither WSDL 1.1 nor a schema")
	}
}

func TestAWSDLIsReadAgainBeforeAnOperationIsRefused(t *testing.T) {
	v := startVendor(t, definitions(port("P", "ADDRESS", "old:old")), "{soap: {wsdl: 'ADDRESS/?wsdl'}}")
	v.want(v.post(request("old")), "200")
	v.change(func() { v.wsdl = definitions(port("P", "ADDRESS", "old:old", "new:new")) })
	v.want(v.post(request("new")), "200")

	// While the WSDL is away, what is known still works, and what is not is no fault of the message.
	v.change(func() { v.wsdl = "" })
	v.want(v.post(request("newer")), "500", "unavailable")
	v.want(v.post(request("new")), "200")
}

func TestUnknownOperationsDoNotFloodTheWSDLsServer(t *testing.T) {
	v := startVendor(t, definitions(port("P", "ADDRESS", "old:old")), "{soap: {wsdl: 'ADDRESS/?wsdl'}}")
	const calls = 40
	for range calls {
		v.want(v.post(request("unknown")), "500", "no operation")
	}
	v.change(func() {
		if v.reads >= calls {
			t.Errorf("the WSDL was read %d times", v.reads)
		}
	})
}

func TestAnOperationInAnUnreadImportIsNotRefused(t *testing.T) {
	v := startVendor(t, definitions(`<import location="ADDRESS/more.wsdl"/>`, port("P", "ADDRESS", "old:old"),
		`<service name="More"><port name="More" binding="t:More"/></service>`), "{soap: {wsdl: s.wsdl}}")
	v.want(v.post(request("old")), "200")
	v.want(v.post(request("more")), "500", "unavailable")
}

func TestAddressingIsSentWhenItIsAskedFor(t *testing.T) {
	const reference = `<p:PolicyReference xmlns:p="http://www.w3.org/ns/ws-policy" URI="#p"/>`
	for _, c := range []struct{ inBinding, inPolicy, settings, want string }{
		{`<w:UsingAddressing xmlns:w="http://www.w3.org/2006/05/addressing/wsdl"/>`, "", "", soap.Addressing10},
		{reference, `<w:Addressing xmlns:w="http://www.w3.org/2007/05/addressing/metadata"/>`, "", soap.Addressing10},
		{reference, `<w:UsingAddressing xmlns:w="` + soap.Addressing2004 + `/policy"/>`, "", soap.Addressing2004},
		{reference, `<w:Addressing xmlns:w="http://www.w3.org/2007/05/addressing/metadata" p:Optional="true"/>`, "", ""},
		{reference, `<w:Addressing xmlns:w="http://www.w3.org/2007/05/addressing/metadata"/>`, ", addressing: false", ""},
		{reference, reference, "", ""},
		{"", "", ", addressing: true", soap.Addressing10},
	} {
		policy := `<p:Policy xmlns:p="http://www.w3.org/ns/ws-policy" xmlns:u="urn:u" u:Id="p"><p:ExactlyOne><p:All>` + c.inPolicy + `</p:All></p:ExactlyOne></p:Policy>`
		v := startVendor(t, definitions(policy, strings.Replace(port("P", "ADDRESS/p", "order:order"), "<s:binding/>", c.inBinding+"<s:binding/>", 1)),
			"{soap: {wsdl: s.wsdl"+c.settings+"}}")
		v.want(v.post(request("order")), "200")
		got := rig.Must(rig.Must(soap.Parse([]byte(v.got().body)))(t).Addressing())(t)
		if (got == nil) != (c.want == "") || got != nil && (got.Namespace != c.want || got.Action != "P/order" || got.To.Address != v.url+"/p" || got.MessageID == "") {
			t.Errorf("%v: the service got %+v", c, got)
		}
	}
	v := startVendor(t, "", "{soap: {url: ADDRESS, addressing: true}}")
	v.want(v.post(request("order")), "500", "needs an action")
	v.want(v.post(request("order"), "SOAPAction", "urn:order"), "200")
	v.want(v.got().body, "", ">urn:order</wsa:Action>")
}

func TestAWSDLThatIsSlowerThanTheTimeoutIsReadInTheEnd(t *testing.T) {
	v := startVendor(t, definitions(port("P", "ADDRESS", "order:order")), "{soap: {wsdl: 'ADDRESS/?wsdl'}, timeout: 1s}")
	v.change(func() { v.want(v.post(request("order")), "500") }) // the vendor answers nothing meanwhile
	v.want(v.get("/services/s?wsdl"), "200")
	v.change(func() {
		if v.reads != 1 {
			t.Errorf("the WSDL was read %d times", v.reads)
		}
	})
}

func TestCheckTellsFlawsFromAnUnusableWSDL(t *testing.T) {
	dir := t.TempDir()
	flawed := strings.Replace(definitions(port("P", "http://127.0.0.1:1/", "order:order")), "</binding>", `<operation name="old"/></binding>`, 1)
	rig.Check(t, os.WriteFile(filepath.Join(dir, "flawed.wsdl"), []byte(flawed), 0o600))
	c := rig.Must(config.Parse(filepath.Join(dir, "wsrgate.yaml"), []byte("services: {a: {soap: {wsdl: flawed.wsdl}}, b: {bean: {wsdl: absent.wsdl}}}")))(t)
	warnings, err := gateway.Check(t.Context(), c)
	if len(warnings) != 1 || !strings.Contains(warnings[0].Error(), "operation old") || !strings.HasPrefix(fmt.Sprint(err), "service b: ") {
		t.Errorf("got %v and %v", warnings, err)
	}
}
