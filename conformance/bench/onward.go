package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"time"

	"wsrgate/conformance/rig"
)

// transfer times one in-order transfer queue over a slow link, and checks the order at the far end.
func (b *bench) transfer() error {
	far, err := b.start(inboxOnly)
	if err != nil {
		return err
	}
	link, err := rig.NewProxy(far.Addr, rig.Faults{Delay: 10 * time.Millisecond})
	if err != nil {
		return err
	}
	defer link.Close()
	near, err := b.start(fmt.Sprintf("queues: {out: {transfer: {url: %q, qos: in_order}}}", link.URL+rig.ReceiverPath("inbox")))
	if err != nil {
		return err
	}
	text, sent := order(usualSize), 0
	err = b.compare(contender{"in order, over a round trip of 20 ms", func(length time.Duration) (float64, error) {
		n := int(length.Seconds() * 4000)
		elapsed, deferred, err := b.program("sending gateway", near).timed(func() error {
			err := fill(near, "out", n, func(i int) rig.Message { return rig.Message{Text: text, CorrelationID: strconv.Itoa(sent + i)} })
			return errors.Join(err, near.AwaitDepth("out", 0))
		})
		sent += n
		return float64(n) / (elapsed + deferred).Seconds(), err
	}})
	arrived, errBrowse := far.Browse("inbox", "")
	for i, m := range arrived {
		if m.CorrelationID != strconv.Itoa(i) || m.Text != text {
			return fmt.Errorf("message %s arrived in place %d, or was altered", m.CorrelationID, i)
		}
	}
	err = errors.Join(err, errBrowse)
	if err == nil && len(arrived) != sent {
		err = fmt.Errorf("%d of %d messages arrived", len(arrived), sent)
	}
	return err
}

const bridgeConfig = `
queues:
  orders: {dispatch: {service: up, reply_to: replies}}
  replies: {}
services:
  up: {soap: {url: %q}}
  down: {soap: {url: "http://%s/"}}
`

// service runs a SOAP service that answers at once, and returns its URL.
func (b *bench) service() string {
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if n, _ := io.Copy(io.Discard, r.Body); n < usualSize/2 {
			http.Error(w, "the order is missing", http.StatusBadRequest)
			return
		}
		w.Header().Set("Content-Type", "text/xml")
		_, _ = io.WriteString(w, `<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/"><s:Body><done/></s:Body></s:Envelope>`)
	}))
	b.atEnd(service.Close)
	return service.URL
}

// bridged returns a contender that loads a dispatched queue, and waits for every reply. Waiting messages are for a service that is down.
func (b *bench) bridged(name, service string, waiting int) (contender, error) {
	nobody, err := rig.FreeAddr()
	if err != nil {
		return contender{}, err
	}
	g, err := b.start(fmt.Sprintf(bridgeConfig, service, nobody))
	if err != nil {
		return contender{}, err
	}
	text := order(usualSize)
	err = fill(g, "orders", waiting, func(int) rig.Message {
		return rig.Message{Text: text, Properties: map[string]rig.Value{"CSCServiceName": rig.String("down")}}
	})
	return endpoint{
		program: b.program(name, g), send: form{}.to(g.Client, "orders").send, depth: depthOf(g, "replies"), onward: true,
		tidy: func() error { return errors.Join(holds(depthOf(g, "orders"), waiting), holds(depthOf(g, "dead"), 0)) },
	}.rate(usual), err
}

func (b *bench) bridge() error {
	c, err := b.bridged("accept, call, reply enqueued", b.service(), 0)
	if err != nil {
		return err
	}
	return b.compare(c)
}

func (b *bench) outage() error {
	service := b.service()
	alone, errAlone := b.bridged("a service alone on its queue", service, 0)
	beside, err := b.bridged(fmt.Sprintf("beside %d messages for one that is down", b.backlog/10), service, b.backlog/10)
	err = errors.Join(errAlone, err)
	if err != nil {
		return err
	}
	return b.compare(alone, beside)
}
