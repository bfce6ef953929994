package soak_test

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"wsrgate/conformance/rig"
	"wsrgate/conformance/soak"
)

var backlog = flag.Int("backlog", 10_000, "how many messages stand before the one that a selector wants")

func TestEveryWayOfSendingHTTPGivesTheSameMessage(t *testing.T) {
	t.Parallel()
	g := rig.Serve(t, rig.Options{})
	const block = `<h:a xmlns:h="urn:h"><h:b c="&#10;">&#13;</h:b></h:a>`
	var want []string
	// The sizes take each of the ways in which a body is read.
	for _, size := range []int{0, 200 << 10, 3 << 20} {
		inside := ` b="1&#10;2">&#13;<![CDATA[<&>]]>` + "\r\n茶" + strings.Repeat("a", size) + "</a>"
		body := rig.Envelope(block, "<a"+inside)
		chunked := fmt.Sprintf("Transfer-Encoding: chunked\r\n\r\n9\r\n%s\r\n%x\r\n%s\r\n0\r\n\r\n", body[:9], len(body)-9, body[9:])
		for _, r := range []string{
			request(inbox, body, "Content-Type: application/x-www-form-urlencoded"),
			request(inbox, gzipped(body), "Content-Encoding: GZIP"),
			request(inbox+"/", body, "Expect: 100-continue"),
			strings.Replace(request(inbox, body), "HTTP/1.1", "HTTP/1.0", 1),
			"POST " + inbox + " HTTP/1.1\r\nHost: localhost\r\n" + chunked,
		} {
			if a := answerOn(t, dial(t, g, r)); a.Status != http.StatusAccepted {
				t.Errorf("%.150q drew %d %s", r, a.Status, a.Body)
			}
			want = append(want, inside)
		}
		packed := gzipped(body)
		wantRefusal(t, answerOn(t, dial(t, g, request(inbox, packed[:len(packed)-4], "Content-Encoding: gzip"))), "could not be read")
	}
	rig.Check(t, g.Restart())
	var page struct {
		Messages []struct {
			Text   string
			Blocks []string `json:"soap_headers"`
		}
	}
	rig.Check(t, g.Call(http.MethodGet, inboxJSON+"/messages", nil, &page))
	if len(page.Messages) != len(want) {
		t.Fatalf("%d messages, want %d", len(page.Messages), len(want))
	}
	const inherited = ` xmlns:s="http://schemas.xmlsoap.org/soap/envelope/"`
	for i, m := range page.Messages {
		if m.Text != "<a"+inherited+want[i] || !slices.Equal(m.Blocks, []string{block[:4] + inherited + block[4:]}) {
			t.Errorf("message %d is %.200q with %q", i, m.Text, m.Blocks)
		}
	}
}

func TestAWholeNumberMayBeWrittenAsScriptsWriteIt(t *testing.T) {
	t.Parallel()
	g := rig.Serve(t, rig.Options{})
	send := func(priority string) rig.Answer {
		return rig.Must(g.Do(http.MethodPost, inboxJSON+"/messages", "", []byte("\uFEFF{\"priority\":\r\n"+priority+"}")))(t)
	}
	for _, priority := range []string{"6", "6.0", `"6"`, "0.6e1"} {
		send(priority)
	}
	for _, priority := range []string{"6.5", `"six"`, `"NaN"`, "1e99", "true"} {
		wantRefusal(t, send(priority), "priority", "wrong type")
	}
	if got := rig.Must(g.Browse("inbox", "JMSPriority = 6"))(t); len(got) != 4 {
		t.Errorf("%d of 4 have the priority", len(got))
	}
}

func TestAChunkedBodyOfAnySizeArrivesWhole(t *testing.T) {
	t.Parallel()
	g := rig.Serve(t, rig.Options{})
	for _, size := range []int{128<<10 + 1, 2 << 20, 2<<20 + 1, 10<<20 + 1, 10<<20 + 2} {
		body := strings.Repeat("0123456", size/7+1)[:size]
		answerOn(t, dial(t, g, fmt.Sprintf("POST %s/raw HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n", inboxJSON, size, body)))
		if got := rig.Must(g.Receive("inbox", rig.Take{}))(t); len(got) != 1 || got[0].Text+string(got[0].Bytes) != body {
			t.Errorf("a body of %d bytes did not arrive whole", size)
		}
	}
}

func TestCopiesAreAcknowledgedAndRefusalsForgotten(t *testing.T) {
	t.Parallel()
	g := rig.Serve(t, rig.Options{Config: "queues: {inbox: {capacity: 1}}"})
	first, second := soak.Item{Stream: "first"}, soak.Item{Stream: "second"}
	var copies sync.WaitGroup
	for range 50 {
		copies.Go(func() {
			if a, err := g.Do(http.MethodPost, inbox, "", soak.Reliable(first, false, time.Now().Add(time.Hour), first.Payload())); !soak.IsAck(a) {
				t.Errorf("a copy drew %d %s, %v", a.Status, a.Body, err)
			}
		})
	}
	copies.Wait()
	wantRefusal(t, post(t, &g.Client, "inbox", second, false), "MessageProcessingFailure", "is full")
	rig.Check(t, g.Ack("inbox", rig.Must(g.Receive("inbox", rig.Take{}))(t)...))
	wantAck(t, post(t, &g.Client, "inbox", first, false))
	rig.Check(t, g.Restart())
	wantAck(t, post(t, &g.Client, "inbox", first, false))
	wantAck(t, post(t, &g.Client, "inbox", second, false))
	if left := rig.Must(g.Browse("inbox", ""))(t); len(left) != 1 || !strings.Contains(left[0].Text, ">second 0") {
		t.Errorf("the queue holds %v", left)
	}
}

func TestALateAckCannotEndAnotherConsumersLease(t *testing.T) {
	t.Parallel()
	g := rig.Serve(t, rig.Options{Config: "queues: {inbox: {retry: {first: 1ms}}}"})
	rig.Must(g.Send("inbox", rig.Message{Text: "a"}))(t)
	late := rig.Must(g.Receive("inbox", rig.Take{Lease: "100ms"}))(t)
	current := rig.Must(g.Receive("inbox", rig.Take{Wait: "30s"}))(t)
	if refusal, ok := errors.AsType[*rig.StatusError](g.Ack("inbox", late...)); !ok || refusal.Status != http.StatusConflict {
		t.Fatalf("the late ack drew %v", refusal)
	}
	rig.Check(t, errors.Join(g.AwaitDepth("inbox", 1), g.Ack("inbox", current...), g.AwaitDepth("inbox", 0)))
}

func sendBatch(t *testing.T, g *rig.Gateway, queue string, messages []rig.Message) {
	rig.Check(t, g.Call(http.MethodPost, "/api/v1/queues/"+queue+"/batch", map[string]any{"messages": messages}, nil))
}

func TestASelectorFindsTheOneMessageBehindABacklog(t *testing.T) {
	t.Parallel()
	g := rig.Serve(t, rig.Options{})
	for range *backlog / 1000 {
		sendBatch(t, g, "inbox", slices.Repeat([]rig.Message{{Type: "hay"}}, 1000))
	}
	id := rig.Must(g.Send("inbox", rig.Message{Type: "needle"}))(t)
	if got := rig.Must(g.Receive("inbox", rig.Take{Selector: "JMSType = 'needle'", Max: 10}))(t); len(got) != 1 || got[0].ID != id {
		t.Errorf("got %v", got)
	}
}

func TestAPoisonMessageAndASlowServiceHoldUpNothingElse(t *testing.T) {
	t.Parallel()
	busy, finish := make(chan struct{}, 100), make(chan struct{})
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.URL.Path == "/slow" {
			busy <- struct{}{}
			<-finish
		} else if strings.Contains(string(body), "poison") {
			_, _ = io.WriteString(w, rig.Envelope("", "<s:Fault><faultcode>s:Server</faultcode><faultstring>no</faultstring></s:Fault>"))
		}
	}))
	defer service.Close()
	defer close(finish)
	g := rig.Serve(t, rig.Options{Config: fmt.Sprintf(`
queues: {inbox: {dispatch: {service: quick, reply_to: replies}, max_deliveries: 3, retry: {first: 10ms}}, replies: {}}
services: {quick: {soap: {url: %[1]q}}, slow: {soap: {url: "%[1]s/slow"}, concurrency: 8}}`, service.URL)})
	sendBatch(t, g, "inbox", slices.Repeat([]rig.Message{{Text: "<a/>", Properties: map[string]rig.Value{"CSCServiceName": rig.String("slow")}}}, 10))
	for range 8 {
		<-busy
	}
	rig.Check(t, g.Call(http.MethodGet, "/readyz", nil, nil))
	poison := soak.Item{Stream: "poison"}
	wantAck(t, post(t, &g.Client, "inbox", poison, false))
	sendBatch(t, g, "inbox", slices.Repeat([]rig.Message{{Text: "<a/>"}}, 99))
	rig.Check(t, errors.Join(g.AwaitDepth("replies", 99), g.AwaitDepth("dead", 1), g.AwaitDepth("inbox", 10)))
}
