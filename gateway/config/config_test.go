package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestMistakesHaveTheirLine(t *testing.T) {
	for text, want := range map[string]string{
		"queues:\n  a:\n    capcity: 1":                                                                   `f:3: unknown field "capcity"`,
		"queues:\n  a: {}\n  a: {}":                                                                       `f:3: mapping key "a" already defined`,
		"queues:\n  a:\n    dispatch:\n      service: s":                                                  `f:4: queues.a.dispatch.service: there is no service "s"`,
		"queues:\n  a:\n    dispatch: {reply_to: dead}":                                                   `f:3: queues.a.dispatch.reply_to: "dead" is the dead queue`,
		"queues:\n  a:\n    retry:\n      first: 5":                                                       `f:4: "5" is not a duration`,
		"queues:\n  a:\n    retry: {first: 2s, max: 1s}":                                                  "f:3: queues.a.retry: first is longer than max",
		"queues:\n  a/b: {}":                                                                              `f:2: queues.a/b: "a/b" is not a valid name`,
		"queues:\n  dead: {capacity: 5}":                                                                  "f:2: queues.dead: the dead queue can have no capacity",
		"queues:\n  a:\n    transfer:\n      url: peer:80":                                                `f:4: queues.a.transfer.url: "peer:80" is not an http`,
		"queues:\n  a:\n    transfer: {url: 'http://p', protocol: x}":                                     `f:3: protocol "x" is not ws-reliability, ws-rm or`,
		"queues:\n  a:\n    transfer: {url: 'http://p', action: 'urn:x'}":                                 `f:3: queues.a.transfer.action: it is for the protocols`,
		"queues:\n  a:\n    transfer: {url: 'http://p', protocol: ws-rm,\n      reply_pattern: response}": `f:4: queues.a.transfer.reply_pattern: ws-rm has no`,
		"queues:\n  a:\n    transfer: {url: 'http://p', qos: x}":                                          `f:3: queues.a.transfer.qos: "x" is not one of exactly_once, in_order`,
		"topics:\n  t:\n    subscriptions:\n      s: {selector: 'a == 1'}":                                "f:4: ",
		"services:\n  s: {}":                                                                              "f:2: services.s: a service needs exactly one of",
		"services:\n  s:\n    queue: {name: q}":                                                           `f:3: services.s.queue.name: there is no queue or topic "q"`,
		"users:\n  u:\n    password: {env: WSRGATE_NOT_SET}":                                              "f:3: users.u.password: the environment variable WSRGATE_NOT_SET is not set",
		"users:\n  u:\n    queues:\n      q: [send]":                                                      "f:4: users.u.queues.q: there is nothing of this name",
		"callbacks:\n  allow:\n    - http://a/\n    - nonsense":                                           "f:4: callbacks.allow",
		"name: A\n---\nname: B":                                                                           "f:3: a second YAML document",
	} {
		if _, err := Parse("f", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestErrorsRepeatNoSecret(t *testing.T) {
	for _, text := range []string{
		"users: {u: {password: hunter2}}", "users: {u: {password_hash: hunter2}}",
		"services: {s: {soap: {url: 'http://u:hunter2@host/'}}}", "services: {s: {soap: {url: 'http://u:hunter2@ho st/'}}}",
	} {
		if _, err := Parse("f", []byte(text)); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func TestDefaultsAndImpliedQueues(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "secret"), []byte("\uFEFFpass word\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	c, err := Parse(filepath.Join(dir, "f"), []byte(`
name: HQ
queues:
  bare:
services:
  archive: {queue: {url: "http://peer.example/", qos: in_order, soap: 1.2, username: u, password: {file: secret}}}`))
	if err != nil {
		t.Fatal(err)
	}
	implied := c.Queues["CSC_HQarchive"].Transfer
	if len(c.Queues) != 4 || c.Queues["dead"] == nil || c.Queues["CSCHQACPT_RCVQ"].Dispatch == nil || c.Queues["bare"].Dispatch != nil ||
		implied.Password.Value() != "pass word" || implied.SOAP.Value.String() != "1.2" || c.Data != filepath.Join(dir, "wsrgate-data") {
		t.Errorf("got %+v with %+v", c, implied)
	}
	var total time.Duration
	for failures := 1; failures < *c.Queues["bare"].MaxDeliveries; failures++ {
		total += c.Queues["bare"].Retry.Backoff().After(failures)
	}
	if total < 45*time.Minute || total > 65*time.Minute {
		t.Errorf("the default deliveries take %v, not about an hour", total)
	}
}
