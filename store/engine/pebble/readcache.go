package pebble

import "wsrgate/store/engine"

// Bounds on what is kept of recent reads.
const (
	maxCachedKeys  = 8192
	maxCachedValue = 1024
)

// A readCache has small values that transactions have read lately, and each commit keeps it up to date. Every commit
// reads counters and open groups, and looking those up in Pebble would take as long as all its other work.
type readCache struct {
	values map[string][]byte
}

func (c *readCache) add(key string, value []byte) {
	if value == nil || len(value) > maxCachedValue {
		return
	}
	if c.values == nil || len(c.values) >= maxCachedKeys {
		c.values = make(map[string][]byte)
	}
	c.values[key] = value
}

func (c *readCache) update(writes *engine.Writes) {
	if len(writes.Dropped) > 0 {
		clear(c.values)
	}
	for _, w := range writes.Keys {
		if _, ok := c.values[w.Key]; !ok {
			continue
		}
		if w.Value == nil || len(w.Value) > maxCachedValue {
			delete(c.values, w.Key)
		} else {
			c.values[w.Key] = w.Value
		}
	}
}
