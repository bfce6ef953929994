package dispatch

import (
	"context"
	"fmt"
	"math"
	"sync"
	"time"

	"wsrgate/store"
)

// A State says whether a service is being called.
type State string

// The states.
const (
	Up      State = "up"
	Down    State = "down" // it gives no answer, and gets one probe at a time
	Stopped State = "stopped"
)

// A Status describes a service as this process sees it.
type Status struct {
	Name        string
	State       State
	Active      int // calls under way
	Concurrency int
	Answers     uint64 // since the start
	Failures    uint64
	LastAnswer  time.Time
	LastError   string
}

// health admits calls to one service, from all the queues that feed it.
type health struct {
	stopping sync.Mutex // orders reads and writes of the stored flag

	mu sync.Mutex
	Status
	stopped   bool
	silences  int // failures with no answer since the last answer
	probing   bool
	nextProbe time.Time
	changed   chan struct{}
}

func newHealth(concurrency int) *health { return &health{Status: Status{Concurrency: concurrency}} }

func (h *health) status() Status {
	h.mu.Lock()
	defer h.mu.Unlock()
	s := h.Status
	s.State = h.state()
	return s
}

func (h *health) state() State {
	switch {
	case h.stopped:
		return Stopped
	case h.silences > 0:
		return Down
	}
	return Up
}

// change runs f under the lock, and wakes the lanes that wait.
func (h *health) change(f func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	f()
	if h.changed != nil {
		close(h.changed)
		h.changed = nil
	}
}

func (h *health) syncStopped(stored func() (bool, error)) error {
	h.stopping.Lock()
	defer h.stopping.Unlock()
	stopped, err := stored()
	if err == nil {
		h.change(func() { h.stopped = stopped })
	}
	return err
}

// admit waits until the service may be called, and takes every free place: just one if it is a probe.
func (h *health) admit(ctx context.Context) (places int, probe bool, err error) {
	for ctx.Err() == nil {
		v := h.try(math.MaxInt)
		if v.places > 0 {
			return v.places, v.probe, nil
		}
		v.await(ctx)
	}
	return 0, false, ctx.Err()
}

// enter takes one place for a process. It waits for a service that is busy, but not for one that is stopped or down.
func (h *health) enter(ctx context.Context) (probe bool, err error) {
	for ctx.Err() == nil {
		v := h.try(1)
		switch {
		case v.places > 0:
			return v.probe, nil
		case v.state != Up:
			return false, fmt.Errorf("the service is %s", v.state)
		}
		v.await(ctx)
	}
	return false, ctx.Err()
}

// A verdict is some places, or what to wait for.
type verdict struct {
	places   int
	probe    bool
	state    State
	changed  <-chan struct{}
	probeDue <-chan time.Time
}

func (h *health) try(wanted int) (v verdict) {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch free := h.Concurrency - h.Active; {
	case h.stopped || free == 0:
	case h.silences == 0:
		v.places = min(free, wanted)
	case h.probing:
	case time.Now().Before(h.nextProbe):
		v.probeDue = time.After(time.Until(h.nextProbe))
	default:
		v.places, v.probe, h.probing = 1, true, true
	}
	if h.Active += v.places; h.changed == nil {
		h.changed = make(chan struct{})
	}
	v.state, v.changed = h.state(), h.changed
	return v
}

func (v verdict) await(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-v.changed:
	case <-v.probeDue:
	}
}

func (h *health) leave(places int, probe bool) {
	h.change(func() { h.Active, h.probing = h.Active-places, h.probing && !probe })
}

// answered notes that the service is there, and reports whether that ends an outage.
func (h *health) answered(failure error) (back bool) {
	h.change(func() {
		back = h.silences > 0
		h.silences, h.LastAnswer = 0, time.Now()
		if h.Answers++; failure != nil {
			h.Failures, h.LastError = h.Failures+1, failure.Error()
		}
	})
	return back
}

// silent notes a failure with no answer. It is the message's own fault only if
// the service has answered another since this one last failed; otherwise the service is down.
func (h *health) silent(err error, lastFailed time.Time, probe bool, pace store.Backoff) (ownFault, wentDown bool) {
	h.change(func() {
		h.Failures, h.LastError = h.Failures+1, err.Error()
		if ownFault = !lastFailed.IsZero() && h.LastAnswer.After(lastFailed); ownFault {
			return
		}
		// The first probe goes at once, so that one bad message hardly slows the rest.
		if wentDown = h.silences == 0; wentDown {
			h.silences, h.nextProbe = 1, time.Time{}
		} else if probe {
			h.silences, h.nextProbe = h.silences+1, time.Now().Add(pace.After(h.silences))
		}
	})
	return ownFault, wentDown
}
