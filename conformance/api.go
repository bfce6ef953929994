package conformance

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
)

// An api is the JSON interface of one wsrgate. An error in using it fails the case.
type api struct {
	t    *probe
	base string
}

// A queuedMessage is a message in JSON.
type queuedMessage struct {
	ID            string              `json:"id,omitempty"`
	BodyType      string              `json:"body_type,omitempty"`
	Text          string              `json:"text,omitempty"`
	Bytes         []byte              `json:"bytes,omitempty"`
	ContentType   string              `json:"content_type,omitempty"`
	Priority      int                 `json:"priority,omitempty"`
	CorrelationID string              `json:"correlation_id,omitempty"`
	Type          string              `json:"type,omitempty"`
	Properties    map[string]property `json:"properties,omitempty"`
	Attachments   []attachment        `json:"attachments,omitempty"`
	Receipt       string              `json:"receipt,omitempty"`
}

type property struct {
	Type  string          `json:"type"`
	Value json.RawMessage `json:"value"`
}

type attachment struct {
	ContentID   string `json:"content_id"`
	ContentType string `json:"content_type"`
	Bytes       []byte `json:"bytes"`
}

func stringProperty(value string) property {
	quoted, _ := json.Marshal(value)
	return property{"string", quoted}
}

func (q queuedMessage) String() string {
	text, _ := json.Marshal(q)
	return string(text)
}

// property is a property's value without JSON's quotes, or empty.
func (q queuedMessage) property(name string) string {
	return strings.Trim(string(q.Properties[name].Value), `"`)
}

type page struct {
	Messages []queuedMessage `json:"messages"`
	Next     string          `json:"next"`
}

func (t *probe) api() api { return api{t, t.target.api} }

// start launches a gateway for this case alone, and makes its queue inbox the target.
func (t *probe) start(config string) api {
	base, stop, err := t.launch(t.ctx, config)
	if err != nil {
		t.failf("a gateway that starts with\n"+config, "%v", err)
	}
	t.cleanups = append(t.cleanups, func() {
		if err := stop(); err != nil && t.result.Status == Passed {
			t.result = Result{Status: Failed, Expected: "a gateway that stops cleanly", Observed: err.Error()}
		}
	})
	t.target = inbox(base)
	return t.api()
}

func (a api) call(queue, rest string, in, out any) {
	a.request("/queues/"+url.PathEscape(queue)+rest, in, out)
}

// request posts in, or gets if in is nil. Only posts go in the transcript, which polling would flood.
func (a api) request(path string, in, out any) {
	t := a.t
	c := call{http.MethodGet, strings.TrimSuffix(a.base, "/") + "/api/v1" + path, "application/json", "", t.target.username, t.target.password, t.Timeout, ""}
	log := new(transcript)
	if in != nil {
		body, _ := json.Marshal(in)
		c.method, c.body, log = http.MethodPost, string(body), &t.log
	}
	resp, err := t.do(t.ctx, log, c)
	if err == nil && !resp.ok() {
		err = fmt.Errorf("HTTP %d: %.200s", resp.status, resp.body)
	}
	if err == nil && out != nil {
		err = json.Unmarshal(resp.body, out)
	}
	if err != nil {
		t.failf(fmt.Sprintf("the API to answer %s %s", c.method, c.url), "%v", err)
	}
}

func (a api) submit(queue string, m queuedMessage) { a.call(queue, "/messages", m, nil) }

// submitMarked submits n XML messages, and returns their markers.
func (a api) submitMarked(queue string, n int) (markers []string) {
	for range n {
		markers = append(markers, a.t.unique())
		a.submit(queue, queuedMessage{Text: payload(markers[len(markers)-1]), ContentType: "text/xml"})
	}
	return markers
}

func (a api) browse(queue string, query url.Values) (messages []queuedMessage) {
	for {
		var p page
		a.call(queue, "/messages?"+query.Encode(), nil, &p)
		messages = append(messages, p.Messages...)
		if p.Next == "" || len(p.Messages) == 0 {
			return messages
		}
		query.Set("after", p.Next)
	}
}

func (a api) depth(queue string) int {
	var stats struct{ Depth int }
	a.call(queue, "", nil, &stats)
	return stats.Depth
}

// awaitDepth waits for a queue to hold n messages.
func (a api) awaitDepth(queue string, n int) {
	a.t.eventually(func() bool { return a.depth(queue) == n })
	a.holds(queue, n)
}

func (a api) holds(queue string, n int) {
	if depth := a.depth(queue); depth != n {
		a.t.failf(fmt.Sprintf("a depth of %d in the queue %s", n, queue), "%d", depth)
	}
}

// only waits for a queue to hold one message, and returns it.
func (a api) only(queue string) queuedMessage {
	a.awaitDepth(queue, 1)
	messages := a.browse(queue, url.Values{})
	if len(messages) != 1 {
		a.t.failf("one message on browsing "+queue, "%d", len(messages))
	}
	return messages[0]
}

// take consumes one message. It is for the suite's own gateways only.
func (a api) take(queue string) {
	var p page
	a.t.await("a message to receive from "+queue, func() bool {
		a.call(queue, "/receive", json.RawMessage(`{"max": 1, "wait": "1s", "lease": "1m"}`), &p)
		return len(p.Messages) > 0
	})
	a.call(queue, "/ack", map[string][]string{"receipts": {p.Messages[0].Receipt}}, nil)
}

// logs waits for the gateway to log a text.
func (a api) logs(text string) {
	if a.t.Log == nil {
		a.t.result.Observed = "log not checked"
	} else if !a.t.eventually(func() bool { return strings.Contains(a.t.Log(a.base), text) }) {
		a.t.failf("a log line with "+text, "the log\n%s", a.t.Log(a.base))
	}
}
