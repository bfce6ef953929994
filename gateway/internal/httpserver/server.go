// Package httpserver serves routes over HTTP. It is the only package that knows Echo.
//
// Every request is screened, authenticated and authorised before its handler
// runs, and its body is read within limits of size, time and memory. An error
// from a handler becomes a JSON problem or a SOAP fault. If the error is the
// gateway's own, the caller learns only that, and the log gets the cause.
package httpserver

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"wsrgate/gateway/config"
	"wsrgate/gateway/internal/auth"
	"wsrgate/gateway/internal/budget"
)

// A RequestCounter counts answers. The path is a route's pattern, so that no caller can make new labels.
type RequestCounter interface {
	CountRequest(method, path string, status int)
}

// A Server is one listening address. Its routes can be replaced while it serves.
type Server struct {
	listener net.Listener
	secure   bool
	http     *http.Server
	log      *zap.Logger
	counter  RequestCounter
	handler  atomic.Pointer[handler]
	serving  sync.WaitGroup
	memory   *budget.Budget
	now      func() time.Time
}

// Listen opens a configuration's address. Connections wait until Install is called.
// Now gives the time that a Timestamp is checked against.
func Listen(c *config.Config, memory *budget.Budget, now func() time.Time, counter RequestCounter, log *zap.Logger) (*Server, error) {
	listener, err := net.Listen("tcp", c.Listen)
	if err != nil {
		return nil, err
	}
	s := &Server{listener: limitConnections(listener), secure: c.TLS != nil, log: log, counter: counter, memory: memory, now: now}
	if s.secure {
		s.listener = tls.NewListener(s.listener, &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
			settings := s.handler.Load().config.TLS
			return settings.Source.Server(settings.RequireClientCert), nil
		}})
	}
	s.http = &http.Server{
		Handler: http.HandlerFunc(s.serveHTTP), ConnContext: markSurplus,
		ErrorLog: zap.NewStdLog(log), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 256 << 10,
	}
	return s, nil
}

// Install serves these routes from now on. Requests under way finish with the earlier ones.
func (s *Server) Install(c *config.Config, gate *auth.Gate, routes []Route) {
	h := &handler{Server: s, config: c, gate: gate}
	h.router = h.newRouter(routes)
	if s.handler.Swap(h) != nil {
		return
	}
	s.serving.Go(func() {
		if err := s.http.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
			s.log.Error("serving HTTP failed", zap.Error(err))
		}
	})
}

func (s *Server) serveHTTP(w http.ResponseWriter, r *http.Request) {
	// The deadline is set before any refusal, because net/http reads on through a body that the handler has left.
	if r.ContentLength != 0 {
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(readPatience))
	}
	s.handler.Load().router.ServeHTTP(w, r)
}

// Addr returns the address that the server listens on.
func (s *Server) Addr() net.Addr { return s.listener.Addr() }

// URL returns the address at which this machine reaches the server.
func (s *Server) URL() string {
	addr := *s.listener.Addr().(*net.TCPAddr)
	if addr.IP.IsUnspecified() {
		addr.IP = net.IPv4(127, 0, 0, 1)
	}
	if s.secure {
		return "https://" + addr.String()
	}
	return "http://" + addr.String()
}

// Close stops listening, and gives the requests under way so long to finish.
func (s *Server) Close(grace time.Duration) {
	ctx, cancel := context.WithTimeout(context.Background(), grace)
	defer cancel()
	if err := s.http.Shutdown(ctx); err != nil {
		s.log.Warn("cut off requests that did not finish in time")
		_ = s.http.Close()
	}
	_ = s.listener.Close() // Shutdown has closed it already, unless nothing was ever installed
	s.serving.Wait()
}
