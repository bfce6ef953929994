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

// A Gate lets callers in. With no user it is open, and then only to this machine.
type Gate struct {
	accounts      map[string]*account
	byToken       map[string]*account // by digest, so that the time of a look-up tells nothing
	byCertificate map[string]*account
	anyone        *User
	publicHost    string
	salt          string
	memory        *Memory
}

type account struct {
	User
	// known is a salted digest of the right password, once that has been seen: bcrypt is too slow for every request.
	known   atomic.Pointer[[sha256.Size]byte]
	hashing sync.Mutex
}

// NewGate returns the gate for a configuration's users.
func NewGate(c *config.Config, memory *Memory) *Gate {
	g := &Gate{
		accounts: map[string]*account{}, byToken: map[string]*account{}, byCertificate: map[string]*account{},
		anyone: &User{rights: &config.User{Admin: true}, config: c}, salt: rand.Text(), memory: memory,
	}
	if public, err := url.Parse(c.PublicURL); err == nil {
		g.publicHost = public.Host
	}
	for name, u := range c.Users {
		a := &account{User: User{Name: name, rights: u, config: c}}
		if password := u.Password.Value(); password != "" {
			a.known.Store(new(g.digest(password)))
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

// LacksCredentials reports whether a request must show who sent it, and HTTP does not.
func (g *Gate) LacksCredentials(r *http.Request) bool {
	return len(g.accounts) > 0 && r.Header["Authorization"] == nil && g.certified(r) == nil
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
	if a := g.certified(r); a != nil {
		return &a.User, nil
	}
	return nil, ErrUnauthenticated
}

func (g *Gate) certified(r *http.Request) *account {
	if r.TLS == nil || len(r.TLS.VerifiedChains) == 0 {
		return nil
	}
	subject := r.TLS.VerifiedChains[0][0].Subject
	if strings.Contains(subject.CommonName, "=") {
		return g.byCertificate[subject.String()] // or it could spell another's whole subject
	}
	return cmp.Or(g.byCertificate[subject.String()], g.byCertificate[subject.CommonName])
}

// authenticateToken always lets in a valid token that has succeeded from this address before, even while another caller there is guessing.
func (g *Gate) authenticateToken(r *http.Request, token string) (*User, error) {
	who, digest := claimantOf(r, "", bearerToken), sha256.Sum256([]byte(token))
	a := g.byToken[hex.EncodeToString(digest[:])]
	// This digest has no salt, so that the record outlives a change of configuration.
	accepted := credential{who, digest}
	if a != nil && g.memory.acceptedTokens.Contains(accepted) {
		return &a.User, nil
	}
	if err := g.memory.try(credential{who, g.digest(token)}, func() bool { return a != nil }); err != nil {
		return nil, err
	}
	g.memory.acceptedTokens.Add(accepted, struct{}{})
	return &a.User, nil
}

// authenticatePassword makes no exception for a password that has succeeded before. People choose
// passwords that can be guessed, and behind a proxy the exception would confirm a guess at full speed.
func (g *Gate) authenticatePassword(r *http.Request, a *account, password string) (*User, error) {
	return g.attempt(r, a, plainPassword, password, func() bool { return g.hasPassword(a, password) })
}

// attempt checks a claim to an account, which is nil for an unknown name. Secret is all of the request that proves looks at.
func (g *Gate) attempt(r *http.Request, a *account, s scheme, secret string, proves func() bool) (*User, error) {
	// Unknown names share an allowance that is no user's. They are not logged, since one may be a password in the wrong field.
	name := "?"
	if a != nil {
		name = a.Name
	}
	if err := g.memory.try(credential{claimantOf(r, name, s), g.digest(secret)}, func() bool { return a != nil && proves() }); err != nil {
		return nil, err
	}
	return &a.User, nil
}

func (g *Gate) hasPassword(a *account, password string) bool {
	digest := g.digest(password)
	if a.known.Load() == nil {
		// One at a time: many senders that start together pay for one hash.
		a.hashing.Lock()
		defer a.hashing.Unlock()
		if a.known.Load() == nil && bcrypt.CompareHashAndPassword([]byte(a.rights.PasswordHash), []byte(password)) == nil {
			a.known.Store(&digest)
		}
	}
	known := a.known.Load()
	return known != nil && hmac.Equal(known[:], digest[:])
}
