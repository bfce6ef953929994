package conformance

import (
	"net"
	"net/http"
	"net/url"
	"slices"
	"sync"

	"wsrgate/conformance/wire"
)

func callbackCases() []Case {
	return topic("callback", anyReceiver,
		check{"no-envelope", EbMS, []int{46}, "The HTTP response has no envelope, and the Ack is posted to ReplyTo.", func(t *probe) {
			box := t.mailbox()
			m := box.address(t.singleton())
			t.oneWay(m)
			t.acked(box.about(m), m)
			t.delivered(m)
		}},
		check{"every-ack", Recalled, []int{47}, "Each message of a group is acknowledged at ReplyTo, in envelopes with an empty Body.", func(t *probe) {
			box, g := t.mailbox(), t.group(wire.ExactlyOnce)
			g.Message = box.address(g.Message)
			t.oneWay(g.at(0), g.at(1), g.at(2))
			for n := range uint64(3) {
				t.acked(box.about(g.at(n)), g.at(n))
			}
		}},
		check{"soap12", Recalled, []int{55}, "The callback for a SOAP 1.2 message is in SOAP 1.2.", func(t *probe) {
			box := t.mailbox()
			m := box.address(t.singleton())
			m.Version = wire.SOAP12
			t.oneWay(m)
			t.inVersion(box.about(m), wire.SOAP12)
		}},
		check{"duplicate", Recalled, []int{58}, "A resend draws a new callback, which is how a lost one is repaired.", func(t *probe) {
			box := t.mailbox()
			m := box.address(t.singleton())
			for range 2 {
				box.clear()
				t.oneWay(m)
				t.acked(box.about(m), m)
			}
			t.delivered(m)
		}},
		check{"held", Recalled, []int{60}, "A held message is acknowledged once the gap fills, and not before.", func(t *probe) {
			box, g := t.mailbox(), t.group(wire.InOrder)
			g.Message = box.address(g.Message)
			t.oneWay(g.at(1))
			t.waitGrace()
			for _, a := range box.all() {
				t.unacked(a, g.at(1))
			}
			t.oneWay(g.at(0))
			t.acked(box.about(g.at(1)), g.at(1))
			t.delivered(g.at(0), g.at(1))
		}},
		check{"fault", Recalled, []int{77, 78}, "A format fault gives an empty 400, and is posted to ReplyTo without a SOAP Fault.", func(t *probe) {
			box := t.mailbox()
			good, bad := box.address(t.singleton()), box.address(bothTimers(t.group(wire.ExactlyOnce).at(0)))
			t.oneWay(good) // a receiver that declines callbacks says so here
			t.emptyStatus(t.send(bad), http.StatusBadRequest)
			t.replied(box.about(bad), bad, wire.InvalidMessageParameters)
			t.delivered(good)
		}},
	)
}

// A mailbox takes a case's callbacks.
type mailbox struct {
	t   *probe
	url string

	mu       sync.Mutex
	received []answer
}

func (t *probe) mailbox() *mailbox {
	if u, _ := url.Parse(t.target.url); t.Callback == "" && u.Hostname() != "localhost" && !net.ParseIP(u.Hostname()).IsLoopback() {
		t.skip("the receiver is not on loopback; give a callback address that it can reach")
	}
	box := &mailbox{t: t}
	box.url = t.serve("callback", box)
	return box
}

func (box *mailbox) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	a := readRequest(&box.t.log, r)
	box.mu.Lock()
	defer box.mu.Unlock()
	box.received = append(box.received, a)
	w.WriteHeader(http.StatusAccepted)
}

// readRequest reads what a peer posted to the suite, and writes it to log.
func readRequest(log *transcript, r *http.Request) answer {
	contentType := r.Header.Get("Content-Type")
	body, err := readBody(r.Body)
	log.add("<== "+r.Method+" "+r.URL.Path+" ("+contentType+")", body)
	if err != nil {
		return answer{unreadable: err}
	}
	return readAnswer(0, contentType, body)
}

// address makes a message ask for its reply here.
func (box *mailbox) address(m wire.Message) wire.Message {
	m.Pattern, m.ReplyTo = wire.Callback, box.url
	return m
}

func (box *mailbox) all() []answer {
	box.mu.Lock()
	defer box.mu.Unlock()
	return slices.Clone(box.received)
}

func (box *mailbox) clear() {
	box.mu.Lock()
	defer box.mu.Unlock()
	box.received = nil
}

// about waits for the first callback that speaks of a message.
func (box *mailbox) about(m wire.Message) (found answer) {
	t := box.t
	t.await("a callback about "+m.String(), func() bool {
		return slices.ContainsFunc(box.all(), func(a answer) bool {
			found = t.offered(t.valid(a, nil))
			_, ok := a.reply(m.ID)
			return ok
		})
	})
	if found.Request == nil {
		t.noPayload(found)
	}
	return found
}

func (t *probe) noPayload(a answer) {
	if payload := a.Payload(); payload != "" {
		t.failf("an empty Body", "%s", payload)
	}
}
