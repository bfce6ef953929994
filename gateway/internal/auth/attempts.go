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

// A throttleKey identifies the callers that share one allowance of guesses. The user is empty for a bearer token,
// since a wrong token belongs to no user.
type throttleKey struct {
	address, user string
	scheme        scheme
}

func throttleKeyOf(r *http.Request, user string, s scheme) throttleKey {
	address, _, _ := net.SplitHostPort(r.RemoteAddr)
	return throttleKey{address, user, s}
}

// A credential is a secret that a caller has presented. Only its digest is kept.
type credential struct {
	throttleKey
	digest [sha256.Size]byte
}

// newFailureLimiter allows ten failures, and then one every two seconds.
func newFailureLimiter() *rate.Limiter { return rate.NewLimiter(rate.Every(2*time.Second), 10) }

// newGuessLimiter limits how many different wrong secrets may be tried under one throttleKey. All the token users at
// an address share a key, so their limit is much larger.
func newGuessLimiter(s scheme) *rate.Limiter {
	if s == bearerToken {
		return rate.NewLimiter(10, 1000)
	}
	return newFailureLimiter()
}

// Attempts records earlier attempts to authenticate. It outlives a Gate, so that a change of configuration resets no
// limit. Each kind of entry has its own cache, so that a flood of wrong secrets evicts no other kind.
type Attempts struct {
	guesses        *lru.Cache[throttleKey, *rate.Limiter]
	wrong          *lru.Cache[credential, *rate.Limiter]
	acceptedTokens *lru.Cache[credential, struct{}]
	nonces         *lru.Cache[string, struct{}]
	log            *zap.Logger
}

// NewAttempts returns an empty record of bounded size.
func NewAttempts(log *zap.Logger) *Attempts {
	a := &Attempts{log: log}
	// New fails only for a size of zero.
	a.guesses, _ = lru.New[throttleKey, *rate.Limiter](1 << 16)
	a.wrong, _ = lru.New[credential, *rate.Limiter](1 << 16)
	a.acceptedTokens, _ = lru.New[credential, struct{}](1 << 16)
	a.nonces, _ = lru.New[string, struct{}](1 << 18)
	return a
}

// try runs one attempt. A wrong secret costs one guess however often it is repeated, so a client with a stale secret
// slows only itself. With no guess left even the right secret is refused, or guessing would go on at full speed.
//
// A secret that was wrong is not checked again. Its digest must have the gate's salt, so that a new configuration checks it afresh.
func (a *Attempts) try(c credential, succeeds func() bool) error {
	if repeats, isKnown := a.wrong.Peek(c); isKnown {
		return a.refuse(c, repeats)
	}
	if guesses, hasFailed := a.guesses.Peek(c.throttleKey); hasFailed && guesses.Tokens() < 1 {
		return ErrThrottled
	}
	if succeeds() {
		return nil
	}
	repeats, isNew := limiterFor(a.wrong, c, newFailureLimiter())
	if isNew {
		// Reserve can go into debt, so guesses that raced past the check above are paid for too.
		guesses, _ := limiterFor(a.guesses, c.throttleKey, newGuessLimiter(c.scheme))
		guesses.Reserve()
	}
	return a.refuse(c, repeats)
}

// limiterFor returns the limiter that a cache has for a key, after adding fresh if it has none.
func limiterFor[K comparable](cache *lru.Cache[K, *rate.Limiter], key K, fresh *rate.Limiter) (limiter *rate.Limiter, isNew bool) {
	if earlier, found, _ := cache.PeekOrAdd(key, fresh); found {
		return earlier, false
	}
	return fresh, true
}

func (a *Attempts) refuse(c credential, repeats *rate.Limiter) error {
	if !repeats.Allow() {
		return ErrThrottled
	}
	a.log.Warn("a caller failed to authenticate", zap.String("from", c.address), zap.String("user", c.user))
	return ErrUnauthenticated
}
