package conformance

import (
	"crypto/rand"
	"fmt"
	"html"
	"io"
	"maps"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"wsrgate/conformance/wire"
)

// The defects of a WS-ReliableMessaging destination, beside those that it shares with a receiver.
const (
	onlyOASIS       defect = "speaks only the OASIS version" // allowed
	oneIdentifier   defect = "gives every sequence one Identifier"
	noneWithRanges  defect = "sends None beside ranges"
	neverFinal      defect = "never says Final"
	ignoresClose    defect = "takes messages after a close"
	neverForgets    defect = "takes messages after a terminate"
	adoptsUnknown   defect = "starts any sequence that a message names"
	deliversLast    defect = "delivers an empty LastMessage"
	onlyWSA10       defect = "always answers in WS-Addressing 1.0"
	dropsParameters defect = "drops reference parameters"
)

// A destination is an in-memory WS-ReliableMessaging endpoint in front of a reference's queue.
type destination struct {
	reference
	sequences map[string]*inboundSequence
}

type inboundSequence struct {
	acksTo, key string
	expiry      time.Time
	received    map[uint64]*wire.Envelope
	delivered   uint64
	last        uint64
	closed      bool
}

func startDestination(t *testing.T, d defect) Options {
	r := &destination{reference{defect: d}, map[string]*inboundSequence{}}
	return r.serve(t, r)
}

// A visit is one request to a destination, and the answer as it takes shape.
type visit struct {
	*destination
	in     wire.Envelope
	out    wire.Addressed
	id     string
	status int
}

func (d *destination) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	v := visit{destination: d, in: readRequest(new(transcript), req).Envelope, status: http.StatusOK}
	for _, dialect := range append(dialects(wire.RM2007), dialects(wire.RM2005)...) {
		if v.in.Speaks(dialect.RM) && v.in.Version == dialect.SOAP && wire.Text(v.in.Header, dialect.Addressing, "Action") != "" {
			v.out.Dialect = dialect
		}
	}
	if v.out.RM == "" || v.out.RM == wire.RM2005 && d.defect == onlyOASIS {
		http.Error(w, "not understood", http.StatusInternalServerError)
		return
	}
	d.mu.Lock()
	v.answer()
	d.mu.Unlock()
	if d.defect == onlyWSA10 {
		v.out.Addressing = wire.WSA10
	}
	if v.out.To != "" {
		if resp, err := http.Post(v.out.To, v.out.SOAP.ContentType(), strings.NewReader(v.out.XML())); err == nil {
			resp.Body.Close()
		}
	}
	if v.out.To != "" || v.out.Action == "" {
		w.WriteHeader(http.StatusAccepted)
		return
	}
	w.WriteHeader(v.status)
	_, _ = io.WriteString(w, v.out.XML())
}

func (v *visit) answer() {
	rm, name := v.out.RM, ""
	if wire.Child(v.in.Body, string(rm), "CreateSequence") != nil {
		v.create()
		return
	}
	for _, each := range []string{"AckRequested", "Sequence", "CloseSequence", "TerminateSequence"} {
		if id := wire.Text(v.in.Header, rm, each, "Identifier") + wire.Text(v.in.Body, rm, each, "Identifier"); id != "" {
			name, v.id = each, id
		}
	}
	if v.sequences[v.id] == nil && v.defect == adoptsUnknown {
		v.sequences[v.id] = &inboundSequence{received: map[uint64]*wire.Envelope{}}
	}
	s := v.sequences[v.id]
	if s == nil || !s.expiry.IsZero() && time.Now().After(s.expiry) {
		v.fault("UnknownSequence")
		return
	}
	switch name {
	case "Sequence":
		v.receive(s)
	case "AckRequested":
		v.acknowledge(s)
	case "CloseSequence":
		s.closed = true
		v.acknowledge(s)
		v.respond(name, "")
	case "TerminateSequence":
		if v.defect != neverForgets {
			delete(v.sequences, v.id)
		}
		if rm == wire.RM2007 {
			v.respond(name, "")
		}
	}
}

func (v *visit) create() {
	rm, wsa := v.out.RM, v.out.Addressing
	acksTo := wire.Child(wire.Child(v.in.Body, string(rm), "CreateSequence"), string(rm), "AcksTo")
	s := &inboundSequence{received: map[uint64]*wire.Envelope{}}
	switch address := wire.Text(acksTo, wsa, "Address"); address {
	case string(wsa) + "/none":
		v.fault("CreateSequenceRefused")
		return
	case wsa.Anonymous():
	default:
		s.acksTo, s.key = address, wire.Text(wire.Child(acksTo, string(wsa), "ReferenceParameters"), "urn:wsrgate:conformance", "key")
	}
	var more string
	life := wire.Text(v.in.Body, rm, "CreateSequence", "Expires")
	if seconds, _ := wire.ParseDuration(life); seconds > 0 && v.defect != ignoresExpiry {
		s.expiry, more = time.Now().Add(time.Duration(seconds*float64(time.Second))), expires(life)
	}
	if rm == wire.RM2007 {
		more += "<r:IncompleteSequenceBehavior>DiscardFollowingFirstGap</r:IncompleteSequenceBehavior>"
	}
	v.id = "urn:test:"
	if v.defect != oneIdentifier {
		v.id += rand.Text()
	}
	v.sequences[v.id] = s
	v.respond("CreateSequence", more)
}

func (v *visit) receive(s *inboundSequence) {
	block := wire.Child(v.in.Header, string(v.out.RM), "Sequence")
	n, _ := strconv.ParseUint(strings.TrimPrefix(wire.Text(block, v.out.RM, "MessageNumber"), "+"), 10, 64)
	switch {
	case n == 0:
		v.fault("SequenceTerminated")
	case n > math.MaxInt64:
		v.fault("MessageNumberRollover")
	case s.closed && v.defect != ignoresClose:
		v.fault("SequenceClosed")
	case s.last > 0 && n > s.last && v.defect != ignoresLast:
		v.fault("LastMessageNumberExceeded")
	case s.received[n] != nil && v.defect == neverAcksAgain:
	default:
		if wire.Child(block, string(v.out.RM), "LastMessage") != nil {
			s.last = n
		}
		v.accept(s, n)
		v.acknowledge(s)
	}
}

func (v *visit) accept(s *inboundSequence, n uint64) {
	if s.received[n] == nil {
		s.received[n] = &v.in
	} else if v.defect == deliversDuplicates {
		v.enqueue(&v.in)
	}
	if v.defect == skipsGaps {
		s.delivered = n - 1
	}
	for ; s.received[s.delivered+1] != nil; s.delivered++ {
		if e := s.received[s.delivered+1]; e.Payload() != "" || v.defect == deliversLast {
			v.enqueue(e)
		}
	}
}

func (v *visit) acknowledge(s *inboundSequence) {
	var ranges []wire.Range
	for _, n := range slices.Sorted(maps.Keys(s.received)) {
		if last := len(ranges) - 1; last >= 0 && (ranges[last].To == n-1 || v.defect == acksOverGaps) {
			ranges[last].To = n
		} else {
			ranges = append(ranges, wire.Range{From: n, To: n})
		}
	}
	if ranges == nil && v.out.RM == wire.RM2005 {
		ranges = []wire.Range{{}}
	}
	var content string
	for _, r := range ranges {
		content += fmt.Sprintf(`<r:AcknowledgementRange Lower="%d" Upper="%d"/>`, r.From, r.To)
	}
	if ranges == nil || v.defect == noneWithRanges {
		content += "<r:None/>"
	}
	if s.closed && v.defect != neverFinal {
		content += "<r:Final/>"
	}
	v.out.To, v.out.Action, v.out.Header = s.acksTo, v.out.RM.Action("SequenceAcknowledgement"), wire.About("SequenceAcknowledgement", v.id, content)
	if s.key != "" && v.defect != dropsParameters {
		v.out.Header += `<key xmlns="urn:wsrgate:conformance">` + html.EscapeString(s.key) + "</key>"
	}
}

func (v *visit) respond(name, more string) {
	v.out.Action, v.out.Body = v.out.RM.Action(name+"Response"), wire.About(name+"Response", v.id, more)
	v.out.Header += "<a:RelatesTo>" + wire.Text(v.in.Header, v.out.Addressing, "MessageID") + "</a:RelatesTo>"
}

func (v *visit) fault(name string) {
	v.out.Action = v.out.RM.Action("fault")
	if v.out.RM == wire.RM2005 {
		v.out.Action = string(v.out.Addressing) + "/fault"
	}
	v.status, v.out.Body = http.StatusInternalServerError, v.out.SOAP.Fault(wire.Client, name, "<r:Identifier>"+v.id+"</r:Identifier>")
	switch {
	case v.defect == wrongFault:
	case v.out.SOAP == wire.SOAP11:
		v.out.Header = "<r:SequenceFault><r:FaultCode>r:" + name + "</r:FaultCode></r:SequenceFault>"
	default:
		v.status = http.StatusBadRequest
		v.out.Body = strings.Replace(v.out.Body, "</s:Code>", "<s:Subcode><s:Value>r:"+name+"</s:Value></s:Subcode></s:Code>", 1)
	}
}
