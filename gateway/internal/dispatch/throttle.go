package dispatch

import (
	"sync"
	"sync/atomic"
	"time"

	"wsrgate/gateway/service"
	"wsrgate/store"
)

// A State says how a service is doing.
type State string

// The states.
const (
	Up      State = "up"
	Failing State = "failing" // it answers, but only with errors
	Down    State = "down"    // it cannot be reached, turns calls away, or gives no clear answer
	Stopped State = "stopped" // by an operator
)

// States lists them all.
var States = []State{Up, Failing, Down, Stopped}

// A Status describes a service as this process sees it.
type Status struct {
	Name        string
	State       State
	Active      int // calls under way
	Concurrency int
	Answers     uint64 // since the start, faults included
	Failures    uint64
	LastAnswer  time.Time
	LastError   string
}

// A throttle shares one service's pacer among all the queues and processes that call the service.
// It outlives a reload, so that the calls of the old and the new configuration count together.
type throttle struct {
	// unprovenCleared is set while the store is known to have no unproven death for the service.
	unprovenCleared atomic.Bool

	mu      sync.Mutex
	pacer   pacer
	counts  Status
	stopped bool
	// granted is set from the grant of a quota until its calls have begun. Meanwhile nobody else gets one.
	granted bool
	changed chan struct{}
}

// change runs f under the lock, and wakes those who wait for a quota.
func (t *throttle) change(f func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	f()
	if t.changed != nil {
		close(t.changed)
		t.changed = nil
	}
}

func (t *throttle) setLimits(concurrency int, interval time.Duration) {
	t.change(func() {
		if interval != t.pacer.interval {
			t.pacer.nextByRate = time.Time{}
		}
		t.pacer.concurrency, t.pacer.interval = concurrency, interval
	})
}

func (t *throttle) status() Status {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.counts
	s.State, s.Active, s.Concurrency = t.pacer.state(), t.pacer.active, t.pacer.concurrency
	if t.stopped {
		s.State = Stopped
	}
	return s
}

func (t *throttle) setStopped(stopped bool) {
	t.mu.Lock()
	same := t.stopped == stopped
	t.mu.Unlock()
	if !same {
		t.change(func() { t.stopped = stopped })
	}
}

// An offer is the calls that may begin now, and what to wait for if those are not enough.
type offer struct {
	store.Quota
	stopped bool
	changed <-chan struct{}
	next    time.Time // zero if time alone changes nothing
}

// peek returns an offer without granting it.
func (t *throttle) peek(d demand) offer {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.offer(d)
}

func (t *throttle) offer(d demand) offer {
	if t.changed == nil {
		t.changed = make(chan struct{})
	}
	o := offer{stopped: t.stopped, changed: t.changed}
	if !t.stopped && !t.granted {
		o.Quota, o.next = t.pacer.quota(time.Now(), d)
	}
	return o
}

// grant returns a quota. Unless that is empty, the caller must then call begin.
func (t *throttle) grant(d demand) store.Quota {
	t.mu.Lock()
	defer t.mu.Unlock()
	o := t.offer(d)
	t.granted = t.granted || o.Max > 0
	return o.Quota
}

// begin ends a grant. Each call holds one of the service's places until leave.
func (t *throttle) begin(calls []call) {
	t.change(func() {
		t.granted = false
		for _, c := range calls {
			t.pacer.begin(c)
		}
	})
}

// tryBegin is grant and begin for one call. If the call may not begin, the offer says what to wait for.
func (t *throttle) tryBegin(d demand, c call) (bool, offer) {
	t.mu.Lock()
	defer t.mu.Unlock()
	o := t.offer(d)
	allowed := c.repeat && o.Repeats > 0 || !c.repeat && o.Firsts > 0
	if allowed {
		t.pacer.begin(c)
	}
	return allowed, o
}

func (t *throttle) leave(c call) { t.change(func() { t.pacer.leave(c) }) }

func (t *throttle) gaveUp(message uint64) { t.change(func() { t.pacer.gaveUp(message) }) }

// observe takes a call's result, which is nil for an answer, and returns the states before and after.
func (t *throttle) observe(c call, f *service.Failure) (before, after State) {
	t.change(func() {
		now, class, retryAfter := time.Now(), service.Answered, time.Duration(0)
		if f != nil {
			class, retryAfter = f.Class, f.RetryAfter
			t.counts.Failures++
			t.counts.LastError = f.Error()
		}
		if class != service.Unavailable && class != service.Unclear {
			t.counts.Answers++
			t.counts.LastAnswer = now
		}
		before = t.pacer.state()
		t.pacer.observe(now, c, class, retryAfter)
		after = t.pacer.state()
	})
	return before, after
}

func (t *throttle) lastAnswered() time.Time {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.pacer.lastAnswered
}

// wait returns when the offer may have changed, or done is closed.
func (o offer) wait(done <-chan struct{}) {
	var due <-chan time.Time
	if !o.next.IsZero() {
		due = time.After(time.Until(o.next))
	}
	select {
	case <-done:
	case <-o.changed:
	case <-due:
	}
}
