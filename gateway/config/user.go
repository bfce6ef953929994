package config

import (
	"slices"

	"golang.org/x/crypto/bcrypt"
)

// A User may do what its rights say, and nothing else.
type User struct {
	Password     Secret `yaml:"password"`
	PasswordHash string `yaml:"password_hash"` // bcrypt
	// Admin has every right.
	Admin    bool   `yaml:"admin"`
	Queues   Rights `yaml:"queues"`
	Topics   Rights `yaml:"topics"`
	Services Rights `yaml:"services"`
}

// Rights has the rights on each name, or with "*" on every name.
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

func (c *checker) checkUser(p place, name string, u *User) {
	c.checkName(p, name)
	if (u.Password == Secret{}) == (u.PasswordHash == "") {
		c.failf(p, "a user needs either password or password_hash")
	}
	c.readSecret(p.at("password"), &u.Password)
	if _, err := bcrypt.Cost([]byte(u.PasswordHash)); err != nil && u.PasswordHash != "" {
		c.failf(p.at("password_hash"), "this is not a bcrypt hash")
	}
	c.checkRights(p.at("queues"), u.Queues, func(name string) bool { return c.Queues[name] != nil })
	c.checkRights(p.at("topics"), u.Topics, func(name string) bool { return c.Topics[name] != nil })
	c.checkRights(p.at("services"), u.Services, func(name string) bool { return c.Services[name] != nil })
}

func (c *checker) checkRights(p place, rights Rights, exists func(name string) bool) {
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
