package auth

import (
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/crypto/bcrypt"

	"wsrgate/gateway/config"
)

// A Gate authenticates callers. If no users are configured, it asks for no credentials, and Screen admits only callers
// on this machine.
type Gate struct {
	accounts      map[string]*account
	byToken       map[string]*account // by digest, so that timing a look-up reveals nothing about a token
	byCertificate map[string]*account
	anyone        *User
	publicHost    string
	salt          string
	attempts      *Attempts
}

type account struct {
	User
	// verified is a salted digest of the right password, once that has been seen. Later requests are compared with it,
	// because bcrypt is too slow to run for each.
	verified atomic.Pointer[[sha256.Size]byte]
	hashing  sync.Mutex
}

// NewGate returns the gate for a configuration's users.
func NewGate(c *config.Config, attempts *Attempts) *Gate {
	g := &Gate{
		accounts: map[string]*account{}, byToken: map[string]*account{}, byCertificate: map[string]*account{},
		anyone: &User{rights: &config.User{Admin: true}, config: c}, salt: rand.Text(), attempts: attempts,
	}
	if public, err := url.Parse(c.PublicURL); err == nil {
		g.publicHost = public.Host
	}
	for name, u := range c.Users {
		a := &account{User: User{Name: name, rights: u, config: c}}
		if password := u.Password.Value(); password != "" {
			a.verified.Store(new(g.digest(password)))
		}
		g.accounts[name], g.byToken[u.TokenSHA256], g.byCertificate[u.Certificate] = a, a, a
	}
	delete(g.byToken, "")
	delete(g.byCertificate, "")
	return g
}

func (g *Gate) digest(password string) [sha256.Size]byte {
	return sha256.Sum256([]byte(g.salt + password))
}

// LacksCredentials reports whether credentials are needed, and the request has neither an Authorization header nor a
// user's certificate. A SOAP request may still have a UsernameToken.
func (g *Gate) LacksCredentials(r *http.Request) bool {
	return len(g.accounts) > 0 && r.Header["Authorization"] == nil && g.accountByCertificate(r) == nil
}

// Authenticate returns the caller, by its Authorization header or else its certificate.
func (g *Gate) Authenticate(r *http.Request) (*User, error) {
	if len(g.accounts) == 0 {
		return g.anyone, nil
	}
	if name, password, ok := r.BasicAuth(); ok {
		return g.authenticatePassword(r, g.accounts[name], password)
	}
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return g.authenticateToken(r, strings.TrimSpace(token))
	}
	if a := g.accountByCertificate(r); a != nil {
		return &a.User, nil
	}
	return nil, ErrUnauthenticated
}

func (g *Gate) accountByCertificate(r *http.Request) *account {
	if r.TLS == nil || len(r.TLS.VerifiedChains) == 0 {
		return nil
	}
	subject := r.TLS.VerifiedChains[0][0].Subject
	if strings.Contains(subject.CommonName, "=") {
		return g.byCertificate[subject.String()] // a common name such as "CN=a,O=b" must not pass for another user's whole subject
	}
	return cmp.Or(g.byCertificate[subject.String()], g.byCertificate[subject.CommonName])
}

// authenticateToken always lets in a valid token that has succeeded from this address before, even while another caller there is guessing.
func (g *Gate) authenticateToken(r *http.Request, token string) (*User, error) {
	who, digest := throttleKeyOf(r, "", bearerToken), sha256.Sum256([]byte(token))
	a := g.byToken[hex.EncodeToString(digest[:])]
	// This digest has no salt, so that the record outlives a change of configuration.
	accepted := credential{who, digest}
	if a != nil && g.attempts.acceptedTokens.Contains(accepted) {
		return &a.User, nil
	}
	if err := g.attempts.try(credential{who, g.digest(token)}, func() bool { return a != nil }); err != nil {
		return nil, err
	}
	g.attempts.acceptedTokens.Add(accepted, struct{}{})
	return &a.User, nil
}

// authenticatePassword makes no exception for a password that has succeeded before. People choose
// passwords that can be guessed, and behind a proxy the exception would confirm a guess at full speed.
func (g *Gate) authenticatePassword(r *http.Request, a *account, password string) (*User, error) {
	return g.attempt(r, a, plainPassword, password, func() bool { return g.hasPassword(a, password) })
}

// attempt checks a caller's claim to an account, which is nil if the name is unknown. Secret must hold everything in
// the request on which the result of proves depends, because a secret that has failed is not checked again.
func (g *Gate) attempt(r *http.Request, a *account, s scheme, secret string, proves func() bool) (*User, error) {
	// All unknown names share one allowance of guesses, apart from those of real users. They are not logged, since one
	// may be a password in the wrong field.
	name := "?"
	if a != nil {
		name = a.Name
	}
	if err := g.attempts.try(credential{throttleKeyOf(r, name, s), g.digest(secret)}, func() bool { return a != nil && proves() }); err != nil {
		return nil, err
	}
	return &a.User, nil
}

func (g *Gate) hasPassword(a *account, password string) bool {
	digest := g.digest(password)
	if a.verified.Load() == nil {
		// The lock lets one request run bcrypt while the others wait, so many senders that start together cost one
		// hash.
		a.hashing.Lock()
		defer a.hashing.Unlock()
		if a.verified.Load() == nil && bcrypt.CompareHashAndPassword([]byte(a.rights.PasswordHash), []byte(password)) == nil {
			a.verified.Store(&digest)
		}
	}
	verified := a.verified.Load()
	return verified != nil && hmac.Equal(verified[:], digest[:])
}
