//go:build interop

package interop

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/beevik/etree"

	"wsrgate/conformance/rig"
)

func TestRepliesAreValid(t *testing.T) {
	inBothVersions(t, func(t *testing.T, _, namespace string) {
		g, p := serveWithCallbacks(t)
		send := func(header, body string) document { return take(t, g, rig.EnvelopeIn(namespace, header, body)) }
		for _, number := range []int{singleton, 0} {
			group := func(name string) string { return fmt.Sprintf("mid:%s.%d@test", name, number) }
			ack := send(request(group("response"), number, "Response", ""), order)
			ack.wantOutcome(t, group("response"), number, "ack")
			if ack.NamespaceURI() != namespace {
				t.Errorf("answered in the other version: %s", ack.text)
			}

			send(request(group("callback"), number, "Callback", p.url), order)
			p.awaitOutcome(t, group("callback"), number, "ack")

			send(request(group("poll"), number, "Poll", ""), order)
			send(pollRequest(group("poll"), ""), "").wantOutcome(t, group("poll"), number, "ack")
			send(pollRequest(group("poll"), p.url), "")
			p.awaitOutcome(t, group("poll"), number, "ack")
		}
		if nothing := send(pollRequest("mid:unknown@test", ""), ""); nothing.Tag != "Envelope" || len(nothing.blocks("Response")) > 0 {
			t.Errorf("a poll with nothing to report: %q", nothing.text)
		}
	})
}

func TestReliabilityFaultsAreValid(t *testing.T) {
	expiry := regexp.MustCompile(`<r:ExpiryTime>.*</r:ExpiryTime>`)
	inBothVersions(t, func(t *testing.T, _, namespace string) {
		g, p := serveWithCallbacks(t)
		check := func(fault, queue, group string, number int, header string) {
			t.Helper()
			valid(t, post(t, &g.Client, rig.ReceiverPath(queue), rig.EnvelopeIn(namespace, header, order)).Body).wantOutcome(t, group, number, fault)
		}
		single := func(group string) string { return request(group, singleton, "Response", "") }
		timed := func(group string, number int, timer string) string {
			return strings.Replace(request(group, number, "Response", ""), "<r:SequenceNum ", "<r:SequenceNum "+timer+" ", 1)
		}
		check("InvalidRequest", "inbox", "mid:a", singleton, expiry.ReplaceAllString(single("mid:a"), ""))
		check("InvalidExpiryTime", "inbox", "mid:b", singleton, expiry.ReplaceAllString(single("mid:b"), "<r:ExpiryTime>soon</r:ExpiryTime>"))
		check("InvalidReplyPattern", "inbox", "mid:c", singleton, request("mid:c", singleton, "Telegram", ""))
		check("InvalidMessageParameters", "inbox", "mid:d", 0, timed("mid:d", 0, `groupMaxIdleDuration="long"`))
		check("MessageProcessingFailure", "absent", "mid:e", 0, request("mid:e", 0, "Response", ""))
		check("ack", "inbox", "mid:f", singleton, single("mid:f"))
		check("InvalidMessageId", "CSCGW1ACPT_RCVQ", "mid:f", singleton, single("mid:f"))
		check("FeatureNotSupported", "inbox", "mid:g", singleton, strings.Replace(request("mid:g", singleton, "Callback", p.url),
			"<r:ReplyTo><r:BareURI>"+p.url+"</r:BareURI>", `<r:ReplyTo reference-scheme="urn:other"><x:To xmlns:x="urn:other"/>`, 1))
		check("GroupAborted", "inbox", "mid:d", 1, request("mid:d", 1, "Response", "")) // since number 0 was refused

		post(t, &g.Client, rig.ReceiverPath("absent"), rig.EnvelopeIn(namespace, request("mid:i", 0, "Callback", p.url), order))
		p.awaitOutcome(t, "mid:i", 0, "MessageProcessingFailure")
	})
}

func TestSOAPFaultsAreValid(t *testing.T) {
	inBothVersions(t, func(t *testing.T, version, namespace string) {
		g := rig.Serve(t, rig.Options{})
		client := map[string]string{"1.1": "Client", "1.2": "Sender"}[version]
		inbox := rig.ReceiverPath("inbox")
		const otherProtocol = `<x:Sequence xmlns:x="http://schemas.xmlsoap.org/ws/2004/03/rm" s:mustUnderstand="1"/>`
		for _, c := range []struct{ code, path, request string }{
			{client, inbox, rig.EnvelopeIn(namespace, "", "<a>\x01 & ]]></b>")},
			{client, inbox, rig.EnvelopeIn(namespace, `<Request xmlns="`+wsrm+`"/>`, order)},
			{client, inbox, rig.EnvelopeIn(namespace, `<PollRequest xmlns="`+wsrm+`"/>`, "")},
			{client, inbox, rig.EnvelopeIn(namespace, request("", singleton, "Response", ""), order)},
			{client, rig.ReceiverPath("<absent>"), rig.EnvelopeIn(namespace, "", order)},
			{"MustUnderstand", inbox, rig.EnvelopeIn(namespace, otherProtocol, order)},
			{"VersionMismatch", inbox, rig.EnvelopeIn(namespace+"/next", "", order)},
		} {
			if got := valid(t, post(t, &g.Client, c.path, c.request).Body); got.faultCode() != c.code {
				t.Errorf("%s\ngot %s, want a %s fault", c.request, got.text, c.code)
			}
		}
		rig.Check(t, g.AwaitDepth("inbox", 0))
	})
}

func TestRequestsToServicesAreValid(t *testing.T) {
	inBothVersions(t, func(t *testing.T, version, namespace string) {
		service := startPeer(t, func(string) string { return rig.EnvelopeIn(namespace, "", order) })
		g := rig.Serve(t, rig.Options{Config: fmt.Sprintf(
			"queues: {inbox: {dispatch: {service: orders}}}\nservices: {orders: {soap: {url: %q, version: %q}}}", service.url, version)})
		const trace = `<x:Trace xmlns:x="urn:example:trace" s:mustUnderstand="1">7</x:Trace>`
		for _, from := range []string{rig.SOAP11, rig.SOAP12} {
			take(t, g, rig.EnvelopeIn(from, trace+request("mid:"+from, singleton, "Response", ""), order))
			got := service.await(t, func(document) bool { return true })
			if got.NamespaceURI() != namespace || got.textOf("Body/order") != "茶" || got.textOf("Header/Trace") != "7" || len(got.blocks("Request")) > 0 {
				t.Errorf("the service got %s", got.text)
			}
		}
	})
}

func TestSynchronousAnswersAreValid(t *testing.T) {
	inBothVersions(t, func(t *testing.T, version, namespace string) {
		working := startPeer(t, func(string) string { return rig.Envelope("", order) })
		broken := startPeer(t, func(string) string { return "<html>down</html>" })
		g := rig.Serve(t, rig.Options{Config: fmt.Sprintf(
			"services: {working: {soap: {url: %q}}, broken: {soap: {url: %q}}}", working.url, broken.url)})

		reliable := rig.EnvelopeIn(namespace, request("mid:sync", singleton, "Response", ""), order)
		answer := valid(t, post(t, &g.Client, "/services/working", reliable).Body)
		answer.wantOutcome(t, "mid:sync", singleton, "ack")
		if answer.NamespaceURI() != namespace || answer.textOf("Body/order") != "茶" {
			t.Errorf("got %s, want the service's response", answer.text)
		}
		answer = valid(t, post(t, &g.Client, "/services/broken", rig.EnvelopeIn(namespace, "", order)).Body)
		if want := map[string]string{"1.1": "Server", "1.2": "Receiver"}[version]; answer.faultCode() != want {
			t.Errorf("got %s, want a %s fault", answer.text, want)
		}
	})
}

func TestTransfersAreValid(t *testing.T) {
	inBothVersions(t, func(t *testing.T, version, namespace string) {
		for pattern, qos := range map[string]string{"Response": "exactly_once", "Callback": "in_order", "Poll": "in_order"} {
			p := startPeer(t, silence)
			g := rig.Serve(t, rig.Options{Config: fmt.Sprintf(
				"queues: {out: {transfer: {url: %q, qos: %s, soap: %q, reply_pattern: %s}}}", p.url, qos, version, strings.ToLower(pattern))})
			rig.Must(g.Send("out", rig.Message{Text: order, Properties: map[string]rig.Value{"from": rig.String("<太郎>")}}))(t)
			sent := p.await(t, func(d document) bool { return len(d.blocks("Request")) > 0 })
			if sent.NamespaceURI() != namespace || sent.textOf("Header/Request/ReplyPattern/Value") != pattern {
				t.Errorf("sent %s", sent.text)
			}
			validAgainstOurSchema(t, sent.FindElement("Header/Message"))
			if pattern == "Poll" {
				p.await(t, func(d document) bool { return len(d.blocks("PollRequest")) > 0 })
			}
		}
	})
}

// validAgainstOurSchema holds a header that we emit to what our WSDL says of it.
func validAgainstOurSchema(t *testing.T, block *etree.Element) {
	t.Helper()
	if block == nil {
		t.Fatal("no Message header")
	}
	file := filepath.Join(t.TempDir(), "block.xml")
	rig.Check(t, etree.NewDocumentWithRoot(block.Copy()).WriteToFile(file))
	run(t, "", "xmllint", "--nonet", "--schema", "../../wsdl/templates/message.xsd", file)
}
