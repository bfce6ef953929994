package conformance

import (
	"io"
	"net/http"
	"slices"
	"sync"
	"time"

	"wsrgate/conformance/wire"
)

// An arrival is one HTTP request from the sender under test.
type arrival struct {
	answer
	at     time.Time
	header http.Header
}

// A trackedMessage is what the suite knows of one message of the sender under test.
type trackedMessage struct {
	*wire.Request            // as it first came
	copies        []arrival  // never empty
	outcome       wire.Fault // the lasting fault, or empty for an Ack
	decided       time.Time  // when the suite chose that outcome
	settled       time.Time  // when it first reached the sender, which under Poll is later

	scenario scenario // what the script did to it
	triedAt  time.Time
}

func (s trackedMessage) marker() string { return marker(s.copies[0].Payload()) }

func (s trackedMessage) latest() arrival { return s.copies[len(s.copies)-1] }

func (s trackedMessage) endedBy(r wire.Reply) bool {
	return r.Covers(s.ID) && r.Fault != wire.MessageProcessingFailure
}

// A recording is everything that a sender sent, up to a moment.
type recording struct {
	arrivals []arrival
	messages []trackedMessage // in order of first arrival
	until    time.Time
	grace    time.Duration // how long a copy that was already on its way may take
	patience time.Duration // how long a resend or a poll may take
}

func (r *recording) find(id wire.ID) *trackedMessage {
	if i := slices.IndexFunc(r.messages, func(s trackedMessage) bool { return s.ID == id }); i >= 0 {
		return &r.messages[i]
	}
	return nil
}

// A reaction is how the suite answers one copy of a message. The zero value withholds any reply.
type reaction struct {
	replies   []wire.Reply
	soapFault wire.Side // under Response, also a SOAP Fault
}

func react(id wire.ID, fault wire.Fault) reaction {
	return reaction{[]wire.Reply{id.Reply(fault)}, fault.Side()}
}

// A policy decides the reaction to the latest copy of s. It runs under the mockReceiver's lock.
type policy func(r *recording, s *trackedMessage) reaction

func ackAll(_ *recording, s *trackedMessage) reaction { return react(s.ID, "") }

func withholdAll(*recording, *trackedMessage) reaction { return reaction{} }

// A mockReceiver is the suite in the receiver's role. It publishes replies by whichever pattern a message asks for.
type mockReceiver struct {
	t *probe

	mu      sync.Mutex
	policy  policy
	heard   recording
	waiting map[wire.ID]wire.Reply // the latest reply about each message, for polls
}

func (t *probe) play(p policy) *mockReceiver {
	return &mockReceiver{t: t, policy: p, heard: recording{grace: t.grace(), patience: t.Timeout}, waiting: map[wire.ID]wire.Reply{}}
}

func (p *mockReceiver) follow(next policy) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.policy = next
}

func (p *mockReceiver) recording() recording {
	p.mu.Lock()
	defer p.mu.Unlock()
	r := p.heard
	r.messages, r.until = slices.Clone(r.messages), time.Now()
	return r
}

func (p *mockReceiver) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost {
		http.Error(w, "POST reliable messages here", http.StatusMethodNotAllowed)
		return
	}
	a := arrival{readRequest(&p.t.log, r), time.Now(), r.Header}
	reaction := p.receive(a)

	var inline bool
	var address string
	switch {
	case a.Request != nil && a.Request.Pattern == wire.Callback:
		address = a.Request.ReplyTo.URI
	case a.Request != nil:
		inline = a.Request.Pattern == wire.Response && len(reaction.replies) > 0
	case a.Poll != nil:
		inline, address = !a.Poll.ReplyTo.Present, a.Poll.ReplyTo.URI
	}

	block := wire.ResponseBlock(reaction.replies...)
	if inline {
		status, body := http.StatusOK, ""
		if reaction.soapFault != "" {
			status, body = http.StatusInternalServerError, a.Version.Fault(reaction.soapFault, "a conformance case calls for this fault", "")
		}
		p.t.respond(w, status, a.Version, a.Version.Envelope(block, body))
		p.published(reaction.replies)
		return
	}
	p.t.respond(w, http.StatusAccepted, a.Version, "")
	if address != "" && block != "" {
		_ = http.NewResponseController(w).Flush() // the sender gets its 202 before the callback
		c := call{method: http.MethodPost, url: address, contentType: a.Version.ContentType(), body: a.Version.Envelope(block, ""), timeout: p.t.Timeout}
		if _, err := p.t.do(p.t.ctx, &p.t.log, c); err == nil {
			p.published(reaction.replies)
		}
	}
}

// respond answers a peer's request, with no body if xml is empty.
func (t *probe) respond(w http.ResponseWriter, status int, v wire.Version, xml string) {
	t.log.add("==> "+http.StatusText(status), []byte(xml))
	if xml == "" {
		w.Header().Set("Content-Length", "0")
	} else {
		w.Header().Set("Content-Type", v.ContentType())
	}
	w.WriteHeader(status)
	_, _ = io.WriteString(w, xml)
}

func (p *mockReceiver) receive(a arrival) (r reaction) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.heard.arrivals = append(p.heard.arrivals, a)
	switch {
	case a.Request != nil:
		if p.heard.find(a.Request.ID) == nil {
			p.heard.messages = append(p.heard.messages, trackedMessage{Request: a.Request})
		}
		s := p.heard.find(a.Request.ID)
		s.copies = append(s.copies, a)
		r = p.policy(&p.heard, s)
		for _, reply := range r.replies {
			if reply.Covers(s.ID) {
				p.waiting[s.ID] = s.Reply(reply.Fault)
			}
			if s.endedBy(reply) && s.decided.IsZero() {
				s.outcome, s.decided = reply.Fault, a.at
			}
		}
	case a.Poll != nil:
		for _, s := range p.heard.messages {
			if reply, ok := p.waiting[s.ID]; ok && a.Poll.Asks(s.ID) {
				r.replies = append(r.replies, reply)
			}
		}
	}
	return r
}

// published notes the replies that have reached the sender.
func (p *mockReceiver) published(replies []wire.Reply) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i := range p.heard.messages {
		s := &p.heard.messages[i]
		for _, r := range replies {
			if s.endedBy(r) && s.settled.IsZero() {
				s.settled = time.Now()
			}
		}
	}
}

// seen waits until n different messages have come.
func (p *mockReceiver) seen(n int) (r recording) {
	if !p.t.eventually(func() bool { r = p.recording(); return len(r.messages) >= n }) {
		p.t.failf("more messages", "%d of %d within %v", len(r.messages), n, p.t.Timeout)
	}
	return r
}

// resent waits for a further copy of a message.
func (p *mockReceiver) resent(id wire.ID) {
	from := time.Now()
	p.t.await("a resend of "+id.String(), func() bool {
		r := p.recording()
		return r.find(id).latest().at.After(from)
	})
}
