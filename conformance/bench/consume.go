package main

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/sync/errgroup"

	"wsrgate/conformance/rig"
)

// The number of consumers, and the number of messages that each receives and acknowledges in one call.
const consumers, batchSize = 4, 100

// A queue is a backlog of numbered messages, in the gateway or in a broker.
type queue struct {
	program
	depth   func() (int, error)
	add     func(n int) error
	consume func(n int) (loadResult, error)
	find    func(n int) (found int, elapsed time.Duration, err error) // by selector
}

func (b *bench) queue(name string, g *rig.Gateway) queue {
	return queue{
		program: b.program(name, g),
		depth:   depthOf(g, "inbox"),
		add:     func(n int) error { return fill(g, "inbox", n, numbered) },
		consume: func(n int) (loadResult, error) {
			var left, consumed atomic.Int64
			var running errgroup.Group
			left.Store(int64(n))
			start := time.Now()
			for range consumers {
				running.Go(func() error { return consume(g, &left, &consumed) })
			}
			err := running.Wait()
			return loadResult{acked: int(consumed.Load()), elapsed: time.Since(start)}, err
		},
		find: func(n int) (int, time.Duration, error) {
			start := time.Now()
			got, err := g.Receive("inbox", rig.Take{Selector: fmt.Sprintf("from = '四次元太郎' AND n = %d", n)})
			if err != nil || len(got) != 1 {
				return -1, 0, err
			}
			found, err := strconv.Atoi(got[0].Property("n"))
			return found, time.Since(start), err
		},
	}
}

// consume takes messages until none is left to take, or the queue is empty.
func consume(g *rig.Gateway, left, consumed *atomic.Int64) error {
	for {
		most := min(left.Add(-batchSize)+batchSize, batchSize)
		if most <= 0 {
			return nil
		}
		answer, err := g.Do(http.MethodPost, "/api/v1/queues/inbox/receive", "application/json", fmt.Appendf(nil, `{"max": %d}`, most))
		if err != nil {
			return err
		}
		var got struct {
			Messages []struct {
				Receipt string `json:"receipt"`
			} `json:"messages"`
		}
		if err := json.Unmarshal(answer.Body, &got); err != nil || len(got.Messages) == 0 {
			return err
		}
		var receipts []string
		for _, m := range got.Messages {
			receipts = append(receipts, m.Receipt)
		}
		if err := g.Call(http.MethodPost, "/api/v1/queues/inbox/ack", map[string][]string{"receipts": receipts}, nil); err != nil {
			return err
		}
		consumed.Add(int64(len(receipts)))
		left.Add(most - int64(len(receipts)))
	}
}

func holds(depth func() (int, error), want int) error {
	got, err := depth()
	if err == nil && got != want {
		err = fmt.Errorf("the queue holds %d messages, and not %d", got, want)
	}
	return err
}

// fill adds n messages, and waits for the work that they leave.
func (q queue) fill(n int) error {
	before, err := q.depth()
	q.profile = nil
	_, errAdd := q.watch(func() error { return q.add(n) })
	return errors.Join(err, errAdd, holds(q.depth, before+n))
}

// drain receives and acknowledges n messages, and returns how many a second.
func (q queue) drain(n int) (float64, error) {
	before, err := q.depth()
	if err != nil {
		return 0, err
	}
	var t loadResult
	deferred, err := q.watch(func() (err error) {
		if t, err = q.consume(n); err == nil && t.acked != n {
			err = fmt.Errorf("%d of %d messages were consumed", t.acked, n)
		}
		return err
	})
	t.elapsed += deferred
	return t.rate(), errors.Join(err, holds(q.depth, before-n))
}

// draining is the contender that adds n messages, untimed, and then takes as many.
func (q queue) draining(n int) contender {
	return contender{q.name, func(time.Duration) (float64, error) {
		if err := q.fill(n); err != nil {
			return 0, err
		}
		return q.drain(n)
	}}
}

// searching fills a queue, and returns the contender that searches all of it, each time with a selector that is new.
func (q queue) searching(backlog, searches int) (contender, error) {
	next := backlog
	return contender{q.name, func(time.Duration) (float64, error) {
		var elapsed time.Duration
		_, err := q.watch(func() (err error) {
			var found int
			if found, elapsed, err = q.find(next); err == nil && found != next {
				err = fmt.Errorf("the selector for message %d got %d", next, found)
			}
			return err
		})
		next++
		return inMilliseconds(elapsed), err
	}}, q.fill(backlog + searches)
}

// drain empties, after each round of intake, the queue that it filled.
func (b *bench) drain() error {
	g, err := b.start(inboxOnly)
	if err != nil {
		return err
	}
	q := b.queue("receive and acknowledge, 4 consumers, 100 at a time", g)
	return b.compare(b.endpoint("intake", g, form{}).rate(usual), contender{q.name, func(time.Duration) (float64, error) {
		depth, err := q.depth()
		if err != nil {
			return 0, err
		}
		return q.drain(depth)
	}})
}

func (b *bench) selector() error {
	g, err := b.start(inboxOnly)
	if err != nil {
		return err
	}
	c, err := b.queue(fmt.Sprintf("the one match behind %d messages", b.backlog), g).searching(b.backlog, b.rounds+1)
	if err == nil {
		_, err = b.medians(milliseconds, c)
	}
	return err
}
