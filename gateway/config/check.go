package config

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/goccy/go-yaml/ast"

	"wsrgate/soap"
)

// A checker fills in a Config's defaults, and collects its mistakes.
type checker struct {
	*Config
	root     ast.Node
	dir      string
	mistakes []*lineError
	// queuePaths says where in the file each queue is defined.
	queuePaths map[string]keyPath
}

func (c *checker) failf(p keyPath, format string, args ...any) {
	c.mistakes = append(c.mistakes, &lineError{c.line(p), fmt.Errorf("%s: %s", strings.Join(p, "."), fmt.Sprintf(format, args...))})
}

// entries yields a map's entries in the order of their keys. An entry that was written with no value, such as
// "orders:", first gets an empty one.
func entries[T any](m map[string]*T) iter.Seq2[string, *T] {
	return func(yield func(string, *T) bool) {
		for _, name := range slices.Sorted(maps.Keys(m)) {
			if m[name] == nil {
				m[name] = new(T)
			}
			if !yield(name, m[name]) {
				return
			}
		}
	}
}

func (c *checker) check() {
	c.Name, c.DeadQueue = cmp.Or(c.Name, "GW1"), cmp.Or(c.DeadQueue, "dead")
	c.checkName(keyPath{"name"}, c.Name)
	c.checkName(keyPath{"dead_queue"}, c.DeadQueue)
	c.Listen = cmp.Or(c.Listen, "127.0.0.1:8080")
	if _, _, err := net.SplitHostPort(c.Listen); err != nil {
		c.failf(keyPath{"listen"}, "%q is not an address such as 127.0.0.1:8080", c.Listen)
	}
	c.Data = cmp.Or(c.Data, "wsrgate-data")
	if !strings.Contains(c.Data, "://") {
		c.Data = c.path(c.Data)
	}
	c.PublicURL = strings.TrimRight(c.PublicURL, "/")
	if c.PublicURL != "" {
		c.checkURL(keyPath{"public_url"}, c.PublicURL)
	}
	for _, allowed := range c.Callbacks.Allow {
		c.checkURL(keyPath{"callbacks", "allow", allowed}, allowed)
	}
	c.checkClientTLS(keyPath{"callbacks", "tls"}, &c.Callbacks.TLS)
	if c.TLS != nil {
		c.checkServerTLS(keyPath{"tls"}, c.TLS)
	}
	if c.History.Retention == nil {
		c.History.Retention = new(Duration(defaultRetention))
	}
	c.gatherQueues()
	for name, s := range entries(c.Services) {
		c.checkService(keyPath{"services", name}, name, s)
	}
	for name, q := range entries(c.Queues) {
		c.checkQueue(c.queuePaths[name], name, q)
	}
	for name, u := range entries(c.Users) {
		c.checkUser(keyPath{"users", name}, name, u)
	}
}

var validName = regexp.MustCompile(`^[\pL\pN_][\pL\pM\pN_.@-]{0,127}$`)

func (c *checker) checkName(p keyPath, name string) {
	if !validName.MatchString(name) {
		c.failf(p, "%q is not a valid name: use up to 128 letters, digits and _ . @ -", name)
	}
}

func (c *checker) checkURL(p keyPath, address string) {
	switch u, err := url.Parse(address); {
	case address == "":
		c.failf(p, "an http or https URL is needed")
	case err == nil && u.User != nil || err != nil && strings.Contains(address, "@"):
		c.failf(p[:len(p)-1], "credentials do not belong in a URL: use username and password")
	case err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https":
		c.failf(p, "%q is not an http or https URL", address)
	}
}

// oneOf checks a choice, whose default is the first.
func (c *checker) oneOf(p keyPath, value *string, choices ...string) {
	*value = cmp.Or(*value, choices[0])
	if !slices.Contains(choices, *value) {
		c.failf(p, "%q is not one of %s", *value, strings.Join(choices, ", "))
	}
}

// positive checks a count, and gives it a default.
func (c *checker) positive(p keyPath, n *int, byDefault, limit int) {
	*n = cmp.Or(*n, byDefault)
	if *n < 1 || *n > limit {
		c.failf(p, "%d is outside 1 to %d", *n, limit)
	}
}

func (c *checker) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(c.dir, name)
}

func (c *checker) readSecret(p keyPath, s *Secret) {
	switch {
	case s.env != "":
		s.value = os.Getenv(s.env)
		if s.value == "" {
			c.failf(p, "the environment variable %s is not set", s.env)
		}
	case s.file != "":
		data, err := os.ReadFile(c.path(s.file))
		if err == nil {
			data, err = soap.ToUTF8(data, "utf-8")
		}
		s.value = strings.TrimRight(string(data), "\r\n")
		if err != nil {
			c.failf(p, "%v", err)
		} else if s.value == "" {
			c.failf(p, "the file %s is empty", s.file)
		}
	}
}

func (c *checker) checkRemote(p keyPath, r *Remote) {
	c.checkURL(p.at("url"), r.URL)
	c.checkCredentials(p, r)
}

func (c *checker) checkCredentials(p keyPath, r *Remote) {
	if (r.Username == "") != (r.Password == Secret{}) {
		c.failf(p.at("username"), "username and password go together")
	}
	if r.Username != "" && r.Token != (Secret{}) {
		c.failf(p.at("token"), "give a token or a username, not both")
	}
	c.readSecret(p.at("password"), &r.Password)
	c.readSecret(p.at("token"), &r.Token)
	c.checkClientTLS(p.at("tls"), &r.TLS)
}

// checkDestination checks the name of a queue or a topic that we put messages in.
func (c *checker) checkDestination(p keyPath, name string) {
	switch {
	case name == c.DeadQueue:
		c.failf(p, "%q is the dead queue, which takes no sends", name)
	case c.Queues[name] == nil && c.Topics[name] == nil:
		c.failf(p, "there is no queue or topic %q", name)
	}
}
