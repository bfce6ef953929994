package httpserver

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"sync"
	"time"
)

// Limits on connections.
const (
	// MaxConnections is how many are served before hosts have to share.
	MaxConnections = 4096
	// From then on, up to twice as many, each host still gets fairShare, so that one cannot shut the others out.
	fairShare = 64
	// refusalTime is how long a connection past the limit is kept, to be told so.
	refusalTime = time.Second

	// A peer gets writePatience to take each writeStep bytes.
	writePatience = 20 * time.Second
	writeStep     = 512 << 10
)

// limitConnections returns a listener whose connections are counted and have a write deadline.
func limitConnections(l net.Listener) net.Listener {
	return &listener{Listener: l, byHost: map[string]int{}}
}

type listener struct {
	net.Listener
	mu     sync.Mutex
	total  int
	byHost map[string]int
}

func (l *listener) Accept() (net.Conn, error) {
	inner, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	host, _, _ := net.SplitHostPort(inner.RemoteAddr().String())
	if !l.enter(host) {
		time.AfterFunc(refusalTime, func() { _ = inner.Close() })
		return &conn{Conn: inner}, nil
	}
	return &conn{Conn: inner, leave: sync.OnceFunc(func() { l.leave(host) })}, nil
}

func (l *listener) enter(host string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.total >= MaxConnections && l.byHost[host] >= fairShare || l.total >= 2*MaxConnections {
		return false
	}
	l.total++
	l.byHost[host]++
	return true
}

func (l *listener) leave(host string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.total--
	l.byHost[host]--
	if l.byHost[host] == 0 {
		delete(l.byHost, host)
	}
}

type conn struct {
	net.Conn
	leave func() // nil past the limit
}

func (c *conn) Write(p []byte) (written int, err error) {
	for err == nil && written < len(p) {
		var n int
		if err = c.SetWriteDeadline(time.Now().Add(writePatience)); err == nil {
			n, err = c.Conn.Write(p[written:min(len(p), written+writeStep)])
		}
		written += n
	}
	return written, err
}

func (c *conn) Close() error {
	if c.leave != nil {
		c.leave()
	}
	return c.Conn.Close()
}

// CloseWrite lets net/http get a refusal to a sender who is still sending.
func (c *conn) CloseWrite() error {
	if tcp, ok := c.Conn.(*net.TCPConn); ok {
		return tcp.CloseWrite()
	}
	return errors.ErrUnsupported
}

type surplusKey struct{}

// markSurplus is for http.Server's ConnContext.
func markSurplus(ctx context.Context, c net.Conn) context.Context {
	if secure, ok := c.(*tls.Conn); ok {
		c = secure.NetConn()
	}
	if counted, ok := c.(*conn); ok && counted.leave == nil {
		return context.WithValue(ctx, surplusKey{}, true)
	}
	return ctx
}

// isSurplus reports whether a request came on a connection past the limit, and so must be refused.
func isSurplus(ctx context.Context) bool { return ctx.Value(surplusKey{}) != nil }
