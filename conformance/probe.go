package conformance

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"wsrgate/conformance/wire"
)

// A probe is one attempt at one case. As with testing.T, its verdicts end the goroutine that runs the case, so
// HTTP handlers must not give them.
type probe struct {
	*suite
	ctx      context.Context
	target   target
	dialect  wire.Dialect // of a WS-ReliableMessaging case
	span     time.Duration
	token    string // in every group id, payload and path of this attempt
	serial   int
	cleanups []func()
	result   Result

	timer time.Time // when set, the case assumes that this moment has not come yet
	late  bool      // the timer ran out before the case was ready for it

	log transcript
}

func (s *suite) probe(ctx context.Context, span time.Duration) *probe {
	return &probe{suite: s, ctx: ctx, target: s.target, span: span, token: strings.ToLower(rand.Text())}
}

func (t *probe) try(run func(*probe)) Result {
	t.result.Status = Passed
	var wg sync.WaitGroup
	wg.Go(func() { run(t) })
	wg.Wait()
	if t.result.Status == Failed {
		t.result.Exchange = t.log.String()
	}
	for _, cleanup := range slices.Backward(t.cleanups) {
		cleanup()
	}
	return t.result
}

func (t *probe) end(status Status, expected, observed string) {
	t.result.Status, t.result.Expected, t.result.Observed = status, expected, observed
	runtime.Goexit()
}

func (t *probe) failf(expected, observed string, args ...any) {
	t.inTime()
	t.end(Failed, expected, fmt.Sprintf(observed, args...))
}

func (t *probe) skip(why string) { t.end(Skipped, "", why) }

// unique is a name that no other case or run uses.
func (t *probe) unique() string {
	t.serial++
	return fmt.Sprintf("%s-%d", t.token, t.serial)
}

// newDeadline returns a moment one span away. The case must reach awaitDeadline before then, or it is run again with a longer span.
func (t *probe) newDeadline() time.Time {
	t.timer = time.Now().Add(t.span)
	return t.timer
}

// awaitDeadline waits until the moment that newDeadline returned has clearly passed.
func (t *probe) awaitDeadline() {
	t.inTime()
	wait := time.Until(t.timer)
	t.timer = time.Time{}
	t.sleep(wait + t.grace())
}

func (t *probe) inTime() {
	if !t.timer.IsZero() && time.Now().After(t.timer) {
		t.late = true
		t.skip("the peer was too slow to set the case up before its timer ran out")
	}
}

// grace allows for clocks that differ a little, and for a request that is already on its way.
func (t *probe) grace() time.Duration { return t.span / 3 }

// waitGrace gives something that must not happen the time to happen.
func (t *probe) waitGrace() { t.sleep(t.grace()) }

func (t *probe) sleep(d time.Duration) {
	select {
	case <-time.After(d):
	case <-t.ctx.Done():
		t.skip("interrupted")
	}
}

// eventually waits for a condition, and reports whether it came true within the timeout.
func (t *probe) eventually(condition func() bool) bool {
	for deadline := time.Now().Add(t.Timeout); !condition(); t.sleep(pollInterval) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

const pollInterval = 40 * time.Millisecond

// await fails the case unless what is expected comes true.
func (t *probe) await(expected string, condition func() bool) {
	if !t.eventually(condition) {
		t.failf(expected, "not within %v", t.Timeout)
	}
}

// serve takes requests at a new URL under a folder.
func (t *probe) serve(folder string, handler http.Handler) string {
	path := "/" + folder + "/" + t.unique()
	t.mux.Handle(path, handler)
	return t.base + path
}

// A transcript keeps the last HTTP messages of a case, for its failure report.
type transcript struct {
	mu      sync.Mutex
	entries []string
	dropped int
}

const (
	transcriptEntries = 16
	transcriptBytes   = 4096 // of each body
)

func (l *transcript) add(head string, body []byte) {
	if len(body) > transcriptBytes {
		body = fmt.Appendf(body[:transcriptBytes:transcriptBytes], "… (%d bytes)", len(body))
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries = append(l.entries, strings.TrimSpace(head+"\n"+string(body)))
	if len(l.entries) > transcriptEntries {
		l.entries, l.dropped = l.entries[1:], l.dropped+1
	}
}

func (l *transcript) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	all := strings.Join(l.entries, "\n")
	if l.dropped > 0 {
		return fmt.Sprintf("(%d earlier HTTP messages left out)\n%s", l.dropped, all)
	}
	return all
}
