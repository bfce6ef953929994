package conformance

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"wsrgate/conformance/wire"
)

// An audit is a sender rule that is judged from a recording alone, so that it serves for anyone's sender.
type audit struct {
	name        string
	basis       Basis
	rules       []int
	requirement string
	judge       func(*recording) finding
}

// A finding is an audit's verdict. The zero value is a pass.
type finding struct {
	status   Status
	observed string
	evidence []arrival
}

func breach(evidence []arrival, format string, args ...any) finding {
	return finding{Failed, fmt.Sprintf(format, args...), evidence}
}

func unseen(why string) finding { return finding{status: Skipped, observed: why} }

func audits() []audit {
	return []audit{
		{"valid-blocks", Schema, []int{1, 2, 3, 4, 9, 12, 13}, "Every header block is valid against the schema and carries mustUnderstand.", validBlocks},
		{"numbering", Recalled, []int{18, 19}, "The messages of a group are all numbered, from 0 and without gaps.", numbering},
		{"flags", Recalled, []int{20, 21}, "The flags stay the same within a group, and MessageOrder comes with the other two.",
			eachRequest(func(r, first *wire.Request) bool {
				return r.Ack == first.Ack && r.Unique == first.Unique && r.Ordered == first.Ordered && (!r.Ordered || r.Ack && r.Unique && r.Numbered)
			})},
		{"reply-to", Recalled, []int{23, 24}, "ReplyTo comes with Callback only, and a BareURI has no reference-scheme.",
			eachRequest(func(r, _ *wire.Request) bool {
				return r.ReplyTo.Present == (r.Pattern == wire.Callback) && (r.ReplyTo.URI == "" || r.ReplyTo.Scheme == "")
			})},
		{"utc", Recalled, []int{25}, "Times are marked as UTC.", eachRequest(func(r, _ *wire.Request) bool {
			return inUTC(r.Expiry) && (r.GroupExpiry == "" || inUTC(r.GroupExpiry))
		})},
		{"one-timer", Recalled, []int{26}, "A group has at most one timer, the same kind on every message.", eachRequest(func(r, first *wire.Request) bool {
			return (r.GroupExpiry == "" || r.MaxIdle == "") && (r.GroupExpiry == "") == (first.GroupExpiry == "") && (r.MaxIdle == "") == (first.MaxIdle == "")
		})},
		{"expiry-within-group", Recalled, []int{27}, "ExpiryTime is never later than groupExpiryTime.", eachRequest(func(r, _ *wire.Request) bool {
			expiry, _ := wire.ParseTime(r.Expiry)
			end, err := wire.ParseTime(r.GroupExpiry)
			return err != nil || !expiry.After(end)
		})},
		{"identical-resends", Recalled, []int{28}, "A resend has the Request and the payload of the first copy.", identicalResends},
		{"no-ack-no-rest", Recalled, []int{28, 29}, "A message that gets HTTP 2xx without an Ack is resent.", resends(withheldOnce)},
		{"passing-fault", Recalled, []int{11, 31}, "A message that gets MessageProcessingFailure is resent.", resends(failedOnce)},
		{"ack", Recalled, []int{30}, "An acknowledged message is not resent.", stopsResending(ackedPlainly)},
		{"ack-in-fault", Recalled, []int{36}, "An Ack counts even beside a SOAP Fault with HTTP 500.", func(r *recording) finding {
			if s := r.tried(ackedInFault); s != nil && s.Pattern != wire.Response {
				return unseen("the sender does not use the Response pattern")
			}
			return stopsResending(ackedInFault)(r)
		}},
		{"lasting-fault", Recalled, []int{11, 32}, "A message that gets PermanentProcessingFailure is not resent.", stopsResending(failedForGood)},
		{"not-after-expiry", Recalled, []int{34}, "No message is sent after its ExpiryTime.", notAfterExpiry},
		{"polls", Recalled, []int{35}, "Messages sent under Poll are polled for, and a poll has no payload.", polls},
	}
}

func senderCases() []Case {
	var checks []check
	for _, a := range audits() {
		checks = append(checks, check{a.name, a.basis, a.rules, a.requirement, func(t *probe) {
			r, setup := t.recorded()
			if setup.Status != Passed {
				t.end(setup.Status, setup.Expected, setup.Observed)
			}
			if len(r.arrivals) == 0 {
				t.failf("a message from the sender", "none")
			}
			if f := t.judge(a.requirement, a.judge(&r)); f.status == Skipped {
				t.skip(f.observed)
			}
		}})
	}
	return topic("sender", anySender, checks...)
}

// judge fails the case on a breach, with the offending requests at the end of its transcript.
func (t *probe) judge(expected string, f finding) finding {
	if f.status == Failed {
		for _, e := range f.evidence {
			t.log.add("<== at "+wire.Time(e.at), e.body)
		}
		t.failf(expected, "%s", f.observed)
	}
	return f
}

func validBlocks(r *recording) finding {
	for _, a := range r.arrivals {
		if len(a.Problems) > 0 {
			return breach([]arrival{a}, "%s", strings.Join(a.Problems, "; "))
		}
		if a.Request == nil && a.Poll == nil && len(a.Replies) == 0 {
			return breach([]arrival{a}, "a request with no reliability header (%v)", a.answer)
		}
	}
	return finding{}
}

// eachMessage is the frame of an audit that looks at one message at a time.
func eachMessage(r *recording, judge func(trackedMessage) finding) finding {
	if len(r.messages) == 0 {
		return unseen("no reliable message came")
	}
	for _, s := range r.messages {
		if f := judge(s); f.status != "" {
			return f
		}
	}
	return finding{}
}

// eachRequest requires a property of every Request, given the first that came of its group.
func eachRequest(holds func(r, first *wire.Request) bool) func(*recording) finding {
	return func(r *recording) finding {
		firsts := map[string]arrival{}
		return eachMessage(r, func(s trackedMessage) finding {
			first, known := firsts[s.Group]
			if !known {
				first, firsts[s.Group] = s.copies[0], s.copies[0]
			}
			switch {
			case holds(s.Request, first.Request):
				return finding{}
			case known:
				return breach([]arrival{first, s.copies[0]}, "not so in %v", s.ID)
			}
			return breach(s.copies[:1], "not so in %v", s.ID)
		})
	}
}

func inUTC(dateTime string) bool {
	return strings.HasSuffix(dateTime, "Z") || strings.HasSuffix(dateTime, "+00:00")
}

func numbering(r *recording) finding {
	return eachMessage(r, func(s trackedMessage) finding {
		if s.Numbered && r.find(wire.ID{Group: s.Group}) != nil {
			return breach(s.copies[:1], "%s both with and without SequenceNum", s.Group)
		}
		previous := wire.ID{Group: s.Group, Numbered: true, Number: s.Number - 1}
		if s.Number > 0 && r.find(previous) == nil && r.until.Sub(s.copies[0].at) > r.grace {
			return breach(s.copies[:1], "%v, but never number %d", s.ID, previous.Number)
		}
		return finding{}
	})
}

func identicalResends(r *recording) finding {
	if !slices.ContainsFunc(r.messages, func(s trackedMessage) bool { return len(s.copies) > 1 }) {
		return unseen("nothing was resent")
	}
	return eachMessage(r, func(s trackedMessage) finding {
		for _, c := range s.copies[1:] {
			if *c.Request != *s.Request || c.Payload() != s.copies[0].Payload() {
				return breach([]arrival{s.copies[0], c}, "two different copies of %v", s.ID)
			}
		}
		return finding{}
	})
}

const tooFew = "the sender sent too few messages with AckRequested"

func resends(scenario scenario) func(*recording) finding {
	return func(r *recording) finding {
		switch s := r.tried(scenario); {
		case s == nil:
			return unseen(tooFew)
		case s.latest().at.After(s.triedAt):
			return finding{}
		case r.until.Sub(s.triedAt) < r.patience:
			return unseen("listening ended before a resend was due")
		default:
			return breach(s.copies, "no resend of %v in %v", s.ID, r.until.Sub(s.triedAt).Round(time.Second))
		}
	}
}

func stopsResending(scenario scenario) func(*recording) finding {
	return func(r *recording) finding {
		s := r.tried(scenario)
		if s == nil {
			return unseen(tooFew)
		}
		return r.checkNotResent(*s)
	}
}

// checkNotResent judges whether the sender left a message alone after its Ack or lasting fault.
func (r *recording) checkNotResent(s trackedMessage) finding {
	if s.settled.IsZero() || r.until.Sub(s.settled) < r.grace {
		return unseen("the reply did not reach the sender in time")
	}
	if after := s.latest().at.Sub(s.settled); after > r.grace {
		return breach([]arrival{s.latest()}, "%v again, %v after %s", s.ID, after.Round(time.Millisecond), cmp.Or(string(s.outcome), "its Ack"))
	}
	return finding{}
}

func notAfterExpiry(r *recording) finding {
	return eachMessage(r, func(s trackedMessage) finding {
		if expiry, err := wire.ParseTime(s.Expiry); err == nil && s.latest().at.Sub(expiry) > r.grace {
			return breach([]arrival{s.latest()}, "%v at %s", s.ID, wire.Time(s.latest().at))
		}
		return finding{}
	})
}

func polls(r *recording) finding {
	verdict := unseen("the sender does not use the Poll pattern, or its poll was not yet due")
	for _, a := range r.arrivals {
		if a.Poll != nil && a.Request == nil && a.Payload() != "" {
			return breach([]arrival{a}, "a poll with a payload")
		}
	}
	for _, s := range r.messages {
		switch {
		case s.Pattern != wire.Poll || !s.Ack:
		case slices.ContainsFunc(r.arrivals, func(a arrival) bool { return a.Poll != nil && a.Poll.Asks(s.ID) }):
			verdict = finding{}
		case r.until.Sub(s.copies[0].at) > r.patience:
			return breach(s.copies[:1], "no poll for %v", s.ID)
		}
	}
	return verdict
}
