package store

import (
	"context"
	"sync"
	"time"
)

// Signal wakes those who wait on a key, at every node, once the transaction is durable.
func (tx *Tx) Signal(key string) {
	tx.kv.After(func() { tx.store.signals.signal(key) })
	tx.kv.Announce(key)
}

// Watch returns a channel that gets a value after each Signal of a key, until stop is called.
func (s *Store) Watch(key string) (signalled <-chan struct{}, stop func()) {
	return s.signals.watch(key)
}

// Await calls done now, and again after each Signal of a key, until it reports true or an error. It calls done once even if ctx has ended.
func (s *Store) Await(ctx context.Context, key string, done func() (bool, error)) error {
	signalled, stop := s.Watch(key)
	defer stop()
	for pause := time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		if ok, err := done(); ok || err != nil {
			return err
		}
		if err := sleep(ctx, s.sharing.pollAfter(pause), signalled); err != nil {
			return err
		}
	}
}

// signals tell those who wait in this process that a key has changed.
type signals struct {
	mu       sync.Mutex
	watchers map[string]map[chan struct{}]bool
}

func (s *signals) watch(key string) (changed <-chan struct{}, stop func()) {
	ch := make(chan struct{}, 1)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.watchers == nil {
		s.watchers = map[string]map[chan struct{}]bool{}
	}
	if s.watchers[key] == nil {
		s.watchers[key] = map[chan struct{}]bool{}
	}
	s.watchers[key][ch] = true
	return ch, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.watchers[key], ch)
		if len(s.watchers[key]) == 0 {
			delete(s.watchers, key)
		}
	}
}

func (s *signals) signal(key string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for ch := range s.watchers[key] {
		select {
		case ch <- struct{}{}:
		default:
		}
	}
}
