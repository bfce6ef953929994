package auth

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync/atomic"

	"golang.org/x/crypto/bcrypt"

	"wsrgate/gateway/config"
)

// A Gate lets callers in. With no user it is open, and then only to this machine.
type Gate struct {
	accounts   map[string]*account
	anyone     *User
	publicHost string
	salt       string
}

type account struct {
	User
	hash []byte // bcrypt
	// known is a salted digest of the right password, once that has been seen: bcrypt is too slow for every request.
	known atomic.Pointer[[sha256.Size]byte]
}

// NewGate returns the gate for a configuration's users.
func NewGate(c *config.Config) *Gate {
	g := &Gate{accounts: map[string]*account{}, anyone: &User{rights: &config.User{Admin: true}, config: c}, salt: rand.Text()}
	if public, err := url.Parse(c.PublicURL); err == nil {
		g.publicHost = public.Host
	}
	for name, u := range c.Users {
		a := &account{User: User{Name: name, rights: u, config: c}, hash: []byte(u.PasswordHash)}
		if password := u.Password.Value(); password != "" {
			a.known.Store(new(g.digest(password)))
		}
		g.accounts[name] = a
	}
	return g
}

func (g *Gate) digest(password string) [sha256.Size]byte {
	return sha256.Sum256([]byte(g.salt + password))
}

// IsLoopback reports whether a host, with or without a port, can only be this machine.
func IsLoopback(host string) bool {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	addr, err := netip.ParseAddr(strings.Trim(host, "[]"))
	return err == nil && addr.IsLoopback() || strings.EqualFold(host, "localhost")
}

// Screen refuses what a web page or a proxy may have brought here on a stranger's behalf.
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

// Authenticate returns the caller.
func (g *Gate) Authenticate(r *http.Request) (*User, error) {
	if len(g.accounts) == 0 {
		return g.anyone, nil
	}
	name, password, _ := r.BasicAuth()
	a := g.accounts[name]
	if a == nil {
		return nil, ErrUnauthenticated
	}
	digest := g.digest(password)
	if known := a.known.Load(); known != nil {
		if hmac.Equal(known[:], digest[:]) {
			return &a.User, nil
		}
	} else if bcrypt.CompareHashAndPassword(a.hash, []byte(password)) == nil {
		a.known.Store(&digest)
		return &a.User, nil
	}
	return nil, ErrUnauthenticated
}
