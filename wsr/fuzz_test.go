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

// FuzzSignal holds that any WS-RM envelope can be read from either side, and answered in well-formed XML.
func FuzzSignal(f *testing.F) {
	for _, p := range []wsr.Protocol{wsr.RM11, wsr.RM10} {
		for verb := wsr.Create; verb <= wsr.Terminate; verb++ {
			m, _ := (&wsr.Control{Verb: verb, Terms: wsr.Terms{Protocol: p}, Sequence: "urn:s", Last: 3}).Message("")
			f.Add(m.Header, m.Body)
		}
		m, _ := p.FaultMessage(wsr.Faultf(wsr.UnknownSequence, "gone"), "urn:s", soap.V11)
		f.Add((&wsr.SequenceAck{ID: "urn:s", Sequence: wsr.Sequence{Protocol: p}, Received: wsr.Ranges{{From: 1, To: 2}}}).Append(m.Header), m.Body)
	}
	f.Fuzz(func(t *testing.T, header, body []byte) {
		env, err := soap.Parse(soap.Build(soap.V11, header, body))
		p := wsr.ProtocolOf(env, "")
		if err != nil || !p.IsRM() {
			return
		}
		for verb := range wsr.Terminate + 1 {
			_, _, _ = (&wsr.Control{Verb: verb, Terms: wsr.Terms{Protocol: p}, Sequence: "urn:s"}).ReadAnswer(env)
		}
		s, _ := wsr.ParseRMMessage(p, env, "")
		a := soap.Addressing{Namespace: soap.Addressing10, To: s.Sequence.AcksTo}
		if _, err := soap.Parse(soap.Build(soap.V11, a.Append(nil), s.Created(s.ID, soap.Addressing10, s.Sequence.Offer))); err != nil {
			t.Fatal(err)
		}
	})
}
