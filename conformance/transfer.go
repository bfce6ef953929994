package conformance

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"slices"

	"wsrgate/conformance/wire"
)

// The queues of a gateway that the transfer cases start.
const (
	outbox = "outbox"
	dead   = "dead"
)

const quickRetry = "retry: {first: 50ms, max: 200ms}"

// transferCases test wsrgate as a sender. They know what was submitted and can see the sender's queues, which the
// sender cases cannot.
func transferCases() []Case {
	return topic("transfer", ownGateway, append(scriptedChecks(),
		check{"submission-order", Recalled, []int{18, 29}, "Numbers follow the order of submission, and a window of messages is in flight.", func(t *probe) {
			gw, p := t.transfer("qos: in_order, window: 4", withholdAll)
			markers := gw.submitMarked(outbox, 6)
			p.seen(4)
			t.waitGrace()
			if n := len(p.recording().messages); n != 4 {
				t.failf("4 messages in flight", "%d", n)
			}
			gw.holds(outbox, 6)
			p.follow(ackAll)
			gw.awaitDepth(outbox, 0)
			for _, s := range t.audited(p).messages {
				if slices.Index(markers, s.marker()) != int(s.Number) {
					t.failf(fmt.Sprintf("the numbers 0 to 5 for %q", markers), "number %d for %q", s.Number, s.marker())
				}
			}
		}},
		check{"ack-range", Recalled, []int{30}, "An Ack range settles both its ends and all between, and nothing else.",
			settles([]uint64{0, 4}, func(g string) []wire.Reply {
				return []wire.Reply{{Group: g, Numbered: true, Range: wire.Range{From: 1, To: 3}}}
			})},
		check{"mixed-response", Schema, []int{15}, "A Response that mixes kinds of reply and repeats a group is processed in full.",
			settles([]uint64{1, 3}, func(g string) []wire.Reply {
				ack := func(n uint64) wire.Reply { return wire.ID{Group: g, Numbered: true, Number: n}.Reply("") }
				return []wire.Reply{ack(2), {Group: "mid:stranger@conformance.invalid"}, ack(4), ack(0)}
			})},
		check{"never-acked", EbMS, []int{33, 34, 87}, "A message that expires unacknowledged is reported as dead and perhaps delivered, and closes its ordered group.", func(t *probe) {
			gw, p := t.transfer(fmt.Sprintf("qos: in_order, expiry: %v", t.span), withholdAll)
			t.deadLetters(gw, p, "true")
		}},
		check{"lasting-fault", Recalled, []int{32, 87}, "A lasting fault is reported in the dead queue, and closes an ordered group.", func(t *probe) {
			gw, p := t.transfer("qos: in_order", func(_ *recording, s *trackedMessage) reaction { return react(s.ID, wire.InvalidMessageParameters) })
			t.deadLetters(gw, p, "false")
		}},
		check{"rollover", Contract, []int{17, 27}, "A group is replaced before it expires, and order holds across the change.", rollover},
		check{"forged-ack", Contract, nil, "An Ack counts only from the group's peer, and only for numbers already sent.", forgedAck},
		check{"piggyback", EbMS, []int{37}, "A message and the Ack that rides on it both count, the Ack only if the user is the queue's peer.", piggyback},
		check{"attachment-form", Contract, nil, "The attachment form is an empty Body and one binary part with the message's bytes and type.", func(t *probe) {
			gw, p := t.transfer("qos: in_order, form: attachment", ackAll)
			want := queuedMessage{Bytes: []byte("\x00\xff\r\n--\r\n"), ContentType: "application/x-probe"}
			gw.submit(outbox, want)
			gw.awaitDepth(outbox, 0)
			a := t.audited(p).messages[0].latest()
			if len(a.Body.ChildElements()) > 0 || len(a.Attachments) != 1 || !bytes.Equal(a.Attachments[0].Bytes, want.Bytes) ||
				a.Attachments[0].Header.Get("Content-Type") != want.ContentType || a.Attachments[0].Header.Get("Content-Transfer-Encoding") != "binary" {
				t.failf(fmt.Sprintf("one binary part of type %s holding %q", want.ContentType, want.Bytes), "the Body and parts %q", a.Payload())
			}
		}},
		check{"credentials", Contract, nil, "Messages and polls carry the configured Basic credentials.", func(t *probe) {
			secret, setting := t.secret()
			gw, p := t.transfer(fmt.Sprintf("qos: exactly_once, reply_pattern: poll, username: partner, password: %s", setting), ackAll)
			gw.submitMarked(outbox, 1)
			gw.awaitDepth(outbox, 0)
			for _, a := range t.audited(p).arrivals {
				if user, password, _ := (&http.Request{Header: a.header}).BasicAuth(); user != "partner" || password != secret {
					t.failf("partner and "+secret, "%q and %q", user, password)
				}
			}
		}},
		check{"hop", Contract, nil, "Headers, typed properties, the payload and attachments survive a hop between two gateways.", hop},
	)...)
}

// transfer starts a gateway whose queue outbox transfers to the suite, with further settings in YAML's flow style.
func (t *probe) transfer(settings string, p policy) (api, *mockReceiver) {
	mockReceiver := t.play(p)
	return t.start(senderConfig(t.serve("receiver", mockReceiver), settings)), mockReceiver
}

func senderConfig(url, settings string) string {
	return fmt.Sprintf("queues:\n  inbox: {}\n  %s: {transfer: {url: %q, %s}, %s}", outbox, url, settings, quickRetry)
}

// secret makes a password, and the setting that names its file.
func (t *probe) secret() (password, setting string) {
	file, password := filepath.Join(t.dir, t.unique()), t.unique()
	if err := os.WriteFile(file, []byte(password+"\n"), 0o600); err != nil {
		t.failf("a password file", "%v", err)
	}
	return password, fmt.Sprintf("{file: %q}", file)
}

// audited checks everything that has been sent so far against the sender cases.
func (t *probe) audited(p *mockReceiver) recording {
	r := p.seen(1)
	for _, a := range audits() {
		t.judge(a.requirement, a.judge(&r))
	}
	for _, s := range r.messages {
		t.judge("no resend after an Ack or a lasting fault", r.checkNotResent(s))
	}
	return r
}

// scriptedChecks run the sender cases under each reply pattern, with both qualities of service and SOAP versions.
func scriptedChecks() (checks []check) {
	for _, pattern := range []struct {
		name  string
		value wire.Pattern
		rules []int
	}{{"response", wire.Response, []int{22, 36}}, {"callback", wire.Callback, []int{12, 22, 23, 24}}, {"poll", wire.Poll, []int{22, 35}}} {
		for _, v := range []struct {
			qos, soap string
			version   wire.Version
		}{{"exactly_once", "1.2", wire.SOAP12}, {"in_order", "1.1", wire.SOAP11}} {
			requirement := fmt.Sprintf("Under %s, %s and SOAP %s, every sender case holds and only the refused message is dead.", pattern.value, v.qos, v.soap)
			checks = append(checks, check{pattern.name + "-" + v.qos, Recalled, pattern.rules, requirement, func(t *probe) {
				gw, p := t.transfer(fmt.Sprintf("qos: %s, reply_pattern: %s, soap: %q", v.qos, pattern.name, v.soap), script)
				gw.submitMarked(outbox, scenarioCount)
				gw.awaitDepth(outbox, 0)
				p.record(t.Timeout)
				r := t.audited(p)
				for _, a := range r.arrivals {
					t.inVersion(a.answer, v.version)
					if q := a.Request; q != nil && (q.Pattern != pattern.value || !q.Ack || !q.Unique || q.Ordered != (v.qos == "in_order")) {
						t.failf("the configured pattern and flags", "%+v", *q)
					}
				}
				if len(r.messages) != scenarioCount || slices.ContainsFunc(r.messages, func(s trackedMessage) bool { return s.settled.IsZero() }) {
					t.failf(fmt.Sprint(scenarioCount, " messages, each kept until its reply"), "%d, or one dropped early", len(r.messages))
				}
				if got, want := marker(gw.only(dead).Text), r.tried(failedForGood).marker(); got != want {
					t.failf(want+" in the dead queue", "%s", got)
				}
			}})
		}
	}
	return checks
}

// settles sends five messages, answers number 2 with replies, and requires that just the numbers left stay unsettled.
func settles(left []uint64, replies func(group string) []wire.Reply) func(*probe) {
	return func(t *probe) {
		gw, p := t.transfer("qos: exactly_once, window: 8", withholdAll)
		gw.submitMarked(outbox, 5)
		group := p.seen(5).messages[0].Group
		p.follow(func(_ *recording, s *trackedMessage) reaction {
			if s.Number != 2 {
				return reaction{}
			}
			return reaction{replies: replies(group)}
		})
		gw.awaitDepth(outbox, len(left))
		t.sleep(2 * t.grace())
		for _, n := range left {
			p.resent(wire.ID{Group: group, Numbered: true, Number: n})
		}
		t.audited(p)
		gw.holds(dead, 0)
	}
}

// deadLetters requires that a submitted message ends in the dead queue, and that the next one starts a new group.
func (t *probe) deadLetters(gw api, p *mockReceiver, peerMayHave string) {
	want := gw.submitMarked(outbox, 1)[0]
	m := gw.only(dead)
	if marker(m.Text) != want || m.property("JMS_WSRGATE_DeadReason") == "" || m.property("JMS_WSRGATE_PeerMayHave") != peerMayHave {
		t.failf(fmt.Sprintf("%s with a reason, and JMS_WSRGATE_PeerMayHave %s", want, peerMayHave), "%v", m)
	}
	t.sleep(2 * t.grace())
	first := t.audited(p).messages[0]

	p.follow(ackAll)
	gw.submitMarked(outbox, 1)
	if next := p.seen(2).messages[1]; next.Group == first.Group || next.Number != 0 {
		t.failf("message 0 of a new group", "%v", next.ID)
	}
	gw.awaitDepth(outbox, 0)
}

func rollover(t *probe) {
	// Each first copy goes unanswered, so that the old group has messages outstanding when the new one is due.
	gw, p := t.transfer(fmt.Sprintf("qos: in_order, expiry: %v, group_lifetime: %v", t.span, t.span+t.grace()), func(r *recording, s *trackedMessage) reaction {
		if _, early := r.outOfOrder(s); early || len(s.copies) == 1 {
			return reaction{}
		}
		return react(s.ID, "")
	})
	var markers []string
	t.await("a second group", func() bool {
		markers = append(markers, gw.submitMarked(outbox, 1)...)
		t.sleep(t.span / 20)
		r := p.recording()
		return slices.ContainsFunc(r.messages, func(s trackedMessage) bool { return s.Group != r.messages[0].Group })
	})
	gw.awaitDepth(outbox, 0)
	gw.holds(dead, 0)
	r := t.audited(p)
	if len(r.messages) != len(markers) {
		t.failf(fmt.Sprint(len(markers), " messages"), "%d", len(r.messages))
	}
	for _, s := range r.messages {
		for _, later := range r.messages {
			if slices.Index(markers, s.marker()) >= slices.Index(markers, later.marker()) {
				continue
			}
			if s.Group == later.Group && s.Number > later.Number || s.Group != later.Group && (s.decided.IsZero() || later.copies[0].at.Before(s.decided)) {
				t.failf(fmt.Sprintf("%v to stay ahead of %v", s.ID, later.ID), "it was overtaken")
			}
		}
	}
}

func forgedAck(t *probe) {
	gw, p := t.transfer("qos: exactly_once, reply_pattern: callback", withholdAll)
	gw.submitMarked(outbox, 1)
	s := p.seen(1).messages[0]
	everything := wire.ResponseBlock(wire.Reply{Group: s.Group, Numbered: true, Range: wire.Range{To: 1000}})
	callBack := func(url string) {
		c := t.soap(wire.SOAP11, wire.SOAP11.Envelope(everything, ""))
		c.url = url
		t.post(c)
	}

	rider := t.singleton()
	rider.Header += everything
	t.deliver(rider)
	callBack(t.target.url)
	callBack(s.ReplyTo.URI[:len(s.ReplyTo.URI)-4] + "----") // the right form, the wrong secret
	t.waitGrace()
	p.resent(s.ID)
	gw.holds(outbox, 1)

	callBack(s.ReplyTo.URI)
	gw.awaitDepth(outbox, 0)
	gw.submitMarked(outbox, 1)
	p.resent(p.seen(2).messages[1].ID)
	gw.holds(outbox, 1)
}

func piggyback(t *probe) {
	p := t.play(withholdAll)
	password, setting := t.secret()
	gw := t.start(fmt.Sprintf("%s\nusers: {partner: {password: %s, admin: true}, other: {password: %[2]s, admin: true}}",
		senderConfig(t.serve("receiver", p), "qos: exactly_once, peer: partner"), setting))
	t.target.username, t.target.password = "other", password
	gw.submitMarked(outbox, 1)
	id := p.seen(1).messages[0].ID
	forged, genuine := t.singleton(), t.singleton()
	forged.Header += wire.ResponseBlock(id.Reply(""))
	genuine.Header = forged.Header

	t.deliver(forged)
	t.waitGrace()
	gw.holds(outbox, 1)
	t.target.username = "partner"
	t.deliver(genuine)
	gw.awaitDepth(outbox, 0)
	gw.holds(dead, 0)
	t.delivered(forged, genuine)
}

func hop(t *probe) {
	far := t.start("queues: {inbox: {}}")
	near := t.start(senderConfig(t.target.url, "qos: in_order"))
	want := queuedMessage{
		BodyType: "text", Text: `<o:order xmlns:o="urn:example:orders" note='a &amp; b'>注文 <![CDATA[<1>]]></o:order>`,
		Priority: 7, CorrelationID: `c "1" <&>`, Type: "order",
		Properties: map[string]property{
			"from":   stringProperty(" 四次元太郎\t"),
			"n":      {"int", json.RawMessage("5")},
			"big":    {"long", json.RawMessage("9007199254740993")},
			"ratio":  {"double", json.RawMessage("0.1")},
			"urgent": {"boolean", json.RawMessage("true")},
		},
		Attachments: []attachment{{"scan@example.org", "image/png", []byte("\x89PNG\r\n\x1a\n\x00")}},
	}
	near.submit(outbox, want)
	got := far.only("inbox")
	near.awaitDepth(outbox, 0)

	got.ID, got.ContentType = "", ""
	for name := range got.Properties {
		if _, sent := want.Properties[name]; !sent {
			delete(got.Properties, name)
		}
	}
	if !reflect.DeepEqual(got, want) {
		t.failf(want.String(), "%v", got)
	}
}
