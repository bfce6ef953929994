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
	defer far.Kill()
	link, err := rig.NewProxy(far.Addr, rig.Faults{Delay: 10 * time.Millisecond})
	if err != nil {
		return err
	}
	defer link.Close()
	near, err := b.start(fmt.Sprintf("queues: {out: {transfer: {url: %q, qos: in_order}}}", link.URL+rig.ReceiverPath("inbox")))
	if err != nil {
		return err
	}
	defer near.Kill()
	text, sent := order(usualSize), 0
	err = b.compare(contender{"in order, over a round trip of 20 ms", func(length time.Duration) (float64, error) {
		n, start := int(length.Seconds()*4000), time.Now()
		err := fill(near, "out", n, func(i int) rig.Message { return rig.Message{Text: text, CorrelationID: strconv.Itoa(sent + i)} })
		sent += n
		err = errors.Join(err, near.AwaitDepth("out", 0))
		return float64(n) / time.Since(start).Seconds(), err
	}})
	arrived, errBrowse := far.Browse("inbox", "")
	for i, m := range arrived {
		if m.CorrelationID != strconv.Itoa(i) || m.Text != text {
			return fmt.Errorf("message %s arrived in place %d, or was altered", m.CorrelationID, i)
		}
	}
	if err = errors.Join(err, errBrowse); err == nil && len(arrived) != sent {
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

// bridged returns a contender that loads a dispatched queue, and waits for every reply. Waiting messages are for a service that is down.
func (b *bench) bridged(name string, waiting int) (c contender, stop func(), err error) {
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Type", "text/xml")
		_, _ = io.WriteString(w, `<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/"><s:Body><done/></s:Body></s:Envelope>`)
	}))
	nobody, err := rig.FreeAddr()
	if err != nil {
		return c, service.Close, err
	}
	g, err := b.start(fmt.Sprintf(bridgeConfig, service.URL, nobody))
	if err != nil {
		return c, service.Close, err
	}
	text := order(usualSize)
	err = fill(g, "orders", waiting, func(int) rig.Message {
		return rig.Message{Text: text, Properties: map[string]rig.Value{"CSCServiceName": rig.String("down")}}
	})
	l, replies := usual, 0
	l.client, l.path = g.Client, rig.ReceiverPath("orders")
	return contender{name, func(length time.Duration) (float64, error) {
		start := time.Now()
		acked, _, err := l.run(length / 2)
		replies += acked
		err = errors.Join(err, g.AwaitDepth("replies", replies))
		rate := float64(acked) / time.Since(start).Seconds()
		return rate, errors.Join(err, g.AwaitDepth("orders", waiting), g.AwaitDepth("dead", 0), settle(g))
	}}, func() { g.Kill(); service.Close() }, err
}

func (b *bench) bridge() error {
	c, stop, err := b.bridged("accept, call, reply enqueued", 0)
	defer stop()
	if err != nil {
		return err
	}
	return b.compare(c)
}

func (b *bench) outage() error {
	alone, stopAlone, errAlone := b.bridged("a service alone on its queue", 0)
	defer stopAlone()
	beside, stopBeside, err := b.bridged(fmt.Sprintf("beside %d messages for one that is down", b.backlog/10), b.backlog/10)
	defer stopBeside()
	if err = errors.Join(errAlone, err); err != nil {
		return err
	}
	return b.compare(alone, beside)
}
