package store

import (
	"math/rand/v2"
	"time"
)

// Backoff doubles a wait from First up to Max.
type Backoff struct {
	First, Max time.Duration
}

// After returns the wait after so many failures, less up to a fifth so that retries spread out.
func (b Backoff) After(failures int) time.Duration {
	wait := b.nominal(failures)
	return wait - rand.N(wait/5+1)
}

func (b Backoff) nominal(failures int) time.Duration {
	wait := b.First
	for ; failures > 1 && wait > 0 && wait < b.Max; failures-- {
		wait *= 2
	}
	return min(wait, b.Max)
}

// Span returns about how long so many tries take, from the first to the last. It is at least First.
func (b Backoff) Span(tries int) time.Duration {
	span := b.First
	for failures := 2; failures < tries; failures++ {
		span += b.nominal(failures)
	}
	return span
}
