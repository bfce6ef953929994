package soak_test

import (
	"flag"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"wsrgate/conformance/rig"
	"wsrgate/conformance/soak"
	"wsrgate/gateway"
	"wsrgate/gateway/config"
	"wsrgate/store"
	"wsrgate/store/engine/pebble"
)

var upsets = flag.Int("upsets", 12, "how many slow links, large responses, reloads and clock jumps to cause")

// A site is a gateway in this process, whose system clock a test can set.
type site struct {
	rig.Client
	*gateway.Gateway
	wrongBy atomic.Int64
	logs    *observer.ObservedLogs
}

func parse(t *testing.T, settings string) *config.Config {
	return rig.Must(config.Parse("soak.yaml", []byte("listen: 127.0.0.1:0\n"+settings)))(t)
}

func newSite(t *testing.T, settings string) *site {
	s := &site{}
	core, logs := observer.New(zap.WarnLevel)
	clock := store.Clock{System: func() time.Time { return time.Now().Add(time.Duration(s.wrongBy.Load())) }}
	backend := rig.Must(pebble.Open("data", pebble.Options{FS: vfs.NewMem()}))(t)
	s.Gateway, s.logs = rig.Must(gateway.StartWithClock(backend, clock, parse(t, settings), zap.New(core)))(t), logs
	s.Client.URL = s.Gateway.URL()
	t.Cleanup(func() {
		http.DefaultClient.CloseIdleConnections()
		rig.Check(t, s.Close())
	})
	return s
}

// jump sets the clock wrong, and returns the function that puts it right.
func (s *site) jump(t *testing.T, by time.Duration) func() {
	s.wrongBy.Store(int64(by))
	if err := s.Call(http.MethodGet, "/readyz", nil, nil); err == nil || !strings.Contains(err.Error(), "clock") {
		t.Errorf("with a wrong clock, /readyz says %v", err)
	}
	if s.logs.FilterMessageSnippet("clock has jumped").Len() == 0 {
		t.Error("the log says nothing of the clock")
	}
	return func() {
		s.wrongBy.Store(0)
		rig.Check(t, s.Call(http.MethodGet, "/readyz", nil, nil))
	}
}

func TestSlowLinksLargeResponsesReloadsAndClockJumpsUnderLoad(t *testing.T) {
	const month = 30 * 24 * time.Hour
	service, peer := newService(t), newSite(t, soak.PeerConfig)
	link := rig.Must(rig.NewProxy(strings.TrimPrefix(peer.Client.URL, "http://"), rig.Faults{}))(t)
	defer link.Close()
	settings := soak.Config(service.URL, link.URL)
	home := newSite(t, settings)
	run := soak.Start(soak.Options{
		URLs: []string{home.Client.URL}, PeerURL: peer.Client.URL, Service: service, Routes: append(soak.LocalRoutes(), soak.Transfer), Seed: *seed,
	})
	// Each fault returns the function that mends it.
	faults := []func() func(){
		func() func() {
			link.SetRate(32 << 10)
			return func() { link.SetRate(0) }
		},
		func() func() {
			service.Inflate(3, 2<<20)
			return func() {}
		},
		func() func() {
			rig.Check(t, home.Reload(parse(t, strings.Replace(settings, "timeout: 5s", "timeout: 6s, soap: '1.2'", 1))))
			return func() { rig.Check(t, home.Reload(parse(t, settings))) }
		},
		func() func() { return home.jump(t, month) },
		func() func() { return home.jump(t, -month) },
		func() func() { return peer.jump(t, month) },
	}
	random := rand.New(rand.NewPCG(*seed, 0))
	for done := 0; done < *upsets; {
		order := random.Perm(len(faults))
		for _, i := range order[:min(len(order), *upsets-done)] {
			mend := faults[i]()
			awaitAccepted(t, run, run.Accepted()+1+random.IntN(40))
			mend()
			awaitAccepted(t, run, run.Accepted()+1+random.IntN(100))
			done++
		}
	}
	balance(t, run.Finish())
	if n := home.logs.FilterField(zap.String("reason", string(store.TransferFailed))).Len(); n > 0 {
		t.Errorf("%d transfers failed", n)
	}
}
