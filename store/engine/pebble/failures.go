package pebble

import (
	"fmt"
	"sync"
	"time"
)

const (
	// failureLasts is how long Health reports a failure. Work that keeps failing is tried again sooner than that.
	failureLasts = 3 * failurePause
	// failureLogInterval keeps work that fails again and again from flooding the log.
	failureLogInterval = time.Minute
)

// failures tracks the errors of flushes and compactions, which Pebble retries by itself.
type failures struct {
	log logger

	mu           sync.Mutex
	latest       error
	at, loggedAt time.Time
	// flushFailed is called when a flush fails, if it is set.
	flushFailed func(error)
}

func (f *failures) add(err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.latest, f.at = fmt.Errorf("the store cannot write its tables: %w", err), time.Now()
	if f.at.Sub(f.loggedAt) >= failureLogInterval {
		f.loggedAt = f.at
		f.log.Errorf("background work failed, and is being retried: %v", err)
	}
}

// recent returns the latest failure, unless it is over.
func (f *failures) recent() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.latest == nil || time.Since(f.at) >= failureLasts {
		return nil
	}
	return f.latest
}

// onFlushFailure sets the function that is told of each flush that fails.
func (f *failures) onFlushFailure(tell func(error)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.flushFailed = tell
}

func (f *failures) addFlush(err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.flushFailed != nil {
		f.flushFailed(err)
	}
}
