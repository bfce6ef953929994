package soap

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync/atomic"
)

// An ExchangeError is an HTTP exchange that did not bring a whole answer.
type ExchangeError struct {
	Err error
	// Sent is false if the server cannot have received the request.
	Sent bool
	// OnIdleConnection is set if a kept-alive connection ended before any answer came.
	OnIdleConnection bool
	// BadBody is set if the connection held, and the answer's body is too large or cannot be decompressed.
	BadBody bool
}

func (e *ExchangeError) Error() string { return e.Err.Error() }
func (e *ExchangeError) Unwrap() error { return e.Err }

// progress records how far net/http has got with one request. Its goroutines write the fields.
type progress struct {
	reused, http2, written atomic.Bool
}

type progressKey struct{}

func trackProgress(ctx context.Context) (context.Context, *progress) {
	p := &progress{}
	return httptrace.WithClientTrace(context.WithValue(ctx, progressKey{}, p), &httptrace.ClientTrace{
		GotConn: func(c httptrace.GotConnInfo) {
			secure, ok := c.Conn.(*tls.Conn)
			p.http2.Store(ok && secure.ConnectionState().NegotiatedProtocol == "h2")
			p.reused.Store(c.Reused)
		},
		WroteHeaders: func() { p.written.Store(true) },
	}), p
}

func (p *progress) failure(ctx context.Context, err error) *ExchangeError {
	// In TLS 1.3 the alert that refuses our certificate arrives after we have written the request, which nobody reads.
	alert, ok := errors.AsType[*net.OpError](err)
	if ok && alert.Op == "remote error" && !p.reused.Load() {
		return &ExchangeError{Err: err}
	}
	// An HTTP/2 stream is written by a goroutine that may not have finished yet.
	return &ExchangeError{Err: err, Sent: p.written.Load() || p.http2.Load(), OnIdleConnection: p.reused.Load() && ctx.Err() == nil}
}

var errClosedWithoutAnswer = errors.New("the connection closed before any answer came")

// proxyUnlessReplay is the transport's Proxy function. When a reused connection closes, net/http silently
// sends a request again if it has an Idempotency-Key, once for each idle connection that it has. No setting
// turns that off, and this is the one hook that runs before every attempt and can refuse it.
//
// An HTTP/2 attempt may be repeated: that happens only when the server says that it has not processed it (RFC 9113, section 8.7).
func proxyUnlessReplay(r *http.Request) (*url.URL, error) {
	if p, ok := r.Context().Value(progressKey{}).(*progress); ok && p.written.Load() {
		if !p.http2.Load() {
			return nil, errClosedWithoutAnswer
		}
		p.written.Store(false)
		p.http2.Store(false)
	}
	return http.ProxyFromEnvironment(r)
}
