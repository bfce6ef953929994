package enginetest

import (
	"math/rand/v2"
	"sync"
	"sync/atomic"

	"wsrgate/store/engine"
)

// A Fickle backend behaves as badly as engine.Backend allows, to test the code above it. It runs each commit three
// times: with every key missing, with some missing or out of date, and then with the true values.
type Fickle struct {
	engine.Backend
	// Doubts, if it is n, makes about one in n of the commits that write end in ErrUnknown. About half of those have
	// been applied. Zero means none.
	Doubts atomic.Int64

	random *rand.Rand
	seen   map[string][]byte
}

// NewFickle wraps a backend.
func NewFickle(b engine.Backend, seed uint64) *Fickle {
	return &Fickle{Backend: b, random: rand.New(rand.NewPCG(seed, 0)), seen: map[string][]byte{}}
}

// Commit implements engine.Backend.
func (f *Fickle) Commit(run func(engine.Getter) *engine.Writes) error {
	n := f.Doubts.Load()
	doubt, lose, wrote := n > 0 && f.random.Int64N(n) == 0, f.random.IntN(2) == 0, false
	err := f.Backend.Commit(func(get engine.Getter) *engine.Writes {
		run(func(string) ([]byte, error) { return nil, nil })
		run(func(key string) ([]byte, error) {
			value, err := get(key)
			choices := [][]byte{nil, f.seen[key], f.seen[key], value, value}
			if value != nil && (f.seen[key] == nil || f.random.IntN(4) == 0) {
				f.seen[key] = value
			}
			return choices[f.random.IntN(len(choices))], err
		})
		writes := run(get)
		wrote = len(writes.Keys) > 0
		if doubt && wrote && lose {
			return &engine.Writes{}
		}
		return writes
	})
	if err == nil && doubt && wrote {
		return engine.ErrUnknown
	}
	return err
}

// Share simulates a cluster in one process. Each call of join returns the backend of one more node, and all of them
// use b. Closing the last one closes b.
func Share(b engine.Backend) (join func() engine.Backend) {
	c := &cluster{Backend: b, members: map[*member]func(string){}}
	return func() engine.Backend {
		m := &member{c}
		m.Listen(func(string) {})
		return m
	}
}

type cluster struct {
	engine.Backend
	mu      sync.Mutex
	members map[*member]func(key string)
}

type member struct{ *cluster }

func (m *member) Shared() bool { return true }

func (m *member) Listen(onKey func(key string)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.members[m] = onKey
}

func (m *member) Commit(run func(engine.Getter) *engine.Writes) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	var writes *engine.Writes
	err := m.Backend.Commit(func(get engine.Getter) *engine.Writes {
		writes = run(get)
		return writes
	})
	for other, onKey := range m.members {
		for i := 0; err == nil && other != m && i < len(writes.Announced); i++ {
			onKey(writes.Announced[i])
		}
	}
	return err
}

func (m *member) Close() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.members, m)
	if len(m.members) > 0 {
		return nil
	}
	return m.Backend.Close()
}
