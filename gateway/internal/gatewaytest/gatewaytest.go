// Package gatewaytest runs a gateway inside a test's own process, on loopback.
// Package rig does the same with the real binary.
//
// The gateway is closed when the test ends. A failure to start or to close it fails the test.
package gatewaytest

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"wsrgate/conformance/rig"
	"wsrgate/gateway"
	"wsrgate/gateway/config"
	"wsrgate/gateway/service"
	"wsrgate/store"
	"wsrgate/store/engine/pebble"
)

// Options change how a gateway is started. With none, it has an empty store in memory.
type Options struct {
	// Dir is the folder that paths in the configuration are relative to. By default it is an empty one.
	Dir string
	// Data names a store on the real disk, as the setting "data" does.
	Data string
	// FS is the file system of the store, unless Data is set.
	FS vfs.FS
	// Clock is the clock of the store, unless Data is set.
	Clock store.Clock
	// Adapters are the custom adapters, by name.
	Adapters map[string]service.Opener
}

// A Gateway is a running gateway, and a client of it. Every request carries the Client's User, if it has one.
type Gateway struct {
	rig.Client
	T      *testing.T
	Server *gateway.Gateway
	Logs   *observer.ObservedLogs
	// HTTP makes the requests of Try and Expect. A test may replace its Transport.
	HTTP *http.Client
	// Close stops the gateway before the test ends. It may be called more than once.
	Close func() error

	options Options
}

// Start runs a gateway with a configuration, on a free port.
func Start(t *testing.T, yaml string) *Gateway {
	t.Helper()
	return StartWith(t, Options{}, yaml)
}

// StartWith is Start with options.
func StartWith(t *testing.T, o Options, yaml string) *Gateway {
	t.Helper()
	o.Dir = cmp.Or(o.Dir, t.TempDir())
	if o.FS == nil {
		o.FS = vfs.NewMem()
	}
	core, logs := observer.New(zap.DebugLevel)
	g := &Gateway{T: t, Logs: logs, HTTP: &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}, options: o}
	if o.Data != "" {
		g.Server = rig.Must(gateway.Start(g.parse(yaml), zap.New(core)))(t)
	} else {
		backend := rig.Must(pebble.Open("store", pebble.Options{FS: o.FS}))(t)
		g.Server = rig.Must(gateway.StartWithClock(backend, o.Clock, g.parse(yaml), zap.New(core)))(t)
	}
	g.URL = g.Server.URL()
	g.Close = sync.OnceValue(func() error {
		// A server that shuts down waits for connections that have never carried a request.
		http.DefaultClient.CloseIdleConnections()
		return g.Server.Close()
	})
	t.Cleanup(func() { rig.Check(t, g.Close()) })
	return g
}

func (g *Gateway) parse(yaml string) *config.Config {
	g.T.Helper()
	c := rig.Must(config.Parse(filepath.Join(g.options.Dir, "wsrgate.yaml"), []byte(yaml)))(g.T)
	c.Listen = "127.0.0.1:0"
	c.Data = cmp.Or(g.options.Data, c.Data)
	for name, open := range g.options.Adapters {
		service.Plug(c, name, open)
	}
	return c
}

// Reload gives the gateway another configuration. One that cannot be parsed ends the test.
func (g *Gateway) Reload(yaml string) error {
	g.T.Helper()
	return g.Server.Reload(g.parse(yaml))
}

// Try makes a request, such as "POST /path". The headers are names and values in turn.
func (g *Gateway) Try(request, body string, headers ...string) (status int, answer string, err error) {
	return g.TryContext(g.T.Context(), request, body, headers...)
}

// TryContext is Try for a caller who hangs up when ctx ends.
func (g *Gateway) TryContext(ctx context.Context, request, body string, headers ...string) (status int, answer string, err error) {
	method, path, _ := strings.Cut(request, " ")
	req, err := http.NewRequestWithContext(ctx, method, g.URL+path, strings.NewReader(body))
	if err != nil {
		return 0, "", err
	}
	if g.User != "" {
		req.SetBasicAuth(g.User, g.Password)
	}
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	req.Host = cmp.Or(req.Header.Get("Host"), req.Host)
	resp, err := g.HTTP.Do(req)
	if err != nil {
		return 0, "", err
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	return resp.StatusCode, string(data), err
}

// Expect makes a request as Try does, and returns the answer. It ends the test unless the answer has the status and contains the text.
func (g *Gateway) Expect(status int, text, request, body string, headers ...string) string {
	g.T.Helper()
	got, answer, err := g.Try(request, body, headers...)
	if err != nil || got != status || !strings.Contains(answer, text) {
		g.T.Fatalf("%s: got %d %s (%v), want %d with %q", request, got, answer, err, status, text)
	}
	return answer
}

// Await polls until done reports true, and ends the test if that takes longer than rig.Patience.
func (g *Gateway) Await(what string, done func() bool) {
	g.T.Helper()
	rig.Check(g.T, rig.Await(what, func() (bool, error) { return done(), nil }))
}
