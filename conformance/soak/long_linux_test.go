package soak_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"net/http"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"wsrgate/conformance/rig"
	"wsrgate/conformance/soak"
)

var (
	long   = flag.Int("long", 0, "how many messages to put through the long soak")
	linger = flag.Duration("linger", 20*time.Minute, "how long the long soak waits for duplicate records to expire, and the disk to come back")
)

// diskOf returns the MiB in a store's folder.
func diskOf(dir string) (size int64) {
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil { // files come and go
			size += info.Size()
		}
		return nil
	})
	return size >> 20
}

// Singletons are the hardest case: each leaves a duplicate record until ten minutes after it expires.
// The test only reports rates, which depend on what else the machine does.
func TestLongSoak(t *testing.T) {
	if *long == 0 {
		t.Skip("it runs with -long N")
	}
	g := rig.Serve(t, rig.Options{Config: "queues: {inbox: {capacity: 100000}}\nhistory: {retention: 5m}"})
	var sent, consumed atomic.Int64
	total := int64(*long)
	workers, ctx := errgroup.WithContext(t.Context())
	for range 64 {
		workers.Go(func() (err error) {
			for n := sent.Add(1); n <= total && err == nil; n = sent.Add(1) {
				err = sendUntilTaken(ctx, &g.Client, soak.Item{Stream: fmt.Sprint(n % 1000), N: int(n)})
			}
			return err
		})
	}
	for range 4 {
		workers.Go(func() error {
			for consumed.Load() < total && ctx.Err() == nil {
				taken, err := g.Receive("inbox", rig.Take{Max: 500, Wait: "1s"})
				if len(taken) > 0 {
					err = g.Ack("inbox", taken...)
				}
				consumed.Add(int64(len(taken)))
				if err != nil {
					return err
				}
			}
			return nil
		})
	}
	var rates []float64
	var memory []int
	for tenth, since := int64(1), time.Now(); tenth <= 10 && ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
		if consumed.Load() >= total*tenth/10 {
			rates, memory = append(rates, float64(total/10)/time.Since(since).Seconds()), append(memory, memoryOf(t, g, "VmRSS"))
			t.Logf("%9d messages: %6.0f a second, %4d MiB of memory, %5d MiB of disk", total*tenth/10, rates[tenth-1], memory[tenth-1], diskOf(g.Data))
			tenth, since = tenth+1, time.Now()
		}
	}
	rig.Check(t, errors.Join(workers.Wait(), g.AwaitDepth("inbox", 0)))
	t.Logf("the last tenth ran at %.0f%% of the second's rate", 100*rates[9]/rates[1])
	if consumed.Load() != total || slices.Max(memory[5:]) > 2*slices.Max(memory[:5]) {
		t.Errorf("%d were consumed, and memory went %v", consumed.Load(), memory)
	}
	// What stays is the logs that Pebble writes over.
	const atRest = 150
	for end := time.Now().Add(*linger); diskOf(g.Data) > atRest && time.Now().Before(end); time.Sleep(30 * time.Second) {
		t.Logf("waiting, with %d MiB of disk", diskOf(g.Data))
	}
	t.Logf("afterwards: %d MiB of disk, %d MiB of memory", diskOf(g.Data), memoryOf(t, g, "VmRSS"))
	if diskOf(g.Data) > atRest {
		t.Error("the disk was not given back")
	}
}

func sendUntilTaken(ctx context.Context, c *rig.Client, item soak.Item) error {
	body := soak.Reliable(item, false, time.Now().Add(time.Minute), item.Payload())
	for range 500 {
		if answer, err := c.Do(http.MethodPost, inbox, "text/xml", body); err != nil || ctx.Err() != nil || soak.IsAck(answer) {
			return errors.Join(err, ctx.Err())
		}
		time.Sleep(100 * time.Millisecond) // the queue is full
	}
	return fmt.Errorf("%s was never taken", item)
}
