package rig

import (
	"bytes"
	"io"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"time"
)

// Faults are what a Proxy does to each direction.
type Faults struct {
	Delay time.Duration
	// Drop is the share of requests, and again of responses, at which the connection is cut.
	Drop float64
	Seed uint64
}

// A Proxy is a bad network in front of one loopback server.
type Proxy struct {
	URL       string
	server    *httptest.Server
	transport *http.Transport
	target    string
	faults    Faults

	mu     sync.Mutex
	random *rand.Rand
}

// NewProxy starts a proxy to a host and port.
func NewProxy(target string, f Faults) (*Proxy, error) {
	if _, _, err := net.SplitHostPort(target); err != nil {
		return nil, err
	}
	p := &Proxy{target: target, faults: f, random: rand.New(rand.NewPCG(f.Seed, 0)), transport: &http.Transport{MaxIdleConnsPerHost: 1024}}
	p.server = httptest.NewServer(http.HandlerFunc(p.relay))
	p.URL = p.server.URL
	return p, nil
}

// Close stops the proxy.
func (p *Proxy) Close() {
	p.server.CloseClientConnections()
	p.server.Close()
	p.transport.CloseIdleConnections()
}

// forwardBody carries a body one way, or cuts the caller's connection.
func (p *Proxy) forwardBody(r io.Reader) []byte {
	body, err := io.ReadAll(r)
	time.Sleep(p.faults.Delay)
	p.mu.Lock()
	lost := p.random.Float64() < p.faults.Drop
	p.mu.Unlock()
	if lost || err != nil {
		panic(http.ErrAbortHandler)
	}
	return body
}

func (p *Proxy) relay(w http.ResponseWriter, r *http.Request) {
	out, err := http.NewRequestWithContext(r.Context(), r.Method, "http://"+p.target+r.URL.RequestURI(), bytes.NewReader(p.forwardBody(r.Body)))
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	out.Header = r.Header
	resp, err := p.transport.RoundTrip(out)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	defer resp.Body.Close()
	body := p.forwardBody(resp.Body)
	maps.Copy(w.Header(), resp.Header)
	w.WriteHeader(resp.StatusCode)
	_, _ = w.Write(body)
}
