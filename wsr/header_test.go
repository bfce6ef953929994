package wsr

import (
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"wsrgate/soap"
)

type fataler interface {
	Fatalf(format string, args ...any)
}

func envelopeOf(t fataler, header []byte) *soap.Envelope {
	env, err := soap.Parse(soap.Build(soap.V11, header, nil))
	if err != nil {
		t.Fatalf("%v in %s", err, header)
	}
	return env
}

func TestHeaderSyntax(t *testing.T) {
	const usual = `<MessageId groupId="g"><SequenceNum number="0"/></MessageId><ExpiryTime>2030-01-01T12:00:00Z</ExpiryTime>` +
		`<ReplyPattern><Value>Response</Value></ReplyPattern><AckRequested/>`
	noon := time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	expires := func(at time.Time) func(Request) bool { return func(r Request) bool { return r.Expiry.Equal(at) } }
	idle := func(d time.Duration) func(Request) bool { return func(r Request) bool { return r.Timer.MaxIdle == d } }
	const day = 24 * time.Hour
	for _, c := range []struct {
		old, now string
		fault    FaultCode
		holds    func(Request) bool
	}{
		{old: `"0"`, now: `"18446744073709551615"`, holds: func(r Request) bool { return r.Number == math.MaxUint64 }},
		{old: `"0"`, now: `" +07 "`, holds: func(r Request) bool { return r.Number == 7 }},
		{old: `"0"`, now: `"18446744073709551616"`, fault: InvalidMessageID},
		{old: `"0"`, now: `"-1"`, fault: InvalidMessageID},
		{old: `"g"`, now: `" "`, fault: InvalidMessageID},
		{old: `SequenceNum`, now: `SequenceNumber`, fault: InvalidMessageID},
		{old: `"0"`, now: `"0" last="1"`, holds: func(r Request) bool { return r.Last }},
		{old: `"0"`, now: `"0" last="yes"`, fault: InvalidMessageParameters},
		{old: `12:00:00Z`, now: `21:00:00+09:00`, holds: expires(noon)},
		{old: `12:00:00Z`, now: `12:00:00`, holds: expires(noon)},
		{old: `12:00:00Z`, now: `12:00:00.25`, holds: expires(noon.Add(250 * time.Millisecond))},
		{old: `12:00:00Z`, now: `24:00:00Z`, holds: expires(noon.Add(12 * time.Hour))},
		{old: `T12:00:00Z`, now: ``, fault: InvalidExpiryTime},
		{old: `"0"`, now: `"0" groupMaxIdleDuration="P1Y2M3DT4H5M6.5S"`, holds: idle((366+62+3)*day + 4*time.Hour + 5*time.Minute + 6500*time.Millisecond)},
		{old: `"0"`, now: `"0" groupMaxIdleDuration="P99999999999999999999Y"`, holds: idle(200 * 366 * day)},
		{old: `"0"`, now: `"0" groupMaxIdleDuration="-PT1S"`, fault: InvalidMessageParameters},
		{old: `"0"`, now: `"0" groupMaxIdleDuration="PT"`, fault: InvalidMessageParameters},
		{old: `"0"`, now: `"0" groupMaxIdleDuration="PT1S" groupExpiryTime="2030-01-01T12:00:00Z"`, fault: InvalidMessageParameters},
		{old: `>Response<`, now: `>Callback<`, fault: InvalidReplyPattern},
		{old: `>Response<`, now: `>response<`, fault: InvalidReplyPattern},
		{old: `Response</Value>`, now: `Callback</Value><ReplyTo><x:EPR xmlns:x="urn:x"/></ReplyTo>`, fault: FeatureNotSupported},
		{old: `<AckRequested/>`, now: `<AckRequested/><AckRequested/>`, fault: InvalidRequest},
		{old: `<AckRequested/>`, now: `<MessageOrder/>`, fault: InvalidRequest},
		{old: `<AckRequested/>`, now: `<DuplicatesElimination/>`, fault: InvalidRequest},
		{old: `<AckRequested/>`, now: `<x:Any xmlns:x="urn:x"/>`, holds: func(r Request) bool { return r.Flags == 0 }},
	} {
		block := `<Request xmlns="` + Namespace + `">` + strings.Replace(usual, c.old, c.now, 1) + `</Request>`
		r, fault := ParseRequest(envelopeOf(t, []byte(block)).Headers[0])
		if fault == nil && (c.fault != "" || !c.holds(r)) || fault != nil && fault.Code != c.fault {
			t.Errorf("with %s: got %+v and %v, want the fault %q", c.now, r, fault, c.fault)
		}
	}
}

var (
	anyGroup = rapid.StringMatching(`mid:[a-z&<"'語]{1,3}`)
	anyTime  = rapid.Map(rapid.Int64Range(2000, 1<<45), func(ms int64) time.Time { return time.UnixMilli(ms).UTC() })
	anyRange = rapid.Custom(func(t *rapid.T) Range {
		from := rapid.Uint64().Draw(t, "from")
		return Range{from, rapid.Uint64Min(from).Draw(t, "to")}
	})
)

func TestRequestsReadBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := Request{
			MessageID: MessageID{anyGroup.Draw(t, "group"), true, rapid.Uint64().Draw(t, "number")},
			Last:      rapid.Bool().Draw(t, "last"), Expiry: anyTime.Draw(t, "expiry"),
			Timer:   rapid.SampledFrom([]Timer{{}, {Expiry: anyTime.Draw(t, "timer")}, {MaxIdle: 1500 * time.Millisecond}}).Draw(t, "kind"),
			Pattern: Pattern(rapid.IntRange(0, 2).Draw(t, "pattern")), Flags: rapid.SampledFrom([]Flags{0, 1, 2, 3, 7}).Draw(t, "flags"),
		}
		if want.Pattern == Callback {
			want.ReplyTo = "http://peer.example/acks?a=1&b=<2>"
		}
		if got, fault := ParseRequest(envelopeOf(t, AppendRequest(nil, &want)).Headers[0]); fault != nil || got != want {
			t.Fatalf("got %+v and %v, want %+v", got, fault, want)
		}
	})
}

func TestRepliesReadBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) Reply {
			r := Reply{Group: anyGroup.Draw(t, "group"), Numbered: rapid.Bool().Draw(t, "numbered")}
			r.Fault = rapid.SampledFrom([]FaultCode{"", GroupAborted, MessageProcessingFailure}).Draw(t, "fault")
			if r.Numbered {
				r.Range = anyRange.Draw(t, "range")
			}
			return r
		}), 1, 8).Draw(t, "replies")
		if got := RepliesIn(envelopeOf(t, AppendResponse(nil, want...))); !slices.Equal(got, want) {
			t.Fatalf("got %+v, want %+v", got, want)
		}
	})
}

func TestAFaultThatIsNotUnderstoodIsNeitherAnAckNorFinal(t *testing.T) {
	got := RepliesIn(envelopeOf(t, []byte(`<r:Response xmlns:r="`+Namespace+`" xmlns:x="urn:x">`+
		`<r:NonSequenceReply groupId="a" fault=""/><r:NonSequenceReply groupId="b" fault="x:GroupAborted"/>`+
		`<r:SequenceReplies groupId="c"><r:ReplyRange from="3" to="1"/></r:SequenceReplies></r:Response>`)))
	if want := []Reply{{Group: "a", Fault: MessageProcessingFailure}, {Group: "b", Fault: MessageProcessingFailure}}; !slices.Equal(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestAPollNamesEachGroupOnce(t *testing.T) {
	sent := PollRequest{ReplyTo: "http://peer.example/", Refs: []Ref{{"a", Ranges{{0, 0}}}, {"b", nil}, {"a", Ranges{{1, 4}, {9, 9}}}}}
	got, fault := ParsePollRequest(envelopeOf(t, AppendPollRequest(nil, &sent)).Headers[0])
	want := PollRequest{ReplyTo: sent.ReplyTo, Refs: []Ref{{"a", Ranges{{0, 4}, {9, 9}}}, {"b", Ranges{everyNumber}}}}
	if fault != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v and %v, want %+v", got, fault, want)
	}
}

func TestMergeJoinsAcksAndDropsOvertakenFaults(t *testing.T) {
	one := func(n uint64, fault FaultCode) Reply { return MessageID{"g", true, n}.Reply(fault) }
	got := Merge([]Reply{one(1, MessageProcessingFailure), one(0, ""), one(5, GroupAborted), one(1, ""), one(3, "")})
	want := []Reply{{Group: "g", Numbered: true, Range: Range{0, 1}}, one(3, ""), one(5, GroupAborted)}
	if !slices.Equal(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestRangesAgreeWithASet(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		// Both ends of the numbers, where an overflow would show.
		base := rapid.SampledFrom([]uint64{0, math.MaxUint64 - 31}).Draw(t, "base")
		draw := func() (rs Ranges, set [32]bool) {
			for range rapid.IntRange(0, 8).Draw(t, "ranges") {
				from := rapid.Uint64Range(0, 31).Draw(t, "from")
				to := min(from+rapid.Uint64Range(0, 4).Draw(t, "length"), 31)
				rs.Add(Range{base + from, base + to})
				for n := from; n <= to; n++ {
					set[n] = true
				}
			}
			return rs, set
		}
		a, inA := draw()
		b, inB := draw()
		for n := range uint64(32) {
			if a.Contains(base+n) != inA[n] || a.Intersect(b).Contains(base+n) != (inA[n] && inB[n]) {
				t.Fatalf("%v and %v are wrong about %d", a, b, base+n)
			}
		}
		for i := 1; i < len(a); i++ {
			if a[i].From-a[i-1].To < 2 {
				t.Fatalf("%v has ranges that should be one", a)
			}
		}
	})
}
