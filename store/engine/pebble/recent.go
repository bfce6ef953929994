package pebble

import "wsrgate/store/engine"

// Bounds on what is kept of recent reads.
const (
	recentKeys      = 8192
	recentValueSize = 1024
)

// recent has small values that transactions have read lately, as of the last commit.
// Counters and open groups are read by every commit, and a look-up in Pebble costs as much as the rest of one.
type recent struct {
	values map[string][]byte
}

func (r *recent) add(key string, value []byte) {
	if value == nil || len(value) > recentValueSize {
		return
	}
	if r.values == nil || len(r.values) >= recentKeys {
		r.values = make(map[string][]byte)
	}
	r.values[key] = value
}

func (r *recent) update(writes *engine.Writes) {
	if len(writes.Dropped) > 0 {
		clear(r.values)
	}
	for _, w := range writes.Keys {
		if _, ok := r.values[w.Key]; !ok {
			continue
		}
		if w.Value == nil || len(w.Value) > recentValueSize {
			delete(r.values, w.Key)
		} else {
			r.values[w.Key] = w.Value
		}
	}
}
