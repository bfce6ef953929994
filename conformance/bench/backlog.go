package main

import (
	"errors"
	"fmt"
	"time"

	"wsrgate/conformance/rig"
)

// besideArtemis runs work on an empty queue of each, if Artemis is wanted.
func (b *bench) besideArtemis(options []string, work func(ours, theirs queue) error) error {
	if !b.wants("artemis") {
		return nil
	}
	g, errOurs := b.start(inboxOnly)
	theirs, err := b.artemisQueue(options)
	err = errors.Join(errOurs, err)
	if err != nil {
		return err
	}
	return work(b.queue("wsrgate", g), theirs)
}

func (b *bench) peersDrain() error {
	return b.besideArtemis(throughputJVM, func(ours, theirs queue) error {
		n := b.backlog / 10
		if err := b.warm(theirs.draining(n), 2*b.warmUp); err != nil { // half of it goes on filling
			return err
		}
		rates, err := b.medians(perSecond, ours.draining(n), theirs.draining(n))
		if err == nil {
			b.judge(verdict{"Receive and acknowledge", theirs.name, rates[0] / rates[1], 2})
		}
		return err
	})
}

// peersSelector gives Artemis room for the whole backlog in its heap, since its selectors do not see what it has paged out.
func (b *bench) peersSelector() error {
	return b.besideArtemis(throughputJVM, func(ours, theirs queue) error {
		const warmUps = 5
		we, errOurs := ours.searching(b.backlog, warmUps+b.rounds+1)
		they, err := theirs.searching(b.backlog, warmUps+b.rounds+1)
		err = errors.Join(errOurs, err)
		for i := 0; err == nil && i < warmUps; i++ {
			_, err = they.round(0)
		}
		if err != nil {
			return err
		}
		times, err := b.medians(milliseconds, we, they)
		if err == nil {
			b.judge(verdict{fmt.Sprintf("Receive by selector from %d", b.backlog), theirs.name, times[1] / times[0], 2})
		}
		return err
	})
}

// peersMemory leaves Artemis its usual heap, of which it fills half before it pages.
func (b *bench) peersMemory() error {
	return b.besideArtemis(defaultJVM, func(ours, theirs queue) error {
		var resident [2]float64
		for i, q := range []queue{ours, theirs} {
			errFill := q.fill(b.backlog)
			now, errNow := q.megabytes("VmRSS")
			peak, err := q.megabytes("VmHWM")
			err = errors.Join(errFill, errNow, err)
			if err != nil {
				return fmt.Errorf("%s: %w", q.name, err)
			}
			resident[i] = now
			fmt.Printf("  %-52s %8.0f MB resident (%.0f at the peak)\n", q.name, now, peak)
		}
		work := fmt.Sprintf("Memory with %d queued", b.backlog)
		b.judge(verdict{work, theirs.name, resident[1] / resident[0], 2})
		b.judge(verdict{work, "256 MB", 256 / resident[0], 1})
		return nil
	})
}

// scale compares a gateway that holds ten times the backlog with one that holds the backlog.
func (b *bench) scale() error {
	var intakes, drains, starts []contender
	for _, n := range []int{b.backlog, 10 * b.backlog} {
		g, err := b.start(inboxOnly)
		if err != nil {
			return err
		}
		if err := b.queue("", g).fill(n); err != nil {
			return err
		}
		name := fmt.Sprintf(", %d queued", n)
		intakes = append(intakes, b.endpoint("intake"+name, g, form{}).rate(usual))
		drains = append(drains, b.queue("receive and acknowledge"+name, g).draining(b.backlog/20))
		starts = append(starts, b.restarting("ready after kill -9"+name, g))
	}
	intake, errIntake := b.medians(perSecond, intakes...)
	drain, errDrain := b.medians(perSecond, drains...)
	start, err := b.medians(milliseconds, starts...)
	err = errors.Join(errIntake, errDrain, err)
	if err != nil {
		return err
	}
	with, against := fmt.Sprintf(" with %d queued", 10*b.backlog), fmt.Sprintf("%d queued", b.backlog)
	b.judge(verdict{"Intake" + with, against, intake[1] / intake[0], 0.8})
	b.judge(verdict{"Receive" + with, against, drain[1] / drain[0], 0.8})
	b.judge(verdict{"Ready" + with, "2 s", 2000 / start[1], 1})
	return nil
}

// restarting kills a gateway straight after a load, so that it has a log to replay, and times its start.
func (b *bench) restarting(name string, g *rig.Gateway) contender {
	p := program{name: name, pid: g.PID}
	return contender{name, func(length time.Duration) (float64, error) {
		before, errDepth := g.Depth("inbox")
		t, err := usual.run(form{}.to(g.Client, "inbox"), length/3)
		err = errors.Join(errDepth, err)
		if err != nil {
			return 0, err
		}
		g.Kill()
		elapsed, _, err := p.timed(g.Restart)
		return inMilliseconds(elapsed), errors.Join(err, holds(depthOf(g, "inbox"), before+t.acked))
	}}
}
