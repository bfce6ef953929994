package auth

import (
	"crypto/sha256"
	"net"
	"net/http"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"go.uber.org/zap"
	"golang.org/x/time/rate"
)

// A scheme is a way to present a secret.
type scheme uint8

const (
	plainPassword scheme = iota
	// passwordDigest is counted apart, because a stale password gives a new digest every time and so looks like guessing.
	passwordDigest
	bearerToken
)

// A claimant is who shares one allowance of guesses. The user is empty for a token, which is a guess at no user in particular.
type claimant struct {
	address, user string
	scheme        scheme
}

func claimantOf(r *http.Request, user string, s scheme) claimant {
	address, _, _ := net.SplitHostPort(r.RemoteAddr)
	return claimant{address, user, s}
}

// A credential is a secret that a claimant has presented. Only its digest is kept.
type credential struct {
	claimant
	digest [sha256.Size]byte
}

// newFailureLimiter allows ten failures, and then one every two seconds.
func newFailureLimiter() *rate.Limiter { return rate.NewLimiter(rate.Every(2*time.Second), 10) }

// newGuessLimiter bounds a claimant's distinct wrong secrets. All token users at an address share one, so it is much larger.
func newGuessLimiter(s scheme) *rate.Limiter {
	if s == bearerToken {
		return rate.NewLimiter(10, 1000)
	}
	return newFailureLimiter()
}

// Memory is what gates remember of earlier attempts. It outlives a change of configuration.
// Each kind of entry has its own cache, so that a flood of wrong secrets evicts no other kind.
type Memory struct {
	guesses        *lru.Cache[claimant, *rate.Limiter]
	wrong          *lru.Cache[credential, *rate.Limiter]
	acceptedTokens *lru.Cache[credential, struct{}]
	nonces         *lru.Cache[string, struct{}]
	log            *zap.Logger
}

// NewMemory returns an empty Memory of bounded size.
func NewMemory(log *zap.Logger) *Memory {
	m := &Memory{log: log}
	// New fails only for a size of zero.
	m.guesses, _ = lru.New[claimant, *rate.Limiter](1 << 16)
	m.wrong, _ = lru.New[credential, *rate.Limiter](1 << 16)
	m.acceptedTokens, _ = lru.New[credential, struct{}](1 << 16)
	m.nonces, _ = lru.New[string, struct{}](1 << 18)
	return m
}

// try runs one attempt. A wrong secret costs its claimant one guess however often it is repeated, so a client with a stale
// secret slows only itself. With no guess left even the right secret is refused, or guessing would go on at full speed.
//
// A secret that was wrong is not checked again. Its digest must have the gate's salt, so that a new configuration checks it afresh.
func (m *Memory) try(c credential, succeeds func() bool) error {
	if repeats, isKnown := m.wrong.Peek(c); isKnown {
		return m.refuse(c, repeats)
	}
	if guesses, hasFailed := m.guesses.Peek(c.claimant); hasFailed && guesses.Tokens() < 1 {
		return ErrThrottled
	}
	if succeeds() {
		return nil
	}
	repeats, isNew := limiterFor(m.wrong, c, newFailureLimiter())
	if isNew {
		// Reserve can go into debt, so guesses that raced past the check above are paid for too.
		guesses, _ := limiterFor(m.guesses, c.claimant, newGuessLimiter(c.scheme))
		guesses.Reserve()
	}
	return m.refuse(c, repeats)
}

// limiterFor returns the limiter that a cache has for a key, after adding fresh if it has none.
func limiterFor[K comparable](cache *lru.Cache[K, *rate.Limiter], key K, fresh *rate.Limiter) (limiter *rate.Limiter, isNew bool) {
	if earlier, found, _ := cache.PeekOrAdd(key, fresh); found {
		return earlier, false
	}
	return fresh, true
}

func (m *Memory) refuse(c credential, repeats *rate.Limiter) error {
	if !repeats.Allow() {
		return ErrThrottled
	}
	m.log.Warn("a caller failed to authenticate", zap.String("from", c.address), zap.String("user", c.user))
	return ErrUnauthenticated
}
