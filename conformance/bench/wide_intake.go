package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/text/encoding/japanese"

	"wsrgate/conformance/rig"
	"wsrgate/conformance/wire"
)

var inbox = rig.ReceiverPath("inbox")

func singletons(t *trial) {
	if t.serve(inboxOnly) {
		t.send("intake", t.n, form{singletons: true}.to(t.g.Client, "inbox"))
		t.holds("inbox", t.n)
	}
}

func openGroups(t *trial) {
	if !t.serve(inboxOnly) {
		return
	}
	each := max(t.n/usual.senders, 1)
	groups := each * usual.senders
	t.send("intake, twice round the open groups", 2*groups, form{groups: each}.to(t.g.Client, "inbox"))
	t.holds("inbox", 2*groups)
	t.get("list 50 groups", "groups?limit=50", `"destination"`, 50)
	t.get("look for gaps", "groups?gaps=true", `"destination"`, 0)
	t.restart("restart")
}

func callback(t *trial) {
	var mu sync.Mutex
	var total int
	acked := map[string]uint64{} // a sender's numbers are delivered in order, so each Ack is for a run from 0
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		envelope, err := wire.Read(r.Header.Get("Content-Type"), body)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		mu.Lock()
		defer mu.Unlock()
		for _, reply := range envelope.Replies {
			if known := acked[reply.Group]; reply.Fault == "" && reply.From <= known && reply.To >= known {
				total += int(reply.To + 1 - known)
				acked[reply.Group] = reply.To + 1
			}
		}
	}))
	t.atEnd(listener.Close)
	if !t.serve(fmt.Sprintf("%scallbacks: {allow: [%q]}", inboxOnly, listener.URL)) {
		return
	}
	f := form{pattern: `<r:Value>Callback</r:Value><r:ReplyTo><r:BareURI>` + listener.URL + `</r:BareURI></r:ReplyTo>`}
	t.time("intake, until every Ack has come", t.n, func() error {
		if err := exactly(t.n, posting(t.g.Client, inbox, xmlType, http.StatusAccepted, "", func() writer { return f.source().write })); err != nil {
			return err
		}
		return rig.Await("the callbacks", func() (bool, error) {
			mu.Lock()
			defer mu.Unlock()
			return total == t.n, nil
		})
	})
	t.holds("inbox", t.n)
}

func poll(t *trial) {
	if !t.serve(inboxOnly) {
		return
	}
	const every = 10
	n := max(t.n/(every*usual.senders), 1) * every * usual.senders // so that each sender ends on a poll
	t.send("intake, with a poll after every ten", n, func(ctx context.Context) (sender, error) {
		c, err := connect(ctx, t.g.Client, inbox, xmlType)
		s := form{pattern: `<r:Value>Poll</r:Value>`}.source()
		request := wire.SOAP11.Envelope(wire.PollBlock("", wire.Ref{Group: "mid:0." + s.id}), "")
		return func(n int, order string) error {
			if err := c.post(s.write(c.blank(), n, order), http.StatusAccepted, nil); err != nil || n%every < every-1 {
				return err
			}
			return c.post(join(c.blank(), request), http.StatusOK, append([]byte(`from="0" `), s.ack...))
		}, err
	})
	t.holds("inbox", n)
}

func wsrm(t *trial) {
	if t.serve(inboxOnly) {
		t.send("intake by WS-ReliableMessaging", t.n, sequences(t.g.Client, inbox))
		t.holds("inbox", t.n)
	}
}

// shiftJIS sends n short messages, and then a few of n lines.
func shiftJIS(t *trial) {
	if !t.serve("queues: {inbox: {}, short: {}}") {
		return
	}
	const contentType, few = "text/xml; charset=Shift_JIS", 5
	encoded := func(lines int) (text string, dial func(queue string) dialer) {
		var b strings.Builder
		for range lines {
			b.WriteString("<行><品名>宇治の新茶、ｷﾞﾌﾄ包装（能登の塩を添えて）</品名><番号>" + rand.Text() + "</番号></行>")
		}
		text = b.String() + "</注文>" // the start tag gains a declaration
		body, err := japanese.ShiftJIS.NewEncoder().String("<注文>" + text)
		t.do(func() error { return err })
		return text, func(queue string) dialer { // the charset in Content-Type outranks the declaration
			return form{contentType: contentType}.to(t.g.Client, queue).with(body)
		}
	}
	_, short := encoded(12)
	t.send("intake, 1.7 kB", t.n, short("short"))
	t.holds("short", t.n)
	text, long := encoded(t.n)
	t.time("intake, the lines of five long messages", few*t.n, func() error { return exactly(few, long("inbox")) })
	t.do(repeat(few, func() error { return t.next(func(m rig.Message) bool { return strings.HasSuffix(m.Text, `">`+text) }) }))
}

// with sends the same payload in place of each order.
func (dial dialer) with(payload string) dialer {
	return func(ctx context.Context) (sender, error) {
		send, err := dial(ctx)
		return func(n int, _ string) error { return send(n, payload) }, err
	}
}

// attachments are of n kB.
func attachments(t *trial) {
	if !t.serve(inboxOnly) {
		return
	}
	const count = 16
	content := make([]byte, 1000*t.n)
	_, _ = rand.Read(content)
	f := form{
		contentType: `multipart/related; type="text/xml"; boundary=part-boundary`,
		before:      "--part-boundary\r\nContent-Type: text/xml; charset=utf-8\r\n\r\n",
		after:       "\r\n--part-boundary\r\nContent-Type: application/pdf\r\nContent-ID: <scan>\r\n\r\n" + string(content) + "\r\n--part-boundary--\r\n",
	}
	t.time("intake, kB, 4 senders", count*t.n, func() error {
		_, err := load{senders: 4, size: usualSize, messages: count}.run(f.to(t.g.Client, "inbox"), rig.Patience)
		return err
	})
	t.holds("inbox", count)
	t.time("receive as JSON and acknowledge, kB", count*t.n, repeat(count, func() error {
		return t.next(func(m rig.Message) bool {
			return len(m.Attachments) == 1 && bytes.Equal(m.Attachments[0].Bytes, content)
		})
	}))
}

func overTLS(t *trial) {
	if !t.serve(inboxOnly) {
		return
	}
	t.do(func() error {
		lender := httptest.NewTLSServer(nil) // of its certificate for loopback, and of a client that trusts it
		lender.Close()
		http.DefaultTransport.(*http.Transport).TLSClientConfig = lender.Client().Transport.(*http.Transport).TLSClientConfig
		key, errKey := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
		file := filepath.Join(t.dir, "server.pem")
		errFile := os.WriteFile(file, append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}),
			pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...), 0o600)
		users, err := t.users()
		t.g.Config += fmt.Sprintf("tls: {cert: %q, key: %[1]q}\n%s", file, users)
		t.g.Client = rig.Client{URL: "https://" + t.g.Addr, User: user, Password: password}
		return errors.Join(errKey, errFile, err, t.g.Restart())
	})
	dial := form{singletons: true}.to(t.g.Client, "inbox")
	t.send("intake with Basic authentication", t.n, form{}.to(t.g.Client, "inbox"))
	connections := max(t.n/100, 2)
	t.time("a new connection for each message, one sender", connections, repeat(connections, func() error {
		_, err := load{senders: 1, size: usualSize, messages: 1}.run(dial, rig.Patience)
		return err
	}))
	t.holds("inbox", t.n+connections)
}
