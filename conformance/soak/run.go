package soak

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	mathrand "math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"wsrgate/conformance/rig"
)

const retryPause = 20 * time.Millisecond

// Options describe a load. The routes' queues must be empty when it starts.
type Options struct {
	// URLs are gateways that share one store. Requests go to each in turn, so any but one may be down, even at the end.
	URLs []string
	// PeerURL is the gateway at which Transfer ends.
	PeerURL string
	// Service is the one that the gateways' Config names.
	Service *Service
	Routes  []Route
	Seed    uint64

	Senders int // on each route: 1 by default
	Burst   int // the most items that a sender has under way: 3 by default
	// Messages is how many each sender sends. With none, they send until Finish.
	Messages int
	// Pause follows each burst: 2 ms by default.
	Pause time.Duration
	// Patience is how long Finish waits while nothing moves: rig.Patience by default.
	Patience time.Duration
}

// A Run is a load under way.
type Run struct {
	Options
	ledgers []Ledger // by route
	expiry  time.Time
	turn    atomic.Uint64

	// When sending ends, no new item is sent. When alive ends, no item is resent either.
	sending, alive      context.Context
	stopSending, giveUp context.CancelFunc
	senders, tenders    sync.WaitGroup
}

// Start starts the senders. Finish must follow.
func Start(o Options) *Run {
	o.Burst, o.Pause, o.Patience = cmp.Or(o.Burst, 3), cmp.Or(o.Pause, 2*time.Millisecond), cmp.Or(o.Patience, rig.Patience)
	r := &Run{Options: o, ledgers: make([]Ledger, len(o.Routes)), expiry: time.Now().Add(24 * time.Hour)}
	r.alive, r.giveUp = context.WithCancel(context.Background())
	r.sending, r.stopSending = context.WithCancel(r.alive)
	name := rand.Text()[:6]
	for i, route := range o.Routes {
		for j := range cmp.Or(o.Senders, 1) {
			s := &sender{Run: r, route: route, ledger: &r.ledgers[i], stream: fmt.Sprintf("%s-%d-%s", route.Entry, j, name)}
			r.senders.Go(func() { s.send(mathrand.New(mathrand.NewPCG(o.Seed, uint64(i<<16|j)))) })
		}
		if route.externalStep != nil {
			r.tenders.Go(func() {
				for ; r.sending.Err() == nil; time.Sleep(retryPause) {
					route.externalStep(r)
				}
			})
		}
	}
	return r
}

func (r *Run) gateway() *rig.Client {
	return &rig.Client{URL: r.URLs[r.turn.Add(1)%uint64(len(r.URLs))]}
}

// Accepted counts the items that have been accepted so far, so that a test can pace its faults by progress.
func (r *Run) Accepted() (n int) {
	for i := range r.ledgers {
		n += r.ledgers[i].Accepted()
	}
	return n
}

// consume moves messages from work to done. It repeats the call, as a consumer would that missed the answer.
func (r *Run) consume() {
	taken, _ := r.gateway().Receive("work", rig.Take{Max: 4, Lease: "500ms"}) // what fails is tried on the next turn
	if len(taken) == 0 {
		return
	}
	var receipts []string
	var onward []map[string]string
	for _, m := range taken {
		receipts, onward = append(receipts, m.Receipt), append(onward, map[string]string{"destination": "done", "text": m.Text})
	}
	for range 2 {
		_ = r.gateway().Call(http.MethodPost, "/api/v1/queues/work/ack", map[string]any{"receipts": receipts, "send": onward}, nil)
	}
}

func (r *Run) redrive() {
	_ = r.gateway().Call(http.MethodPost, "/api/v1/dead/redrive", map[string]bool{"all": true}, nil) // what fails is tried on the next turn
}

// Finish lets the senders end and the queues drain, and gives the account. The faults must have been mended.
func (r *Run) Finish() (report Report) {
	r.stopSending()
	r.tenders.Wait()
	sent := make(chan struct{})
	go func() {
		r.senders.Wait()
		close(sent)
	}()
	if err := r.drain(sent); err != nil {
		report.addViolation(Stuck, "%v", err)
	}
	r.giveUp()
	<-sent
	for i, route := range r.Routes {
		places := map[string][]string{}
		for _, exit := range route.Exits {
			messages, err := onAny(r, route.AtPeer, func(c *rig.Client) ([]rig.Message, error) { return c.Browse(exit, "") })
			places[exit] = nil
			if err != nil {
				report.addViolation(Stuck, "%v", err)
			}
			for _, m := range messages {
				places[exit] = append(places[exit], m.Text)
			}
		}
		report.Add(r.ledgers[i].Check(route.Ordered, places))
	}
	if r.Service != nil {
		r.Service.addTo(&report)
	}
	return report
}

// drain waits until the senders have ended, and nothing is on its way.
func (r *Run) drain(sent <-chan struct{}) error {
	var last string
	for moved := time.Now(); time.Since(moved) < r.Patience; time.Sleep(retryPause) {
		left := map[string]any{}
		select {
		case <-sent:
		default:
			left["senders at work, with so many accepted"] = r.Accepted()
		}
		for _, route := range r.Routes {
			for _, queue := range route.Through {
				if depth, err := onAny(r, false, func(c *rig.Client) (int, error) { return c.Depth(queue) }); err != nil {
					left[queue] = "unreadable"
				} else if depth > 0 {
					left[queue] = depth
				}
			}
			// This follows the count, because a redrive moves messages back to a queue that has been counted already.
			if route.externalStep != nil {
				route.externalStep(r)
			}
		}
		if len(left) == 0 {
			return nil
		}
		if state := fmt.Sprint(left); state != last {
			last, moved = state, time.Now()
		}
	}
	return fmt.Errorf("nothing moved for %v: %s", r.Patience, last)
}

// onAny asks each gateway in turn, or the peer, until one answers.
func onAny[T any](r *Run, atPeer bool, ask func(*rig.Client) (T, error)) (answer T, err error) {
	urls := r.URLs
	if atPeer {
		urls = []string{r.PeerURL}
	}
	for _, url := range urls {
		if answer, err = ask(&rig.Client{URL: url}); err == nil {
			break
		}
	}
	return answer, err
}
