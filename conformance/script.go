package conformance

import (
	"context"
	"time"

	"wsrgate/conformance/wire"
)

// A trial is what the script does to a message. The sender's first messages get one each, in this order.
type trial int

const (
	untried      trial = iota
	withheldOnce       // an empty 202, and an Ack for the resend
	failedOnce         // MessageProcessingFailure, and an Ack for the resend
	ackedInFault       // an Ack, under Response beside a SOAP Fault with HTTP 500
	ackedPlainly
	failedForGood // PermanentProcessingFailure; last, because it ends an ordered group

	trials = int(failedForGood)
)

// script is the policy under which any sender can be judged: it is a correct receiver that has some bad luck.
func script(r *recording, s *sighting) reaction {
	if !s.Ack {
		return reaction{}
	}
	if reaction, early := r.outOfTurn(s); early {
		return reaction
	}
	first := s.triedAt.IsZero()
	if first {
		s.triedAt = time.Now()
		for next := withheldOnce; next <= failedForGood && s.trial == untried; next++ {
			if r.tried(next) == nil {
				s.trial = next
			}
		}
	}
	switch {
	case s.trial == withheldOnce && first:
		return reaction{}
	case s.trial == failedOnce && first:
		return react(s.ID, wire.MessageProcessingFailure)
	case s.trial == ackedInFault:
		return reaction{[]wire.Reply{s.Reply("")}, wire.Server}
	case s.trial == failedForGood:
		return react(s.ID, wire.PermanentProcessingFailure)
	}
	return react(s.ID, "")
}

// outOfTurn reports whether an ordered message's predecessor is undelivered, and how a correct receiver then reacts.
func (r *recording) outOfTurn(s *sighting) (reaction, bool) {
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

// tried finds the message that had a trial.
func (r *recording) tried(trial trial) *sighting {
	for i, s := range r.messages {
		if s.trial == trial {
			return &r.messages[i]
		}
	}
	return nil
}

// finished reports whether every trial is over, and the sender has since had the time for a resend too many.
func (r *recording) finished() bool {
	var end time.Time
	quiet := 2 * r.grace
	for trial := withheldOnce; trial <= failedForGood; trial++ {
		s := r.tried(trial)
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
func (p *player) record(wait time.Duration) recording {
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
		s.Listening(s.base+"/", trials)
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
		t.start(senderConfig(url, "qos: exactly_once")).submitMarked(outbox, trials)
		p.seen(trials)
		polling := t.start(senderConfig(url, "qos: exactly_once, reply_pattern: poll"))
		polling.submitMarked(outbox, 1)
		polling.reaches(outbox, 0)
		r = p.record(2 * t.Timeout)
	})
	return r, result
}
