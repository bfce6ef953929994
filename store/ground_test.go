package store

import (
	"flag"
	"fmt"
	"os"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"wsrgate/store/engine"
	"wsrgate/store/engine/enginetest"
	"wsrgate/store/engine/pebble"
)

// A ground is a kind of backend. The whole suite runs on each in turn.
type ground struct {
	name      string
	newMedium func(tester) medium
	// checks bounds the runs of each property test, on the grounds that are slower.
	checks string
	end    func() error
}

// A medium is where one store is kept. Unless it is Pebble alone, it can be open several times at once.
type medium interface {
	open() (engine.Backend, error)
	// survivor returns what a power cut would leave.
	survivor() medium
}

var (
	current = ground{name: "Pebble", newMedium: func(tester) medium { return crashable{vfs.NewCrashableMem()} }}
	// sharedGrounds are started one at a time.
	sharedGrounds = []func() (ground, error){func() (ground, error) {
		return ground{name: "a fickle cluster", checks: "30", newMedium: func(tester) medium { return &fickle{fs: vfs.NewCrashableMem()} }}, nil
	}}
)

// aloneOnly are the tests that rest on a restart ending all work under way, which a shared store cannot know, and those that bring their own backend.
const aloneOnly = "TestAMessageThatCrashesItsWorkerRunsOutOfDeliveries|TestNumbersAreDurableBeforeTheFirstSend|Backup|Restore|Fixture|StillOpens|Fuzz"

func TestMain(m *testing.M) {
	code := m.Run()
	for _, start := range sharedGrounds {
		if code != 0 || flag.Lookup("test.fuzz").Value.String() != "" {
			break
		}
		var err error
		if current, err = start(); err == nil {
			fmt.Println("on", current.name)
			_, _ = flag.Set("test.skip", aloneOnly), flag.Set("rapid.checks", current.checks) // both exist, and take these values
			if code = m.Run(); current.end != nil {
				err = current.end()
			}
		}
		if err != nil {
			fmt.Println(err)
			code = 1
		}
	}
	os.Exit(code)
}

type crashable struct{ fs *vfs.MemFS }

func (c crashable) open() (engine.Backend, error) {
	return pebble.Open("store", pebble.Options{FS: c.fs})
}

func (c crashable) survivor() medium { return crashable{c.fs.CrashClone(vfs.CrashCloneCfg{})} }

// fickle is Pebble, shared by nodes that rerun every transaction.
type fickle struct {
	fs    *vfs.MemFS
	join  func() engine.Backend
	nodes int
	seed  uint64
}

func (f *fickle) open() (engine.Backend, error) {
	if f.nodes == 0 {
		backend, err := crashable{f.fs}.open()
		if err != nil {
			return nil, err
		}
		f.join = enginetest.Share(backend)
	}
	f.nodes, f.seed = f.nodes+1, f.seed+1
	return leaving{enginetest.NewFickle(f.join(), f.seed), f}, nil
}

func (f *fickle) survivor() medium { return &fickle{fs: f.fs.CrashClone(vfs.CrashCloneCfg{})} }

type leaving struct {
	engine.Backend
	from *fickle
}

func (l leaving) Close() error {
	l.from.nodes--
	return l.Backend.Close()
}
