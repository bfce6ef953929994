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
	// rate is in bytes a second, and freeAt is when the link will have carried all that it has been given.
	rate   int
	freeAt time.Time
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

// SetRate has all bodies share a link of so many bytes a second. Zero is no limit.
func (p *Proxy) SetRate(rate int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.rate = rate
}

// crossingTime returns how long it is until the link has carried so many more bytes.
func (p *Proxy) crossingTime(size int) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.rate == 0 {
		return 0
	}
	wait := max(time.Until(p.freeAt), 0) + time.Duration(size)*time.Second/time.Duration(p.rate)
	p.freeAt = time.Now().Add(wait)
	return wait
}

// forwardBody carries a body one way, or cuts the caller's connection.
func (p *Proxy) forwardBody(r io.Reader) []byte {
	body, err := io.ReadAll(r)
	time.Sleep(p.faults.Delay + p.crossingTime(len(body)))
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
