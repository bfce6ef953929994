package wsr

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"
)

// The scripts in testdata tell each side's rules as transcripts. Times in them
// count from epoch. After a change, run the tests with -rewrite and read the diff.

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

type args struct {
	*testing.T
	*datadriven.TestData
}

func (a args) text(name, byDefault string) string {
	a.MaybeScanArgs(a.T, name, &byDefault)
	return byDefault
}

func (a args) number(name string) (n uint64) {
	a.MaybeScanArgs(a.T, name, &n)
	return n
}

func (a args) duration(name, byDefault string) time.Duration {
	d, err := time.ParseDuration(a.text(name, byDefault))
	if err != nil {
		a.Fatal(err)
	}
	return d
}

func describe(replies ...Reply) string {
	var words []string
	for _, r := range replies {
		if r.Fault == "" {
			words = append(words, "ack "+r.String())
		} else {
			words = append(words, fmt.Sprint(r.Fault, " ", r.Range))
		}
	}
	return strings.Join(words, ", ")
}

func (a args) arrival() Arrival {
	r := &Request{
		MessageID: MessageID{"g", a.HasArg("n"), a.number("n")}, Last: a.HasArg("last"),
		Expiry: epoch.Add(a.duration("expiry", "1h")), Flags: AckRequested | DuplicateElimination,
		Timer: Timer{MaxIdle: a.duration("idle", "0s")},
	}
	if a.HasArg("group-expiry") {
		r.Timer.Expiry = epoch.Add(a.duration("group-expiry", ""))
	}
	if a.HasArg("ordered") {
		r.Flags |= MessageOrder
	}
	if a.HasArg("no-elimination") {
		r.Flags &^= DuplicateElimination
	}
	arrival := Arrival{Request: r, Destination: a.text("to", "inbox")}
	if a.HasArg("full") {
		arrival.Unavailable = Faultf(MessageProcessingFailure, "full")
	}
	if a.HasArg("invalid") {
		arrival.Invalid = Faultf(FaultCode(a.text("invalid", "")), "invalid")
	}
	return arrival
}

func (a args) protocol() (p Protocol) {
	if err := p.UnmarshalText([]byte(a.text("protocol", "ws-reliability"))); err != nil {
		a.Fatal(err)
	}
	return p
}

func (a args) verb() Verb {
	return map[string]Verb{"create": Create, "ask": Ask, "close": Close, "terminate": Terminate}[a.text("verb", "")]
}

func TestReceiverRules(t *testing.T) { runReceiverScript(t, "testdata/receiver") }

func TestDestinationRules(t *testing.T) { runReceiverScript(t, "testdata/destination") }

func runReceiverScript(t *testing.T, path string) {
	g, now, protocol := Group{ID: "g"}, epoch, Reliability
	datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
		var out []string
		note := func(what string, numbers Ranges) {
			if len(numbers) > 0 {
				out = append(out, fmt.Sprint(what, " ", numbers))
			}
		}
		noteLeftovers := func(left Leftovers) {
			note("abandoned", left.ToDeadLetter)
			note("delivered past a gap", left.ToDeliver)
		}
		answer := func(fault *Fault) {
			s := g.SequenceAck()
			if fault != nil {
				out = append(out, string(fault.Code))
			} else {
				out = append(out, fmt.Sprintf("ack %v final=%t", s.Received, s.Final))
			}
		}
		a := (args{t, d})
		switch d.Cmd {
		case "new":
			g, now, protocol = (Group{ID: "g"}), epoch, a.protocol()
			if protocol.IsRM() {
				g = NewSequence("g", "inbox", Sequence{Protocol: protocol}, a.duration("expires", "0s"), now)
			}
		case "obey":
			stranded, fault := g.ApplyControl(a.verb(), protocol, a.text("to", "inbox"), now)
			noteLeftovers(stranded)
			answer(fault)
		case "send":
			arrival := a.arrival()
			if protocol.IsRM() {
				arrival.Request = &Request{MessageID: arrival.MessageID, Protocol: protocol, Last: arrival.Last, Flags: allFlags}
			}
			v := g.Receive(arrival, now)
			out = append(out, []string{"refused", "delivered", "held", "duplicate", "still held"}[v.Action])
			note("released", v.Released)
			noteLeftovers(v.Leftovers)
			if protocol.IsRM() {
				answer(v.Fault)
			} else if v.Acknowledged() || v.Fault != nil {
				out = append(out, describe(v.Reply))
			}
			if v.Forget {
				g, out = Group{ID: "g"}, append(out, "nothing stored")
			}
		case "time":
			now = epoch.Add(a.duration("is", ""))
			noteLeftovers(g.Advance(now))
			if g.Removable(now) {
				g, out = Group{ID: "g"}, append(out, "removed")
			} else if g.Closed != "" {
				out = append(out, "closed: "+g.Closed)
			} else {
				out = append(out, "open")
			}
		case "poll":
			out = append(out, describe(g.Replies(Ranges{everyNumber})...))
		case "skip":
			skipped, released, _ := g.Skip()
			note("skipped", Ranges{skipped})
			note("released", released)
		default:
			t.Fatalf("unknown command %s", d.Cmd)
		}
		return strings.Join(out, "; ")
	})
}

// A senderScript plays the store: a queue of messages, named by their Ref.
type senderScript struct {
	Sender
	policy  Policy
	now     time.Time
	groups  int
	waiting []uint64
	refs    uint64
}

func (s *senderScript) step() string {
	var e Effects
	s.Settle(&s.policy, s.now, &e)
	s.waiting = append(e.Returned[:len(e.Returned):len(e.Returned)], s.waiting...)
	for len(s.waiting) > 0 && s.Room(&s.policy, s.now) > 0 {
		s.Admit(&s.policy, Parcel{Ref: s.waiting[0]}, s.now)
		s.waiting = s.waiting[1:]
	}
	var out []string
	if len(e.Acked) > 0 {
		out = append(out, fmt.Sprint("done ", e.Acked))
	}
	for _, f := range e.Failed {
		out = append(out, fmt.Sprintf("failed %d: fault=%q peer-may-have=%t", f.Ref, f.Fault, f.PeerMayHave))
	}
	for _, r := range e.Repeats {
		out = append(out, fmt.Sprintf("the peer may see %d twice: it was %s", r.Ref, r.MessageID))
	}
	if len(e.Returned) > 0 {
		out = append(out, fmt.Sprint("returned ", e.Returned))
	}
	e = s.Step(&s.policy, s.now)
	for _, c := range append(e.Controls, e.Asks...) {
		out = append(out, fmt.Sprintf("%v for %s, last %d", c.Verb, c.Group, c.Last))
	}
	for _, send := range e.Sends {
		if send.Protocol.IsRM() {
			out = append(out, fmt.Sprintf("send %d as %s #%d", send.Ref, send.Sequence, send.Request.Number))
			continue
		}
		out = append(out, fmt.Sprintf("send %d as %s, expires %v, group expires %v",
			send.Ref, send.Request.MessageID, send.Request.Expiry.Sub(epoch), send.Request.Timer.Expiry.Sub(epoch)))
	}
	for _, ref := range e.Poll.Refs {
		out = append(out, fmt.Sprint("poll ", ref.Group, " ", ref.Ranges))
	}
	return strings.Join(append(out, fmt.Sprintf("%d waiting, %d groups kept", len(s.waiting), len(s.Groups))), "\n")
}

func TestSenderRules(t *testing.T) { runSenderScript(t, "testdata/sender") }

func TestSourceRules(t *testing.T) { runSenderScript(t, "testdata/source") }

func runSenderScript(t *testing.T, path string) {
	var s *senderScript
	datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
		a := args{t, d}
		id := MessageID{a.text("group", "g1"), true, a.number("n")}
		switch d.Cmd {
		case "new":
			s = &senderScript{now: epoch, policy: Policy{
				Terms: Terms{Peer: "peer", Ordered: a.HasArg("ordered"), Protocol: a.protocol()}, Window: 3, Expiry: time.Hour, GroupLifetime: 2 * time.Hour,
				Timeout: time.Minute, Backoff: func(attempts int) time.Duration { return time.Duration(attempts) * time.Second },
				NewGroup: func() (string, string) { s.groups++; return fmt.Sprint("g", s.groups), "" },
			}}
			if a.HasArg("poll") {
				s.policy.Pattern = Poll
			}
			return ""
		case "submit":
			for range a.number("count") {
				s.refs++
				s.waiting = append(s.waiting, s.refs)
			}
		case "reply":
			r := id.Reply(FaultCode(a.text("fault", "")))
			r.To = max(r.To, a.number("to"))
			s.Apply([]Reply{r})
			s.Finish(&s.policy, Exchange{MessageID: id, Refused: r.Fault == MessageProcessingFailure}, s.now)
		case "finish":
			if a.HasArg("acked") {
				s.Apply([]Reply{MessageID{id.Group, true, a.number("acked")}.Reply("")})
			}
			s.Finish(&s.policy, Exchange{MessageID: id, Refused: a.HasArg("refused"), Error: a.text("error", ""), ControlResult: ControlResult{
				Verb: a.verb(), Created: a.text("created", ""), Discards: a.HasArg("discards"), Lost: a.text("lost", ""),
				Acknowledgement: a.HasArg("acked"), Final: a.HasArg("final"), Silence: a.HasArg("silence"),
			}}, s.now)
		case "time":
			s.now = epoch.Add(a.duration("is", ""))
		case "restart":
			s.Resume()
		case "restore":
			s.CloseGroups()
		case "move-peer":
			s.policy.Peer += "'"
		case "set-next":
			s.Groups[0].Next = id.Number
		default:
			t.Fatalf("unknown command %s", d.Cmd)
		}
		return s.step()
	})
}
