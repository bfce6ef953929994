package auth

import (
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"net/http"
	"slices"
	"strings"
	"time"

	"wsrgate/soap"
	"wsrgate/soap/wss"
)

const (
	wsse = wss.Namespace
	wsu  = wss.UtilityNamespace

	// digestAge is how far a digest's Created may be from our clock.
	digestAge = 5 * time.Minute
)

// AuthenticateEnvelope returns the caller, by the WS-Security UsernameToken that is addressed to us.
func (g *Gate) AuthenticateEnvelope(r *http.Request, env *soap.Envelope) (*User, error) {
	token := wss.UsernameToken(env)
	password := token.Child(wsse, "Password")
	if password == nil {
		return nil, ErrUnauthenticated
	}
	a := g.accounts[token.Child(wsse, "Username").Token()]
	if strings.HasSuffix(password.Attr("Type"), "#PasswordDigest") {
		return g.attempt(r, a, passwordDigest, string(token.XML()), func() bool { return g.hasDigest(a, token) })
	}
	return g.authenticatePassword(r, a, password.Text())
}

// hasDigest checks a PasswordDigest, whose Created must be recent and which must not have been used before
// (UsernameToken Profile 1.1, section 3.1). It needs the password itself, so a user who has only a password_hash
// cannot use one.
func (g *Gate) hasDigest(a *account, token *soap.Element) bool {
	password, created := a.rights.Password.Value(), token.Child(wsu, "Created").Token()
	nonce, err := base64.StdEncoding.DecodeString(token.Child(wsse, "Nonce").Token())
	at, ok := soap.ParseDateTime(created)
	if password == "" || err != nil || len(nonce) == 0 || !ok || time.Since(at).Abs() > digestAge {
		return false
	}
	sum := sha1.Sum(slices.Concat(nonce, []byte(created+password))) // the profile fixes the algorithm
	digest := base64.StdEncoding.EncodeToString(sum[:])
	if !hmac.Equal([]byte(digest), []byte(token.Child(wsse, "Password").Token())) {
		return false
	}
	replayed, _ := g.attempts.nonces.ContainsOrAdd(digest, struct{}{})
	return !replayed
}
