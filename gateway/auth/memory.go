package auth

import (
	"net"
	"net/http"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"go.uber.org/zap"
	"golang.org/x/time/rate"
)

// An address may fail as one user failureBurst times, and then once each failureInterval.
const (
	failureBurst    = 10
	failureInterval = 2 * time.Second
)

// Memory is what gates remember of earlier attempts. It outlives a change of configuration.
type Memory struct {
	failures *lru.Cache[claimant, *rate.Limiter]
	nonces   *lru.Cache[string, struct{}]
	log      *zap.Logger
}

type claimant struct{ address, user string }

// NewMemory returns an empty Memory of bounded size.
func NewMemory(log *zap.Logger) *Memory {
	failures, _ := lru.New[claimant, *rate.Limiter](1 << 16) // it fails only for a size of zero
	nonces, _ := lru.New[string, struct{}](1 << 18)
	return &Memory{failures: failures, nonces: nonces, log: log}
}

// try runs one attempt. Past the limit even right credentials are refused, or guessing would go on at full speed.
func (m *Memory) try(r *http.Request, user string, succeeds func() bool) error {
	address, _, _ := net.SplitHostPort(r.RemoteAddr)
	who := claimant{address, user}
	if limiter, failed := m.failures.Peek(who); failed && limiter.Tokens() < 1 {
		return ErrThrottled
	}
	if succeeds() {
		return nil
	}
	limiter := rate.NewLimiter(rate.Every(failureInterval), failureBurst)
	if earlier, found, _ := m.failures.PeekOrAdd(who, limiter); found {
		limiter = earlier
	}
	limiter.Reserve()
	// An unknown name is not logged: it may be a password in the wrong field.
	m.log.Warn("a caller failed to authenticate", zap.String("from", address), zap.String("user", user))
	return ErrUnauthenticated
}
