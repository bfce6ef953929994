// Command bench measures the real binary on loopback. Each figure is checked:
// only real Acks count, and the queue must hold exactly what was acknowledged.
//
//	go run ./conformance/bench [-seconds 3] [-rounds 3] [BENCHMARK ...]
package main

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"wsrgate/conformance/rig"
)

// A bench is one run of the command.
type bench struct {
	length  time.Duration // of one round
	rounds  int
	backlog int
	dir     string
}

type benchmark struct {
	name string
	run  func(*bench) error
}

var benchmarks = []benchmark{
	{"intake", (*bench).intake}, {"sizes", (*bench).sizes}, {"auth", (*bench).auth}, {"waiters", (*bench).waiters},
	{"drain", (*bench).drain}, {"selector", (*bench).selector}, {"transfer", (*bench).transfer},
	{"bridge", (*bench).bridge}, {"outage", (*bench).outage}, {"postgres", (*bench).postgres}, {"churn", (*bench).churn},
}

func main() {
	var b bench
	seconds := flag.Float64("seconds", 3, "the length of a round")
	flag.IntVar(&b.rounds, "rounds", 3, "rounds of each contender, interleaved; the median is reported")
	flag.IntVar(&b.backlog, "backlog", 1_000_000, "messages ahead of the match in the selector benchmark; a tenth wait in the outage")
	bare := flag.String("bare", "", "serve the bare handler at this address (used by the benchmark itself)")
	flag.Parse()
	b.length = time.Duration(*seconds * float64(time.Second))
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

func (b *bench) run(names []string) (err error) {
	defer func() { _ = rig.RemoveBinary() }()
	var known []string
	for _, one := range benchmarks {
		known = append(known, one.name)
	}
	if len(names) == 0 {
		names = known
	}
	for _, name := range names {
		i := slices.Index(known, name)
		if i < 0 {
			return fmt.Errorf("%q is not one of %s", name, strings.Join(known, ", "))
		}
		if b.dir, err = os.MkdirTemp("", "wsrgate-bench-"); err != nil {
			return err
		}
		fmt.Printf("%s\n", name)
		err = benchmarks[i].run(b)
		_ = os.RemoveAll(b.dir)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

// start runs a gateway on a fresh store. The caller kills it.
func (b *bench) start(config string) (*rig.Gateway, error) {
	dir, err := os.MkdirTemp(b.dir, "gateway-")
	if err != nil {
		return nil, err
	}
	return rig.Start(dir, rig.Options{Config: config})
}

// A contender does one round, and returns its messages a second.
type contender struct {
	name  string
	round func(length time.Duration) (float64, error)
}

// compare warms each contender up, interleaves their rounds, and prints each median with its spread and its share of the first.
func (b *bench) compare(contenders ...contender) error {
	rates := make([][]float64, len(contenders))
	for round := -1; round < b.rounds; round++ {
		for i, c := range contenders {
			length := b.length
			if round < 0 {
				length /= 3
			}
			rate, err := c.round(length)
			if err != nil {
				return fmt.Errorf("%s: %w", c.name, err)
			}
			if round >= 0 {
				rates[i] = append(rates[i], rate)
			}
		}
	}
	for i, c := range contenders {
		slices.Sort(rates[i])
		median := rates[i][b.rounds/2]
		fmt.Printf("  %-52s %7.0f/s (%.0f to %.0f)", c.name, median, rates[i][0], rates[i][b.rounds-1])
		if i > 0 {
			fmt.Printf("  %.1f%%", 100*median/rates[0][b.rounds/2])
		}
		fmt.Println()
	}
	return nil
}
