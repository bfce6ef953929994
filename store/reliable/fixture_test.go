package reliable

import (
	"context"
	"testing"

	"wsrgate/store"
	"wsrgate/store/engine"
	"wsrgate/store/internal/storetest"
)

func TestMain(m *testing.M) { storetest.Main(m) }

// A fixture is a store that has groups as well as queues.
type fixture struct {
	*storetest.Fixture
	groups *Store
}

func newFixture(t *testing.T, e storetest.Engine, queues map[string]store.QueueOptions) *fixture {
	f := &fixture{Fixture: storetest.Unopened(t, e.NewDisk(t), queues)}
	f.Open = func(backend engine.Backend, o store.Options) (_ *store.Store, err error) {
		if f.groups, err = Open(backend, o); err != nil {
			return nil, err
		}
		return f.groups.Queues, nil
	}
	f.Close = func() error { return f.groups.Close() }
	f.Sweep = func(ctx context.Context) error { return f.groups.Sweep(ctx) }
	f.Reopen()
	return f
}
