package main

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"

	"wsrgate/conformance/rig"
)

// drain empties, after each round of intake, the queue that it filled.
func (b *bench) drain() error {
	g, err := b.start(inboxOnly)
	if err != nil {
		return err
	}
	defer g.Kill()
	return b.compare(usual.into("intake", g), contender{"receive and acknowledge, 4 consumers, 100 at a time", func(time.Duration) (float64, error) {
		depth, err := g.Depth("inbox")
		if err != nil {
			return 0, err
		}
		var consumed atomic.Int64
		var consumers sync.WaitGroup
		var failures [4]error
		start := time.Now()
		for i := range failures {
			consumers.Go(func() { failures[i] = consume(g, &consumed) })
		}
		consumers.Wait()
		rate := float64(depth) / time.Since(start).Seconds()
		if consumed.Load() != int64(depth) {
			err = fmt.Errorf("%d of %d messages were consumed", consumed.Load(), depth)
		}
		return rate, errors.Join(errors.Join(failures[:]...), err, g.AwaitDepth("inbox", 0), settle(g))
	}})
}

func consume(g *rig.Gateway, consumed *atomic.Int64) error {
	for {
		answer, err := g.Do(http.MethodPost, "/api/v1/queues/inbox/receive", "application/json", []byte(`{"max": 100}`))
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
	}
}

// selector searches a whole backlog, each time with a selector that the gateway has not seen.
func (b *bench) selector() error {
	g, err := b.start(inboxOnly)
	if err != nil {
		return err
	}
	defer g.Kill()
	text := order(usualSize)
	err = fill(g, "inbox", b.backlog+b.rounds, func(i int) rig.Message {
		return rig.Message{Text: text, CorrelationID: fmt.Sprint("c-", i), Properties: map[string]rig.Value{
			"from": rig.String("四次元太郎"), "n": {Type: "int", Value: i},
		}}
	})
	if err = errors.Join(err, settle(g)); err != nil {
		return err
	}
	var times []time.Duration
	for round := range b.rounds {
		start, n := time.Now(), b.backlog+round
		got, err := g.Receive("inbox", rig.Take{Selector: fmt.Sprintf("from = '四次元太郎' AND n = %d", n)})
		if err != nil || len(got) != 1 || got[0].CorrelationID != fmt.Sprint("c-", n) {
			return errors.Join(err, fmt.Errorf("received %d messages, and not just number %d", len(got), n))
		}
		times = append(times, time.Since(start).Round(time.Millisecond))
	}
	slices.Sort(times)
	fmt.Printf("  the one match behind %d messages: %v (%v to %v)\n", b.backlog, times[b.rounds/2], times[0], times[b.rounds-1])
	return nil
}
