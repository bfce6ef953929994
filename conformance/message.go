package conformance

import (
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"time"

	"wsrgate/conformance/wire"
)

// lifetime outlasts any run, yet lets the receiver forget the suite's groups soon after.
const lifetime = 10 * time.Minute

const messageNamespace = "urn:wsrgate:message:1"

// A group is the template of a fresh group's messages. A case changes its fields before it takes messages from it.
type group struct {
	wire.Message
	name string
}

func (t *probe) group(flags string) *group {
	g := &group{name: t.unique()}
	g.Message = wire.Message{
		ID:      wire.ID{Group: "mid:" + g.name + "@conformance.invalid"},
		Version: wire.SOAP11,
		Timer:   wire.GroupExpiry(time.Now().Add(2 * lifetime)),
		Expiry:  wire.Time(time.Now().Add(lifetime)),
		Pattern: wire.Response,
		Flags:   flags,
		Header:  t.correlation(),
	}
	return g
}

// correlation is a header block by which a selector finds the case's messages, however deep a wsrgate's queue is.
func (t *probe) correlation() string {
	if t.target.api == "" {
		return ""
	}
	return fmt.Sprintf(`<m:Message xmlns:m="%s" correlationId="%s"/>`, messageNamespace, t.token)
}

// singleton is a fresh message with no sequence number, to be delivered exactly once.
func (t *probe) singleton() wire.Message {
	m := t.group(wire.ExactlyOnce).at(0)
	m.Numbered = false
	return m
}

// at is the message with number n.
func (g *group) at(n uint64) wire.Message {
	m := g.Message
	m.Numbered, m.Number, m.Body = true, n, payload(fmt.Sprintf("%s.%d", g.name, n))
	return m
}

func (g *group) ref(ranges ...wire.Range) wire.Ref { return wire.Ref{Group: g.Group, Ranges: ranges} }

// payload is a Body that carries a marker.
func payload(marker string) string {
	return `<c:probe xmlns:c="urn:wsrgate:conformance">[` + marker + `]</c:probe>`
}

var markerPattern = regexp.MustCompile(`\[([^\]]+)\]`)

// marker finds the marker in a payload.
func marker(payload string) string {
	if match := markerPattern.FindStringSubmatch(payload); match != nil {
		return match[1]
	}
	return ""
}

// needAPI skips a case that has nothing to judge without seeing deliveries.
func (t *probe) needAPI() {
	if t.target.api == "" {
		t.skip("only the receiver's queue can show this; give its API to run it")
	}
}

// delivered requires that the case has so far caused exactly these deliveries, in this order.
func (t *probe) delivered(messages ...wire.Message) {
	var markers []string
	for _, m := range messages {
		markers = append(markers, marker(m.Body))
	}
	t.deliveredMarkers(markers)
}

func (t *probe) deliveredMarkers(want []string) {
	if t.target.api == "" {
		t.result.Observed = "deliveries not checked"
		return
	}
	if got := t.deliveries(); !slices.Equal(got, want) {
		t.failf(fmt.Sprintf("the deliveries %q", want), "%q", got)
	}
}

func (t *probe) deliveries() (markers []string) {
	for _, m := range t.api().browse(t.target.queue, url.Values{"selector": {"JMSCorrelationID = '" + t.token + "'"}}) {
		markers = append(markers, marker(m.Text+string(m.Bytes)))
	}
	return markers
}
