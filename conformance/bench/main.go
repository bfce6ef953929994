// Command bench measures the real binary on loopback. Each figure is checked:
// only real Acks count, and the queue must hold exactly what was acknowledged.
//
//	go run -C conformance/bench . [-seconds 3] [-rounds 3] [BENCHMARK ...]
//
// With no name it runs the benchmarks that need only PostgreSQL. The name peers runs those beside other products,
// scale that of a large backlog, and wide one for each remaining feature. If a benchmark fails, the others
// still run, and the command exits with 1.
//
// It is a module of its own, so that the other products' clients stay out of wsrgate's go.mod.
package main

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"wsrgate/conformance/rig"
)

// A bench is one run of the command.
type bench struct {
	length, warmUp  time.Duration // of one round, and of a JVM's warm-up
	rounds, backlog int
	peers           []string
	chart, profiles string

	name, dir string // of the benchmark under way
	fastest   *record
	verdicts  []verdict

	mu       sync.Mutex
	cleanups []func()
}

type benchmark struct {
	name string
	run  func(*bench) error
}

// suites are the benchmarks, under the name that runs them together.
var suites = map[string][]benchmark{
	"usual": {
		{"intake", (*bench).intake}, {"sizes", (*bench).sizes}, {"auth", (*bench).auth}, {"waiters", (*bench).waiters},
		{"drain", (*bench).drain}, {"selector", (*bench).selector}, {"transfer", (*bench).transfer},
		{"bridge", (*bench).bridge}, {"outage", (*bench).outage}, {"postgres", (*bench).postgres}, {"churn", (*bench).churn},
	},
	"peers": {
		{"peers-intake", (*bench).peersIntake}, {"peers-large", (*bench).peersLarge}, {"peers-single", (*bench).peersSingle},
		{"peers-latency", (*bench).peersLatency}, {"peers-bridge", (*bench).peersBridge}, {"peers-drain", (*bench).peersDrain},
		{"peers-selector", (*bench).peersSelector}, {"peers-memory", (*bench).peersMemory},
	},
	"scale": {{"scale", (*bench).scale}},
	"wide":  wide(),
}

func main() {
	var b bench
	seconds := flag.Float64("seconds", 3, "the length of a round")
	warmUp := flag.Float64("warmup", 10, "the least seconds of load before Artemis is measured; CXF and Camel get three times that")
	flag.IntVar(&b.rounds, "rounds", 3, "rounds of each contender, interleaved; the median is reported")
	flag.IntVar(&b.backlog, "backlog", 1_000_000, "messages queued for the selector and memory benchmarks; the other counts go with it")
	peers := flag.String("peers", strings.Join(allPeers, ","), "the peers to run")
	flag.StringVar(&b.chart, "chart", "", "write the ratios against their targets to this SVG `file`")
	flag.StringVar(&b.profiles, "profile", "", "save the gateway's CPU profile of each last round in this `folder`")
	bare := flag.String("bare", "", "serve the bare handler at this address (used by the benchmark itself)")
	flag.Parse()
	b.length, b.warmUp = time.Duration(*seconds*float64(time.Second)), time.Duration(*warmUp*float64(time.Second))
	b.peers = strings.FieldsFunc(*peers, func(r rune) bool { return r == ',' })
	http.DefaultTransport.(*http.Transport).MaxIdleConnsPerHost = 128
	var err error
	if *bare != "" {
		err = serveBare(*bare)
	} else {
		err = b.run(flag.Args())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func choose(names []string) (chosen []benchmark, err error) {
	if len(names) == 0 {
		return suites["usual"], nil
	}
	known := map[string][]benchmark{}
	for name, suite := range suites {
		known[name] = suite
		for _, one := range suite {
			known[one.name] = []benchmark{one}
		}
	}
	for _, name := range names {
		if known[name] == nil {
			return nil, fmt.Errorf("%q is not one of %s", name, strings.Join(slices.Sorted(maps.Keys(known)), ", "))
		}
		chosen = append(chosen, known[name]...)
	}
	return chosen, nil
}

// run goes on after a benchmark that fails, since the others may have taken minutes.
func (b *bench) run(names []string) error {
	chosen, err := choose(names)
	for _, peer := range b.peers {
		if !slices.Contains(allPeers, peer) {
			err = fmt.Errorf("the peer %q is not one of %s", peer, strings.Join(allPeers, ", "))
		}
	}
	if b.rounds < 1 {
		err = errors.New("-rounds must be at least 1")
	}
	if err != nil {
		return err
	}
	b.atEnd(func() { _ = rig.RemoveBinary() })
	defer b.cleanUp(0)
	interrupted := make(chan os.Signal, 1)
	signal.Notify(interrupted, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-interrupted
		b.mu.Lock() // never unlocked, so that nothing more is started
		b.unwind(0)
		os.Exit(1)
	}()
	var failed []string
	for _, one := range chosen {
		fmt.Println(one.name)
		b.name = one.name
		if err := b.isolated(one.run); err != nil {
			fmt.Printf("  FAILED: %v\n", err)
			failed = append(failed, one.name)
		}
	}
	if len(failed) > 0 {
		return fmt.Errorf("%s failed", strings.Join(failed, ", "))
	}
	if b.chart != "" {
		return writeChart(b.chart, b.verdicts)
	}
	return nil
}

// isolated runs work in a folder of its own, and ends all that it started.
func (b *bench) isolated(work func(*bench) error) error {
	dir, err := os.MkdirTemp("", "wsrgate-bench-")
	if err != nil {
		return err
	}
	defer b.cleanUp(b.atEnd(func() { _ = os.RemoveAll(dir) }))
	defer func(outer string) { b.dir = outer }(b.dir)
	b.dir = dir
	return work(b)
}

// atEnd notes what to undo, and returns its place for cleanUp.
func (b *bench) atEnd(cleanup func()) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.cleanups = append(b.cleanups, cleanup)
	return len(b.cleanups) - 1
}

func (b *bench) cleanUp(from int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.unwind(from)
}

func (b *bench) unwind(from int) {
	for _, cleanup := range slices.Backward(b.cleanups[from:]) {
		cleanup()
	}
	b.cleanups = b.cleanups[:from]
}
