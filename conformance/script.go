package conformance

import (
	"context"
	"time"

	"wsrgate/conformance/wire"
)

// A scenario is what the script does to a message. The sender's first messages get one each, in this order.
type scenario int

const (
	untried      scenario = iota
	withheldOnce          // an empty 202, and an Ack for the resend
	failedOnce            // MessageProcessingFailure, and an Ack for the resend
	ackedInFault          // an Ack, under Response beside a SOAP Fault with HTTP 500
	ackedPlainly
	failedForGood // PermanentProcessingFailure; last, because it ends an ordered group

	scenarioCount = int(failedForGood)
)

// script is the policy under which any sender can be judged: it is a correct receiver that loses or fails a few chosen messages.
func script(r *recording, s *trackedMessage) reaction {
	if !s.Ack {
		return reaction{}
	}
	if reaction, early := r.outOfOrder(s); early {
		return reaction
	}
	first := s.triedAt.IsZero()
	if first {
		s.triedAt = time.Now()
		for next := withheldOnce; next <= failedForGood && s.scenario == untried; next++ {
			if r.tried(next) == nil {
				s.scenario = next
			}
		}
	}
	switch {
	case s.scenario == withheldOnce && first:
		return reaction{}
	case s.scenario == failedOnce && first:
		return react(s.ID, wire.MessageProcessingFailure)
	case s.scenario == ackedInFault:
		return reaction{[]wire.Reply{s.Reply("")}, wire.Server}
	case s.scenario == failedForGood:
		return react(s.ID, wire.PermanentProcessingFailure)
	}
	return react(s.ID, "")
}

// outOfOrder reports whether an ordered message's predecessor is undelivered, and how a correct receiver then reacts.
func (r *recording) outOfOrder(s *trackedMessage) (reaction, bool) {
	if !s.Ordered || s.Number == 0 {
		return reaction{}, false
	}
	previous := r.find(wire.ID{Group: s.Group, Numbered: true, Number: s.Number - 1})
	switch {
	case previous == nil || previous.decided.IsZero():
		return reaction{}, true
	case previous.outcome != "":
		return react(s.ID, wire.GroupAborted), true
	}
	return reaction{}, false
}

// tried finds the message that was given a scenario.
func (r *recording) tried(scenario scenario) *trackedMessage {
	for i, s := range r.messages {
		if s.scenario == scenario {
			return &r.messages[i]
		}
	}
	return nil
}

// finished reports whether every scenario is over, and enough time has passed since then to see a resend that should not happen.
func (r *recording) finished() bool {
	var end time.Time
	quiet := 2 * r.grace
	for scenario := withheldOnce; scenario <= failedForGood; scenario++ {
		s := r.tried(scenario)
		if s == nil || s.settled.IsZero() {
			return false
		}
		if s.settled.After(end) {
			end = s.settled
		}
		quiet = max(quiet, r.grace+2*s.settled.Sub(s.triedAt))
	}
	return r.until.Sub(end) > quiet
}

// record lets the script run to its end, or for as long as wait allows.
func (p *mockReceiver) record(wait time.Duration) recording {
	ctx, cancel := context.WithTimeout(p.t.ctx, wait)
	defer cancel()
	for {
		if r := p.recording(); r.finished() || ctx.Err() != nil {
			return r
		}
		time.Sleep(pollInterval)
	}
}

// listen plays the receiver, at any path, for a sender that someone else runs.
func (s *suite) listen(ctx context.Context) {
	p := s.probe(ctx, s.Span).play(script)
	s.mux.Handle("/", p)
	if s.Listening != nil {
		s.Listening(s.base+"/", scenarioCount)
	}
	r := p.record(s.Wait)
	s.recorded = func() (recording, Result) { return r, Result{Status: Passed} }
}

// recordOwn runs the script against a gateway of the suite's own. The script needs the Response pattern, so one more
// message follows under Poll.
func (s *suite) recordOwn(ctx context.Context) (r recording, result Result) {
	result = s.probe(ctx, s.Span).try(func(t *probe) {
		p := t.play(script)
		url := t.serve("receiver", p)
		t.start(senderConfig(url, "qos: exactly_once")).submitMarked(outbox, scenarioCount)
		p.seen(scenarioCount)
		polling := t.start(senderConfig(url, "qos: exactly_once, reply_pattern: poll"))
		polling.submitMarked(outbox, 1)
		polling.awaitDepth(outbox, 0)
		r = p.record(2 * t.Timeout)
	})
	return r, result
}
