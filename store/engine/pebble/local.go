package pebble

import "wsrgate/store/engine"

// Lookup implements engine.Backend.
func (d *DB) Lookup(keys ...string) (values [][]byte, err error) {
	err = d.View(func(s engine.Snapshot) error {
		values, err = s.GetAll(keys...)
		return err
	})
	return values, err
}

// Listen implements engine.Backend: there is no other process to hear from.
func (d *DB) Listen(func(key string)) {}
