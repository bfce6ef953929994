package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"wsrgate/conformance/rig"
)

// A load is senders that each have a connection, and wait for one message's acknowledgement before they send the next.
type load struct {
	senders int
	size    int // of an envelope, roughly
	// messages ends the load at that many in all, if it is not zero.
	messages int
	// gap, if it is not zero, is the time between messages on a schedule that the senders share.
	// Latency then counts from when a message was due, so a stall is charged to every message that it holds up.
	gap time.Duration
}

// A sender sends its nth message, and returns nil only on an acknowledgement.
type sender func(n int, order string) error

// A dialer connects a sender, until the context ends.
type dialer func(context.Context) (sender, error)

// A loadResult is the outcome of a load.
type loadResult struct {
	acked        int
	elapsed, p99 time.Duration
}

func (t loadResult) rate() float64 { return float64(t.acked) / t.elapsed.Seconds() }

const (
	usualSize = 1700
	// payloads is how many different orders there are of a size, so that a store cannot compress them to nothing.
	payloads = 1024
)

var (
	usual     = load{senders: 64, size: usualSize}
	ordersOf  = map[int][]string{}
	ordersMux sync.Mutex
)

func orders(size int) []string {
	ordersMux.Lock()
	defer ordersMux.Unlock()
	for len(ordersOf[size]) < payloads {
		ordersOf[size] = append(ordersOf[size], order(size))
	}
	return ordersOf[size]
}

func order(size int) string {
	var b strings.Builder
	b.WriteString(`<o:order xmlns:o="urn:example:orders"><o:customer>四次元太郎</o:customer>`)
	for line := 1; b.Len() < size-600; line++ {
		fmt.Fprintf(&b, `<o:line n="%d"><o:sku>%s</o:sku><o:quantity>%d</o:quantity><o:price currency="JPY">%d</o:price></o:line>`,
			line, rand.Text()[:12], mathrand.IntN(100), mathrand.IntN(100_000))
	}
	return b.String() + "</o:order>"
}

// run starts its clock once every sender is connected.
func (l load) run(dial dialer, length time.Duration) (t loadResult, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), length+rig.Patience)
	defer cancel()
	senders := make([]sender, l.senders)
	for i := range senders {
		if senders[i], err = dial(ctx); err != nil {
			return t, err
		}
	}
	var turns, acked atomic.Int64
	var running errgroup.Group
	latencies, all, each := make([][]time.Duration, l.senders), orders(l.size), payloads/l.senders
	start := time.Now()
	for i, send := range senders {
		running.Go(func() error {
			for n := 0; l.messages == 0 || n*l.senders+i < l.messages; n++ {
				due := time.Since(start)
				if l.gap > 0 {
					due = time.Duration(turns.Add(1)-1) * l.gap
				}
				if due >= length && n > 0 {
					break
				}
				if l.gap > 0 {
					time.Sleep(due - time.Since(start))
				}
				if err := send(n, all[i*each+n%each]); err != nil {
					return fmt.Errorf("message %d was not acknowledged: %w", n, err)
				}
				acked.Add(1)
				if l.gap > 0 {
					latencies[i] = append(latencies[i], time.Since(start)-due)
				}
			}
			return nil
		})
	}
	err = running.Wait()
	t = loadResult{acked: int(acked.Load()), elapsed: time.Since(start)}
	if sorted := slices.Sorted(slices.Values(slices.Concat(latencies...))); len(sorted) > 0 {
		t.p99 = sorted[len(sorted)*99/100]
	}
	return t, err
}

// An endpoint is a queue or a service, of the gateway or of a peer, that a load is sent to.
type endpoint struct {
	program
	send  func(load, time.Duration) (loadResult, error)
	depth func() (int, error) // nil if it keeps nothing
	// onward is set if a message is counted in depth only some time after its acknowledgement. That time is then part of the round.
	onward bool
	tidy   func() error // after a round, untimed; may be nil
}

func (dial dialer) send(l load, length time.Duration) (loadResult, error) { return l.run(dial, length) }

// take runs a load, and checks that the depth grew by exactly what was acknowledged.
func (in endpoint) take(l load, length time.Duration) (t loadResult, err error) {
	if in.depth == nil {
		return in.send(l, length)
	}
	before, err := in.depth()
	if err != nil {
		return t, err
	}
	deferred, err := in.watch(func() (err error) {
		if t, err = in.send(l, length); err != nil {
			return err
		}
		var after int
		sent := time.Now()
		if in.onward {
			err = rig.Await("every message to arrive", func() (_ bool, err error) {
				after, err = in.depth()
				return after-before >= t.acked, err
			})
			t.elapsed += time.Since(sent)
		} else {
			after, err = in.depth()
		}
		if after-before != t.acked {
			err = errors.Join(err, fmt.Errorf("%d messages were acknowledged, but %d arrived", t.acked, after-before))
		}
		return err
	})
	t.elapsed += deferred
	if err == nil && in.tidy != nil {
		in.profile = nil
		_, err = in.watch(in.tidy)
	}
	return t, err
}

// rate is the contender for an endpoint's messages a second.
func (in endpoint) rate(l load) contender {
	return contender{in.name, func(length time.Duration) (float64, error) {
		if in.onward {
			length /= 2
		}
		t, err := in.take(l, length)
		return t.rate(), err
	}}
}
