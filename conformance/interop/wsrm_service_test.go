//go:build interop

package interop

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"wsrgate/conformance/rig"
)

var rmProtocols = []string{"ws-rm", "ws-rm-2005"}

// serveForwarder starts a gateway whose inbox goes to Journal.java.
func serveForwarder(t *testing.T, protocol, url string) *rig.Gateway {
	return rig.Serve(t, rig.Options{Config: fmt.Sprintf(`
queues:
  inbox:
    transfer: {url: %q, protocol: %s, action: "urn:wsrgate:conformance:probe", qos: in_order}
    retry: {first: 20ms, max: 100ms}`, url+"/journal", protocol)})
}

// sendEntry sends Journal.java's nth message by WS-Reliability.
func sendEntry(t *testing.T, g *rig.Gateway, n int) {
	message := rig.Envelope(request("mid:entries@test", n-1, "Response", ""), fmt.Sprintf(`<probe xmlns="urn:wsrgate:conformance">entry %d.</probe>`, n))
	if a, err := g.Do(http.MethodPost, rig.ReceiverPath("inbox"), contentType(message), []byte(message)); err != nil || a.Status/100 != 2 {
		t.Errorf("entry %d got %d %s (%v)", n, a.Status, a.Body, err)
	}
}

func (j *program) awaitEntry(t *testing.T, n int) { j.await(t, fmt.Sprintf("entry %d.", n)) }

func TestReliabilitySenderReachesCXF(t *testing.T) {
	const count = 200
	for _, protocol := range rmProtocols {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			addr := rig.Must(rig.FreeAddr())(t)
			journal, g := serve(t, "reliable.Journal", addr), serveForwarder(t, protocol, lossy(t, addr))

			// Each ten come twice, at once and in any order.
			random := rand.New(rand.NewPCG(1, 0))
			for from := 1; from <= count; from += 10 {
				var wg sync.WaitGroup
				for _, i := range random.Perm(20) {
					wg.Go(func() { sendEntry(t, g, from+i/2) })
				}
				wg.Wait()
				if from == count/2+1 {
					journal.awaitEntry(t, count/4)
					rig.Check(t, g.Restart())
				}
			}
			rig.Check(t, g.AwaitDepth("inbox", 0))
			rig.Check(t, g.AwaitDepth("dead", 0))
			journal.awaitEntry(t, count)
			wantInOrder(t, journal.printed(), numbered("entry %d.", count))
		})
	}
}

func TestCXFForgetsItsSequence(t *testing.T) {
	const doubtful, count = 10, 20
	for _, protocol := range rmProtocols {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			addr := rig.Must(rig.FreeAddr())(t)
			var restarted atomic.Bool
			g := serveForwarder(t, protocol, scripted(t, addr, func(request []byte) fate {
				if !restarted.Load() && bytes.Contains(request, fmt.Appendf(nil, "entry %d.", doubtful)) {
					return responseLost
				}
				return carried
			}))
			before := serve(t, "reliable.Journal", addr)
			for n := 1; n <= count; n++ {
				sendEntry(t, g, n)
			}
			before.awaitEntry(t, doubtful)
			before.kill()
			after := serve(t, "reliable.Journal", addr)
			restarted.Store(true)

			after.awaitEntry(t, count)
			rig.Check(t, g.AwaitDepth("inbox", 0))
			rig.Check(t, g.AwaitDepth("dead", 0))
			entries := numbered("entry %d.", count)
			wantInOrder(t, before.printed(), entries[:doubtful])
			wantInOrder(t, after.printed(), entries[doubtful-1:])
			if got := repeated(t, g); !slices.Equal(got, []int{doubtful}) {
				t.Errorf("history says that the peer may have seen %v twice, want only %d", got, doubtful)
			}
		})
	}
}

// repeated lists the messages that went again in a new sequence, by their place in the order of arrival.
func repeated(t *testing.T, g *rig.Gateway) (places []int) {
	type event struct{ Kind string }
	var history struct{ Trails []struct{ Events []event } }
	rig.Check(t, g.Call(http.MethodGet, "/api/v1/history", nil, &history))
	slices.Reverse(history.Trails)
	for i, trail := range history.Trails {
		if slices.Contains(trail.Events, event{"repeated"}) {
			places = append(places, i+1)
		}
	}
	return places
}

func TestMetroAsDestination(t *testing.T) {
	addr := rig.Must(rig.FreeAddr())(t)
	journal := metro.start(t, "", "reliable.MetroJournal", "http://"+addr)
	transferEntries(t, journal, addr, func(protocol string) string { return "/" + protocol })
}

// transferEntries sends entries to a service at addr in each version, under that version's path. A request and a response
// are lost, and the gateway is killed halfway. The service must print each entry once and in order.
func transferEntries(t *testing.T, journal *program, addr string, path func(protocol string) string) {
	const count = 20
	journal.await(t, "ready")
	for _, protocol := range rmProtocols {
		t.Run(protocol, func(t *testing.T) {
			earlier := len(journal.printed())
			network := scripted(t, addr, firstCopies(map[string]fate{"entry 4.": requestLost, "entry 15.": responseLost}))
			g := serveForwarder(t, protocol, network+path(protocol))
			awaitPrinted := func(n int) {
				rig.Check(t, rig.Await(fmt.Sprint("entry ", n), func() (bool, error) { return len(journal.printed()) >= earlier+n, nil }))
			}
			for n := 1; n <= count; n++ {
				sendEntry(t, g, n)
				if n == count/2 {
					awaitPrinted(count / 4)
					rig.Check(t, g.Restart())
				}
			}
			rig.Check(t, g.AwaitDepth("inbox", 0))
			rig.Check(t, g.AwaitDepth("dead", 0))
			awaitPrinted(count)
			wantInOrder(t, journal.printed()[earlier:], numbered("entry %d.", count))
		})
	}
}
