package engine_test

import (
	"errors"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"wsrgate/store/engine"
	"wsrgate/store/engine/enginetest"
	"wsrgate/store/engine/pebble"
)

func TestPebble(t *testing.T) {
	runOnPebble(t, func(b engine.Backend) engine.Backend { return b })
}

func TestReruns(t *testing.T) {
	runOnPebble(t, func(b engine.Backend) engine.Backend { return enginetest.NewFickle(b, 1) })
}

func runOnPebble(t *testing.T, wrap func(engine.Backend) engine.Backend) {
	enginetest.Run(t, func(t *testing.T) func() engine.Backend {
		fs := vfs.NewMem()
		return func() engine.Backend {
			backend, err := pebble.Open("store", pebble.Options{FS: fs})
			if err != nil {
				t.Fatal(err)
			}
			return wrap(backend)
		}
	})
}

// failing loses every commit after running it.
type failing struct{ engine.Backend }

func (f failing) Commit(run func(engine.Getter) *engine.Writes) error {
	run(func(string) ([]byte, error) { return nil, nil })
	return engine.ErrUnknown
}

func (failing) Close() error { return nil }

func TestAFailedCommitRunsNoHook(t *testing.T) {
	e := engine.New(failing{})
	defer e.Close()
	err := e.Update(func(tx *engine.Tx) error {
		tx.After(func() { t.Error("the hook ran") })
		return nil
	})
	if !errors.Is(err, engine.ErrUnknown) {
		t.Errorf("got %v", err)
	}
}
