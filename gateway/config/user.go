package config

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/crypto/bcrypt"
)

// A User may do what its rights say, and nothing else.
type User struct {
	Password     Secret `yaml:"password"`
	PasswordHash string `yaml:"password_hash"` // bcrypt
	Token        Secret `yaml:"token"`
	TokenSHA256  string `yaml:"token_sha256"`
	// Certificate is the subject, or just the common name, of the user's client certificate.
	Certificate string `yaml:"certificate"`

	// Monitor may read the metrics.
	Monitor bool `yaml:"monitor"`
	// Admin has every right.
	Admin    bool   `yaml:"admin"`
	Queues   Rights `yaml:"queues"`
	Topics   Rights `yaml:"topics"`
	Services Rights `yaml:"services"`
}

// Rights maps the name of a queue, a topic or a service to the user's rights on it. The name "*" stands for every
// name.
type Rights map[string][]Right

// A Right is something that a user may do.
type Right string

// The rights. Admin includes the other two.
const (
	Send    Right = "send"
	Receive Right = "receive"
	Admin   Right = "admin"
)

// Allow reports whether the rights include one on a name.
func (r Rights) Allow(right Right, name string) bool {
	includes := func(have Right) bool { return have == right || have == Admin }
	return slices.ContainsFunc(r[name], includes) || slices.ContainsFunc(r["*"], includes)
}

var hexDigest = regexp.MustCompile(`^[0-9a-f]{64}$`)

func (c *checker) checkUser(p keyPath, name string, u *User) {
	c.checkName(p, name)
	hasPassword, hasToken := u.Password != Secret{}, u.Token != Secret{}
	switch {
	case hasPassword && u.PasswordHash != "" || hasToken && u.TokenSHA256 != "":
		c.failf(p, "give a password or a token either as a secret or as a hash, not both ways")
	case !hasPassword && !hasToken && u.PasswordHash+u.TokenSHA256+u.Certificate == "":
		c.failf(p, "a user needs one of password, password_hash, token, token_sha256 and certificate")
	case u.Certificate != "" && (c.TLS == nil || c.TLS.ClientCA == ""):
		c.failf(p.at("certificate"), "it needs tls.client_ca")
	}
	c.readSecret(p.at("token"), &u.Token)
	if u.Token.Value() != "" {
		u.TokenSHA256 = fmt.Sprintf("%x", sha256.Sum256([]byte(u.Token.Value())))
	}
	u.TokenSHA256 = strings.ToLower(u.TokenSHA256)
	if u.TokenSHA256 != "" && !hexDigest.MatchString(u.TokenSHA256) {
		c.failf(p.at("token_sha256"), "this is not 64 hexadecimal digits")
	}
	for other, o := range c.Users {
		if other < name && (u.TokenSHA256 != "" && o.TokenSHA256 == u.TokenSHA256 || u.Certificate != "" && o.Certificate == u.Certificate) {
			c.failf(p, "the user %q has the same token or certificate", other)
		}
	}
	c.readSecret(p.at("password"), &u.Password)
	if _, err := bcrypt.Cost([]byte(u.PasswordHash)); err != nil && u.PasswordHash != "" {
		c.failf(p.at("password_hash"), "this is not a bcrypt hash")
	}
	c.checkRights(p.at("queues"), u.Queues, func(name string) bool { return c.Queues[name] != nil })
	c.checkRights(p.at("topics"), u.Topics, func(name string) bool { return c.Topics[name] != nil })
	c.checkRights(p.at("services"), u.Services, func(name string) bool { return c.Services[name] != nil })
}

func (c *checker) checkRights(p keyPath, rights Rights, exists func(name string) bool) {
	for name, list := range rights {
		if name != "*" && !exists(name) {
			c.failf(p.at(name), "there is nothing of this name among the %s", p[len(p)-1])
		}
		for _, right := range list {
			if right != Send && right != Receive && right != Admin {
				c.failf(p.at(name), "%q is not one of send, receive, admin", right)
			}
		}
	}
}
