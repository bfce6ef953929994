package soak_test

import (
	"errors"
	"flag"
	"io"
	"log"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"go.uber.org/zap"

	"wsrgate/conformance/rig"
	"wsrgate/conformance/soak"
	"wsrgate/gateway"
	"wsrgate/gateway/config"
	"wsrgate/store/engine"
	"wsrgate/store/engine/pebble"
)

var cuts = flag.Int("cuts", 25, "how many power cuts to make")

// A life is a gateway's time between two power cuts. It ends just before one
// of its disk's operations. The gateway runs on until it is closed, but from
// the cut its store answers nothing, so it can tell nobody of what the disk has lost.
type life struct {
	engine.Backend
	disk    *vfs.MemFS
	keep    vfs.CrashCloneCfg
	fuse    atomic.Int64 // the operations until the cut; none comes while it is below zero
	isOver  atomic.Bool
	remains chan *vfs.MemFS
}

func (l *life) beforeOperation(op errorfs.Op) error {
	if op.Kind.ReadOrWrite() == errorfs.OpIsWrite && l.fuse.Add(-1) == 0 {
		l.cut()
	}
	return nil
}

func (l *life) cut() {
	if !l.isOver.Swap(true) {
		l.remains <- l.disk.CrashClone(l.keep)
	}
}

func (l *life) unlessOver(err error) error {
	if l.isOver.Load() {
		return engine.ErrUnknown
	}
	return err
}

func (l *life) Commit(run func(engine.Getter) *engine.Writes) error {
	return l.unlessOver(l.Backend.Commit(run))
}

func (l *life) View(read func(engine.Snapshot) error) error {
	return l.unlessOver(l.Backend.View(read))
}

// A machine keeps one address through its gateway's lives.
type machine struct {
	*httptest.Server
	config  *config.Config
	random  *rand.Rand
	life    *life
	gateway *gateway.Gateway
	address atomic.Pointer[url.URL]
	closing sync.WaitGroup
}

func newMachine(t *testing.T, settings string, random *rand.Rand) *machine {
	m := &machine{config: parse(t, settings), random: random}
	m.Server = httptest.NewServer(&httputil.ReverseProxy{ErrorLog: log.New(io.Discard, "", 0), Rewrite: func(r *httputil.ProxyRequest) {
		address := m.address.Load()
		if address == nil {
			panic(http.ErrAbortHandler)
		}
		r.SetURL(address)
	}})
	t.Cleanup(func() {
		m.retire()
		m.Close()
		m.closing.Wait()
	})
	m.boot(t, vfs.NewCrashableMem(), 0)
	return m
}

// boot starts a gateway on a disk. With a fuse, the power fails once more: mostly during recovery.
func (m *machine) boot(t *testing.T, disk *vfs.MemFS, fuse int64) {
	l := &life{disk: disk, remains: make(chan *vfs.MemFS, 1)}
	l.keep = vfs.CrashCloneCfg{UnsyncedDataPercent: 50 * m.random.IntN(3), RNG: rand.New(rand.NewPCG(m.random.Uint64(), 0))}
	l.fuse.Store(fuse)
	m.life, l.Backend = l, rig.Must(pebble.Open("data", pebble.Options{FS: errorfs.Wrap(disk, errorfs.InjectorFunc(l.beforeOperation))}))(t)
	g, err := gateway.StartOn(l, m.config, zap.NewNop())
	if err == nil {
		m.gateway = g
	} else if !errors.Is(err, engine.ErrUnknown) {
		t.Fatal(err)
	}
	if fuse > 0 {
		l.cut()
		m.reboot(t, 0)
		return
	}
	m.address.Store(rig.Must(url.Parse(g.URL()))(t))
}

func (m *machine) reboot(t *testing.T, fuse int64) {
	remains := <-m.life.remains
	m.retire()
	m.boot(t, remains, fuse)
}

func (m *machine) retire() {
	m.address.Store(nil)
	if g := m.gateway; g != nil {
		m.gateway = nil
		m.closing.Go(func() { _ = g.Close() })
	}
}

// cutPower cuts the power at a random operation, or soon if the disk is idle. One time in five it fails again during recovery.
func (m *machine) cutPower(t *testing.T) {
	m.life.fuse.Store(1 + m.random.Int64N(150))
	defer time.AfterFunc(500*time.Millisecond, m.life.cut).Stop()
	var fuse int64
	if m.random.IntN(5) == 0 {
		fuse = 1 + m.random.Int64N(80)
	}
	m.reboot(t, fuse)
}

// A kill leaves the page cache, so only this can show a missing fsync. Each round starts on empty disks.
func TestPowerCutsUnderLoad(t *testing.T) {
	const perRound = 25
	var total soak.Report
	for done := 0; done < *cuts && !t.Failed(); done += perRound {
		t.Run("round", func(t *testing.T) {
			seed := *seed + uint64(done)
			random, service := rand.New(rand.NewPCG(seed, 0)), newService(t)
			peer := newMachine(t, soak.PeerConfig, random)
			home := newMachine(t, soak.Config(service.URL, peer.URL), random)
			run := soak.Start(soak.Options{
				URLs: []string{home.URL}, PeerURL: peer.URL, Service: service,
				Routes: append(soak.LocalRoutes(), soak.Transfer), Seed: seed, Patience: 20 * time.Second,
			})
			for range min(perRound, *cuts-done) {
				[]*machine{home, home, home, home, peer}[random.IntN(5)].cutPower(t)
			}
			report := run.Finish()
			total.Add(report)
			if report.Err() != nil {
				t.Errorf("-seed %d: %v", seed, report.Err())
			}
		})
	}
	balance(t, total)
}
