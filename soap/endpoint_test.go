package soap

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"
)

// A silencingListener can make the connections that it has accepted drop all that they get, as a firewall does that has forgotten them.
type silencingListener struct {
	net.Listener
	generation atomic.Int32
}

func (l *silencingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return &silencedConn{conn, l, l.generation.Load()}, err
}

type silencedConn struct {
	net.Conn
	listener   *silencingListener
	generation int32
}

func (c *silencedConn) Read(p []byte) (int, error) {
	for {
		n, err := c.Conn.Read(p)
		if err != nil || c.generation == c.listener.generation.Load() {
			return n, err
		}
	}
}

func TestASilencedHTTP2ConnectionIsReplaced(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.Proto) }))
	listener := &silencingListener{Listener: server.Listener}
	server.Listener, server.EnableHTTP2 = listener, true
	server.StartTLS()
	defer server.Close()
	e := NewEndpoint(server.URL, nil, 4, &tls.Config{RootCAs: server.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs})
	defer e.Close()
	e.transport.HTTP2.SendPingTimeout, e.transport.HTTP2.PingTimeout = 200*time.Millisecond, time.Second
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if answer, err := e.Post(ctx, &Message{}, nil); err != nil || string(answer.Body) != "HTTP/2.0" {
		t.Fatalf("got %v (%v)", answer, err)
	}
	listener.generation.Add(1)
	_, err := e.Post(ctx, &Message{}, nil)
	if failure, _ := errors.AsType[*ExchangeError](err); failure == nil || !failure.Sent || ctx.Err() != nil {
		t.Fatalf("on the silenced connection: %v", err)
	}
	if _, err := e.Post(ctx, &Message{}, nil); err != nil {
		t.Errorf("after it: %v", err)
	}
}

func TestARequestThatTheServerMayHaveIsNeverSentAgain(t *testing.T) {
	for name, body := range map[string][]byte{"with a body": []byte("x"), "with none": nil} {
		t.Run(name, func(t *testing.T) {
			var calls atomic.Int32
			server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
				if calls.Add(1) > 1 {
					panic(http.ErrAbortHandler)
				}
			}))
			e := NewEndpoint(server.URL, nil, 4, nil)
			defer e.Close()
			post := func() *ExchangeError {
				_, err := e.Do(t.Context(), http.MethodPost, http.Header{"Idempotency-Key": {"k"}}, body)
				failure, _ := errors.AsType[*ExchangeError](err)
				return failure
			}
			if first, second := post(), post(); first != nil || second == nil || !second.Sent || !second.OnIdleConnection || calls.Load() != 2 {
				t.Errorf("%d calls, which ended with %+v and %+v", calls.Load(), first, second)
			}
			server.Close()
			if refused := post(); refused == nil || refused.Sent {
				t.Errorf("with the server gone: %+v", refused)
			}
		})
	}
}

func TestRetryAfter(t *testing.T) {
	now := time.Date(2030, 1, 1, 9, 0, 0, 0, time.UTC)
	for _, c := range []struct {
		value, date string
		want        time.Duration
	}{
		{"120", "", 2 * time.Minute},
		{"Tue, 01 Jan 2030 09:05:00 GMT", "", 5 * time.Minute},
		{"Tue, 01 Jan 2030 12:05:00 GMT", "Tue, 01 Jan 2030 12:00:00 GMT", 5 * time.Minute},
		{"Tue, 01 Jan 2030 08:00:00 GMT", "", 0},
		{"99999999999999999999", "", (1<<32 - 1) * time.Second},
		{"-5", "", 0}, {"soon", "", 0}, {"", "", 0},
	} {
		answer := &Answer{Header: http.Header{"Retry-After": {c.value}, "Date": {c.date}}}
		if got := answer.RetryAfter(now); got != c.want {
			t.Errorf("%q: got %v, want %v", c.value, got, c.want)
		}
	}
}
