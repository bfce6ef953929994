package storetest

import (
	"flag"
	"strconv"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"wsrgate/store/engine"
	"wsrgate/store/engine/enginetest"
	"wsrgate/store/engine/pebble"
)

// An Engine is a kind of backend.
type Engine struct {
	Name string
	// Checks is how many runs of a property test it is quick enough for.
	Checks  int
	NewDisk func(T) Disk
}

// A Disk is where one store is kept. Unless it is Pebble's, it can be open several times at once.
type Disk interface {
	Open() (engine.Backend, error)
	// AfterPowerCut returns what a power cut would leave.
	AfterPowerCut() Disk
}

var (
	// Pebble is the engine of a store that one process has to itself.
	Pebble = Engine{"Pebble", 100, func(T) Disk { return crashable{vfs.NewCrashableMem()} }}
	// Clusters are the engines that several nodes share. The interop tag adds PostgreSQL.
	Clusters = []Engine{{"a fickle cluster", 30, func(T) Disk { return &fickle{fs: vfs.NewCrashableMem()} }}}
	// stopServers ends the database servers that the tests have started.
	stopServers = func() error { return nil }
)

// OnEachEngine runs a test once for each engine.
func OnEachEngine(t *testing.T, test func(*testing.T, Engine)) {
	t.Run(Pebble.Name, func(t *testing.T) { test(t, Pebble) })
	OnEachCluster(t, test)
}

// OnEachCluster runs a test once for each engine that several nodes can share.
func OnEachCluster(t *testing.T, test func(*testing.T, Engine)) {
	for _, e := range Clusters {
		t.Run(e.Name, func(t *testing.T) { test(t, e) })
	}
}

// Main is the TestMain of a package that uses the engines.
func Main(m *testing.M) {
	m.Run()
	if err := stopServers(); err != nil {
		panic(err)
	}
}

type crashable struct{ fs *vfs.MemFS }

func (c crashable) Open() (engine.Backend, error) {
	return pebble.Open("store", pebble.Options{FS: c.fs})
}

func (c crashable) AfterPowerCut() Disk { return crashable{c.fs.CrashClone(vfs.CrashCloneCfg{})} }

// fickle is Pebble, shared by nodes that rerun every transaction.
type fickle struct {
	fs    *vfs.MemFS
	join  func() engine.Backend
	nodes int
	seed  uint64
}

func (f *fickle) Open() (engine.Backend, error) {
	if f.nodes == 0 {
		backend, err := crashable{f.fs}.Open()
		if err != nil {
			return nil, err
		}
		f.join = enginetest.Share(backend)
	}
	f.nodes, f.seed = f.nodes+1, f.seed+1
	return leaving{enginetest.NewFickle(f.join(), f.seed), f}, nil
}

func (f *fickle) AfterPowerCut() Disk { return &fickle{fs: f.fs.CrashClone(vfs.CrashCloneCfg{})} }

type leaving struct {
	engine.Backend
	from *fickle
}

func (l leaving) Close() error {
	l.from.nodes--
	return l.Backend.Close()
}

// LimitChecks has the property tests within t run as often as the engine is quick enough for. A flag is the library's only setting for that.
func LimitChecks(t *testing.T, e Engine) {
	checks := flag.Lookup("rapid.checks").Value
	before := checks.String()
	if e.Name != Pebble.Name {
		_ = checks.Set(strconv.Itoa(e.Checks)) // it takes any number
		t.Cleanup(func() { _ = checks.Set(before) })
	}
}
