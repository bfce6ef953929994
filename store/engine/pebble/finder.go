package pebble

import (
	"bytes"
	"runtime"

	"github.com/cockroachdb/pebble/v2"
)

const hugeValue = 16 << 20

// A finder gets keys from one state of the database. It uses an iterator because Pebble's
// own Get ignores the last level's filters, and so reads a block for every key that is absent.
type finder struct {
	from pebble.Reader
	it   *pebble.Iterator // opened at the first key
	key  []byte
}

func (f *finder) get(key string) (value []byte, err error) {
	// The bounds keep it from opening tables that lie past the key.
	f.key = append(append(f.key[:0], key...), 0)
	lower, upper := f.key[:len(key)], f.key
	if f.it != nil {
		f.it.SetBounds(lower, upper)
	} else if f.it, err = f.from.NewIter(&pebble.IterOptions{LowerBound: lower, UpperBound: upper, UseL6Filters: true}); err != nil {
		return nil, err
	}
	if !f.it.SeekPrefixGE(lower) {
		return nil, f.it.Error()
	}
	value, err = f.it.ValueAndErr()
	if value = bytes.Clone(value); len(value) >= hugeValue {
		f.close()
		runtime.GC() // reading it left garbage of twice its size, and at the collector's own pace that piles up
	}
	return value, err
}

// close lets go of the state. The next get sees a new one.
func (f *finder) close() {
	if f.it != nil {
		_ = f.it.Close() // get has reported any error
		f.it = nil
	}
}
