package process

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"wsrgate/gateway/config"
	"wsrgate/soap"
	"wsrgate/store/message"
)

func parse(steps string) (*config.Process, error) {
	c, err := config.Parse("p.yaml", []byte(`services:
  echo: &remote {http: {url: "http://127.0.0.1:1"}}
  soldout: *remote
  down: *remote
  table: {sql: {url: "postgres://127.0.0.1:1/db", table: t}}
  q: {process: {steps: [{invoke: {service: echo}}]}}
  p:
    process:
      namespaces: {s: "urn:s"}
      steps:
`+"        "+strings.ReplaceAll(strings.TrimSpace(steps), "\n", "\n        ")))
	if err != nil {
		return nil, err
	}
	return c.Services["p"].Process, nil
}

func xmlBody(text string) message.Body {
	return message.Body{BodyType: message.Text, ContentType: xmlType, Data: []byte(text)}
}

var errDown = errors.New("down")

// A recorder is a host that keeps no journal.
type recorder struct {
	mu    sync.Mutex
	steps []string
}

func (r *recorder) note(step string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.steps = append(r.steps, step)
}

func (r *recorder) Invoke(_ context.Context, step string, i *config.Invoke, input message.Body) (Answer, error) {
	r.note(step)
	switch i.Service {
	case "down":
		return Answer{}, errDown
	case "soldout":
		fault := soap.Fault{Code: soap.Server, Reason: "none left", DetailXML: []byte(`<x:SoldOut xmlns:x="urn:s"><item>tea</item></x:SoldOut>`)}
		return Answer{Body: xmlBody(string(fault.XML(soap.V12))), IsFault: true}, nil
	}
	return Answer{Body: input}, nil
}

func (r *recorder) Now() time.Time { return time.Now() }

func (r *recorder) Wait(_ context.Context, step string, until time.Time) error {
	r.note(fmt.Sprint(step, "@", until.Year()))
	return nil
}

func TestActivities(t *testing.T) {
	for name, c := range map[string]struct{ steps, answer, hosted string }{
		"no reply":                 {"- invoke: {service: echo}", "", "echo.1"},
		"a reply ends it":          {"- reply: $in/n[1]\n- invoke: {service: echo}", "<n>1</n>", ""},
		"text in and out":          {"- invoke: {service: echo, input: \"'a<b'\", output: t}\n- reply: <r>{$t}</r>", "<r>a&lt;b</r>", "echo.1"},
		"assignments are together": {"- assign: {a: 1, b: 2}\n- assign: {a: $b, b: $a}\n- reply: concat($a, $b)", "21", ""},
		"switch": {`
- switch:
    - {when: $in/missing, steps: [{reply: <a/>}]}
    - {when: count($in/n) = 2, steps: [{assign: {r: <b/>}}]}
    - steps: [{reply: <c/>}]
- reply: $r`, "<b/>", ""},
		"otherwise": {"- switch: [{when: 0, steps: [{reply: <a/>}]}, {steps: [{reply: <c/>}]}]", "<c/>", ""},
		"while": {`
- assign: {i: 1, all: <all/>}
- while:
    when: $i <= count($in/n)
    steps:
      - invoke: {service: echo, input: "$in/n[$i]", output: one}
        id: line
      - assign: {i: $i + 1, all: "<all>{copy $all/*}{copy $one}</all>"}
- reply: $all`, "<all><n>1</n><n>2</n></all>", "line:1 line:2"},
		"flow": {`
- assign: {a: 0, b: 0}
- flow:
    - [{invoke: {service: echo, input: <n>1</n>, output: a}}]
    - [{invoke: {service: echo, input: "<n>{$a + 2}</n>", output: b}}]
- reply: concat($a, $b)`, "12", "echo.1 echo.2"},
		"a flow's first fault":        {"- flow: [[{throw: {reason: first}}], [{invoke: {service: soldout}}]]", "fault: first", "soldout.1"},
		"a fault waits for the flow":  {"- flow: [[{throw: {reason: first}}], [{invoke: {service: down}}]]", "error: down", "down.1"},
		"wait":                        {"- wait: {until: \"'2040-01-31T09:00:00+09:00'\"}", "", "wait.1@2040"},
		"a bad time":                  {"- wait: {until: $in}", `error: the process cannot go on: wait.1: "12" is not a time such as 2030-01-31T09:00:00Z`, ""},
		"an endless loop":             {"- while: {when: 1, steps: [{assign: {a: 1}}]}", "error: the process cannot go on: while: its loops are over the limit of 10000 turns", ""},
		"uncaught":                    {"- try: [{invoke: {service: soldout}}]\n  catch: [{fault: Other}]", "fault: none left", "soldout.1"},
		"caught and passed over":      {"- try: [{throw: {reason: r}}]\n  catch: [{}]\n- reply: <on/>", "<on/>", ""},
		"an outage is not caught":     {"- try: [{invoke: {service: down}}]\n  catch: [{}]", "error: down", "down.1"},
		"a reply is not caught":       {"- try: [{reply: <a/>}]\n  catch: [{steps: [{reply: <b/>}]}]", "<a/>", ""},
		"a throw is caught by detail": {"- try: [{throw: {reason: r, detail: <No>x</No>}}]\n  catch: [{fault: 's:No'}, {fault: 'No', as: e, steps: [{reply: string($e)}]}]", "x", ""},
		"caught": {`
- try: [{invoke: {service: soldout}}, {invoke: {service: echo}}]
  catch:
    - {fault: "s:SoldOut", as: e, steps: [{reply: "<sorry>{$e/item}</sorry>"}]}`, "<sorry>tea</sorry>", "soldout.1"},
	} {
		t.Run(name, func(t *testing.T) {
			p, err := parse("- receive: in\n" + strings.TrimSpace(c.steps))
			if err != nil {
				t.Fatal(err)
			}
			host := &recorder{}
			answer, err := Run(t.Context(), p, xmlBody("<in><n>1</n><n>2</n></in>"), host)
			got := strings.ReplaceAll(string(answer.Body.Data), ` xmlns:s="urn:s"`, "")
			fault, _ := soap.ParseFault(answer.Body.Data)
			if answer.IsFault {
				got = "fault: " + fault.Reason
			} else if err != nil {
				got = "error: " + err.Error()
			}
			slices.Sort(host.steps)
			if got != c.answer || strings.Join(host.steps, " ") != c.hosted {
				t.Errorf("got %q after %q, want %q after %q", got, host.steps, c.answer, c.hosted)
			}
		})
	}
}

func TestAttachmentsFollowTheirPayload(t *testing.T) {
	request := xmlBody(`<in xmlns:x="http://www.w3.org/2004/08/xop/include"><scan><x:Include href="cid:b"/></scan><ref>cid:a</ref></in>`)
	request.Attachments = []message.Attachment{{ContentID: "a"}, {ContentID: "b"}, {ContentID: "c"}}
	for reply, want := range map[string]string{"$in": "abc", "<r>{copy $in/scan}{copy $in/scan}</r>": "b", "<r>{$in/ref}</r>": "a", "<r/>": ""} {
		p, err := parse("- receive: in\n- reply: " + reply)
		if err != nil {
			t.Fatal(err)
		}
		answer, err := Run(t.Context(), p, request, nil)
		got := ""
		for _, a := range answer.Body.Attachments {
			got += a.ContentID
		}
		if got != want || err != nil {
			t.Errorf("%s has the attachments %q (%v), want %q", reply, got, err, want)
		}
	}
}

func TestMistakesAreFoundAtTheStart(t *testing.T) {
	for steps, want := range map[string]string{
		"- {}":                                              "a step needs exactly one of receive, invoke",
		"- {reply: <a/>, wait: {for: 1s}}":                  "a step needs exactly one of",
		"- compensate: x":                                   `unknown field "compensate"`,
		"- receive: again":                                  "first step",
		"- invoke: {service: nobody}":                       `there is no service "nobody"`,
		"- invoke: {service: p}":                            "invokes itself",
		"- invoke: {service: table, output: x}":             "asynchronous",
		"- reply: $later\n- assign: {later: 1}":             "no earlier step sets $later",
		"- reply: <a>":                                      "not well-formed",
		"- assign: {a-b: 1}":                                "not a name for a variable",
		"- assign: {a: }":                                   "expression is needed",
		"- while: {steps: [{reply: <a/>}]}":                 "when is needed",
		"- flow: [[{reply: <a/>}]]":                         "inside a flow",
		"- flow: [[{assign: {a: 1}}], [{reply: $a}]]":       "no earlier step sets $a",
		"- wait: {}":                                        "exactly one of for, until",
		"- throw: {detail: <a/>}":                           "needs a reason",
		"- try: [{reply: <a/>}]":                            "go together",
		"- {try: [{reply: <a/>}], catch: [{fault: 'u:F'}]}": `the prefix "u"`,
		"- try: [{wait: {for: 1s}, id: w}, {wait: {for: 1s}, id: w}]": "another step has the id w",
	} {
		_, err := parse("- receive: in\n" + steps)
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "p.yaml:12:") && want != "invokes itself" {
			t.Errorf("%s: got %v, want %q on line 12", steps, err, want)
		}
	}
}
