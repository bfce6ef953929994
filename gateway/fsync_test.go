package gateway

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"wsrgate/conformance/rig"
	"wsrgate/wsr"
)

func TestNothingLeavesWhileTheFsyncIsHeld(t *testing.T) {
	var holding, synced atomic.Bool
	reached, release := make(chan struct{}, 1), make(chan struct{})
	fs := errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
		isSync := op.Kind == errorfs.OpFileSync || op.Kind == errorfs.OpFileSyncData
		if isSync && strings.HasSuffix(op.Path, ".log") && holding.CompareAndSwap(true, false) {
			reached <- struct{}{}
			<-release
		}
		return nil
	}))
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if !synced.Load() {
			t.Error("the service was called before the fsync")
		}
		w.WriteHeader(http.StatusAccepted)
	}))
	defer service.Close()
	g := runOn(t, fs, t.TempDir(), "queues: {replies: {}, inbox: {dispatch: {service: s, reply_to: replies}}}\nservices: {s: {soap: {url: "+service.URL+"}}}")
	rig.Check(t, g.store.TrimHistory())
	g.expect(200, `"depth":0`, "GET /api/v1/queues/inbox", "")

	holding.Store(true)
	var senders sync.WaitGroup
	send := func() {
		_, answer, err := g.try(postInbox, envelope(reliable("g"), "<a/>"))
		if !synced.Load() || err != nil || !strings.Contains(answer, ack("g")) {
			t.Errorf("with synced=%t, got %s (%v)", synced.Load(), answer, err)
		}
	}
	senders.Go(send)
	<-reached
	senders.Go(send) // its duplicate
	// Pebble already shows the message to its own readers. These reads also give a wrong answer time to appear.
	poll := envelope(`<PollRequest xmlns="`+wsr.Namespace+`"><RefToMessageIds groupId="g"/></PollRequest>`, "")
	for start := time.Now(); time.Since(start) < 200*time.Millisecond; {
		_, page, _ := g.try("GET /api/v1/queues/inbox/messages", "")
		_, replies, _ := g.try(postInbox, poll)
		if !strings.Contains(page, `"messages":[]`) || strings.Contains(replies, ack("g")) {
			t.Errorf("before the fsync, a browse gave %s and a poll %s", page, replies)
			break
		}
	}
	synced.Store(true)
	close(release)
	senders.Wait()
	rig.Check(t, g.AwaitDepth("inbox", 0))
	g.expect(200, `"in":1,`, "GET /api/v1/queues/replies", "")
}
