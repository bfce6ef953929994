package conformance

import (
	"fmt"
	"strings"

	"wsrgate/conformance/wire"
)

// The queues of a gateway that the bridge cases start.
const (
	reception = "CSCGW1ACPT_RCVQ"
	replies   = "replies"
)

// A row is one kind of call target in Table 5-22.
type row struct {
	name, title string
	// config follows the gateway's queues: any more of them, then a service orders that leads to the backend at %[1]q.
	config string
	cells  []cell
	// fail arranges the other error, once the backend has begun to fault. It returns a text that must be logged.
	fail func(bridge) string
}

// A cell gives the JMS_WSRGATE_Outcome of the reply that an outcome must cause, or none for no reply.
type cell struct {
	outcome outcome
	reply   string
}

const (
	soapService    = "services: {orders: {soap: {url: %[1]q}}}"
	processService = `services:
  backend: {soap: {url: %[1]q}}
  orders: {process: {steps: [{receive: order}, {invoke: {service: backend, input: $order, output: answer}}, {reply: $answer}]}}`
	queueService = "  onward: {capacity: 1, transfer: {url: %[1]q, qos: exactly_once}}\nservices: {orders: {queue: {name: onward}}}"
)

func table522() []row {
	replying := []cell{{response, "response"}, {noResponse, "empty"}, {userException, "fault"}, {otherError, ""}}
	backendFaults := func(bridge) string { return backendError }
	return []row{
		{"sync", "A synchronous service", soapService, replying, backendFaults},
		{"async", "An asynchronous service", queueService, []cell{{response, ""}, {noResponse, ""}, {otherError, ""}}, func(b bridge) string {
			b.gw.submitMarked("onward", 1) // never acknowledged, so the adapter's queue stays full
			return "onward"
		}},
		{"process", "A business process", processService, replying, backendFaults},
	}
}

func bridgeCases() []Case {
	var checks []check
	for _, r := range table522() {
		for _, c := range r.cells {
			checks = append(checks, check{r.name + "-" + string(c.outcome), Contract, nil, r.title + c.requirement(), func(t *probe) { c.run(t, r) }})
		}
	}
	return topic("bridge", ownGateway, append(checks,
		check{"missing-reply-queue", Contract, nil, "A ReplyTo queue that does not exist is an error, found before the service is called.", func(t *probe) {
			b := t.bridge(soapService, "max_deliveries: 2", "{}", response)
			m := b.request("nowhere")
			b.buried(m)
			b.calls(0)
			b.gw.logs("nowhere")
		}},
		check{"no-reply-to", Contract, nil, "With no ReplyTo queue named, the response is dropped and KDEC00031-W is logged.", func(t *probe) {
			b := t.bridge(soapService, unlimited, "{}", response)
			b.request("")
			b.finished(0)
			b.calls(1)
			b.gw.logs("KDEC00031-W")
		}},
		check{"rollback-call-fails", Contract, nil, "Figure 5-34, 1: a failed call puts the request back, and the retry is replied to once.", func(t *probe) {
			b := t.bridge(soapService, unlimited, "{}", otherError)
			m := b.request(replies)
			b.rolledBack(2)
			b.backend.set(response)
			b.replied(m, "response")
		}},
		check{"rollback-adapter-stopped", Contract, nil, "Figure 5-34, 2: while the adapter is stopped the request stays in its queue, and is then replied to once.", func(t *probe) {
			b := t.bridge(soapService, "max_deliveries: 2", "{}", response)
			b.gw.request("/services/orders/stop", struct{}{}, nil)
			m := b.request(replies)
			t.waitGrace()
			b.rolledBack(0)
			b.calls(0)
			b.gw.request("/services/orders/start", struct{}{}, nil)
			b.replied(m, "response")
		}},
		check{"rollback-reply-refused", Contract, nil, "Figure 5-34, 3: while the ReplyTo queue is full the request stays in its queue uncalled, and is then replied to once.", func(t *probe) {
			b := t.bridge(soapService, "max_deliveries: 2", "{capacity: 1}", response)
			b.gw.submitMarked(replies, 1)
			m := b.request(replies)
			t.waitGrace()
			b.gw.holds(reception, 1)
			b.gw.holds(replies, 1)
			b.calls(0)
			b.gw.take(replies)
			b.replied(m, "response")
			b.calls(1)
		}},
		check{"reply-queue-fills", Contract, nil, "A ReplyTo queue that fills during the call loses no response, and the service is not called again.", func(t *probe) {
			b := t.bridge(soapService, unlimited, "{capacity: 1}", response)
			release := b.backend.hold()
			m := b.request(replies)
			b.called(1)
			b.gw.submitMarked(replies, 1)
			release()
			b.finished(2)
			b.gw.take(replies)
			b.replied(m, "response")
			b.calls(1)
		}},
		check{"outage", Contract, nil, "While the service gives no answer the request waits, beyond max_deliveries, and is then replied to once.", func(t *probe) {
			b := t.bridge(soapService, "max_deliveries: 2", "{}", down)
			m := b.request(replies)
			b.rolledBack(3)
			b.backend.set(response)
			b.replied(m, "response")
		}},
		check{"dead-after-max-deliveries", Contract, nil, "A request that always fails goes to the dead queue after max_deliveries calls.", func(t *probe) {
			b := t.bridge(soapService, "max_deliveries: 3", "{}", otherError)
			b.buried(b.request(replies))
			b.calls(3)
		}},
		check{"reply-by-transfer", Contract, nil, "Figure 5-32: a ReplyTo queue may be a transfer queue, and a duplicate request causes no second reply.", func(t *probe) {
			p := t.play(ackAll)
			b := t.bridge(soapService, unlimited, fmt.Sprintf("{transfer: {url: %q, qos: in_order}}", t.serve("receiver", p)), response)
			m := b.request(replies)
			p.seen(1)
			t.deliver(m)
			b.finished(0)
			b.calls(1)
			r := t.audited(p)
			reply := r.messages[0].latest()
			header := wire.Child(reply.Header, messageNamespace, "Message")
			if len(r.messages) != 1 || !strings.Contains(reply.Payload(), answerTo(marker(m.Body))) || header == nil || header.SelectAttrValue("correlationId", "") != t.token {
				t.failf("one reply with the response and the request's correlation id", "%d, the first being %s", len(r.messages), reply.body)
			}
		}},
	)...)
}

func (c cell) requirement() string {
	cause := map[outcome]string{
		response: "'s response", noResponse: "'s lack of a response", userException: "'s user-defined exception", otherError: "'s other error",
	}[c.outcome]
	switch {
	case c.outcome == otherError:
		return cause + " gives no reply, is logged and rolls back."
	case c.reply == "":
		return cause + " gives no reply."
	case c.reply == "empty":
		return cause + " gives a reply without payload."
	}
	return cause + " gives a reply with that payload."
}

func (c cell) run(t *probe, r row) {
	b := t.bridge(r.config, unlimited, "{}", c.outcome)
	if c.outcome == otherError {
		logged := r.fail(b)
		b.request(replies)
		b.gw.logs(logged)
		t.waitGrace()
		b.rolledBack(1)
		return
	}
	m := b.request(replies)
	if c.reply == "" {
		b.called(1)
		t.waitGrace()
		b.finished(0)
	} else {
		b.replied(m, c.reply)
	}
	b.calls(1)
	if got := b.backend.called()[0]; marker(string(got.body)) != marker(m.Body) {
		t.failf("the request's payload at the service", "%s", got.body)
	}
}

const unlimited = "max_deliveries: 0"

// A bridge is a gateway with its standard reception, a reply queue and a service.
type bridge struct {
	t       *probe
	gw      api
	backend *backend
}

func (t *probe) bridge(config, receptionSettings, replyQueue string, o outcome) bridge {
	b := bridge{t: t, backend: &backend{t: t, outcome: o}}
	b.gw = t.start(fmt.Sprintf("queues:\n  %s: {%s, %s}\n  %s: %s\n%s",
		reception, receptionSettings, quickRetry, replies, replyQueue, fmt.Sprintf(config, t.serve("service", b.backend))))
	t.target.url = b.gw.base + "/uCosminexusRM/services/HRMReceiver/" + reception
	return b
}

// request sends a request for the service orders to the reception, as a requester's transfer queue would.
func (b bridge) request(replyQueue string) wire.Message {
	if replyQueue != "" {
		replyQueue = `<m:Property name="CSCReplyToQueueName">` + replyQueue + `</m:Property>`
	}
	m := b.t.group(wire.InOrder).at(0)
	m.Header = fmt.Sprintf(`<m:Message xmlns:m="%s" correlationId="%s" type="order"><m:Property name="CSCServiceName">orders</m:Property>%s`+
		`<m:Property name="CSCCorrelationID">client-1</m:Property><m:Property name="branch" type="int">5</m:Property></m:Message>`,
		messageNamespace, b.t.token, replyQueue)
	b.t.deliver(m)
	return m
}

// called waits for n calls.
func (b bridge) called(n int) {
	b.t.await(fmt.Sprint(n, " or more calls to the service"), func() bool { return len(b.backend.called()) >= n })
}

func (b bridge) calls(n int) {
	if got := len(b.backend.called()); got != n {
		b.t.failf(fmt.Sprint(n, " calls to the service"), "%d", got)
	}
}

// finished requires that the request is gone, not dead, and has left n replies.
func (b bridge) finished(n int) {
	b.gw.awaitDepth(reception, 0)
	b.gw.awaitDepth(replies, n)
	b.gw.holds(dead, 0)
}

// rolledBack waits for n calls, and requires that the request is still there and has no reply.
func (b bridge) rolledBack(n int) {
	b.called(n)
	b.gw.holds(reception, 1)
	b.gw.holds(replies, 0)
	b.gw.holds(dead, 0)
}

func (b bridge) buried(m wire.Message) {
	got := b.gw.only(dead)
	if marker(got.Text) != marker(m.Body) || got.property("JMS_WSRGATE_DeadReason") == "" || got.property("JMS_WSRGATE_OriginalQueue") != reception {
		b.t.failf("the request in the dead queue, with a reason and its original queue", "%v", got)
	}
	b.gw.holds(reception, 0)
	b.gw.holds(replies, 0)
}

// replied requires exactly one reply, of this kind, and that every call for it had the same idempotency key.
func (b bridge) replied(m wire.Message, kind string) {
	t := b.t
	b.finished(1)
	reply := b.gw.only(replies)
	content := reply.Text + string(reply.Bytes)
	switch {
	case reply.property("JMS_WSRGATE_Outcome") != kind:
		t.failf("a reply with JMS_WSRGATE_Outcome "+kind, "%v", reply)
	case kind == "empty" && content != "":
		t.failf("a reply without payload", "%v", reply)
	case kind != "empty" && !strings.Contains(content, answerTo(marker(m.Body))):
		t.failf("a reply that holds the service's answer", "%v", reply)
	case reply.CorrelationID != t.token || reply.Type != "order" || reply.property("CSCServiceName") != "orders" ||
		reply.property("CSCCorrelationID") != "client-1" || reply.property("branch") != "5":
		t.failf("a reply that inherits the request's correlation ids, type, service name and own properties", "%v", reply)
	}
	calls := b.backend.called()
	for _, c := range calls {
		if key, first := c.header.Get("Idempotency-Key"), calls[0].header.Get("Idempotency-Key"); key == "" || key != first {
			t.failf("the same Idempotency-Key on every call", "%q, then %q", first, key)
		}
	}
}
