package soak_test

import (
	"strings"
	"testing"

	"wsrgate/conformance/soak"
)

func TestTheLedgerFindsEachViolation(t *testing.T) {
	var ledger soak.Ledger
	var p []string
	for n, outcome := range []soak.Outcome{soak.Accepted, soak.Accepted, soak.Unknown, soak.Refused} {
		item := soak.Item{Stream: "s", N: n}
		ledger.Record(item, outcome)
		p = append(p, item.Payload())
	}
	for _, c := range []struct {
		delivered []string
		want      soak.Violation
	}{
		{[]string{p[0], p[1]}, ""},
		{[]string{p[0], p[1], p[2]}, ""},
		{[]string{p[1]}, soak.Lost},
		{[]string{p[0], p[1], p[2], p[2]}, soak.Repeated},
		{[]string{p[1], p[0]}, soak.OutOfOrder},
		{[]string{p[0], strings.Replace(p[1], "四", "?", 1)}, soak.Altered},
		{[]string{p[0], p[1], p[3]}, soak.Unexpected},
		{[]string{p[0], p[1], soak.Item{Stream: "s", N: 9}.Payload()}, soak.Unexpected},
	} {
		r := ledger.Check(true, map[string][]string{"q": c.delivered})
		if (r.Err() == nil) != (c.want == "") || c.want != "" && (len(r.Violations) != 1 || len(r.Violations[c.want]) != 1) {
			t.Errorf("got %s; want one %s", r, c.want)
		}
	}
}
