package config

import (
	"net/http"
	"slices"

	"golang.org/x/net/http/httpguts"
)

// RequestHeaders are the HTTP headers that a service gets beside the gateway's own.
type RequestHeaders struct {
	Headers       map[string]string  `yaml:"headers"`
	SecretHeaders map[string]*Secret `yaml:"secret_headers"`
	// Forward names the headers to pass on from a synchronous caller, in their canonical form.
	Forward []string `yaml:"forward_headers"`
}

// Header returns the headers that are the same in every request.
func (h *RequestHeaders) Header() http.Header {
	header := http.Header{}
	for name, value := range h.Headers {
		header.Set(name, value)
	}
	for name, secret := range h.SecretHeaders {
		header.Set(name, secret.Value())
	}
	return header
}

// ForwardHeaders returns the names of the headers that the service gets from a synchronous caller.
func (s *Service) ForwardHeaders() []string {
	switch {
	case s.SOAP != nil:
		return s.SOAP.Forward
	case s.Bean != nil:
		return s.Bean.Forward
	case s.HTTP != nil:
		return s.HTTP.Forward
	}
	return nil
}

var (
	// bodyHeaders describe a request's body, which the gateway writes anew.
	bodyHeaders = []string{"Content-Type", "Content-Length", "Content-Encoding", "Transfer-Encoding", "Soapaction"}
	// hopHeaders are between the caller and the gateway. Authorization has the caller's password for the gateway.
	hopHeaders = []string{
		"Authorization", "Proxy-Authorization", "Host", "Connection", "Keep-Alive", "Upgrade", "Te", "Trailer", "Expect",
		"Accept-Encoding", "Idempotency-Key", "Traceparent",
	}
)

func (c *checker) checkRequestHeaders(p keyPath, h *RequestHeaders) {
	for name, value := range h.Headers {
		c.checkHeader(p.at("headers", name), name, value)
	}
	for name, secret := range entries(h.SecretHeaders) {
		c.readSecret(p.at("secret_headers", name), secret)
		c.checkHeader(p.at("secret_headers", name), name, secret.Value())
	}
	fixed := h.Header()
	if !httpguts.ValidHostHeader(fixed.Get("Host")) {
		c.failf(p.at("headers"), "Host must be a host's name, with or without a port")
	}
	p = p.at("forward_headers")
	for i, name := range h.Forward {
		c.checkHeader(p, name, "")
		name = http.CanonicalHeaderKey(name)
		switch {
		case slices.Contains(bodyHeaders, name) || slices.Contains(hopHeaders, name):
			c.failf(p, "%s concerns only the caller's request to the gateway, and cannot be forwarded", name)
		case fixed[name] != nil || slices.Contains(h.Forward[:i], name):
			c.failf(p, "%s is given twice", name)
		}
		h.Forward[i] = name
	}
}

func (c *checker) checkHeader(p keyPath, name, value string) {
	if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
		c.failf(p, "this cannot be sent as an HTTP header")
	}
}
