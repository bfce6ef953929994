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
	// places has where each queue is defined.
	places map[string]place
}

func (c *checker) failf(p place, format string, args ...any) {
	c.mistakes = append(c.mistakes, &lineError{c.line(p), fmt.Errorf("%s: %s", strings.Join(p, "."), fmt.Sprintf(format, args...))})
}

// entries yields a map's entries in order, giving a value to each that was written with none.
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
	c.checkName(place{"name"}, c.Name)
	c.checkName(place{"dead_queue"}, c.DeadQueue)
	c.Listen = cmp.Or(c.Listen, "127.0.0.1:8080")
	if _, _, err := net.SplitHostPort(c.Listen); err != nil {
		c.failf(place{"listen"}, "%q is not an address such as 127.0.0.1:8080", c.Listen)
	}
	if c.Data = cmp.Or(c.Data, "wsrgate-data"); !strings.Contains(c.Data, "://") {
		c.Data = c.path(c.Data)
	}
	if c.PublicURL = strings.TrimRight(c.PublicURL, "/"); c.PublicURL != "" {
		c.checkURL(place{"public_url"}, c.PublicURL)
	}
	for _, allowed := range c.Callbacks.Allow {
		c.checkURL(place{"callbacks", "allow", allowed}, allowed)
	}
	c.checkClientTLS(place{"callbacks", "tls"}, &c.Callbacks.TLS)
	if c.TLS != nil {
		c.checkServerTLS(place{"tls"}, c.TLS)
	}
	if c.History.Retention == nil {
		c.History.Retention = new(Duration(defaultRetention))
	}
	c.gatherQueues()
	for name, s := range entries(c.Services) {
		c.checkService(place{"services", name}, name, s)
	}
	for name, q := range entries(c.Queues) {
		c.checkQueue(c.places[name], name, q)
	}
	for name, u := range entries(c.Users) {
		c.checkUser(place{"users", name}, name, u)
	}
}

var validName = regexp.MustCompile(`^[\pL\pN_][\pL\pM\pN_.@-]{0,127}$`)

func (c *checker) checkName(p place, name string) {
	if !validName.MatchString(name) {
		c.failf(p, "%q is not a valid name: use up to 128 letters, digits and _ . @ -", name)
	}
}

func (c *checker) checkURL(p place, address string) {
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
func (c *checker) oneOf(p place, value *string, choices ...string) {
	if *value = cmp.Or(*value, choices[0]); !slices.Contains(choices, *value) {
		c.failf(p, "%q is not one of %s", *value, strings.Join(choices, ", "))
	}
}

// positive checks a count, and gives it a default.
func (c *checker) positive(p place, n *int, byDefault, limit int) {
	if *n = cmp.Or(*n, byDefault); *n < 1 || *n > limit {
		c.failf(p, "%d is outside 1 to %d", *n, limit)
	}
}

func (c *checker) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(c.dir, name)
}

func (c *checker) readSecret(p place, s *Secret) {
	switch {
	case s.env != "":
		if s.value = os.Getenv(s.env); s.value == "" {
			c.failf(p, "the environment variable %s is not set", s.env)
		}
	case s.file != "":
		data, err := os.ReadFile(c.path(s.file))
		if err == nil {
			data, err = soap.ToUTF8(data, "utf-8")
		}
		if s.value = strings.TrimRight(string(data), "\r\n"); err != nil {
			c.failf(p, "%v", err)
		} else if s.value == "" {
			c.failf(p, "the file %s is empty", s.file)
		}
	}
}

func (c *checker) checkRemote(p place, r *Remote) {
	c.checkURL(p.at("url"), r.URL)
	c.checkCredentials(p, r)
}

func (c *checker) checkCredentials(p place, r *Remote) {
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
func (c *checker) checkDestination(p place, name string) {
	switch {
	case name == c.DeadQueue:
		c.failf(p, "%q is the dead queue, which takes no sends", name)
	case c.Queues[name] == nil && c.Topics[name] == nil:
		c.failf(p, "there is no queue or topic %q", name)
	}
}
