package wsr_test

import (
	"reflect"
	"testing"
	"time"

	"wsrgate/soap"
	"wsrgate/wsr"
)

// FuzzHeaders holds that whatever block is taken means the same when we write it, and that any arrival can be answered.
func FuzzHeaders(f *testing.F) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	id := wsr.MessageID{Group: "mid:g", Numbered: true, Number: 1}
	for _, r := range []wsr.Request{
		{MessageID: wsr.MessageID{Group: "one"}, Expiry: now, Flags: wsr.AckRequested},
		{MessageID: id, Last: true, Timer: wsr.Timer{Expiry: now}, Expiry: now, Pattern: wsr.Poll, Flags: wsr.AckRequested | wsr.DuplicateElimination | wsr.MessageOrder},
		{MessageID: id, Timer: wsr.Timer{MaxIdle: 90 * time.Second}, Expiry: now, Pattern: wsr.Callback, ReplyTo: "http://127.0.0.1/acks"},
	} {
		f.Add(wsr.AppendRequest(nil, &r))
	}
	f.Add(wsr.AppendPollRequest(nil, &wsr.PollRequest{Refs: []wsr.Ref{{Group: "a"}, {Group: "b", Ranges: wsr.Ranges{{From: 1, To: 5}}}}, ReplyTo: "urn:r"}))
	f.Add(wsr.AppendResponse(nil, id.Reply(""), id.Reply(wsr.InvalidExpiryTime), wsr.Reply{Group: "one"}))
	f.Fuzz(func(t *testing.T, header []byte) {
		env, err := soap.Parse(soap.Build(soap.V11, header, nil))
		if err != nil {
			return
		}
		reread := func(written []byte) *soap.Envelope {
			env, err := soap.Parse(soap.Build(soap.V11, written, nil))
			if err != nil {
				t.Fatalf("we wrote %s: %v", written, err)
			}
			return env
		}
		same := func(got, want any, fault *wsr.Fault) {
			if fault != nil || !reflect.DeepEqual(got, want) {
				t.Fatalf("wrote %#v, and read %#v, %v", want, got, fault)
			}
		}
		replies, group := wsr.RepliesIn(env), wsr.Group{}
		same(wsr.RepliesIn(reread(wsr.AppendResponse(nil, replies...))), replies, nil)
		for _, block := range env.Headers {
			if poll, fault := wsr.ParsePollRequest(block); fault == nil {
				again, fault := wsr.ParsePollRequest(reread(wsr.AppendPollRequest(nil, &poll)).Headers[0])
				same(again, poll, fault)
			}
			request, invalid := wsr.ParseRequest(block)
			if request.Group == "" {
				continue
			}
			if verdict := group.Receive(wsr.Arrival{Request: &request, Destination: "q", Invalid: invalid}, now); verdict.Reply.Group != "" {
				same(wsr.RepliesIn(reread(wsr.AppendResponse(nil, verdict.Reply))), []wsr.Reply{verdict.Reply}, nil)
			}
			if invalid == nil {
				again, fault := wsr.ParseRequest(reread(wsr.AppendRequest(nil, &request)).Headers[0])
				// Times are written more coarsely than they are read.
				again.Expiry, again.Timer = request.Expiry, request.Timer
				same(again, request, fault)
			}
		}
	})
}
