package auth

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"

	"go.uber.org/zap"

	"wsrgate/conformance/rig"
	"wsrgate/gateway/config"
	"wsrgate/soap"
)

// A caller asks a gate directly, always from one address.
type caller struct {
	*testing.T
	gate *Gate
}

// withCaller runs a test under a clock that stands still, so that no allowance refills.
func withCaller(t *testing.T, test func(*caller)) {
	t.Setenv("PASSWORD", "right")
	synctest.Test(t, func(t *testing.T) {
		c := &caller{T: t}
		c.configure(NewAttempts(zap.NewNop()), "second")
		test(c)
	})
}

func (c *caller) configure(attempts *Attempts, secondToken string) {
	yaml := fmt.Appendf(nil, "users: {u: {password: {env: PASSWORD}}, a: {token_sha256: %x}, b: {token_sha256: %x}}",
		sha256.Sum256([]byte("first")), sha256.Sum256([]byte(secondToken)))
	c.gate = NewGate(rig.Must(config.Parse("wsrgate.yaml", yaml))(c), attempts)
}

func request() *http.Request { return httptest.NewRequest(http.MethodPost, "/", nil) }

func (c *caller) token(token string) error {
	r := request()
	r.Header.Set("Authorization", "Bearer "+token)
	_, err := c.gate.Authenticate(r)
	return err
}

func (c *caller) password(user, password string) error {
	r := request()
	r.SetBasicAuth(user, password)
	_, err := c.gate.Authenticate(r)
	return err
}

func (c *caller) usernameToken(content string) error {
	header := `<Security xmlns="` + wsse + `"><UsernameToken><Username>u</Username>` + content + `</UsernameToken></Security>`
	_, err := c.gate.AuthenticateEnvelope(request(), rig.Must(soap.Parse(soap.Build(soap.V11, []byte(header), nil)))(c))
	return err
}

func (c *caller) want(want, got error) {
	c.Helper()
	if !errors.Is(got, want) {
		c.Fatalf("got %v, want %v", got, want)
	}
}

// refusal is the answer to a failure that follows so many others under a limit of ten.
func refusal(earlier int) error {
	if earlier < 10 {
		return ErrUnauthenticated
	}
	return ErrThrottled
}

func TestStaleTokensSlowOnlyThemselves(t *testing.T) {
	withCaller(t, func(c *caller) {
		for round := range 50 {
			for i := range 60 {
				c.want(refusal(round), c.token(fmt.Sprint("stale", i)))
			}
		}
		c.want(nil, c.token("first"))
		c.configure(c.gate.attempts, "stale0")
		c.want(nil, c.token("stale0"))
	})
}

func TestGuessingTokensIsBounded(t *testing.T) {
	withCaller(t, func(c *caller) {
		c.want(nil, c.token("first"))
		for i := range 1000 {
			c.want(ErrUnauthenticated, c.token(fmt.Sprint(i)))
		}
		c.configure(c.gate.attempts, "second")
		c.want(ErrThrottled, c.token("another"))
		c.want(ErrThrottled, c.token("second"))
		c.want(nil, c.token("first"))
		c.want(nil, c.password("u", "right"))

		elsewhere := request()
		elsewhere.RemoteAddr = "127.0.0.2:1"
		elsewhere.Header.Set("Authorization", "Bearer second")
		rig.Must(c.gate.Authenticate(elsewhere))(c)
	})
}

func TestARevokedTokenIsRefused(t *testing.T) {
	withCaller(t, func(c *caller) {
		c.want(nil, c.token("second"))
		c.configure(c.gate.attempts, "replacement")
		c.want(ErrUnauthenticated, c.token("second"))
	})
}

func TestStalePasswordsAndUnknownNamesDoNotLockAUserOut(t *testing.T) {
	withCaller(t, func(c *caller) {
		for i := range 50 {
			c.want(refusal(i), c.password("u", "stale"))
			c.want(refusal(i), c.usernameToken("<Password>older</Password>"))
			c.want(refusal(i), c.usernameToken(fmt.Sprintf(`<Password Type="#PasswordDigest">%d</Password>`, i)))
			c.want(refusal(i), c.password(fmt.Sprint("nobody", i), "right"))
		}
		c.want(nil, c.password("u", "right"))
		c.want(nil, c.usernameToken("<Password>right</Password>"))
	})
}

func TestGuessingPasswordsIsBoundedEvenAfterASuccess(t *testing.T) {
	withCaller(t, func(c *caller) {
		c.want(nil, c.password("u", "right"))
		for i := range 20 {
			c.want(refusal(i), c.password("u", fmt.Sprint(i)))
		}
		c.want(ErrThrottled, c.password("u", "right"))
		c.want(ErrThrottled, c.usernameToken("<Password>right</Password>"))
	})
}
