//go:build interop

package selector_test

import (
	"encoding/json"
	"fmt"
	"os"
	"testing"
	"time"

	"wsrgate/store/message"
	"wsrgate/store/selector"
)

type suiteCase struct {
	Source, Selector, Expect string
	Headers                  struct {
		JMSMessageID, JMSCorrelationID, JMSType, JMSDeliveryMode string
		JMSPriority                                              uint8
		JMSTimestamp                                             int64
	}
	Properties map[string]struct {
		Type  string
		Value any
	}
}

func (c *suiteCase) header(t *testing.T) *message.Header {
	h := &message.Header{
		ID: c.Headers.JMSMessageID, CorrelationID: c.Headers.JMSCorrelationID, Type: c.Headers.JMSType,
		Priority: c.Headers.JMSPriority, Timestamp: time.UnixMilli(c.Headers.JMSTimestamp),
	}
	if err := h.SetDeliveryMode(c.Headers.JMSDeliveryMode); err != nil {
		t.Fatal(err)
	}
	for name, p := range c.Properties {
		var v message.Value
		if p.Value != nil {
			v = typed(t, p.Type, fmt.Sprint(p.Value))
		}
		h.Properties = h.Properties.With(name, v)
	}
	return h
}

// The cases come from the Jakarta Messaging TCK and the ActiveMQ, Artemis and JORAM suites.
func TestPublicSuites(t *testing.T) {
	f, err := os.Open("../../../shared/selectors/cases.json")
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	var cases []suiteCase
	decoder := json.NewDecoder(f)
	decoder.UseNumber()
	if err := decoder.Decode(&cases); err != nil || len(cases) == 0 {
		t.Fatalf("%d cases: %v", len(cases), err)
	}
	for _, c := range cases {
		got := "no-match"
		s, err := selector.Parse(c.Selector)
		if err != nil {
			got = "invalid"
		} else if s.Match(c.header(t)) {
			got = "match"
		}
		if got != c.Expect {
			t.Errorf("%s: %q: %s (%v), want %s", c.Source, c.Selector, got, err, c.Expect)
		}
	}
	t.Logf("%d cases", len(cases))
}
