package store

import "wsrgate/store/engine"

// CountMessages returns how many messages a backend holds, in queues or waiting behind a gap in their group.
// Unlike Open it needs no layout, and changes nothing.
func CountMessages(backend engine.Backend) (count uint64, err error) {
	err = backend.View(func(snap engine.Snapshot) error {
		err := scan(snap, under(keyQueue), func(_ []byte, state *queueState) bool {
			count += state.depth()
			return true
		})
		if err != nil {
			return err
		}
		return snap.Scan(under(keyHeld), func(_, _ []byte) bool {
			count++
			return true
		})
	})
	return count, err
}
