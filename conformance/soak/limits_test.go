package soak_test

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"wsrgate/conformance/rig"
	"wsrgate/conformance/soak"
)

var patient = flag.Bool("patient", false, "also wait for the gateway to drop clients that stall")

// dial sends the start of a request, exactly as it is given.
func dial(t *testing.T, g *rig.Gateway, request string) net.Conn {
	t.Helper()
	conn := rig.Must(net.Dial("tcp", g.Addr))(t)
	t.Cleanup(func() { _ = conn.Close() })
	rig.Check(t, conn.SetDeadline(time.Now().Add(rig.Patience)))
	_, _ = io.WriteString(conn, request) // a refusal may come before the end
	return conn
}

// answerOn reads the final answer.
func answerOn(t *testing.T, conn net.Conn) rig.Answer {
	t.Helper()
	for reader := bufio.NewReader(conn); ; {
		response, err := http.ReadResponse(reader, nil)
		rig.Check(t, err)
		body := rig.Must(io.ReadAll(response.Body))(t)
		rig.Check(t, response.Body.Close())
		if response.StatusCode != http.StatusContinue {
			return rig.Answer{Status: response.StatusCode, Header: response.Header, Body: body}
		}
	}
}

func head(path string, length int, headers ...string) string {
	return fmt.Sprintf("POST %s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n%s\r\n", path, length, strings.Join(append(headers, ""), "\r\n"))
}

func request(path, body string, headers ...string) string {
	return head(path, len(body), headers...) + body
}

func gzipped(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return packed.String()
}

func numbered(format string, n int) string {
	var list strings.Builder
	for i := range n {
		fmt.Fprintf(&list, format, i)
	}
	return list.String()
}

const (
	inbox     = "/services/HRMReceiver/inbox"
	inboxJSON = "/api/v1/queues/inbox"
)

// A tooMuch is a request just past a limit, and the words that name the limit.
type tooMuch struct{ name, request, words string }

func pastEachLimit() []tooMuch {
	selector := func(text string) string { return request(inboxJSON+"/receive", `{"selector": "`+text+`"}`) }
	properties := `<Message xmlns="urn:wsrgate:message:1">` + numbered(`<Property name="p%d"/>`, 1001) + `</Message>`
	return []tooMuch{
		{"size, as announced", head(inbox, 1<<30), "limit of 64 MiB</faultstring>"},
		{"size, in JSON", head(inboxJSON+"/messages", 1<<30), `limit of 64 MiB"`},
		{"size, once unpacked", request(inbox, strings.Repeat(gzipped(strings.Repeat(" ", 1<<20)), 1000), "Content-Encoding: gzip"), "limit of 64 MiB</faultstring>"},
		{"depth", request(inbox, rig.Envelope("", strings.Repeat("<a>", 255))), "limit of 256"},
		{"attributes", request(inbox, rig.Envelope("", "<a"+numbered(` a%d=""`, 1001)+"/>")), "limit of 1000 attributes"},
		{"header elements", request(inbox, rig.Envelope("<h>"+strings.Repeat("<a/>", 250_000)+"</h>", "")), "limit of 250000"},
		{"attachments", request(inbox, "--b\r\n\r\n"+rig.Envelope("", "<a/>")+numbered("\r\n--b\r\n\r\n%d", 1001)+"\r\n--b--", "Content-Type: multipart/related; boundary=b"), "limit of 1000"},
		{"properties", request(inbox, rig.Envelope(properties, "")), "limit of 1000"},
		{"properties, in JSON", request(inboxJSON+"/messages", `{"properties": {`+numbered(`"p%d": 1, `, 1000)+`"last": 1}}`), "limit of 1000"},
		{"size of the properties", request(inboxJSON+"/messages", `{"properties": {"p": "`+strings.Repeat("a", 1<<20)+`"}}`), "limit of 1 MiB"},
		{"length of a groupId", request(inbox, string(soak.Reliable(soak.Item{Stream: strings.Repeat("g", 1024)}, false, time.Now(), ""))), "limit of 1024"},
		{"length of a selector", selector("a = '" + strings.Repeat("a", 64<<10) + "'"), "64 KiB"},
		{"depth of a selector", selector(strings.Repeat("(", 201) + "a" + strings.Repeat(")", 201)), "200"},
		{"a DTD", request(inbox, `<!DOCTYPE a [<!ENTITY e "e">]>`+rig.Envelope("", "<a>&e;</a>")), "DOCTYPE"},
		{"HTTP headers", request(inbox, "", "X-Filler: "+strings.Repeat("a", 300<<10)), "Header Fields Too Large"},
	}
}

func TestInputPastEachLimitIsRefusedByName(t *testing.T) {
	t.Parallel()
	g := rig.Serve(t, rig.Options{})
	for _, c := range pastEachLimit() {
		t.Run(c.name, func(t *testing.T) { wantRefusal(t, answerOn(t, dial(t, g, c.request)), c.words) })
	}
	rig.Check(t, g.AwaitDepth("inbox", 0))
}

func TestClientsThatStallHoldUpNobodyElse(t *testing.T) {
	t.Parallel()
	g := rig.Serve(t, rig.Options{Config: "queues: {inbox: {}, big: {}}"})
	rig.Must(g.Do(http.MethodPost, "/api/v1/queues/big/raw", "text/plain", bytes.Repeat([]byte("a"), 16<<20)))(t)
	stalled := map[string]net.Conn{
		"says nothing":               dial(t, g, ""),
		"stops in its headers":       dial(t, g, "POST / HTTP/1.1\r\n"),
		"stops in a small body":      dial(t, g, head(inbox, 100)+"<"),
		"stops in a large body":      dial(t, g, head(inbox, 60<<20)+"<"),
		"stops in an unwanted body":  dial(t, g, head("/nowhere", 100)+"<"),
		"stops in a chunk":           dial(t, g, "POST "+inbox+" HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n80000\r\n"+strings.Repeat(" ", 200<<10)),
		"does not read a big answer": dial(t, g, "GET /api/v1/queues/big/messages HTTP/1.1\r\nHost: localhost\r\n\r\n"),
	}
	wantAck(t, post(t, &g.Client, "inbox", soak.Item{Stream: "small"}, false))
	medium := soak.Reliable(soak.Item{Stream: "medium"}, false, time.Now().Add(time.Hour), "<a>"+strings.Repeat("a", 1<<20)+"</a>")
	wantAck(t, answerOn(t, dial(t, g, request(inbox, gzipped(string(medium)), "Content-Encoding: gzip"))))
	// The others were served while the large one still had its share, and not because it had been dropped.
	large := stalled["stops in a large body"]
	rig.Check(t, large.SetReadDeadline(time.Now().Add(10*time.Millisecond)))
	if _, err := large.Read(make([]byte, 1)); !isTimeout(err) {
		t.Errorf("the large sender is no longer waited for: %v", err)
	}
	if !*patient {
		return
	}
	time.Sleep(25 * time.Second) // reading any sooner would end the reader's stall
	for what, conn := range stalled {
		rig.Check(t, conn.SetReadDeadline(time.Now().Add(10*time.Second)))
		if n, err := io.Copy(io.Discard, conn); isTimeout(err) || n >= 16<<20 {
			t.Errorf("a client that %s was not dropped: read %d, %v", what, n, err)
		}
	}
}

func isTimeout(err error) bool {
	timeout, ok := errors.AsType[net.Error](err)
	return ok && timeout.Timeout()
}

func TestAFloodOfConnectionsIsRefusedWhileSendersCarryOn(t *testing.T) {
	t.Parallel()
	g := rig.Serve(t, rig.Options{})
	message := func(n int) string {
		return request(inbox, string(soak.Reliable(soak.Item{Stream: "s", N: n}, true, time.Now().Add(time.Hour), "<a/>")))
	}
	sender := dial(t, g, message(0))
	wantAck(t, answerOn(t, sender))
	var flood []net.Conn
	for range 4096 + 8 {
		flood = append(flood, dial(t, g, head(inbox, 100)))
	}
	wantRefusal(t, answerOn(t, dial(t, g, message(1))), "limit of 4096 connections")
	rig.Must(io.WriteString(sender, message(1)))(t)
	wantAck(t, answerOn(t, sender))
	for _, conn := range flood {
		rig.Check(t, conn.Close())
	}
	rig.Check(t, rig.Await("room for a new sender", func() (bool, error) { return soak.IsAck(answerOn(t, dial(t, g, message(2)))), nil }))
}
