package dispatch

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"wsrgate/gateway/service"
	"wsrgate/store"
	"wsrgate/store/message"
)

var (
	seeds     = flag.Uint64("seeds", 100, "how many seeds the simulation runs")
	firstSeed = flag.Uint64("seed", 0, "the simulation's first seed")
)

// A behaviour is what the simulated service does with one call.
type behaviour string

const (
	answers    behaviour = "answers"
	garbles    behaviour = "garbles"
	rejects    behaviour = "rejects"
	fails      behaviour = "fails"
	showsPage  behaviour = "shows a page"
	hangs      behaviour = "hangs"
	badGateway behaviour = "502"
	refuses    behaviour = "refuses"
	throttles  behaviour = "429 with Retry-After"
)

var (
	poisons = []behaviour{garbles, rejects, fails, showsPage, hangs, badGateway}
	outages = []behaviour{rejects, fails, showsPage, hangs, badGateway, refuses, throttles}
)

const simulatedRetryAfter = 7 * time.Second

func (b behaviour) ran() bool           { return b == answers || b == garbles }
func (b behaviour) costsDelivery() bool { return b == rejects || b == fails }
func (b behaviour) isUnclear() bool     { return b == showsPage || b == hangs || b == badGateway }

// A simulation runs the real dispatcher and store, on a fake clock, against a service with outages and poison.
// The seed fixes the scenario, but not the order in which goroutines run within one instant.
type simulation struct {
	*bus
	random                     *rand.Rand
	maxDeliveries, concurrency int
	serial                     bool

	mu       sync.Mutex
	messages []*simulatedMessage
	outage   behaviour // "" while the service works
	calls    []*simulatedCall
}

type simulatedMessage struct {
	number int
	stream string // "" if it is unordered
	poison behaviour
	calls  []*simulatedCall
}

type simulatedCall struct {
	*simulatedMessage
	did          behaviour
	began, ended time.Time
}

func (s *simulation) answer(ctx context.Context, r *service.Request) (*service.Response, error) {
	number, _ := strconv.Atoi(r.CorrelationID)
	s.mu.Lock()
	m := s.messages[number]
	c := &simulatedCall{simulatedMessage: m, did: cmp.Or(s.outage, m.poison, answers), began: time.Now()}
	m.calls, s.calls = append(m.calls, c), append(s.calls, c)
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		c.ended = time.Now()
	}()
	time.Sleep(time.Duration(1+number%7) * 30 * time.Millisecond)
	switch c.did {
	case answers:
		return echo(r)
	case hangs:
		<-ctx.Done()
		return nil, ctx.Err()
	}
	return nil, map[behaviour]error{
		garbles:    &service.Failure{Err: errCut, Class: service.Unreadable, Fault: &r.Body},
		rejects:    service.Rejection(errCut),
		fails:      systemFault(),
		showsPage:  errCut,
		badGateway: &service.Failure{Err: errCut, Class: service.Unclear, ByProxy: true},
		refuses:    errRefused,
		throttles:  &service.Failure{Err: errCut, Class: service.Unavailable, RetryAfter: simulatedRetryAfter},
	}[c.did]
}

func (s *simulation) submit(stream string, poison behaviour) {
	if s.serial {
		stream = "the queue"
	}
	m := text("<x/>")
	s.mu.Lock()
	m.CorrelationID = strconv.Itoa(len(s.messages))
	s.messages = append(s.messages, &simulatedMessage{number: len(s.messages), stream: stream, poison: poison})
	s.mu.Unlock()
	if !s.serial {
		m.OrderKey = stream
	}
	s.send(m)
}

func (s *simulation) setOutage(b behaviour) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.outage = b
}

func pick[T any](random *rand.Rand, list ...T) T { return list[random.IntN(len(list))] }

// disturb sends traffic amid outages and reloads. It ends with the service working.
func (s *simulation) disturb() {
	for range 12 {
		stream := pick(s.random, "", "", "a", "b", "c")
		switch s.random.IntN(10) {
		case 0, 1:
			poison := pick(s.random, poisons...)
			for range pick(s.random, 1, 1, 3) {
				s.submit(stream, poison)
			}
		case 2, 3:
			s.setOutage(pick(s.random, outages...))
		case 4:
			s.setOutage("")
		case 5:
			check(s.t, s.Configure(s.config))
		default:
			for range 1 + s.random.IntN(6) {
				s.submit(stream, "")
			}
		}
		time.Sleep(pick(s.random, 0, 100*time.Millisecond, 2*time.Second, 20*time.Second))
	}
	s.setOutage("")
}

// heldUp returns a good message that still waits although the design promises that it will go on by itself, or nil.
// Only a message that draws 502 may hold its stream for as long as there is no other traffic.
func (s *simulation) heldUp() *simulatedMessage {
	excused := map[string]bool{}
	for _, d := range s.browse("in") {
		number, _ := strconv.Atoi(d.CorrelationID)
		m := s.messages[number]
		if m.poison == "" && !excused[m.stream] {
			return m
		}
		excused[m.stream] = excused[m.stream] || m.poison == badGateway && m.stream != ""
	}
	return nil
}

// settle lets the streams move on with no help, and then sends traffic, which is the evidence against the poison that is left.
func (s *simulation) settle() {
	for deadline := time.Now().Add(24 * time.Hour); s.heldUp() != nil; time.Sleep(5 * time.Second) {
		if time.Now().After(deadline) {
			s.t.Fatalf("message %d is stuck", s.heldUp().number)
		}
	}
	// Nothing overtakes in a serial queue, so no evidence can be had there against a message that draws 502.
	blocked := func() bool {
		return s.serial && slices.ContainsFunc(s.browse("in"), func(d *store.Delivery) bool {
			number, _ := strconv.Atoi(d.CorrelationID)
			return s.messages[number].poison == badGateway
		})
	}
	for deadline := time.Now().Add(24 * time.Hour); s.depth("in") > 0 && !blocked(); time.Sleep(10 * time.Second) {
		if time.Now().After(deadline) {
			s.t.Fatalf("%d messages never left", s.depth("in"))
		}
		if !s.serial || s.depth("in") == 1 {
			s.submit("", "")
		}
	}
	s.Close()
}

// checkFates requires that each message is in exactly one place, and the right one.
func (s *simulation) checkFates() {
	fates := map[string][]string{}
	for _, queue := range []string{"in", "out", "dead"} {
		for _, d := range s.browse(queue) {
			fates[d.CorrelationID] = append(fates[d.CorrelationID], queue+" "+d.Properties.Get(message.PropDeadReason).String())
		}
	}
	var unproven []*simulatedCall
	for _, m := range s.messages {
		got := strings.Join(fates[strconv.Itoa(m.number)], " and ")
		if got == "in " && s.serial && !slices.ContainsFunc(m.calls, func(c *simulatedCall) bool { return c.did.ran() }) {
			continue
		}
		last, want := m.calls[len(m.calls)-1], "dead max_deliveries"
		if i := slices.IndexFunc(m.calls, func(c *simulatedCall) bool { return c.did.ran() }); i >= 0 && m.calls[i] != last {
			s.t.Errorf("message %d was called again after its service had run", m.number)
		}
		switch {
		case last.did == answers:
			want = "out "
		case last.did == garbles:
			want = "dead unreadable_answer"
		case last.did.costsDelivery() && m.count(behaviour.costsDelivery) == s.maxDeliveries:
		case !last.did.isUnclear() || m.count(behaviour.costsDelivery)+m.count(behaviour.isUnclear) < s.maxDeliveries:
			want = "more deliveries"
		case s.answeredBetween(m.calls[slices.IndexFunc(m.calls, func(c *simulatedCall) bool { return c.did.isUnclear() })].ended, last.ended):
		case last.did != badGateway && s.hasSuccessor(m):
			unproven = append(unproven, last)
		default:
			want = "to wait for evidence"
		}
		if got != want {
			s.t.Errorf("message %d is in %q after its last call (%s), want %q", m.number, got, last.did, want)
		}
	}
	slices.SortFunc(unproven, func(a, b *simulatedCall) int { return a.ended.Compare(b.ended) })
	span := s.config.Queues["in"].Retry.Backoff().Span(s.maxDeliveries)
	for i, wait := 1, span; i < len(unproven); i++ {
		wait *= 2
		if s.answeredBetween(unproven[i-1].ended, unproven[i].ended) {
			wait = span
		} else if gap := unproven[i].ended.Sub(unproven[i-1].ended); gap < wait {
			s.t.Errorf("message %d died without evidence %v after the last that did, want %v", unproven[i].number, gap, wait)
		}
	}
}

func (m *simulatedMessage) count(kind func(behaviour) bool) (n int) {
	for _, c := range m.calls {
		if kind(c.did) {
			n++
		}
	}
	return n
}

func (s *simulation) answeredBetween(from, to time.Time) bool {
	return slices.ContainsFunc(s.calls, func(c *simulatedCall) bool { return c.did.ran() && !c.ended.Before(from) && !c.ended.After(to) })
}

func (s *simulation) hasSuccessor(m *simulatedMessage) bool {
	return m.stream != "" && slices.ContainsFunc(s.messages[m.number+1:], func(later *simulatedMessage) bool { return later.stream == m.stream })
}

// checkCalls requires order within each stream, the concurrency, and respect for Retry-After.
func (s *simulation) checkCalls() {
	for i, c := range s.calls {
		active := 1
		for _, earlier := range s.calls[:i] {
			overlaps := earlier.ended.After(c.began)
			if overlaps {
				active++
			}
			if c.stream != "" && c.stream == earlier.stream && (overlaps || earlier.number > c.number) {
				s.t.Errorf("message %d overtook or overlapped message %d", earlier.number, c.number)
			}
			if wait := c.began.Sub(earlier.ended); earlier.did == throttles && wait > 0 && wait < simulatedRetryAfter {
				s.t.Errorf("message %d was sent %v after a Retry-After", c.number, wait)
			}
		}
		if active > s.concurrency {
			s.t.Errorf("%d calls at once, with a concurrency of %d", active, s.concurrency)
		}
	}
}

func TestSimulation(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				random := rand.New(rand.NewPCG(seed, 0))
				s := &simulation{random: random, maxDeliveries: 1 + random.IntN(4), concurrency: pick(random, 1, 2, 4, 16), serial: random.IntN(8) == 0}
				s.bus = newBus(t, fmt.Sprintf(`
queues:
  in: {dispatch: {service: a, reply_to: out}, max_deliveries: %d, retry: {first: 1s, max: 4s}, take: %s}
  out: {}
services:
  a: {custom: {adapter: a}, concurrency: %d, timeout: 3s}`,
					s.maxDeliveries, map[bool]string{true: "serial", false: "parallel"}[s.serial], s.concurrency), fakes{"a": {answer: s.answer}})
				s.start()
				s.disturb()
				s.settle()
				s.checkFates()
				s.checkCalls()
			})
		})
	}
}
