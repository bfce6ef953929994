package dispatch

import (
	"time"

	"wsrgate/gateway/service"
	"wsrgate/store"
)

const (
	// While a service fails every call, each paced call widens the gap before the next by gapStep, up to maxGap.
	// So a few bad messages hardly wait, and a long outage gets about 720 repeats an hour.
	gapStep = 20 * time.Millisecond
	maxGap  = 5 * time.Second
	// rejectionsBeforePacing is how many different messages in a row a service must reject
	// before we suspect the service. Fewer are just bad messages, which should leave quickly.
	rejectionsBeforePacing = 100
	// failuresBeforePacingAll is how many calls in a row must fail before first tries are paced too.
	// Each message that backs off takes memory, so an outage must not go through a backlog of millions.
	failuresBeforePacingAll = 50_000
	// rateSlack lets a rate of hundreds a second be reached although calls start in batches.
	rateSlack = 10 * time.Millisecond
)

// A pacer decides when one service may be called. It is a state machine with no clock, lock or I/O.
//
// A first try is the first call for a message, and a repeat is any later one. A waiting caller's first try is never paced.
//
//	Since the last answer          First tries   Repeats
//	no call has failed             go at once    go at once
//	calls have failed              go at once    are paced
//	the last one was Unavailable   are paced     are paced
//
// The service's concurrency, its rate and a Retry-After apply to every call.
type pacer struct {
	concurrency int
	interval    time.Duration // between calls, by the rate

	active, activeRepeats int
	nextByRate            time.Time
	retryAfter            time.Time

	// lastAnswered is when the latest call that was answered began. It is the evidence that the service works.
	lastAnswered time.Time
	run          failureRun
}

// A failureRun is the calls that have failed since the last answer.
type failureRun struct {
	calls     int
	lastClass service.Class
	// rejectedFirsts counts the first tries that were rejected.
	rejectedFirsts int
	paced          bool
	firsts         cadence
	repeats        cadence
	// message is the serial of the last message that failed, and several says whether there has been another.
	message uint64
	several bool
	// explained means that only one message has failed, and it has left its queue.
	explained bool
}

func (r *failureRun) pacesFirsts() bool {
	return r.lastClass == service.Unavailable || r.calls >= failuresBeforePacingAll
}

// A cadence spaces one kind of call.
type cadence struct {
	calls int
	last  time.Time
}

func (c cadence) next(longest time.Duration) time.Time {
	return c.last.Add(min(time.Duration(c.calls)*gapStep, longest))
}

// A call is one call as the pacer sees it.
type call struct {
	message uint64 // its serial
	repeat  bool
	began   time.Time
}

// A demand describes who wants to call.
type demand struct {
	// callerWaits is set for messages whose sender waits for the answer.
	callerWaits bool
	// longestGap bounds the pacing, so that a queue with a short retry.max is not held to maxGap.
	longestGap time.Duration
}

// quota returns the calls that may begin now and, if time alone will allow others, when.
func (p *pacer) quota(now time.Time, d demand) (q store.Quota, next time.Time) {
	if until := later(p.retryAfter, p.nextByRate); now.Before(until) {
		return q, until
	}
	q.Max = max(0, p.concurrency-p.active)
	if p.interval > 0 {
		q.Max = min(q.Max, 1+int(min(now.Sub(p.nextByRate), rateSlack)/p.interval))
	}
	// Repeats may hang for the whole timeout, so they leave a quarter of the places to first tries.
	forRepeats := max(1, p.concurrency-max(1, p.concurrency/4))
	q.Firsts, q.Repeats = q.Max, min(q.Max, max(0, forRepeats-p.activeRepeats))
	if !p.run.paced {
		return q, next
	}
	q.Rotate = true
	pace := func(count *int, c cadence) {
		*count = min(*count, 1)
		if due := c.next(d.longestGap); now.Before(due) {
			*count = 0
			if next.IsZero() || due.Before(next) {
				next = due
			}
		}
	}
	pace(&q.Repeats, p.run.repeats)
	if p.run.pacesFirsts() && !d.callerWaits {
		pace(&q.Firsts, p.run.firsts)
	}
	q.Max = min(q.Max, q.Firsts+q.Repeats)
	return q, next
}

// begin notes a call that a quota has allowed. It holds a place until leave.
func (p *pacer) begin(c call) {
	p.active++
	if c.repeat {
		p.activeRepeats++
	}
	if p.interval > 0 {
		from := c.began
		if p.interval < rateSlack {
			from = from.Add(-rateSlack)
		}
		p.nextByRate = later(p.nextByRate, from).Add(p.interval)
	}
	switch {
	case p.run.paced && c.repeat:
		p.run.repeats = cadence{p.run.repeats.calls + 1, c.began}
	case p.run.paced && p.run.pacesFirsts():
		p.run.firsts = cadence{p.run.firsts.calls + 1, c.began}
	}
}

func (p *pacer) leave(c call) {
	p.active--
	if c.repeat {
		p.activeRepeats--
	}
}

// observe takes the result of a call that reached, or tried to reach, the service.
func (p *pacer) observe(now time.Time, c call, class service.Class, retryAfter time.Duration) {
	if class == service.Answered || class == service.Unreadable {
		p.lastAnswered, p.run = later(p.lastAnswered, c.began), failureRun{}
		return
	}
	r := &p.run
	r.several = r.several || r.calls > 0 && r.message != c.message
	r.calls, r.lastClass, r.message, r.explained = r.calls+1, class, c.message, false
	if class == service.Rejected && !c.repeat {
		r.rejectedFirsts++
	}
	r.paced = r.paced || class != service.Rejected || r.rejectedFirsts >= rejectionsBeforePacing
	if c.repeat {
		r.repeats.last = now // a gap after a slow repeat too, in which a first try can have the place
	}
	if retryAfter > 0 {
		p.retryAfter = later(p.retryAfter, now.Add(retryAfter))
	}
}

// gaveUp notes that a message which failed will not be tried again.
func (p *pacer) gaveUp(message uint64) {
	p.run.explained = p.run.message == message && !p.run.several && p.run.lastClass != service.Unavailable
}

func (p *pacer) state() State {
	switch {
	case p.run.calls == 0 || p.run.explained:
		return Up
	case p.run.lastClass == service.Unavailable || p.run.lastClass == service.Unclear:
		return Down
	}
	return Failing
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
