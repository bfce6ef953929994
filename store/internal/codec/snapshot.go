package codec

import (
	"fmt"

	"wsrgate/store/engine"
)

// AtKey adds the key to an error from decoding its value. It returns nil for nil.
func AtKey(key string, err error) error {
	if err != nil {
		return fmt.Errorf("key %q: %w", key, err)
	}
	return nil
}

// Read decodes a key of a snapshot, and reports whether it is there.
func Read(snap engine.Snapshot, key string, r Record) (bool, error) {
	data, err := snap.Get(key)
	if data == nil || err != nil {
		return false, err
	}
	return true, AtKey(key, Decode(data, r))
}

// Scan decodes each value of a span into r in turn, until visit returns false.
func Scan[R Record](snap engine.Snapshot, span engine.Span, r R, visit func(key []byte, r R) bool) error {
	var coder Coder
	var damage error
	err := snap.Scan(span, func(key, value []byte) bool {
		if err := coder.Decode(value, r); err != nil {
			damage = AtKey(string(key), err)
			return false
		}
		return visit(key, r)
	})
	if damage != nil {
		return damage
	}
	return err
}
