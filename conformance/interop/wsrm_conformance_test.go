//go:build interop

package interop

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"wsrgate/conformance"
	"wsrgate/conformance/rig"
)

// cxfDifferences says, for each case that CXF fails, part of what is observed. A name without a topic stands for both
// versions. docs/conformance.md explains each.
var cxfDifferences = map[string]string{
	"wsrm/valid-replies":     "may not have the children [Identifier AcknowledgementRange None]",
	"ack-requested":          "HTTP 202, no body",
	"none":                   "HTTP 202, no body",
	"unknown-ack-requested":  "HTTP 202, no body",
	"acks-to-parameters":     `""`,
	"wsrm/close-final":       "HTTP 200, CloseSequenceResponse",
	"wsrm/close-empty":       "getLastMsgNumber()",
	"wsrm/closed":            "HTTP 200, SequenceAcknowledgement",
	"wsrm/close-unknown":     "HTTP 200, CloseSequenceResponse",
	"wsrm/rollover":          "HTTP 200, no body",
	"wsrm2005/last-exceeded": "HTTP 200, no body",
	"terminate":              "HTTP 200",
	"unknown":                "HTTP 200, no body",
	"fault-soap11":           "HTTP 200, no body",
	"fault-soap12":           "HTTP 200, no body",
	"fault-action":           "HTTP 200, no body",
}

// cxfDeclines are the cases for the OASIS version with the older WS-Addressing.
var cxfDeclines = []string{"wsrm/soap11-wsa2004", "wsrm/soap12-wsa2004"}

func TestConformanceOfCXF(t *testing.T) {
	addr := rig.Must(rig.FreeAddr())(t)
	journal := serve(t, "reliable.Journal", addr)
	options := conformance.Options{URL: "http://" + addr + "/journal", Span: 900 * time.Millisecond, Filter: regexp.MustCompile("^wsrm")}
	manual := string(rig.Must(os.ReadFile("../../docs/conformance.md"))(t))

	count := map[conformance.Status]int{}
	// One case at a time, since CXF answers in the versions of whichever request came last.
	for _, c := range options.Cases() {
		o := options
		o.Filter = regexp.MustCompile("^" + c.ID + "$")
		if strings.Contains(c.ID, "soap12") {
			o.URL += "12"
		}
		r := rig.Must(conformance.Run(t.Context(), o))(t)[0]
		count[r.Status]++

		_, name, _ := strings.Cut(c.ID, "/")
		want, observed := conformance.Passed, cxfDifferences[c.ID]+cxfDifferences[name]
		switch {
		case observed != "":
			want = conformance.Failed
		case slices.Contains(cxfDeclines, c.ID):
			want = conformance.Declined
		case c.Basis == conformance.Contract:
			want = conformance.Skipped
		}
		if r.Status != want || !strings.Contains(r.Observed, observed) {
			t.Errorf("%s: %s, want %s %s\nexpected: %s\nobserved: %s\n%s", c.ID, r.Status, want, observed, r.Expected, r.Observed, r.Exchange)
		}
		if (want == conformance.Failed || want == conformance.Declined) && !strings.Contains(manual, "`"+name+"`") {
			t.Errorf("the manual does not explain %s", c.ID)
		}
	}
	t.Log(count)
	if slices.Contains(journal.printed(), "[altered]") {
		t.Error("CXF delivered a duplicate, which the suite cannot see")
	}

	options.Filter = regexp.MustCompile("^(ack|order|fault)/")
	if report := rig.Must(conformance.Run(t.Context(), options))(t); report.Count(conformance.Declined) != len(report) {
		t.Errorf("CXF declined only %d of %d WS-Reliability cases", report.Count(conformance.Declined), len(report))
	}
}
