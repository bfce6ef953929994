package conformance

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the table in docs/conformance.md")

// A rule is one testable statement about WS-Reliability 1.1. Its number is its place in rules, from 1.
type rule struct {
	basis Basis
	text  string
}

var rules = [90]rule{
	{Schema, "Header blocks that are sent are valid against the schema"},
	{Schema, "Each block has mustUnderstand, in its envelope's SOAP namespace"},
	{Schema, "A Request holds MessageId, ExpiryTime and ReplyPattern, once each and in that order"},
	{Schema, "Flags are empty, unrepeated and in schema order"},
	{Schema, "Any prefix, or none, is understood"},
	{Schema, "SOAP 1.1 and 1.2 carry the same headers"},
	{Schema, "Numbers run from 0 to 2^64-1 and no further"},
	{Schema, "`last` has the four boolean spellings and defaults to false"},
	{Schema, "The drafts' `status` attribute is not sent"},
	{Schema, "A block may have foreign attributes and begin with foreign elements"},
	{Schema, "`fault` is a QName, under any bound prefix, for one of ten codes"},
	{Schema, "ReplyTo wraps exactly one element"},
	{Schema, "A poll's ReplyTo comes last"},
	{Schema, "Response and SequenceReplies are never childless"},
	{Schema, "Every reply in a mixed Response counts"},
	{Schema, "Every form of xsd:dateTime and xsd:duration is read"},

	{Recalled, "A groupId is never reused, restarts included"},
	{Recalled, "Numbers count up from 0 as messages are submitted"},
	{Recalled, "In a group of several messages, all are numbered"},
	{Recalled, "A group keeps its flags"},
	{Recalled, "MessageOrder needs AckRequested and DuplicateElimination"},
	{Recalled, "AckRequested goes with guaranteed delivery"},
	{Recalled, "Only Callback has a ReplyTo in its ReplyPattern"},
	{Recalled, "A BareURI has no reference-scheme"},
	{Recalled, "Times are sent in UTC"},
	{Recalled, "A group has one kind of timer, or none"},
	{Recalled, "No message outlives its group"},
	{Recalled, "Until it is acknowledged, a message is resent unchanged"},
	{Recalled, "HTTP success is not an Ack"},
	{Recalled, "An Ack range settles exactly the numbers in it, ends included"},
	{Recalled, "MessageProcessingFailure leaves a message to be resent"},
	{Recalled, "Any other fault ends resending, and the producer is told"},
	{EbMS, "The producer is told of a message that is never acknowledged"},
	{Recalled, "Expiry ends resending"},
	{Recalled, "The sender polls, with no payload, for what it sent under Poll"},
	{Recalled, "An Ack counts beside a SOAP Fault"},
	{EbMS, "Request and Response in one envelope are both processed"},
	{Recalled, "A closed group takes no submissions"},
	{Recalled, "Resending goes on after a group closes idle or complete"},

	{EbMS, "The Ack follows delivery"},
	{EbMS, "A failed delivery draws MessageProcessingFailure, not an Ack"},
	{Recalled, "Its resend may then succeed"},
	{Recalled, "Singletons get NonSequenceReply, numbered messages SequenceReplies"},
	{EbMS, "Response: the Ack is in the HTTP response"},
	{Recalled, "Response: the first reply is about the message just sent"},
	{EbMS, "Callback: a good one-way message gets no envelope back"},
	{Recalled, "Callback: the Ack is posted to ReplyTo"},
	{Recalled, "Poll: replies wait for a poll"},
	{EbMS, "A poll without ReplyTo is answered in place"},
	{Recalled, "A poll with ReplyTo is answered there"},
	{Recalled, "A poll without ranges reports the group's live delivered and faulted messages"},
	{Recalled, "A poll with ranges reports those within them"},
	{Recalled, "A poll may ask about several groups"},
	{Recalled, "A poll acknowledges nothing held or missing"},
	{Recalled, "A reply keeps its message's SOAP version"},
	{Recalled, "DuplicateElimination gives one delivery, even of simultaneous copies"},
	{Recalled, "Equal payloads do not make duplicates"},
	{Recalled, "A duplicate of a delivered message draws the Ack again"},
	{Recalled, "Response: with that Ack comes the first response or a Server fault"},
	{Recalled, "Ordered messages are delivered, and acknowledged, in their turn"},
	{Recalled, "A gap is never skipped"},
	{Recalled, "Groups do not wait for each other"},
	{Recalled, "An expired arrival is neither delivered nor acknowledged"},
	{Recalled, "A message that expires while held is not delivered"},

	{Recalled, "InvalidRequest: a missing part, a repeated flag or no mustUnderstand"},
	{Recalled, "InvalidPollRequest: a poll without mustUnderstand"},
	{Recalled, "InvalidMessageId: a bad groupId, number or range"},
	{Recalled, "InvalidExpiryTime: a malformed ExpiryTime"},
	{Recalled, "InvalidReplyPattern: an unknown pattern, or Callback with no address"},
	{Recalled, "InvalidMessageParameters: two timers, a malformed one, or a bad `last`"},
	{Recalled, "InvalidMessageParameters: the kind of timer changes"},
	{Recalled, "InvalidMessageParameters: the group would end before an earlier message expires"},
	{Recalled, "FeatureNotSupported: a feature that is not offered"},
	{Recalled, "A message is delivered or faulted for good, never both"},
	{Recalled, "In an HTTP response, a format fault comes with a Client fault"},
	{Recalled, "In an HTTP response, a processing fault comes with a Server fault"},
	{Recalled, "A faulted one-way message gets an empty 400 or 500"},
	{Recalled, "Callbacks and poll answers report faults without a SOAP Fault"},

	{Recalled, "The highest number received sets the timer"},
	{Recalled, "T1: at groupExpiryTime delivery ends, and both sides forget the group"},
	{Recalled, "T2: an idle group takes no new messages"},
	{Recalled, "T2: it still knows duplicates while its messages live"},
	{Recalled, "T3: `last` does not close a group that has a gap"},
	{Recalled, "T3: a complete group takes no higher number"},
	{Recalled, "T4: the top number ends a group"},
	{Recalled, "T5: the receiver closes an ordered group when a message expires held or is faulted for good"},
	{Recalled, "T5: the sender closes it when a message expires unacknowledged or is faulted for good"},
	{Recalled, "MessageProcessingFailure closes nothing"},
	{Recalled, "GroupAborted is final"},
	{Recalled, "The sender keeps a closed group until every message is settled"},
}

// unitTests names the tests in package wsr for what cannot be seen, or not all of it, from outside.
var unitTests = map[int]string{
	7: "TestHeaderSyntax", 16: "TestHeaderSyntax",
	17: "TestSenderRules", 38: "TestSenderRules", 39: "TestSenderRules", 85: "TestSenderRules", 90: "TestSenderRules",
	73: "TestReceiverRules", 80: "TestReceiverRules",
}

// deviations says where wsrgate departs from a rule on purpose, and why.
var deviations = map[int]string{
	27: "kept when sending, but not demanded of senders, since Holodeck's defaults break it",
	37: "at HRMReceiver the Response counts only from the user named by `peer`, since anyone could forge it",
	61: "an operator may skip one",
	65: "a missing mustUnderstand is accepted, since the meaning is clear",
	66: "the poll is answered, since the meaning is clear",
	72: "an ExpiryTime beyond an unchanged groupExpiryTime is accepted, as for rule 27",
	75: "in SOAP 1.2 its status is 500 and not 400, since WCF discards a fault under 400. The suite takes either",
	80: "the receiver remembers a group until its latest ExpiryTime and a margin, so that a late resend is not delivered again",
}

func coverage(number int) (names []string) {
	for _, c := range allCases() {
		if slices.Contains(c.Rules, number) {
			names = append(names, c.ID)
		}
	}
	if test := unitTests[number]; test != "" {
		names = append(names, "wsr."+test)
	}
	return names
}

func TestEveryRuleIsCovered(t *testing.T) {
	for i, r := range rules {
		if r.text == "" || len(coverage(i+1)) == 0 {
			t.Errorf("rule %d (%s) has no text, or no case or test", i+1, r.text)
		}
	}
	ids := map[string]bool{}
	for _, c := range allCases() {
		if ids[c.ID] || slices.ContainsFunc(c.Rules, func(n int) bool { return n < 1 || n > len(rules) }) {
			t.Errorf("%s is repeated, or names a rule that does not exist", c.ID)
		}
		ids[c.ID] = true
	}

	files, _ := filepath.Glob("../wsr/*_test.go")
	var source strings.Builder
	for _, file := range files {
		source.WriteString(readFile(t, file))
	}
	for number, test := range unitTests {
		if !strings.Contains(source.String(), "\nfunc "+test+"(") {
			t.Errorf("rule %d rests on wsr.%s, which does not exist", number, test)
		}
	}
}

func TestRuleTableIsCurrent(t *testing.T) {
	const file, head = "../docs/conformance.md", "| Rule | Basis | Status | Cases |\n|---|---|---|---|\n"
	var table strings.Builder
	for i, r := range rules {
		status := "met"
		if why := deviations[i+1]; why != "" {
			status = "**deviates**: " + why
		}
		fmt.Fprintf(&table, "| %d. %s | %s | %s | %s |\n", i+1, r.text, r.basis, status, strings.Join(coverage(i+1), ", "))
	}
	prose, got, found := strings.Cut(readFile(t, file), head)
	switch {
	case found && *update:
		if err := os.WriteFile(file, []byte(prose+head+table.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	case got != table.String():
		t.Errorf("%s is out of date: run go test ./conformance -run TestRuleTable -update", file)
	}
}

func readFile(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}
