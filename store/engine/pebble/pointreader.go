package pebble

import (
	"bytes"

	"github.com/cockroachdb/pebble/v2"
)

// After a value of hugeValue bytes the iterator is closed, so that it does not keep its own copy in memory.
const hugeValue = 16 << 20

// A pointReader gets single keys from one state of the database. It uses an iterator because Pebble's own Get ignores
// the last level's Bloom filters, and so reads a block for every key that is absent.
type pointReader struct {
	from pebble.Reader
	it   *pebble.Iterator // opened at the first key
	key  []byte
}

func (r *pointReader) get(key string) (value []byte, err error) {
	// The bounds keep it from opening tables that lie past the key.
	r.key = append(append(r.key[:0], key...), 0)
	lower, upper := r.key[:len(key)], r.key
	if r.it != nil {
		r.it.SetBounds(lower, upper)
	} else {
		r.it, err = r.from.NewIter(&pebble.IterOptions{LowerBound: lower, UpperBound: upper, UseL6Filters: true})
		if err != nil {
			return nil, err
		}
	}
	if !r.it.SeekPrefixGE(lower) {
		return nil, r.it.Error()
	}
	value, err = r.it.ValueAndErr()
	value = bytes.Clone(value)
	if len(value) >= hugeValue {
		r.close()
	}
	return value, err
}

// close lets go of the state. The next get sees a new one.
func (r *pointReader) close() {
	if r.it != nil {
		_ = r.it.Close() // get has reported any error
		r.it = nil
	}
}
