package soap

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
)

// An Endpoint is an address that we post to. It follows no redirect, which would turn the POST into a GET.
type Endpoint struct {
	url       string
	header    http.Header
	transport *http.Transport
}

// NewEndpoint returns an endpoint that adds header to each request, and keeps so many connections open.
func NewEndpoint(address string, header http.Header, connections int, tlsConfig *tls.Config) *Endpoint {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConns, transport.MaxIdleConnsPerHost = connections, connections
	transport.WriteBufferSize = 16 << 10
	transport.TLSClientConfig = tlsConfig
	return &Endpoint{url: address, header: header, transport: transport}
}

// At returns an endpoint at another address that shares e's connections and headers.
func (e *Endpoint) At(address string) *Endpoint {
	return &Endpoint{url: address, header: e.header, transport: e.transport}
}

// Close drops the idle connections.
func (e *Endpoint) Close() { e.transport.CloseIdleConnections() }

// An Answer is an HTTP response, read whole.
type Answer struct {
	Status int
	Header http.Header
	Body   []byte
}

// String describes the answer for an error message.
func (a *Answer) String() string {
	if a.Status/100 == 3 {
		return fmt.Sprintf("HTTP %d, a redirect to %.200q, which is not followed", a.Status, a.Header.Get("Location"))
	}
	if isBlank(a.Body) {
		return fmt.Sprintf("HTTP %d with no body", a.Status)
	}
	return fmt.Sprintf("HTTP %d: %s", a.Status, excerpt(a.Body))
}

// Envelope judges the answer by its body first and its status second. It
// returns nil and no error for a success with no body, and an error for
// whatever is not SOAP.
func (a *Answer) Envelope() (*Envelope, error) {
	if isBlank(a.Body) {
		if a.Status/100 == 2 {
			return nil, nil
		}
		return nil, errors.New(a.String())
	}
	env, err := Decode(a.Header, a.Body)
	if err != nil {
		return nil, fmt.Errorf("%s (not SOAP: %s)", a.String(), err.Error())
	}
	return env, nil
}

// Post sends a SOAP message with some more headers. With an Idempotency-Key
// among them, a request that meets a closed idle connection is sent again on a new one.
func (e *Endpoint) Post(ctx context.Context, m *Message, header http.Header) (*Answer, error) {
	contentType, body := m.Encode()
	all := http.Header{"Content-Type": {contentType}}
	if m.Version == V11 {
		all["SOAPAction"] = []string{quote(m.Action)} // Set would respell it, and old stacks mind
	}
	maps.Copy(all, header)
	return e.Do(ctx, http.MethodPost, all, body)
}

// Do sends any body, with a Content-Length. It takes header for its own.
func (e *Endpoint) Do(ctx context.Context, method string, header http.Header, body []byte) (*Answer, error) {
	req, err := http.NewRequestWithContext(ctx, method, e.url, bytes.NewReader(body))
	if err != nil {
		return nil, withoutURL(err)
	}
	req.Header = header
	header["User-Agent"] = []string{"wsrgate"}
	maps.Copy(header, e.header)
	resp, err := e.transport.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	body, err = ReadAll(resp.Body, resp.ContentLength, MaxWireSize)
	if err != nil {
		return nil, fmt.Errorf("reading the answer (HTTP %d): %w", resp.StatusCode, err)
	}
	return &Answer{Status: resp.StatusCode, Header: resp.Header, Body: body}, nil
}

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
		maps.Copy(req.Header, f.header)
	}
	return f.transport.RoundTrip(req)
}
