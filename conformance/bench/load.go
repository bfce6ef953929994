package main

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	mathrand "math/rand/v2"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"wsrgate/conformance/rig"
)

// A load is senders that each post reliable messages on one connection, one after another.
// It writes HTTP by hand, to leave the cores to what is being measured.
type load struct {
	client  rig.Client
	path    string
	senders int
	size    int // of an envelope, roughly
	// singletons gives each message a group of its own; otherwise each sender has one.
	singletons bool
	// unanswered is for the bare handler, which gives no Ack.
	unanswered bool
}

// payloads is how many different orders a sender cycles through, so that the store cannot compress them to nothing.
const payloads = 16

func order(size int) string {
	var b strings.Builder
	b.WriteString(`<o:order xmlns:o="urn:example:orders"><o:customer>四次元太郎</o:customer>`)
	for line := 1; b.Len() < size-600; line++ {
		fmt.Fprintf(&b, `<o:line n="%d"><o:sku>%s</o:sku><o:quantity>%d</o:quantity><o:price currency="JPY">%d</o:price></o:line>`,
			line, rand.Text()[:12], mathrand.IntN(100), mathrand.IntN(100_000))
	}
	return b.String() + "</o:order>"
}

// run returns how many messages were acknowledged, and how many a second. Anything but an Ack is an error.
func (l load) run(length time.Duration) (acked int, rate float64, err error) {
	orders := make([]string, payloads*l.senders)
	for i := range orders {
		orders[i] = order(l.size)
	}
	var total atomic.Int64
	var senders sync.WaitGroup
	failures := make([]error, l.senders)
	start := time.Now()
	for i := range l.senders {
		senders.Go(func() { failures[i] = l.send(orders[i*payloads:][:payloads], start.Add(length), &total) })
	}
	senders.Wait()
	return int(total.Load()), float64(total.Load()) / time.Since(start).Seconds(), errors.Join(failures...)
}

func (l load) send(orders []string, until time.Time, total *atomic.Int64) error {
	host := strings.TrimPrefix(l.client.URL, "http://")
	conn, err := net.Dial("tcp", host)
	if err != nil {
		return err
	}
	defer conn.Close()
	_ = conn.SetDeadline(until.Add(rig.Patience))
	head := "POST " + l.path + " HTTP/1.1\r\nHost: " + host + "\r\nContent-Type: text/xml; charset=utf-8\r\nSOAPAction: \"\"\r\n"
	if l.client.User != "" {
		head += "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(l.client.User+":"+l.client.Password)) + "\r\n"
	}
	expiry, group := time.Now().Add(time.Hour).UTC().Format(time.RFC3339), rand.Text()
	responses := bufio.NewReader(conn)
	var envelope, request, ack []byte
	var answer bytes.Buffer
	for n := 0; time.Now().Before(until); n++ {
		envelope = append(envelope[:0], `<?xml version="1.0" encoding="UTF-8"?><s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/"><s:Header>`+
			`<r:Request xmlns:r="http://docs.oasis-open.org/wsrm/2004/06/ws-reliability-1.1.xsd" s:mustUnderstand="1">`...)
		if l.singletons {
			ack = fmt.Appendf(ack[:0], `groupId="mid:%x.%s@bench.example"/>`, mathrand.Uint64(), group)
			envelope = append(append(envelope, "<r:MessageId "...), ack...)
		} else {
			ack = fmt.Appendf(ack[:0], `to="%d"/>`, n)
			envelope = fmt.Appendf(envelope, `<r:MessageId groupId="mid:%s@bench.example"><r:SequenceNum number="%d" groupExpiryTime="%s"/></r:MessageId>`, group, n, expiry)
		}
		envelope = fmt.Appendf(envelope, `<r:ExpiryTime>%s</r:ExpiryTime><r:ReplyPattern><r:Value>Response</r:Value></r:ReplyPattern>`+
			`<r:AckRequested/><r:DuplicateElimination/></r:Request></s:Header><s:Body>%s</s:Body></s:Envelope>`, expiry, orders[n%len(orders)])
		request = append(fmt.Appendf(request[:0], "%sContent-Length: %d\r\n\r\n", head, len(envelope)), envelope...)
		if _, err := conn.Write(request); err != nil {
			return err
		}
		resp, err := http.ReadResponse(responses, nil)
		if err != nil {
			return err
		}
		answer.Reset()
		if _, err = io.Copy(&answer, resp.Body); errors.Join(err, resp.Body.Close()) != nil {
			return err
		}
		// A reply with a fault would have that attribute before the end of its tag.
		if resp.StatusCode != http.StatusOK || !l.unanswered && !bytes.Contains(answer.Bytes(), ack) {
			return fmt.Errorf("message %d was not acknowledged: HTTP %d %s", n, resp.StatusCode, answer.Bytes())
		}
		total.Add(1)
	}
	return nil
}

// into returns a contender that loads a queue, and checks that it grew by exactly what was acknowledged.
func (l load) into(name string, g *rig.Gateway) contender {
	const queue = "inbox"
	l.client, l.path = g.Client, rig.ReceiverPath(queue)
	return contender{name, func(length time.Duration) (float64, error) {
		before, errBefore := g.Depth(queue)
		acked, rate, err := l.run(length)
		after, errAfter := g.Depth(queue)
		if err = errors.Join(errBefore, err, errAfter); err == nil && after-before != acked {
			err = fmt.Errorf("%d messages were acknowledged, but the queue grew by %d", acked, after-before)
		}
		return rate, errors.Join(err, settle(g))
	}}
}

// fill puts n copies of a message in a queue, by the JSON API.
func fill(g *rig.Gateway, queue string, n int, message func(i int) rig.Message) error {
	for sent := 0; sent < n; {
		var batch struct {
			Messages []rig.Message `json:"messages"`
		}
		for ; sent < n && len(batch.Messages) < 1000; sent++ {
			batch.Messages = append(batch.Messages, message(sent))
		}
		if err := g.Call(http.MethodPost, "/api/v1/queues/"+queue+"/batch", batch, nil); err != nil {
			return err
		}
	}
	return nil
}
