package soap

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"time"
)

// An Endpoint is an address that we post to. It follows no redirect, which would turn the POST into a GET,
// and it never sends a request again that the server may have received.
type Endpoint struct {
	url       string
	header    http.Header
	transport *http.Transport
}

const (
	// idleTimeout is below the five seconds after which Apache httpd and Node.js close
	// an idle connection, so that their close does not cross our next request.
	idleTimeout = 4 * time.Second
	// An HTTP/2 connection that has been silent for pingAfter gets a ping, and is closed if that
	// has no answer within pingTimeout. Every request shares it, so nothing else would replace it.
	pingAfter   = 5 * time.Second
	pingTimeout = 10 * time.Second
)

// NewEndpoint returns an endpoint that adds header to each request, and keeps up to the given number of idle
// connections.
func NewEndpoint(address string, header http.Header, connections int, tlsConfig *tls.Config) *Endpoint {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConns, transport.MaxIdleConnsPerHost = connections, connections
	transport.IdleConnTimeout = idleTimeout
	transport.HTTP2 = &http.HTTP2Config{SendPingTimeout: pingAfter, PingTimeout: pingTimeout}
	transport.WriteBufferSize = 16 << 10
	transport.TLSClientConfig = tlsConfig
	// HTTP/2 forbids renegotiation (RFC 9113, section 9.2.1).
	transport.ForceAttemptHTTP2 = !renegotiates(tlsConfig)
	transport.Proxy = proxyUnlessReplay
	// Answer.decompress decompresses in the transport's place, so that a damaged body can be told from a cut
	// connection.
	transport.DisableCompression = true
	return &Endpoint{url: address, header: header, transport: transport}
}

// At returns an endpoint at another address that shares e's connections and headers.
func (e *Endpoint) At(address string) *Endpoint {
	return &Endpoint{url: address, header: e.header, transport: e.transport}
}

// With returns an endpoint that shares e's connections, and adds some more headers. E's own headers win.
func (e *Endpoint) With(header http.Header) *Endpoint {
	all := header.Clone()
	maps.Copy(all, e.header)
	return &Endpoint{url: e.url, header: all, transport: e.transport}
}

// Close drops the idle connections.
func (e *Endpoint) Close() { e.transport.CloseIdleConnections() }

// Post sends a SOAP message with some more headers. Its results are those of Do.
func (e *Endpoint) Post(ctx context.Context, m *Message, header http.Header) (*Answer, error) {
	contentType, body := m.Encode()
	all := http.Header{"Content-Type": {contentType}}
	// SOAP 1.1 requires the header even when the action is empty (section 6.1.1).
	if m.Version == V11 {
		all["SOAPAction"] = []string{quote(m.Action)} // Header.Set would write Soapaction, which old stacks do not recognize
	}
	maps.Copy(all, header)
	return e.Do(ctx, http.MethodPost, all, body)
}

// Do sends any body, with a Content-Length. It changes header, which the caller must not use again. Its error is an
// *ExchangeError. If a status came before the error, an Answer with that status is returned too.
func (e *Endpoint) Do(ctx context.Context, method string, header http.Header, body []byte) (*Answer, error) {
	ctx, progress := trackProgress(ctx)
	req, err := http.NewRequestWithContext(ctx, method, e.url, nil)
	if err != nil {
		return nil, &ExchangeError{Err: withoutURL(err)}
	}
	buffers := buffersOf(ctx)
	req.ContentLength = int64(len(body))
	if len(body) > 0 {
		open, done := buffers.Send(body)
		defer done()
		req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(open()), nil }
		req.Body, _ = req.GetBody()
	}
	req.Header = header
	if header["User-Agent"] == nil {
		header["User-Agent"] = []string{"wsrgate"}
	}
	if header["Accept-Encoding"] == nil {
		header["Accept-Encoding"] = []string{"gzip"}
	}
	e.addHeaders(req)
	resp, err := e.transport.RoundTrip(req)
	if err != nil {
		// Whatever silenced or cut this connection has probably done the same to the idle ones.
		e.transport.CloseIdleConnections()
		return nil, progress.failure(ctx, e.adviseLegacyTLS(err))
	}
	defer resp.Body.Close()
	answer := &Answer{Status: resp.StatusCode, Header: resp.Header}
	answer.Body, err = buffers.Receive(resp.Body, resp.ContentLength, MaxWireSize)
	_, unusable := errors.AsType[*UnusableError](err)
	whole := err == nil || unusable || errors.Is(err, ErrTooLarge)
	if err == nil {
		err = answer.decompress(buffers)
	}
	if err != nil {
		return answer, &ExchangeError{Err: fmt.Errorf("reading the answer (HTTP %d): %w", resp.StatusCode, err), Sent: true, BadBody: whole}
	}
	return answer, nil
}

func (e *Endpoint) addHeaders(req *http.Request) {
	maps.Copy(req.Header, e.header)
	req.Host = cmp.Or(e.header.Get("Host"), req.Host) // net/http ignores a Host among the headers
}

// adviseLegacyTLS names the setting that may mend a failed handshake. Package tls exports no alert that it can be told by.
func (e *Endpoint) adviseLegacyTLS(err error) error {
	alert, ok := errors.AsType[*net.OpError](err)
	if !ok || renegotiates(e.transport.TLSClientConfig) {
		return err
	}
	switch alert.Err.Error() {
	case "tls: no renegotiation":
		return fmt.Errorf("%w (the server asks to renegotiate, which needs tls: {legacy: true})", err)
	case "tls: handshake failure", "tls: insufficient security level":
		return fmt.Errorf("%w (if the server has only RSA key exchange, it needs tls: {legacy: true})", err)
	}
	return err
}

func renegotiates(c *tls.Config) bool { return c != nil && c.Renegotiation != tls.RenegotiateNever }

// withoutURL keeps an address, which may hold a secret, out of logs.
func withoutURL(err error) error {
	if e, ok := errors.AsType[*url.Error](err); ok {
		return e.Err
	}
	return err
}

// ErrTooLarge refuses a body past the limit.
var ErrTooLarge = Clientf("the message is over the limit of %d MiB", MaxSize>>20)

// ReadAll reads a body of the given length, or of unknown length if that is negative.
func ReadAll(r io.Reader, length, limit int64) ([]byte, error) {
	if length > limit {
		return nil, ErrTooLarge
	}
	if length >= 0 {
		body := make([]byte, length)
		_, err := io.ReadFull(r, body)
		return body, err
	}
	body, err := io.ReadAll(io.LimitReader(r, limit+1))
	if int64(len(body)) > limit {
		return nil, ErrTooLarge
	}
	return body, err
}

// Fetcher returns a client for documents. Only requests to the host of location get e's headers.
func (e *Endpoint) Fetcher(location string) *http.Client {
	return &http.Client{Transport: fetcher{e, location}}
}

type fetcher struct {
	*Endpoint
	location string
}

func (f fetcher) RoundTrip(req *http.Request) (*http.Response, error) {
	if home, err := url.Parse(f.location); err == nil && home.Scheme == req.URL.Scheme && home.Host == req.URL.Host {
		req = req.Clone(req.Context())
		f.addHeaders(req)
		// A Host header is meant for e's own address, and the documents may be on another server.
		if own, err := url.Parse(f.url); err == nil && f.url != "" && own.Host != home.Host {
			req.Host = home.Host
		}
	}
	return f.transport.RoundTrip(req)
}
