package conformance

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"wsrgate/conformance/wire"
)

// A defect is a way in which the reference receiver can be told to be wrong.
type defect string

const (
	sound              defect = "sound"
	acksHeld           defect = "acks a held message"
	acksBeforeDelivery defect = "acks before it delivers"
	deliversDuplicates defect = "delivers duplicates"
	comparesPayloads   defect = "takes equal payloads for duplicates"
	skipsGaps          defect = "skips gaps"
	neverAcksAgain     defect = "never acks again"
	acksOverGaps       defect = "acks every number up to the latest"
	ignoresExpiry      defect = "ignores expiry"
	ignoresLast        defect = "ignores last"
	ignoresTimers      defect = "ignores group timers"
	neverAborts        defect = "never aborts a group"
	onlySOAP11         defect = "always answers in SOAP 1.1"
	unboundPrefix      defect = "leaves the fault's prefix unbound"
	childlessResponse  defect = "sends a childless Response"
	wrongFault         defect = "calls every format fault InvalidRequest"
	noCallbacks        defect = "never calls back"
	responseOnly       defect = "declines Callback and Poll" // allowed: no failure, but no pass either
)

// A reference is an in-memory receiver with a wsrgate's browse API, written to check the suite against.
type reference struct {
	defect defect

	mu     sync.Mutex
	groups map[string]*referenceGroup
	queue  []queuedMessage
}

type referenceGroup struct {
	timer     *wire.Request // the highest number received
	active    time.Time
	maxExpiry time.Time
	aborted   bool
	end       *uint64
	status    map[wire.ID]wire.Fault // empty for delivered
	held      map[wire.ID]*wire.Envelope
}

func startReference(t *testing.T, d defect) Options {
	r := &reference{defect: d, groups: map[string]*referenceGroup{}}
	return r.serve(t, r)
}

// serve puts an endpoint in front of the reference's queue.
func (r *reference) serve(t *testing.T, endpoint http.Handler) Options {
	mux := http.NewServeMux()
	mux.Handle("POST /inbox", endpoint)
	mux.HandleFunc("GET /api/v1/queues/inbox", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "{}") })
	mux.HandleFunc("GET /api/v1/queues/inbox/messages", r.browse)
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return Options{URL: server.URL + "/inbox", API: server.URL, Span: 900 * time.Millisecond}
}

func (r *reference) browse(w http.ResponseWriter, req *http.Request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	_ = json.NewEncoder(w).Encode(page{Messages: slices.DeleteFunc(slices.Clone(r.queue), func(q queuedMessage) bool {
		return req.FormValue("selector") != "JMSCorrelationID = '"+q.CorrelationID+"'"
	})})
}

func (r *reference) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	e := readRequest(new(transcript), req).Envelope
	if r.defect == onlySOAP11 {
		e.Version = wire.SOAP11
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	fault := r.formatFault(&e)
	switch q := e.Request; {
	case e.Poll != nil:
		r.answerPoll(w, &e, fault)
	case q == nil:
		r.enqueue(&e)
	case q.Group == "":
		r.write(w, e.Version, wire.Client)
	case r.defect == responseOnly && q.Pattern != wire.Response && fault == "":
		r.write(w, e.Version, wire.Server, q.Reply(wire.FeatureNotSupported))
	default:
		r.answerRequest(w, &e, fault)
	}
}

func (r *reference) answerPoll(w http.ResponseWriter, e *wire.Envelope, fault wire.Fault) {
	var replies []wire.Reply
	for _, g := range r.groups {
		for id, fault := range g.status {
			if e.Poll.Asks(id) {
				replies = append(replies, id.Reply(fault))
			}
		}
	}
	switch {
	case fault != "":
		r.write(w, e.Version, wire.Client)
	case e.Poll.ReplyTo.Present:
		r.callBack(e.Poll.ReplyTo.URI, e.Version, replies)
	default:
		r.write(w, e.Version, "", replies...)
	}
}

func (r *reference) answerRequest(w http.ResponseWriter, e *wire.Envelope, fault wire.Fault) {
	replies := r.receive(e, fault)
	var side wire.Side
	if len(replies) > 0 {
		side = replies[0].Fault.Side()
	}
	switch q := e.Request; {
	case q.Pattern == wire.Callback && q.ReplyTo.Present, q.Pattern == wire.Poll:
		if side == wire.Client {
			w.WriteHeader(http.StatusBadRequest)
		}
		r.callBack(q.ReplyTo.URI, e.Version, replies)
	case len(replies) > 0 && (q.Ack || side != ""):
		r.write(w, e.Version, side, replies...)
	}
}

func (r *reference) envelope(v wire.Version, side wire.Side, replies []wire.Reply) string {
	header, body := wire.ResponseBlock(replies...), ""
	if side != "" {
		body = v.Fault(side, "refused", "")
	}
	if r.defect == unboundPrefix {
		header = strings.ReplaceAll(header, "xmlns:oops", "xmlns:other")
	}
	if r.defect == childlessResponse && header == "" {
		header = `<Response xmlns="` + wire.Namespace + `" s:mustUnderstand="1"/>`
	}
	return v.Envelope(header, body)
}

func (r *reference) write(w http.ResponseWriter, v wire.Version, side wire.Side, replies ...wire.Reply) {
	w.Header().Set("Content-Type", v.ContentType())
	if side == wire.Client && v == wire.SOAP12 {
		w.WriteHeader(http.StatusBadRequest)
	} else if side != "" {
		w.WriteHeader(http.StatusInternalServerError)
	}
	_, _ = io.WriteString(w, r.envelope(v, side, replies))
}

func (r *reference) callBack(url string, v wire.Version, replies []wire.Reply) {
	if url == "" || len(replies) == 0 || r.defect == noCallbacks {
		return
	}
	if resp, err := http.Post(url, v.ContentType(), strings.NewReader(r.envelope(v, "", replies))); err == nil {
		resp.Body.Close()
	}
}

func (r *reference) formatFault(e *wire.Envelope) wire.Fault {
	problems := strings.Join(slices.DeleteFunc(e.Problems, func(p string) bool { return strings.Contains(p, "mustUnderstand") }), "\n")
	switch q := e.Request; {
	case problems != "" && (r.defect == wrongFault || strings.Contains(problems, "children")):
		return wire.InvalidRequest
	case q == nil && problems != "", strings.Contains(problems, "@number"), strings.Contains(problems, "@groupId"):
		return wire.InvalidMessageID
	case q == nil:
		return ""
	case strings.HasPrefix(problems, "ExpiryTime"):
		return wire.InvalidExpiryTime
	case strings.HasPrefix(problems, "Value"), q.Pattern == wire.Callback && !q.ReplyTo.Present:
		return wire.InvalidReplyPattern
	case problems != "", q.GroupExpiry != "" && q.MaxIdle != "":
		return wire.InvalidMessageParameters
	}
	return ""
}

func moment(dateTime string) time.Time {
	t, _ := wire.ParseTime(dateTime)
	return t
}

func (r *reference) expired(q *wire.Request) bool {
	return r.defect != ignoresExpiry && time.Now().After(moment(q.Expiry))
}

func (r *reference) closed(g *referenceGroup, q *wire.Request) bool {
	for _, e := range g.held {
		g.aborted = g.aborted || r.expired(e.Request)
	}
	idle, err := time.ParseDuration(strings.ToLower(strings.TrimPrefix(g.timer.MaxIdle, "PT")))
	timedOut := err == nil && time.Since(g.active) > idle || g.timer.GroupExpiry != "" && time.Now().After(moment(g.timer.GroupExpiry))
	return timedOut && r.defect != ignoresTimers || g.aborted && r.defect != neverAborts || g.end != nil && q.Number > *g.end && r.defect != ignoresLast
}

// receive applies one copy of a message. The first reply, if any, is about that message.
func (r *reference) receive(e *wire.Envelope, fault wire.Fault) []wire.Reply {
	q := e.Request
	g := r.groups[q.Group]
	if g == nil {
		g = &referenceGroup{timer: q, active: time.Now(), status: map[wire.ID]wire.Fault{}, held: map[wire.ID]*wire.Envelope{}}
		r.groups[q.Group] = g
	}
	switch {
	case g.delivered(q.ID) && q.Unique && r.defect == neverAcksAgain:
		return nil
	case g.delivered(q.ID) && q.Unique && r.defect != deliversDuplicates:
		return []wire.Reply{q.Reply("")}
	case fault != "":
	case r.expired(q):
		fault = wire.InvalidExpiryTime
	case r.closed(g, q):
		fault = wire.GroupAborted
	case (q.GroupExpiry == "") != (g.timer.GroupExpiry == ""), (q.MaxIdle == "") != (g.timer.MaxIdle == ""),
		q.GroupExpiry != g.timer.GroupExpiry && moment(q.GroupExpiry).Before(g.maxExpiry):
		fault = wire.InvalidMessageParameters
	}
	if fault != "" {
		g.status[q.ID], g.aborted = fault, g.aborted || q.Ordered
		return []wire.Reply{q.Reply(fault)}
	}

	g.active = time.Now()
	if q.Number > g.timer.Number {
		g.timer = q
	}
	if moment(q.Expiry).After(g.maxExpiry) {
		g.maxExpiry = moment(q.Expiry)
	}
	if q.Last {
		g.end = &q.Number
	}
	if q.Ordered && q.Number > 0 && !g.delivered(wire.ID{Group: q.Group, Numbered: true, Number: q.Number - 1}) && r.defect != skipsGaps {
		g.held[q.ID] = e
		if r.defect == acksHeld {
			return []wire.Reply{q.Reply("")}
		}
		return nil
	}
	var replies []wire.Reply
	for id := q.ID; e != nil; e = g.held[id] {
		delete(g.held, id)
		r.enqueue(e)
		g.status[id], replies = "", append(replies, id.Reply(""))
		id.Number++
	}
	if r.defect == acksOverGaps {
		replies[0].From = 0
	}
	return replies
}

func (g *referenceGroup) delivered(id wire.ID) bool {
	fault, known := g.status[id]
	return known && fault == ""
}

func (r *reference) enqueue(e *wire.Envelope) {
	q := queuedMessage{Text: e.Payload()}
	if header := wire.Child(e.Header, messageNamespace, "Message"); header != nil {
		q.CorrelationID = header.SelectAttrValue("correlationId", "")
	}
	seen := slices.ContainsFunc(r.queue, func(other queuedMessage) bool { return other.Text == q.Text })
	if r.defect != acksBeforeDelivery && (r.defect != comparesPayloads || !seen) {
		r.queue = append(r.queue, q)
	}
}
