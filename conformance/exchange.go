package conformance

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"wsrgate/conformance/wire"
)

// An answer is an HTTP response, or the request of a callback.
type answer struct {
	wire.Envelope     // zero if the body holds none
	status        int // 0 for a callback, and for a request left unanswered
	body          []byte
	unreadable    error // why a body holds no envelope
}

func readAnswer(status int, contentType string, body []byte) answer {
	a := answer{status: status, body: body}
	if !a.empty() {
		var e *wire.Envelope
		e, a.unreadable = wire.Read(contentType, body)
		if e != nil {
			a.Envelope = *e
		}
	}
	return a
}

func (a answer) empty() bool { return len(bytes.TrimSpace(a.body)) == 0 }

func (a answer) ok() bool { return a.status/100 == 2 }

// reply finds the first RM-Reply about a message.
func (a answer) reply(id wire.ID) (wire.Reply, bool) {
	if i := slices.IndexFunc(a.Replies, func(r wire.Reply) bool { return r.Covers(id) }); i >= 0 {
		return a.Replies[i], true
	}
	return wire.Reply{}, false
}

func (a answer) acks(id wire.ID) bool {
	return slices.ContainsFunc(a.Replies, func(r wire.Reply) bool { return r.Covers(id) && r.Fault == "" })
}

func (a answer) String() string {
	var parts []string
	if a.status != 0 {
		parts = append(parts, fmt.Sprint("HTTP ", a.status))
	}
	switch {
	case a.empty():
		parts = append(parts, "no body")
	case a.unreadable != nil:
		parts = append(parts, a.unreadable.Error())
	case len(a.Replies) == 0:
		parts = append(parts, "no RM-Reply")
	}
	for _, r := range a.Replies {
		parts = append(parts, r.String())
	}
	if a.SOAPFault != "" {
		parts = append(parts, "a "+a.SOAPFault+" SOAP Fault")
	}
	return strings.Join(parts, ", ")
}

// A call is an HTTP request to make.
type call struct {
	method, url, contentType, body string
	username, password             string
	timeout                        time.Duration
	action                         string // for SOAP 1.1's SOAPAction
}

// do makes a call and writes it to log. It gives no verdict, so any goroutine may use it.
func (s *suite) do(ctx context.Context, log *transcript, c call) (answer, error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, c.method, c.url, strings.NewReader(c.body))
	if err != nil {
		return answer{}, err
	}
	req.Header.Set("Content-Type", c.contentType)
	if strings.Contains(c.contentType, "text/xml") {
		req.Header.Set("SOAPAction", `"`+c.action+`"`)
	}
	if c.username != "" {
		req.SetBasicAuth(c.username, c.password)
	}
	log.add(fmt.Sprintf("--> %s %s (%s)", c.method, c.url, c.contentType), []byte(c.body))
	resp, err := s.client.Do(req)
	if err != nil {
		return answer{}, err
	}
	defer resp.Body.Close()
	body, err := readBody(resp.Body)
	contentType := resp.Header.Get("Content-Type")
	log.add(fmt.Sprintf("<-- %s %s", resp.Status, contentType), body)
	return readAnswer(resp.StatusCode, contentType, body), err
}

// soap is the call that posts an envelope to the target.
func (t *probe) soap(v wire.Version, xml string) call {
	return call{http.MethodPost, t.target.url, v.ContentType(), xml, t.target.username, t.target.password, t.Timeout, ""}
}

// post makes a call and holds its answer to the schema.
func (t *probe) post(c call) answer {
	a, err := t.do(t.ctx, &t.log, c)
	return t.valid(a, err)
}

func (t *probe) valid(a answer, err error) answer {
	if err != nil {
		t.failf("an HTTP response", "%v", err)
	}
	if len(a.Problems) > 0 {
		t.failf("header blocks that the schema allows", "%s", strings.Join(a.Problems, "; "))
	}
	return a
}

// offered ends the case if the peer declines the feature under test.
func (t *probe) offered(a answer) answer {
	for _, r := range a.Replies {
		if r.Fault == wire.FeatureNotSupported && strings.Contains(r.Group, t.token) {
			why := string(r.Fault)
			if reason := a.Body.FindElement(".//faultstring"); reason != nil {
				why += ": " + reason.Text()
			}
			t.end(Declined, "", why)
		}
	}
	return a
}

// send posts a message, after replacing each old text of its XML with the new one that follows it.
func (t *probe) send(m wire.Message, oldNew ...string) answer {
	return t.offered(t.post(t.soap(m.Version, t.edit(m.XML(), oldNew...))))
}

func (t *probe) edit(xml string, oldNew ...string) string {
	for pair := range slices.Chunk(oldNew, 2) {
		if !strings.Contains(xml, pair[0]) {
			t.failf("the suite's own XML to contain "+pair[0], "%s", xml)
		}
		xml = strings.ReplaceAll(xml, pair[0], pair[1])
	}
	return xml
}

// withheld sends a message that must not be acknowledged. The receiver may answer it in any other way, or keep the
// exchange open, as for a gap to fill.
func (t *probe) withheld(m wire.Message) answer {
	c := t.soap(m.Version, m.XML())
	c.timeout = 2 * t.grace()
	a, err := t.do(t.ctx, &t.log, c)
	if errors.Is(err, context.DeadlineExceeded) {
		return answer{}
	}
	t.unacked(t.offered(t.valid(a, err)), m)
	return a
}

func (t *probe) pollCall(v wire.Version, address string, refs ...wire.Ref) call {
	return t.soap(v, v.Envelope(wire.PollBlock(address, refs...), ""))
}

// deliver sends messages one by one under Response, and requires an Ack for each.
func (t *probe) deliver(messages ...wire.Message) {
	for _, m := range messages {
		t.acked(t.send(m), m)
	}
}

// oneWay sends messages under Callback or Poll, and requires an empty 2xx for each.
func (t *probe) oneWay(messages ...wire.Message) {
	for _, m := range messages {
		t.accepted(t.send(m))
	}
}

func (t *probe) accepted(a answer) {
	if !a.ok() || !a.empty() {
		t.failf("HTTP 2xx with no body", "%v", a)
	}
}

func (t *probe) acked(a answer, messages ...wire.Message) {
	for _, m := range messages {
		t.replied(a, m, "")
	}
}

func (t *probe) unacked(a answer, messages ...wire.Message) {
	for _, m := range messages {
		if a.acks(m.ID) {
			t.failf("no Ack for "+m.String(), "%v", a)
		}
	}
}

// replied requires a fault for the message, or an Ack if fault is empty, and no reply that says otherwise.
func (t *probe) replied(a answer, m wire.Message, fault wire.Fault) {
	_, found := a.reply(m.ID)
	if !found || slices.ContainsFunc(a.Replies, func(r wire.Reply) bool { return r.Covers(m.ID) && r.Fault != fault }) {
		t.failf(m.Reply(fault).String(), "%v", a)
	}
}

// faulted requires an RM fault under Response, with the SOAP Fault that goes with its class.
func (t *probe) faulted(a answer, m wire.Message, fault wire.Fault) {
	t.replied(a, m, fault)
	t.soapFault(a, m.Version, fault.Side())
}

// soapFault requires a SOAP Fault. SOAP 1.2 gives a Sender fault the status 400, but WCF reads it only under 500, so
// either is taken.
func (t *probe) soapFault(a answer, v wire.Version, side wire.Side) {
	statuses, want := []int{http.StatusInternalServerError}, "500"
	if v == wire.SOAP12 && side == wire.Client {
		statuses, want = append(statuses, http.StatusBadRequest), "400 or 500"
	}
	if a.SOAPFault != v.Code(side) || !slices.Contains(statuses, a.status) {
		t.failf(fmt.Sprintf("HTTP %s with a %s SOAP Fault", want, v.Code(side)), "%v", a)
	}
}

// emptyStatus requires the bodiless error that a faulted one-way message gets.
func (t *probe) emptyStatus(a answer, status int) {
	if a.status != status || !a.empty() {
		t.failf(fmt.Sprintf("HTTP %d with no body", status), "%v", a)
	}
}

func (t *probe) inVersion(a answer, v wire.Version) {
	if a.Body == nil {
		t.failf("an envelope in "+string(v), "%v", a)
	}
	if a.Version != v {
		t.failf("an envelope in "+string(v), "one in %s", a.Version)
	}
}
