package wire

import (
	"strings"
	"testing"
	"time"
)

func TestSchemaCheck(t *testing.T) {
	id := ID{Group: "mid:a&b@example.org", Numbered: true, Number: 7}
	request := Message{ID: id, Version: SOAP11, Timer: MaxIdle(time.Minute), Last: "1", Expiry: "2030-01-01T00:00:00Z",
		Pattern: Callback, ReplyTo: "http://127.0.0.1/acks", Flags: InOrder}.XML()
	poll := SOAP12.Envelope(PollBlock("http://127.0.0.1/acks", Ref{id.Group, []Range{{1, 2}}}), "")
	response := SOAP11.Envelope(ResponseBlock(id.Reply(GroupAborted)), "")

	for _, tc := range []struct{ xml, old, new, problem string }{
		{request, "", "", ""},
		{poll, `mustUnderstand="1"`, `mustUnderstand="true"`, ""},
		{response, "", "", ""},
		{request, `mustUnderstand="1"`, `mustUnderstand="true"`, "lacks mustUnderstand"},
		{request, `s:mustUnderstand`, `mustUnderstand`, "lacks mustUnderstand"},
		{request, `last="1"`, `status="End"`, "may not have @status"},
		{request, `last="1"`, `last="yes"`, "@last"},
		{request, `number="7"`, `number="18446744073709551616"`, "@number"},
		{request, `PT60S`, `PT`, "@groupMaxIdleDuration"},
		{request, `T00:00:00Z`, ``, "ExpiryTime may not hold"},
		{request, `>Callback<`, `> Callback<`, "Value may not hold"},
		{request, ExactlyOnce, AtMostOnce + AtLeastOnce, "Request may not have the children"},
		{request, `<rm:MessageOrder/>`, `<rm:MessageOrder> </rm:MessageOrder>`, "MessageOrder may not hold"},
		{request, `<rm:BareURI>http://127.0.0.1/acks</rm:BareURI>`, `http://127.0.0.1/acks`, "ReplyTo may not"},
		{poll, `</rm:PollRequest>`, `<rm:RefToMessageIds groupId="g"/></rm:PollRequest>`, "PollRequest may not have the children"},
		{poll, `from="1"`, `from="3"`, "runs backwards"},
		{response, `oops:Group`, `unbound:Group`, "@fault"},
		{response, `oops:Group`, `Group`, "@fault"},
		{response, `GroupAborted`, `MessageProcessing`, "@fault"},
		{response, ` to="7"`, ``, "lacks @to"},
		{SOAP11.Envelope(block("Response", ""), ""), "", "", "Response may not have the children []"},
	} {
		e, err := Read("text/xml", []byte(strings.Replace(tc.xml, tc.old, tc.new, 1)))
		if err != nil {
			t.Fatal(err)
		}
		if got := strings.Join(e.Problems, "; "); !strings.Contains(got, tc.problem) || (got == "") != (tc.problem == "") {
			t.Errorf("%q for %q: problems are %q, want %q", tc.new, tc.old, got, tc.problem)
		}
	}
}
