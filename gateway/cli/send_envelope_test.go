package cli

import (
	"io"
	"net/http"
	"reflect"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"wsrgate/conformance/rig"
	"wsrgate/gateway/internal/rest"
	"wsrgate/gateway/internal/soapmap"
	"wsrgate/soap"
	"wsrgate/wsdl"
)

// withMessageBlock fixes the id and the timestamp, which the gateway would otherwise choose.
func withMessageBlock(attributes, properties, blocks, body string) string {
	header := `<Message xmlns="` + soapmap.Namespace + `" id="ID:1" timestamp="1700000000000" ` + attributes + `>` + properties + `</Message>` + blocks
	return string(soap.Build(soap.V11, []byte(header), []byte(body)))
}

// takeOnly returns the one message in a queue, and removes it.
func (sh *shell) takeOnly(queue string) rest.Message {
	sh.Helper()
	response, err := http.Get(sh.URL + "/api/v1/queues/" + queue + "/messages")
	rig.Check(sh, err)
	defer response.Body.Close()
	var page rest.Messages
	rig.Check(sh, json.Unmarshal(rig.Must(io.ReadAll(response.Body))(sh), &page))
	if len(page.Messages) != 1 {
		sh.Fatalf("%s holds %+v", queue, page.Messages)
	}
	sh.prints("", "purge", queue, "--all")
	return page.Messages[0]
}

func (sh *shell) postEnvelope(queue, envelope string) rest.Message {
	sh.Helper()
	response, err := http.Post(sh.URL+rig.ReceiverPath(queue), "text/xml", strings.NewReader(envelope))
	rig.Check(sh, err)
	rig.Check(sh, response.Body.Close())
	return sh.takeOnly(queue)
}

const (
	everyHeader   = `correlationId="c" type="t" replyTo="r" priority="6" deliveryMode="NON_PERSISTENT" expiration="2200-01-01T00:00:00Z" orderKey="k"`
	twoProperties = `<Property name="s">text</Property><Property name="n" type="short">5</Property>`
)

func TestSendGivesTheSameMessageAsAPost(t *testing.T) {
	sh := newShell(t, "", "queues: {q: {}}")
	addressing := `<MessageID xmlns="` + soap.Addressing10 + `">urn:request</MessageID><Action xmlns="` + soap.Addressing10 + `">urn:op</Action>`
	for name, envelope := range map[string]string{
		"headers":    withMessageBlock(everyHeader, twoProperties, `<own xmlns="urn:own"/>`, "<a/>"),
		"addressing": withMessageBlock("", "", addressing, "<a/>"),
		"submit":     withMessageBlock("", "", "", `<r:submit xmlns:r="`+wsdl.ReceiverNamespace+`"><a/></r:submit>`),
		"none":       withMessageBlock("", "", "", ""),
		"bytes":      withMessageBlock(`bodyType="bytes" contentType="application/x-own"`, "", "", "<a/>"),
		"object":     withMessageBlock(`bodyType="object"`, "", "", "<a/>"),
		"map":        withMessageBlock(`bodyType="map"`, "", "", `<Map xmlns="`+soapmap.Namespace+`"><Entry name="e" type="float">0.1</Entry></Map>`),
		"stream":     withMessageBlock(`bodyType="stream"`, "", "", `<Stream xmlns="`+soapmap.Namespace+`"><Entry type="bytes">AAE=</Entry></Stream>`),
	} {
		want := sh.postEnvelope("q", envelope)
		sh.stdin = envelope
		for _, to := range []string{"q", sh.URL + rig.ReceiverPath("q")} {
			sh.prints("", "send", to, "-")
			if got := sh.takeOnly("q"); !reflect.DeepEqual(got, want) {
				t.Errorf("%s to %s:\n got %+v\nwant %+v", name, to, got, want)
			}
		}
	}
}

func TestSendFlagsWinOverAnEnvelope(t *testing.T) {
	sh := newShell(t, "", "queues: {q: {}}")
	sh.stdin = withMessageBlock(everyHeader, twoProperties, "", "<a/>")
	own := sh.postEnvelope("q", sh.stdin)
	for _, to := range []string{"q", sh.URL + rig.ReceiverPath("q")} {
		sh.prints("", "send", to, "-", "--priority", "4", "--correlation-id", "c2", "--type", "t2", "--reply-to", "r2", "--action", "urn:a",
			"--ttl", "1h", "-p", "n=five", "-p", "more=1")
		got := sh.takeOnly("q")
		properties := map[string]string{}
		for _, p := range got.Properties {
			properties[p.Name] = p.Value.String()
		}
		if *got.Priority != 4 || got.CorrelationID != "c2" || got.Type != "t2" || got.ReplyTo != "r2" || got.SOAPAction != "urn:a" || got.OrderKey != "k" ||
			got.Expiration.IsZero() || !got.Expiration.Before(own.Expiration.Time) ||
			!reflect.DeepEqual(properties, map[string]string{"s": "text", "n": "five", "more": "1"}) {
			t.Errorf("to %s: got %+v", to, got)
		}
	}
}

func TestSendRefusesAnEnvelopeThatItWouldChange(t *testing.T) {
	sh := newShell(t, "", "queues: {q: {}}")
	for text, envelope := range map[string]string{
		"priority":         withMessageBlock(`priority="10"`, "", "", "<a/>"),
		"more than one":    withMessageBlock("", "", `<Message xmlns="`+soapmap.Namespace+`"/>`, "<a/>"),
		"in an element":    withMessageBlock("", "", "", "bare text"),
		"send it to a URL": withMessageBlock(`hops="1"`, "", "", "<a/>"),
	} {
		sh.stdin = envelope
		sh.fails(text, "send", "q", "-")
	}
	sh.holds("q", nil)
}

func TestSendToAURLKeepsTheHopCount(t *testing.T) {
	sh := newShell(t, "", "queues: {in: {dispatch: {service: on}}, out: {}}\nservices: {on: {queue: {name: out}}}")
	sh.stdin = withMessageBlock(`hops="32"`, "", "", "<a/>")
	sh.prints("", "send", sh.URL+rig.ReceiverPath("in"), "-")
	rig.Check(t, sh.AwaitDepth("dead", 1))
}
