package rig

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"sync/atomic"
	"time"
)

// A Balancer gives each request to the next of several loopback servers, without checking that it is up.
type Balancer struct {
	Client
	server    *httptest.Server
	transport *http.Transport
}

// NewBalancer starts a balancer over gateways. It answers 502 for one that has not answered within the timeout.
func NewBalancer(nodes []*Gateway, timeout time.Duration) *Balancer {
	b := &Balancer{transport: &http.Transport{MaxIdleConnsPerHost: 64, ResponseHeaderTimeout: timeout, DisableCompression: true}}
	var turn atomic.Uint64
	b.server = httptest.NewServer(&httputil.ReverseProxy{
		Transport: b.transport,
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host = "http", nodes[turn.Add(1)%uint64(len(nodes))].Addr
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			http.Error(w, err.Error(), http.StatusBadGateway)
		},
	})
	b.URL = b.server.URL
	return b
}

// Close stops the balancer.
func (b *Balancer) Close() {
	b.server.CloseClientConnections()
	b.server.Close()
	b.transport.CloseIdleConnections()
}
