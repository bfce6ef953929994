package auth

import (
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

// IsLoopback reports whether a host, with or without a port, can only be this machine.
func IsLoopback(host string) bool {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	addr, err := netip.ParseAddr(strings.Trim(host, "[]"))
	return err == nil && addr.IsLoopback() || strings.EqualFold(host, "localhost")
}

// Screen refuses a request that a browser sent for another site's page. On a gateway with no users it also refuses one
// that came through a proxy or names another host, since such a request reaches the loopback address from outside.
func (g *Gate) Screen(r *http.Request) error {
	const advice = "with no users configured, only callers on this machine are served: add users to the configuration"
	open := len(g.accounts) == 0
	if origin := r.Header["Origin"]; origin != nil {
		if u, err := url.Parse(origin[0]); err != nil || u.Host == "" || u.Host != r.Host && (open || u.Host != g.publicHost) {
			if open {
				return fmt.Errorf("%w: the request comes from a page of %.100q; %s", ErrForbidden, origin[0], advice)
			}
			return fmt.Errorf("%w: the request comes from a page of %.100q, which is not public_url", ErrForbidden, origin[0])
		}
	}
	if !open {
		return nil
	}
	// HTTP/1.0 senders may give no Host; browsers and proxies always do.
	if r.Host != "" && !IsLoopback(r.Host) {
		return fmt.Errorf("%w: the request is for the host %.100q; %s", ErrForbidden, r.Host, advice)
	}
	for name := range r.Header {
		if name == "Forwarded" || name == "Via" || name == "X-Real-Ip" || strings.HasPrefix(name, "X-Forwarded-") {
			return fmt.Errorf("%w: the request has a %s header; %s", ErrForbidden, name, advice)
		}
	}
	return nil
}
