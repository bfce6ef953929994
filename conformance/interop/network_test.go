//go:build interop

package interop

import (
	"bytes"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"testing"
	"time"

	"wsrgate/conformance/rig"
)

// lossy puts a proxy that drops a fifth of the requests, and a fifth of the responses, in front of an address.
func lossy(t *testing.T, addr string) string {
	proxy := rig.Must(rig.NewProxy(addr, rig.Faults{Drop: 0.2, Seed: 1}))(t)
	t.Cleanup(proxy.Close)
	return proxy.URL
}

func portOf(t *testing.T, addr string) string {
	_, port, err := net.SplitHostPort(addr)
	rig.Check(t, err)
	return port
}

// A fate is what a network does to one exchange.
type fate int

const (
	carried fate = iota
	requestLost
	responseLost
	delayed // until CXF has resent its request once
)

// scripted puts a proxy that harms just what it is told to in front of an address.
func scripted(t *testing.T, addr string, decide func(request []byte) fate) string {
	proxy := &httputil.ReverseProxy{
		Rewrite:      func(r *httputil.ProxyRequest) { r.SetURL(&url.URL{Scheme: "http", Host: addr}) },
		Transport:    &http.Transport{DisableKeepAlives: true}, // a restart must not cost an exchange of its own
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // the server refuses one that is cut short
		r.Body = io.NopCloser(bytes.NewReader(body))
		switch decide(body) {
		case delayed:
			time.Sleep(4 * time.Second)
			fallthrough
		case carried:
			proxy.ServeHTTP(w, r)
			return
		case responseLost:
			proxy.ServeHTTP(httptest.NewRecorder(), r)
		}
		panic(http.ErrAbortHandler)
	}))
	t.Cleanup(server.Close)
	return server.URL
}
