//go:build interop

package interop

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"wsrgate/conformance/rig"
)

// TestAProcessIsKilledInEveryInvoke cuts off the first call of each step with kill -9.
func TestAProcessIsKilledInEveryInvoke(t *testing.T) {
	keys, verdicts := make(chan string), make(chan bool)
	backend := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		select {
		case keys <- r.Header.Get("Idempotency-Key"):
			if <-verdicts {
				w.Header().Set("Content-Type", "text/plain")
				fmt.Fprintf(w, "%s+", body)
			}
		case <-r.Context().Done():
		}
	}))
	t.Cleanup(backend.Close)
	g := rig.Serve(t, rig.Options{Config: fmt.Sprintf(`
queues: {in: {dispatch: {service: three, reply_to: replies}}, replies: {}}
services:
  add: {http: {url: %q}}
  three:
    process:
      steps:
        - receive: x
        - invoke: {service: add, input: $x, output: x}
        - invoke: {service: add, input: $x, output: x}
        - invoke: {service: add, input: $x, output: x}
        - reply: $x`, backend.URL)})
	rig.Must(g.Send("in", rig.Message{Text: "0"}))(t)
	next := func() (key string) {
		rig.Check(t, rig.Await("a call", func() (bool, error) {
			select {
			case key = <-keys:
			default:
			}
			return key != "", nil
		}))
		return key
	}
	var seen []string
	for range 3 {
		cutOff := next()
		g.Kill()
		verdicts <- false
		rig.Check(t, g.Restart())
		again := next()
		verdicts <- true
		if again != cutOff || slices.Contains(seen, cutOff) {
			t.Fatalf("after %q, the call %q was cut off and %q came next", seen, cutOff, again)
		}
		seen = append(seen, cutOff)
	}
	rig.Check(t, g.AwaitDepth("in", 0))
	rig.Check(t, g.Restart())
	if replies := rig.Must(g.Browse("replies", ""))(t); len(replies) != 1 || replies[0].Text != "0+++" {
		t.Errorf("the replies are %+v", replies)
	}
}

func TestAPlainCallIsNotRepeatedAfterAKill(t *testing.T) {
	calls := make(chan struct{}, 2)
	backend := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		calls <- struct{}{}
		<-r.Context().Done()
	}))
	t.Cleanup(backend.Close)
	g := rig.Serve(t, rig.Options{Config: fmt.Sprintf("services: {s: {soap: {url: %q}}}", backend.URL)})
	go func() { _, _ = g.Do(http.MethodPost, "/services/s", "text/xml", []byte(rig.Envelope("", "<x/>"))) }() // the kill ends it
	rig.Check(t, rig.Await("the call", func() (bool, error) { return len(calls) > 0, nil }))
	rig.Check(t, g.Restart())
	rig.Check(t, g.AwaitDepth("CSCGW1ACPT_RCVQ", 0))
	if dead := rig.Must(g.Depth("dead"))(t); len(calls) != 1 || dead != 0 {
		t.Errorf("%d calls, and %d dead", len(calls), dead)
	}
}
