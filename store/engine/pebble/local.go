package pebble

import "wsrgate/store/engine"

// Lookup implements engine.Backend.
func (d *DB) Lookup(keys ...string) (values [][]byte, err error) {
	err = d.View(func(s engine.Snapshot) error {
		r := pointReader{from: s.(*snapshot).Snapshot}
		defer r.close()
		values = make([][]byte, len(keys))
		for i := 0; i < len(keys) && err == nil; i++ {
			values[i], err = r.get(keys[i])
		}
		return err
	})
	return values, err
}

// Listen implements engine.Backend: there is no other process to hear from.
func (d *DB) Listen(func(key string)) {}
