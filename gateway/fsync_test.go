package gateway_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"wsrgate/conformance/rig"
	"wsrgate/gateway/internal/gatewaytest"
	"wsrgate/gateway/internal/httpserver"
	"wsrgate/gateway/service"
	"wsrgate/wsr"
)

// A countingAdapter counts its calls, and answers each with nothing.
type countingAdapter struct{ calls atomic.Int32 }

func (*countingAdapter) Synchronous() bool { return true }
func (*countingAdapter) Close()            {}

func (a *countingAdapter) Call(context.Context, *service.Request) (*service.Response, error) {
	a.calls.Add(1)
	return &service.Response{Outcome: service.Empty}, nil
}

// callRoute calls a route's handler with no socket. It returns what the handler has
// written by the time that every goroutine is blocked. The handler may write more later.
func callRoute(g *gatewaytest.Gateway, route, name, body string) *httptest.ResponseRecorder {
	routes := g.Server.Routes()
	rt := routes[slices.IndexFunc(routes, func(r httpserver.Route) bool { return r.Method+" "+r.Path == route })]
	answer, request := httptest.NewRecorder(), httptest.NewRequest(rt.Method, "/", http.NoBody)
	user := rig.Must(rig.Must(g.Server.Gate())(g.T).Authenticate(request))(g.T)
	go func() {
		if err := rt.Handle(&httpserver.Call{W: answer, R: request, User: user, Name: name, Body: []byte(body)}); err != nil {
			g.T.Errorf("%s: %v", route, err)
		}
	}()
	synctest.Wait()
	return answer
}

// TestNothingLeavesWhileTheFsyncIsHeld runs under synctest, which can tell when the gateway has done all that
// it can. So an Ack or a call that did not wait for the fsync is always seen, however slow the machine is.
func TestNothingLeavesWhileTheFsyncIsHeld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var holdNext atomic.Bool
		released := make(chan struct{})
		release := sync.OnceFunc(func() { close(released) })
		defer release()
		fs := errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
			isSync := op.Kind == errorfs.OpFileSync || op.Kind == errorfs.OpFileSyncData
			if isSync && strings.HasSuffix(op.Path, ".log") && holdNext.CompareAndSwap(true, false) {
				<-released
			}
			return nil
		}))
		adapter := new(countingAdapter)
		adapters := map[string]service.Opener{"counting": func(map[string]string) (service.Adapter, error) { return adapter, nil }}
		g := gatewaytest.StartWith(t, gatewaytest.Options{FS: fs, Adapters: adapters},
			"queues: {replies: {}, inbox: {dispatch: {service: s, reply_to: replies}}}\nservices: {s: {custom: {adapter: counting}}}")
		// To synctest, a goroutine that waits on a socket never counts as blocked.
		g.Server.StopListening()
		const post, stats = "POST /services/HRMReceiver/:name", "GET /api/v1/queues/:name"
		want := func(what string, answer *httptest.ResponseRecorder, text string) {
			t.Helper()
			if !strings.Contains(answer.Body.String(), text) {
				t.Errorf("%s gave %q, want %s", what, answer.Body, text)
			}
		}
		want("the new queue", callRoute(g, stats, "inbox", ""), `"depth":0`)

		holdNext.Store(true)
		message := rig.Envelope(reliable("g"), "<a/>")
		first := callRoute(g, post, "inbox", message)
		if holdNext.Load() {
			t.Fatal("the message caused no fsync")
		}
		duplicate := callRoute(g, post, "inbox", message)
		// Pebble already shows the message to its own readers.
		want("a browse before the fsync", callRoute(g, "GET /api/v1/queues/:name/messages", "inbox", ""), `"messages":[]`)
		poll := callRoute(g, post, "inbox", rig.Envelope(`<PollRequest xmlns="`+wsr.Namespace+`"><RefToMessageIds groupId="g"/></PollRequest>`, ""))
		if poll.Body.Len() == 0 || strings.Contains(poll.Body.String(), ack("g")) {
			t.Errorf("a poll before the fsync gave %q", poll.Body)
		}
		if first.Body.Len() > 0 || duplicate.Body.Len() > 0 {
			t.Errorf("before the fsync, the sender got %q and its duplicate %q", first.Body, duplicate.Body)
		}
		if adapter.calls.Load() > 0 {
			t.Error("the service was called before the fsync")
		}

		release()
		synctest.Wait()
		want("the message", first, ack("g"))
		want("its duplicate", duplicate, ack("g"))
		want("the queue", callRoute(g, stats, "inbox", ""), `"depth":0`)
		want("the reply queue", callRoute(g, stats, "replies", ""), `"in":1,`)
	})
}
