package soak_test

import (
	"flag"
	"math/rand/v2"
	"net/http"
	"testing"
	"time"

	"wsrgate/conformance/rig"
	"wsrgate/conformance/soak"
)

var (
	seed      = flag.Uint64("seed", 1, "seeds the load and the faults")
	kills     = flag.Int("kills", 5, "how many times to kill a gateway under load")
	transfers = flag.Int("transfers", 300, "how many messages to move over a lossy network")
)

func TestMain(m *testing.M) {
	http.DefaultTransport.(*http.Transport).MaxIdleConnsPerHost = 100
	rig.Main(m)
}

func newService(t *testing.T) *soak.Service {
	s := soak.NewService()
	t.Cleanup(s.Close)
	return s
}

func balance(t *testing.T, r soak.Report) {
	t.Helper()
	t.Logf("seed %d: %s", *seed, r)
	rig.Check(t, r.Err())
}

func awaitAccepted(t *testing.T, run *soak.Run, n int) {
	t.Helper()
	if err := rig.Await("more to be accepted", func() (bool, error) { return run.Accepted() >= n, nil }); err != nil {
		t.Fatalf("%v: %s", err, run.Finish())
	}
}

func TestKillsUnderLoad(t *testing.T) {
	service, peer := newService(t), rig.Serve(t, rig.Options{Config: soak.PeerConfig})
	g := rig.Serve(t, rig.Options{Config: soak.Config(service.URL, peer.URL)})
	run := soak.Start(soak.Options{URLs: []string{g.URL}, PeerURL: peer.URL, Service: service, Routes: append(soak.LocalRoutes(), soak.Transfer), Seed: *seed})
	random := rand.New(rand.NewPCG(*seed, 0))
	for range *kills {
		awaitAccepted(t, run, run.Accepted()+1+random.IntN(150))
		rig.Check(t, g.Restart())
	}
	balance(t, run.Finish())
}

func TestTransferOverALossyNetworkWithKills(t *testing.T) {
	peer := rig.Serve(t, rig.Options{Config: soak.PeerConfig})
	proxy := rig.Must(rig.NewProxy(peer.Addr, rig.Faults{Drop: 0.2, Seed: *seed}))(t)
	defer proxy.Close()
	g := rig.Serve(t, rig.Options{Config: soak.Config(newService(t).URL, proxy.URL)})
	run := soak.Start(soak.Options{URLs: []string{g.URL}, PeerURL: peer.URL, Routes: []soak.Route{soak.Transfer}, Messages: *transfers, Burst: 32, Seed: *seed})
	// The kills are spread over the transfer, by what has arrived.
	total := 2 * min(5, 1+*transfers/300)
	for i := range total {
		rig.Check(t, rig.Await("more to arrive", func() (bool, error) {
			depth, err := peer.Depth("arrived")
			return depth >= *transfers*(i+1)/(total+2), err
		}))
		rig.Check(t, []*rig.Gateway{g, peer}[i%2].Restart())
	}
	report := run.Finish()
	balance(t, report)
	if report.Outcomes[soak.Accepted] != *transfers || rig.Must(g.Depth("dead"))(t) > 0 {
		t.Errorf("not all %d were moved", *transfers)
	}
}

func post(t *testing.T, c *rig.Client, queue string, item soak.Item, ordered bool) rig.Answer {
	t.Helper()
	return rig.Must(c.Do(http.MethodPost, rig.ReceiverPath(queue), "text/xml", soak.Reliable(item, ordered, time.Now().Add(time.Hour), item.Payload())))(t)
}

func TestNumbers2001WithAKillAfterTheSecond(t *testing.T) {
	t.Parallel()
	g := rig.Serve(t, rig.Options{})
	var ledger soak.Ledger
	for i, n := range []int{2, 0, 0, 1} {
		item := soak.Item{Stream: "g", N: n}
		if answer := post(t, &g.Client, "inbox", item, true); soak.IsAck(answer) != (i > 0) {
			t.Fatalf("number %d drew %d %s", n, answer.Status, answer.Body)
		}
		ledger.Record(item, soak.Accepted)
		if i == 1 {
			rig.Check(t, g.Restart())
		}
	}
	var delivered []string
	for _, m := range rig.Must(g.Browse("inbox", ""))(t) {
		delivered = append(delivered, m.Text)
	}
	balance(t, ledger.Check(true, map[string][]string{"inbox": delivered}))
}
