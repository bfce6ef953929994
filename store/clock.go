package store

import (
	"fmt"
	"sync"
	"time"

	"go.uber.org/zap"
)

// How the store treats a system clock that jumps.
const (
	// clockTolerance is the largest jump that is simply followed.
	clockTolerance = time.Minute
	// ClockProbation is how long the system clock must run steadily after a larger jump before it is followed.
	ClockProbation = 10 * time.Minute
	// longStop is more than an idle store goes without noting the time. A start after so long may be a start with a wrong clock.
	longStop = 2 * time.Hour
	// After a step forward nothing is forgotten on the strength of it for so long, in case it is taken back.
	doubtAfterJump = 24 * time.Hour
	doubtAfterStop = time.Hour
)

// A Clock is a machine's two clocks. A nil field stands for this machine's.
type Clock struct {
	// System is the time of day, which can be set.
	System func() time.Time
	// Monotonic is the time since some moment, which nothing sets.
	Monotonic func() time.Duration
}

// A lead is a step forward that the store's time has taken, and that may yet prove wrong.
type lead struct {
	by           time.Duration
	since, until time.Time
}

// A reading is all that is known of the time at one moment.
type reading struct {
	now time.Time
	lead
	// offset is how far the system clock is ahead of now. It is zero unless that is on probation.
	offset time.Duration
}

// proven returns the time that has certainly come.
func (r *reading) proven() time.Time { return r.now.Add(-r.by) }

// A clock gives the store's time. That is the system clock's for as long as the monotonic clock agrees with it. After a
// jump it counts on by the monotonic clock alone, until the system clock has come back or has stood its probation.
type clock struct {
	Clock
	log *zap.Logger
	// unchecked is for Options.Now, which is believed whatever it does.
	unchecked bool

	mu sync.Mutex
	reading
	readAt, jumpedAt time.Duration // by the monotonic clock
	// resumed means that now has been counted on from the end of the last run, and so leaves out the stop.
	resumed bool
	// setBack is how far the store's time has gone back since takeSetBack.
	setBack time.Duration
	// horizonAheadAt is when the horizon was found to be in the future, if it is there.
	horizonAheadAt *time.Duration
}

func newClock(o Options, log *zap.Logger) *clock {
	c := &clock{Clock: o.Clock, log: log, unchecked: o.Now != nil}
	if c.unchecked {
		c.System = o.Now
	}
	if c.System == nil {
		c.System = time.Now
	}
	if c.Monotonic == nil {
		start := time.Now()
		c.Monotonic = func() time.Duration { return time.Since(start) }
	}
	c.now, c.readAt = c.System().Round(0), c.Monotonic()
	return c
}

// resume has the clock go on from the time that the store last noted.
func (c *clock) resume(last reading) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.reading, c.readAt, c.resumed = last, c.Monotonic(), true
}

func (c *clock) read() reading {
	if c.unchecked {
		return reading{now: c.System()}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	// Round strips Go's own monotonic reading, which would hide the jump.
	system, at := c.System().Round(0), c.Monotonic()
	c.now, c.readAt = c.now.Add(at-c.readAt), at
	switch offset := system.Sub(c.now); {
	case offset.Abs() <= clockTolerance || c.resumed && offset > 0 && offset <= longStop:
		c.follow(system)
	case c.resumed && offset > 0:
		c.log.Info("the store has been stopped for long, or the system clock is wrong; what expired meanwhile is kept for up to an hour", zap.Duration("stopped", offset))
		c.step(system, doubtAfterStop)
	case offset < 0 && -offset <= c.by+clockTolerance:
		c.log.Warn("the system clock has taken back a step forward", zap.Duration("by", -offset))
		c.step(system, 0)
	case (offset - c.offset).Abs() > clockTolerance:
		c.offset, c.jumpedAt = offset, at
		c.log.Warn("the system clock has jumped, and is not trusted; the gateway keeps its own time meanwhile",
			zap.Time("system", system), zap.Time("own", c.now), zap.Duration("probation", ClockProbation))
	case at-c.jumpedAt >= ClockProbation:
		c.step(system, doubtAfterJump)
	}
	if !c.now.Before(c.until) {
		c.lead = lead{}
	}
	return c.reading
}

func (c *clock) follow(system time.Time) {
	if c.offset != 0 {
		c.log.Info("the system clock is trusted again", zap.Time("system", system))
	}
	c.now, c.offset, c.resumed = system, 0, false
}

// step follows the system clock over a jump. One forward stays in doubt for so long, or for its own length if that is less.
func (c *clock) step(system time.Time, doubt time.Duration) {
	step := system.Sub(c.now)
	if step < 0 {
		c.setBack -= step
		c.lead = lead{max(c.by+step, 0), c.since.Add(step), c.until.Add(step)}
	} else {
		if c.resumed && !system.Before(c.until) {
			c.by = 0
		}
		c.lead = lead{c.by + step, system, latest(c.until, system.Add(min(step, doubt)))}
	}
	c.follow(system)
}

func (c *clock) takeSetBack() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	by := c.setBack
	c.setBack = 0
	return by
}

// noteHorizon takes whether the horizon is in the future, and reports whether it has been for a whole probation.
func (c *clock) noteHorizon(horizon time.Time) (isOverdue bool) {
	r := c.read()
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case horizon.Sub(r.now) <= clockTolerance:
		c.horizonAheadAt = nil
	case c.horizonAheadAt == nil:
		c.horizonAheadAt = new(c.Monotonic())
		c.log.Warn("duplicate records were forgotten at a time that the clock has not reached; messages that may be among them are put off",
			zap.Time("horizon", horizon), zap.Duration("probation", ClockProbation))
	default:
		return r.offset == 0 && c.Monotonic()-*c.horizonAheadAt >= ClockProbation
	}
	return false
}

// ClockHealth returns why the time cannot be trusted just now, or nil. The store works meanwhile.
func (s *Store) ClockHealth() error {
	r := s.clock.read()
	s.clock.mu.Lock()
	defer s.clock.mu.Unlock()
	switch {
	case r.offset != 0:
		return fmt.Errorf("the system clock has jumped by %v; it is trusted again when it is put right, or has run steadily for %v", r.offset.Round(time.Second), ClockProbation)
	case s.clock.horizonAheadAt != nil:
		return fmt.Errorf("the clock is behind a time at which duplicate records were forgotten; it is trusted again when it has run steadily for %v", ClockProbation)
	}
	return nil
}

// ProvenTime returns the time that has certainly come. It is Now, unless that has lately stepped forward.
// Only it may close a group or have a duplicate record forgotten.
func (tx *Tx) ProvenTime() time.Time { return tx.proven() }

// ProvenTime is that of a transaction.
func (s *Store) ProvenTime() time.Time { return new(s.clock.read()).proven() }

// IsInDoubt reports whether it cannot be told if a time has passed: the clocks disagree about it, or it is not after the Horizon.
func (tx *Tx) IsInDoubt(t time.Time) bool {
	system := tx.now.Add(tx.offset)
	hasPassed := t.Before(tx.ProvenTime()) && t.Before(system)
	return !hasPassed && (t.Before(latest(tx.now, system)) || !t.After(tx.Horizon()))
}
