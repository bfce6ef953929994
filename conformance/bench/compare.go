package main

import (
	"fmt"
	"slices"
	"time"
)

// A contender does one round, and returns its figure.
type contender struct {
	name  string
	round func(length time.Duration) (float64, error)
}

// A unit is how a figure is written.
type unit struct {
	symbol   string
	decimals int
}

var (
	perSecond    = unit{"/s", 0}
	milliseconds = unit{" ms", 2}
)

func inMilliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

// medians warms each contender up, interleaves their rounds, and prints each median with its spread and its share of the first.
func (b *bench) medians(u unit, contenders ...contender) ([]float64, error) {
	figures := make([][]float64, len(contenders))
	for round := -1; round < b.rounds; round++ {
		for i, c := range contenders {
			length := b.length
			if round < 0 {
				length /= 3
			}
			figure, err := c.round(length)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", c.name, err)
			}
			if round >= 0 {
				figures[i] = append(figures[i], figure)
			}
		}
	}
	var medians []float64
	for i, c := range contenders {
		slices.Sort(figures[i])
		medians = append(medians, figures[i][b.rounds/2])
		fmt.Printf("  %-52s %8.*f%s (%.*f to %.*f)", c.name, u.decimals, medians[i], u.symbol, u.decimals, figures[i][0], u.decimals, figures[i][b.rounds-1])
		if i > 0 {
			fmt.Printf("  %.1f%%", 100*medians[i]/medians[0])
		}
		fmt.Println()
	}
	return medians, nil
}

// compare prints the contenders' messages a second.
func (b *bench) compare(contenders ...contender) error {
	_, err := b.medians(perSecond, contenders...)
	return err
}

// A verdict is how many times better than another wsrgate did, so a ratio under 1 is a loss whatever the unit.
type verdict struct {
	Work, Against string
	Ratio, Target float64
}

func (b *bench) judge(v verdict) {
	outcome := "met"
	if v.Ratio < v.Target {
		outcome = "MISSED"
	}
	fmt.Printf("  => %s: %.3g× against %s; target %g×: %s\n", v.Work, v.Ratio, v.Against, v.Target, outcome)
	b.verdicts = append(b.verdicts, v)
}
