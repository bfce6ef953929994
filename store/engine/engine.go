// Package engine runs transactions on an ordered key-value store.
//
// Transactions run one after another on one goroutine, so they need no locks. All that arrive during one commit are
// written together in the next (group commit). Update returns only when what a transaction wrote, and what it read, is
// durable. Long reads go through View, which sees only durable data and never delays a commit.
//
// A transaction that returns an error writes nothing, and does not affect the others in its commit. If the commit
// itself fails, all its transactions get ErrUnavailable, or ErrUnknown if it may have happened after all.
package engine

import (
	"errors"
	"runtime"
	"sync"
)

// Errors that any backend may cause.
var (
	ErrClosed = errors.New("the store is closed")
	// ErrUnavailable means that the transaction did not commit, and may be tried again later.
	ErrUnavailable = errors.New("the store is unavailable")
	// ErrUnknown means that the transaction may or may not have committed.
	ErrUnknown = errors.New("the store could not confirm the commit")
)

// A Getter returns a key's value, or nil. Nobody modifies a value.
type Getter func(key string) ([]byte, error)

// A Backend keeps the keys.
type Backend interface {
	// Commit calls run and applies the writes that it returns, atomically and
	// durably, as if nothing else had written in between. It may call run
	// several times: only the last call counts. Calls to Commit never overlap.
	Commit(run func(Getter) *Writes) error
	// View calls read with a snapshot that holds every finished Commit and no unfinished one.
	View(read func(Snapshot) error) error
	// Lookup returns the values of keys, as a View would. It fetches them together, which matters for a backend where
	// each read is a round trip.
	Lookup(keys ...string) ([][]byte, error)
	// Shared reports whether other processes write to the same keys.
	Shared() bool
	// Listen sets the function that is called with each key that another process announces. Some may be missed.
	Listen(onKey func(key string))
	// Health returns why no new data should be taken in just now, or nil.
	Health() error
	// Claim asks for room for new data in the commit that is being put together, and returns ErrUnavailable if there is
	// none. It is called only from Commit's run.
	Claim(bytes int) error
	Close() error
}

// A Snapshot reads the keys as they were at one instant.
type Snapshot interface {
	Get(key string) ([]byte, error)
	// Scan visits a span's keys in order until visit returns false. Key and value last only for the call.
	Scan(span Span, visit func(key, value []byte) bool) error
}

// A Span is the keys from From up to, but not including, To.
type Span struct {
	From, To string
	Reverse  bool
}

// maxCommitBytes is the size at which a commit takes no more transactions, so that large messages do not pile up in
// memory.
const maxCommitBytes = 8 << 20

// maxYields bounds how often a commit lets other goroutines run first.
const maxYields = 4

// An Engine is a Backend with the goroutine that commits to it.
type Engine struct {
	Backend

	mu      sync.Mutex
	arrived *sync.Cond
	pending []*request
	closed  bool
	stopped chan struct{}
}

type request struct {
	run  func(*Tx) error
	err  error
	done sync.WaitGroup
}

// New starts committing to b, which the Engine now owns.
func New(b Backend) *Engine {
	e := &Engine{Backend: b, stopped: make(chan struct{})}
	e.arrived = sync.NewCond(&e.mu)
	go e.commitLoop()
	return e
}

// Update runs a transaction. If run returns an error, its writes are dropped.
//
// Run may be called several times, and only the last call counts: earlier ones may find keys missing or out of date.
// So it must be quick, and each call must overwrite any result that it leaves for its caller. It runs on the engine's
// goroutine, so a panic in it ends the process.
func (e *Engine) Update(run func(*Tx) error) error {
	r := &request{run: run}
	r.done.Add(1)
	e.mu.Lock()
	if e.closed {
		e.mu.Unlock()
		return ErrClosed
	}
	e.pending = append(e.pending, r)
	e.mu.Unlock()
	e.arrived.Signal()
	r.done.Wait()
	return r.err
}

func (e *Engine) commitLoop() {
	defer close(e.stopped)
	var batch []*request
	tx := newTx(e.Backend)
	for {
		e.mu.Lock()
		for len(e.pending)+len(batch) == 0 && !e.closed {
			e.arrived.Wait()
		}
		// Yield while requests keep arriving, so that goroutines which are about to call Update join this commit. If
		// there are none, yielding takes no time.
		for waiting, turns := -1, 0; len(e.pending) > waiting && turns < maxYields; turns++ {
			waiting = len(e.pending)
			e.mu.Unlock()
			runtime.Gosched()
			e.mu.Lock()
		}
		batch = append(batch, e.pending...)
		clear(e.pending)
		e.pending = e.pending[:0]
		e.mu.Unlock()
		if len(batch) == 0 {
			return
		}
		left := copy(batch, batch[e.commit(tx, batch):])
		clear(batch[left:])
		batch = batch[:left]
	}
}

// commit commits the first n requests, as many as fit.
func (e *Engine) commit(tx *Tx, batch []*request) (n int) {
	defer tx.reset(nil)
	err := e.Commit(func(get Getter) *Writes {
		tx.reset(get)
		for n = 0; n < len(batch) && tx.bytes < maxCommitBytes; n++ {
			batch[n].err = tx.run(batch[n].run)
		}
		return &tx.writes
	})
	if err != nil {
		n = len(batch)
	} else {
		for _, hook := range tx.hooks {
			hook()
		}
	}
	for _, r := range batch[:n] {
		if err != nil {
			r.err = err // this replaces the transaction's own error, which may rest on writes that are now lost
		}
		r.done.Done()
	}
	return n
}

// Close finishes the transactions that have been submitted, then closes the backend.
func (e *Engine) Close() error {
	e.mu.Lock()
	again := e.closed
	e.closed = true
	e.mu.Unlock()
	e.arrived.Signal()
	<-e.stopped
	if again {
		return nil
	}
	return e.Backend.Close()
}
