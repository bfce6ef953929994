package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"wsrgate/conformance/rig"
)

// around writes each order between the same texts.
func around(before, after string) func() writer {
	return func() writer {
		return func(b []byte, _ int, order string) []byte { return join(b, before, order, after) }
	}
}

func reception(t *trial) {
	if t.serve(fmt.Sprintf("services: {up: {soap: {url: %q}}}", t.service())) {
		t.send("call, and get the answer", t.n, posting(t.g.Client, "/services/up", xmlType, http.StatusOK, "<done", around(envelopeStart+bodyStart, envelopeEnd)))
		t.holds("CSCGW1ACPT_RCVQ", 0)
	}
}

const processConfig = `
queues:
  orders: {dispatch: {service: thrice, reply_to: inbox}}
  loops: {dispatch: {service: loop, reply_to: inbox}}
  inbox: {}
services:
  up: {soap: {url: %q}}
  thrice:
    process:
      steps:
        - receive: order
        - invoke: {service: up, input: $order}
        - flow: [[{invoke: {service: up, input: $order}}], [{invoke: {service: up, input: $order, output: answer}}]]
        - reply: <placed for="{$order/customer}">{copy $answer}</placed>
  loop:
    process:
      steps:
        - receive: order
        - assign: {turn: "0"}
        - while:
            when: $turn < %d
            steps: [{invoke: {service: up, input: $order}}, {assign: {turn: $turn + 1}}]
        - reply: <turns>{$turn}</turns>
`

func process(t *trial) {
	turns := t.n / 5
	if !t.serve(fmt.Sprintf(processConfig, t.service(), turns)) {
		return
	}
	replied := func(want string) func() error {
		return func() error { return t.next(func(m rig.Message) bool { return strings.Contains(m.Text, want) }) }
	}
	t.time("the invokes of one instance's loop", turns, func() error {
		return errors.Join(exactly(1, form{}.to(t.g.Client, "loops")), t.g.AwaitDepth("inbox", 1))
	})
	t.do(replied(fmt.Sprintf(">%d</turns>", turns)))
	t.time("instances of three invokes", t.n, func() error {
		return errors.Join(exactly(t.n, form{}.to(t.g.Client, "orders")), t.g.AwaitDepth("inbox", t.n))
	})
	t.do(replied(`for="四次元太郎"><done`))
}

func topic(t *trial) {
	const subscriptions = 100
	config := "topics:\n  news:\n    subscriptions:\n"
	for i := range subscriptions {
		config += fmt.Sprintf("      s%d: {selector: \"JMSPriority < %d\"}\n", i, 5+i)
	}
	if !t.serve(config) {
		return
	}
	t.send("intake to 100 subscriptions with selectors", t.n, form{}.to(t.g.Client, "news"))
	for i := range subscriptions {
		t.holds(fmt.Sprint("s", i), t.n)
	}
}

func jsonAPI(t *trial) {
	if !t.serve(inboxOnly) {
		return
	}
	t.send("send one at a time", t.n, posting(t.g.Client, "/api/v1/queues/inbox/messages", "application/json", http.StatusCreated, `"id"`, func() writer {
		return func(b []byte, _ int, order string) []byte {
			b, _ = jsontext.AppendQuote(join(b, `{"text": `), order) // a failure would leave a request that is refused
			return join(b, "}")
		}
	}))
	t.time("send in batches of 1,000", t.n, func() error { return fill(t.g, "inbox", t.n, numbered) })
	t.holds("inbox", 2*t.n)
	t.time("browse all, past those that do not match", t.n, func() error {
		got, err := t.g.Browse("inbox", "n >= 0")
		if err == nil && (len(got) != t.n || got[t.n-1].Text != numbered(t.n-1).Text) {
			err = fmt.Errorf("got %d messages, or the last was altered", len(got))
		}
		return err
	})
	ones := max(t.n/25, 2)
	t.time("receive and acknowledge one at a time", ones, repeat(ones, func() error {
		return t.next(func(m rig.Message) bool { return m.Text != "" })
	}))
}

var receipt = regexp.MustCompile(`receipt="([^"]+)"`)

func soapAPI(t *trial) {
	if !t.serve(inboxOnly) {
		return
	}
	const path = "/services/Queues"
	operation := func(name string) (before, after string) {
		return envelopeStart + bodyStart + `<q:` + name + ` xmlns:q="urn:wsrgate:queues:1"><q:queue>inbox</q:queue>`, `</q:` + name + `>` + envelopeEnd
	}
	before, after := operation("send")
	t.send("send", t.n, posting(t.g.Client, path, xmlType, http.StatusOK, "<id>",
		around(before+`<q:message xmlns:m="urn:wsrgate:message:1"><m:Text><![CDATA[`, `]]></m:Text></q:message>`+after)))
	t.holds("inbox", t.n)
	t.time("receive and acknowledge, 100 at a time", t.n, func() error {
		ctx, cancel := context.WithTimeout(context.Background(), rig.Patience)
		defer cancel()
		c, err := connect(ctx, t.g.Client, path, xmlType)
		if err != nil {
			return err
		}
		return repeat((t.n+batchSize-1)/batchSize, func() error {
			before, after := operation("receive")
			if err := c.post(join(c.blank(), before, fmt.Sprint("<q:max>", batchSize, "</q:max>"), after), http.StatusOK, []byte("四次元太郎")); err != nil {
				return err
			}
			before, after = operation("acknowledge")
			request := join(c.blank(), before)
			for _, found := range receipt.FindAllSubmatch(c.answer, -1) {
				request = join(request, "<q:receipt>", string(found[1]), "</q:receipt>")
			}
			return c.post(join(request, after), http.StatusOK, nil)
		})()
	})
	t.holds("inbox", 0)
}
