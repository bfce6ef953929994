package cli

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"wsrgate/gateway"
	"wsrgate/gateway/config"
	"wsrgate/store/message"
)

type demoCmd struct{}

const demoConfig = `
listen: 127.0.0.1:0
queues:
  inbox: {}
  replies: {}
  orders:
    dispatch: {service: orders, reply_to: replies}
    max_deliveries: 3
    retry: {first: 20ms, max: 100ms}
services:
  orders:
    soap: {url: %q}
`

func (demoCmd) Run(out io.Writer) (err error) {
	dir, err := os.MkdirTemp("", "wsrgate-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	orders := httptest.NewServer(http.HandlerFunc(orderService))
	defer orders.Close()
	c, err := config.Parse(filepath.Join(dir, "demo.yaml"), fmt.Appendf(nil, demoConfig, orders.URL))
	if err != nil {
		return err
	}
	g, err := gateway.Start(c, zap.NewNop())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, g.Close()) }()

	d := &demo{out: out, url: g.URL(), deadline: time.Now().Add(time.Minute)}
	d.printf("A gateway is running at %s, and an order service at %s.\n", d.url, orders.URL)
	d.reliability()
	d.bridge()
	d.printf("\nEvery answer and queue above was read back from the gateway. Next: wsrgate serve\n")
	return d.err
}

func (d *demo) reliability() {
	d.printf("\nReliable messages, in one ordered group, to the queue \"inbox\"\n")
	for _, step := range []struct {
		what   string
		number uint64
		inbox  []string
	}{
		{"#0 is stored, then acknowledged", 0, []string{"first"}},
		{"#0 again is dropped as a duplicate", 0, []string{"first"}},
		{"#2 is early, and is held", 2, []string{"first"}},
		{"#1 fills the gap, and releases #2", 1, []string{"first", "second", "third"}},
	} {
		answer := d.post("inbox", step.number, "<note>"+[]string{"first", "second", "third"}[step.number]+"</note>")
		var inbox []string
		for _, m := range d.await("inbox", len(step.inbox)) {
			inbox = append(inbox, textOf(m))
		}
		d.printf("  %-38s %-20s inbox: %s\n", step.what, answer, strings.Join(inbox, ", "))
		d.expect(slices.Equal(inbox, step.inbox), "the inbox holds %q, not %q", inbox, step.inbox)
	}
}

func (d *demo) bridge() {
	d.printf("\nRequests through the queue \"orders\" to the service, and its answers on \"replies\"\n")
	for i, step := range []struct{ what, request, outcome string }{
		{"an order gets a response", "<order>pencil</order>", "response"},
		{"a cancellation gets none", "<cancel>pencil</cancel>", "empty"},
		{"an order gets a business fault", "<order>moon</order>", "fault"},
	} {
		answer := d.post("orders", uint64(i), step.request)
		replies := d.await("replies", i+1)
		if d.err == nil {
			outcome := replies[i].Properties.Get(message.PropOutcome).String()
			d.printf("  %-38s %-20s reply: %s\n", step.what, answer, strings.TrimSpace(outcome+" "+quoted(textOf(replies[i]))))
			d.expect(outcome == step.outcome, "the reply's outcome is %q, not %q", outcome, step.outcome)
		}
	}
	answer := d.post("orders", 3, "<order/>")
	dead := d.await("dead", 1)
	if d.err == nil {
		d.printf("  %-38s %-20s dead: %s\n", "a poison order crashes the service", answer, dead[0].Properties.Get(message.PropDeadReason))
		d.printf("    %s\n", dead[0].Properties.Get(message.PropDeadDetail))
	}
	d.await("orders", 0)
	d.await("replies", 3)
}

func quoted(text string) string {
	if text == "" {
		return ""
	}
	return fmt.Sprintf("%q", text)
}
