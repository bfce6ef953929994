package main

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"time"

	"wsrgate/conformance/rig"
)

// features are each tried at a size and at a tenth of it. The sizes are for the default -backlog, and scale with it.
var features = []feature{
	{"singletons", 100_000, singletons}, {"groups", 100_000, openGroups}, {"callback", 50_000, callback}, {"poll", 50_000, poll},
	{"wsrm", 50_000, wsrm}, {"shift-jis", 30_000, shiftJIS}, {"attachments", 10_000, attachments}, {"tls", 50_000, overTLS},
	{"reception", 20_000, reception}, {"process", 10_000, process}, {"topic", 5_000, topic}, {"json", 50_000, jsonAPI},
	{"soap", 50_000, soapAPI}, {"history", 200_000, history}, {"redrive", 100_000, redrive}, {"purge", 200_000, purge},
	{"backup", 200_000, backup}, {"cli", 10_000, commandLine}, {"console", 200_000, console},
}

type feature struct {
	name  string
	large int
	try   func(*trial)
}

func wide() (all []benchmark) {
	for _, f := range features {
		all = append(all, benchmark{f.name, f.run})
	}
	return all
}

// run prints what each piece of work cost at both sizes. The growth is 1 if cost follows work.
func (f feature) run(b *bench) error {
	large := max(f.large*b.backlog/1_000_000, 100)
	small, big := &trial{bench: b, n: large / 10}, &trial{bench: b, n: large}
	for _, t := range []*trial{small, big} {
		if err := b.isolated(func(*bench) error { f.try(t); return t.err }); err != nil {
			return fmt.Errorf("at %d: %w", t.n, err)
		}
	}
	for i, before := range small.timings {
		after := big.timings[i]
		growth, remark := after.each()/before.each(), ""
		if growth > 2 && after.elapsed > 20*time.Millisecond {
			remark = "  GROWS"
		}
		fmt.Printf("  %-46s %6d: %s   %6d: %s   growth %.1f%s\n", before.work, small.n, before, big.n, after, growth, remark)
	}
	return nil
}

type timing struct {
	work    string
	units   int
	elapsed time.Duration
}

func (t timing) each() float64 { return t.elapsed.Seconds() / float64(t.units) }

func (t timing) String() string {
	if t.units == 1 {
		return fmt.Sprintf("%8.1f ms %9s", inMilliseconds(t.elapsed), "")
	}
	return fmt.Sprintf("%8.1f ms %7.0f/s", inMilliseconds(t.elapsed), 1/t.each())
}

// A trial is one feature at one size, on a gateway of its own. After an error its steps do nothing.
type trial struct {
	*bench
	n       int
	g       *rig.Gateway
	timings []timing
	err     error
}

// serve starts the gateway, and reports whether to go on.
func (t *trial) serve(config string) bool {
	t.do(func() (err error) {
		t.g, err = t.start(config)
		return err
	})
	return t.err == nil
}

func (t *trial) do(step func() error) {
	if t.err == nil {
		t.err = step()
	}
}

// time notes how long so many units of work took, with what the gateway deferred.
func (t *trial) time(work string, units int, step func() error) {
	t.timeIn(t.program(work, t.g), units, step)
}

// restart is not profiled, since a profile would end with the process.
func (t *trial) restart(work string) { t.timeIn(program{name: work, pid: t.g.PID}, 1, t.g.Restart) }

func (t *trial) timeIn(p program, units int, step func() error) {
	t.do(func() error {
		elapsed, deferred, err := p.timed(step)
		t.timings = append(t.timings, timing{p.name, units, elapsed + deferred})
		if err != nil {
			return fmt.Errorf("%s: %w", p.name, err)
		}
		return nil
	})
}

// exactly sends n messages from the usual senders.
func exactly(n int, dial dialer) error {
	l := usual
	l.messages = n
	t, err := l.run(dial, rig.Patience)
	if err == nil && t.acked != n {
		err = fmt.Errorf("only %d of %d messages were sent in %v", t.acked, n, rig.Patience)
	}
	return err
}

// send times n messages.
func (t *trial) send(work string, n int, dial dialer) {
	t.time(work, n, func() error { return exactly(n, dial) })
}

func (t *trial) holds(queue string, n int) {
	t.do(func() error { return holds(depthOf(t.g, queue), n) })
}

// filled starts the gateway with n numbered messages in its inbox, and reports whether to go on.
func (t *trial) filled(config string) bool {
	if t.serve(config) {
		t.do(func() error { return t.queue("", t.g).fill(t.n) })
	}
	return t.err == nil
}

// call times a request, whose answer must contain want so many times.
func (t *trial) call(work string, units int, method, path, body, want string, times int) {
	t.time(work, units, func() error {
		answer, err := t.g.Do(method, path, "application/json", []byte(body))
		if got := bytes.Count(answer.Body, []byte(want)); err == nil && (answer.Status != http.StatusOK || got != times) {
			err = fmt.Errorf("HTTP %d, with %s %d times and not %d: %.500s", answer.Status, want, got, times, answer.Body)
		}
		return err
	})
}

func (t *trial) get(work, path, want string, times int) {
	t.call(work, 1, http.MethodGet, "/api/v1/"+path, "", want, times)
}

// next takes the inbox's next message, which must pass a test.
func (t *trial) next(intact func(rig.Message) bool) error {
	got, err := t.g.Receive("inbox", rig.Take{})
	if err == nil && (len(got) != 1 || !intact(got[0])) {
		err = errors.New("a message is missing or altered")
	}
	if err != nil {
		return err
	}
	return t.g.Ack("inbox", got...)
}

// repeat does a step n times, or until it fails.
func repeat(n int, step func() error) func() error {
	return func() (err error) {
		for i := 0; i < n && err == nil; i++ {
			err = step()
		}
		return err
	}
}
