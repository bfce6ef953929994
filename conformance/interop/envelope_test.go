//go:build interop

package interop

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/beevik/etree"

	"wsrgate/conformance/rig"
)

const (
	wsrm = "http://docs.oasis-open.org/wsrm/2004/06/ws-reliability-1.1.xsd"

	order = `<o:order xmlns:o="urn:example:orders">茶</o:order>`
)

// inBothVersions runs a test for each version of SOAP, given by name and by namespace.
func inBothVersions(t *testing.T, test func(t *testing.T, version, namespace string)) {
	for version, namespace := range map[string]string{"1.1": rig.SOAP11, "1.2": rig.SOAP12} {
		t.Run("SOAP "+version, func(t *testing.T) { test(t, version, namespace) })
	}
}

const singleton = -1

// request returns a Request block. A numbered message is also ordered.
func request(group string, number int, pattern, replyTo string) string {
	sequence, ordered := "", ""
	if number != singleton {
		sequence, ordered = fmt.Sprintf(`<r:SequenceNum number="%d"/>`, number), "<r:MessageOrder/>"
	}
	return fmt.Sprintf(`<r:Request xmlns:r="`+wsrm+`" s:mustUnderstand="1"><r:MessageId groupId="%s">%s</r:MessageId><r:ExpiryTime>%s</r:ExpiryTime>`+
		`<r:ReplyPattern><r:Value>%s</r:Value>%s</r:ReplyPattern><r:AckRequested/><r:DuplicateElimination/>%s</r:Request>`,
		group, sequence, time.Now().Add(time.Hour).UTC().Format(time.RFC3339), pattern, bareURI(replyTo), ordered)
}

func pollRequest(group, replyTo string) string {
	return `<r:PollRequest xmlns:r="` + wsrm + `" s:mustUnderstand="1"><r:RefToMessageIds groupId="` + group + `"/>` + bareURI(replyTo) + `</r:PollRequest>`
}

func bareURI(replyTo string) string {
	if replyTo == "" {
		return ""
	}
	return "<r:ReplyTo><r:BareURI>" + replyTo + "</r:BareURI></r:ReplyTo>"
}

func contentType(envelope string) string {
	if strings.Contains(envelope, rig.SOAP12) {
		return "application/soap+xml; charset=utf-8"
	}
	return "text/xml; charset=utf-8"
}

func post(t *testing.T, c *rig.Client, path, envelope string) rig.Answer {
	t.Helper()
	return rig.Must(c.Do(http.MethodPost, path, contentType(envelope), []byte(envelope)))(t)
}

// take posts to inbox, and wants success. An envelope in the answer must be valid.
func take(t *testing.T, g *rig.Gateway, envelope string) document {
	t.Helper()
	answer := post(t, &g.Client, rig.ReceiverPath("inbox"), envelope)
	if answer.Status/100 != 2 {
		t.Fatalf("got %d %s", answer.Status, answer.Body)
	}
	if len(answer.Body) == 0 {
		return document{Element: etree.NewElement("empty")}
	}
	return valid(t, answer.Body)
}

type document struct {
	*etree.Element
	text string
}

func parse(t *testing.T, text string) document {
	t.Helper()
	tree := etree.NewDocument()
	if err := tree.ReadFromString(text); err != nil || tree.Root() == nil {
		t.Fatalf("not XML (%v): %q", err, text)
	}
	return document{tree.Root(), text}
}

// valid checks an envelope or a WSDL against the published schemas.
func valid(t *testing.T, text []byte) document {
	t.Helper()
	d := parse(t, string(text))
	file := filepath.Join(t.TempDir(), "emitted.xml")
	rig.Check(t, os.WriteFile(file, text, 0o600))
	run(t, "", "xmllint", "--nonet", "--schema", abs(t, shared, "schemas/local-all.xsd"), file)
	for _, block := range slices.Concat(d.blocks("Request"), d.blocks("PollRequest"), d.blocks("Response")) {
		// The schema asks for this only in a comment.
		if a := block.SelectAttr("mustUnderstand"); a == nil || a.NamespaceURI() != d.NamespaceURI() || a.Value != "1" && a.Value != "true" {
			t.Errorf("%s is not marked mustUnderstand: %s", block.Tag, text)
		}
	}
	return d
}

// blocks insists on the namespace, since xmllint passes over a header in one that it does not know.
func (d document) blocks(name string) []*etree.Element {
	return d.FindElements("Header/" + name + "[namespace-uri()='" + wsrm + "']")
}

func (d document) textOf(path string) string {
	if e := d.FindElement(path); e != nil {
		return e.Text()
	}
	return ""
}

func localName(qname string) string { return qname[strings.Index(qname, ":")+1:] }

// faultCode is empty if the Body holds no fault.
func (d document) faultCode() string {
	return localName(d.textOf("Body/Fault/faultcode") + d.textOf("Body/Fault/Code/Value"))
}

// outcome returns "ack", the name of a fault, or "" if d says nothing of the message.
func (d document) outcome(group string, number int) string {
	path := "NonSequenceReply[@groupId='" + group + "']"
	if number != singleton {
		path = "SequenceReplies[@groupId='" + group + "']/ReplyRange"
	}
	for _, response := range d.blocks("Response") {
		for _, reply := range response.FindElements(path) {
			if number == singleton || numberIn(reply, "from") <= number && number <= numberIn(reply, "to") {
				return localName(reply.SelectAttrValue("fault", "ack"))
			}
		}
	}
	return ""
}

func (d document) wantOutcome(t *testing.T, group string, number int, want string) {
	t.Helper()
	if got := d.outcome(group, number); got != want {
		t.Errorf("%s number %d: got %q, want %q in %s", group, number, got, want, d.text)
	}
}

// numberIn gives singleton where there is no such element or number.
func numberIn(e *etree.Element, attribute string) int {
	if e != nil {
		if n, err := strconv.Atoi(e.SelectAttrValue(attribute, "")); err == nil {
			return n
		}
	}
	return singleton
}

// messageID returns the group and number in d's Request.
func (d document) messageID() (string, int) {
	id := d.FindElement("Header/Request/MessageId")
	return id.SelectAttrValue("groupId", ""), numberIn(id.SelectElement("SequenceNum"), "number")
}

// A peer is a server that keeps what the gateway posts to it.
type peer struct {
	url      string
	received chan []byte
}

// startPeer answers each request with the envelope that answer makes of it, or with 202 for none.
func startPeer(t *testing.T, answer func(request string) string) *peer {
	p := &peer{received: make(chan []byte, 1000)}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		select {
		case p.received <- body:
		default: // retries that no test waits for
		}
		reply := answer(string(body))
		if reply == "" {
			w.WriteHeader(http.StatusAccepted)
			return
		}
		w.Header().Set("Content-Type", contentType(reply))
		if strings.Contains(reply, ":Fault>") {
			w.WriteHeader(http.StatusInternalServerError)
		}
		_, _ = io.WriteString(w, reply)
	}))
	t.Cleanup(server.Close)
	p.url = server.URL + "/"
	return p
}

func silence(string) string { return "" }

// await validates each envelope that arrives, and returns the first that is wanted.
func (p *peer) await(t *testing.T, wanted func(document) bool) document {
	t.Helper()
	for deadline := time.After(rig.Patience); ; {
		select {
		case body := <-p.received:
			if d := valid(t, body); wanted(d) {
				return d
			}
		case <-deadline:
			t.Fatal("the gateway did not post what was expected")
		}
	}
}

func (p *peer) awaitOutcome(t *testing.T, group string, number int, want string) {
	t.Helper()
	p.await(t, func(d document) bool { return d.outcome(group, number) != "" }).wantOutcome(t, group, number, want)
}

// serveWithCallbacks starts a gateway that has inbox, and may call back to the peer.
func serveWithCallbacks(t *testing.T) (*rig.Gateway, *peer) {
	p := startPeer(t, silence)
	return rig.Serve(t, rig.Options{Config: fmt.Sprintf("callbacks: {allow: [%q]}\nqueues: {inbox: {}}", p.url)}), p
}
