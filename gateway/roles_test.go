package gateway_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"wsrgate/gateway/internal/gatewaytest"
)

const roles = `
queues: {x: {}, other: {}}
services: {x: {queue: {name: other}}}
users:
  nobody:   {password: {env: PASSWORD}, queues: {other: [admin]}}
  sender:   {password: {env: PASSWORD}, queues: {x: [send]}}
  receiver: {password: {env: PASSWORD}, queues: {x: [receive]}}
  keeper:   {password: {env: PASSWORD}, queues: {"*": [admin]}}
  caller:   {password: {env: PASSWORD}, services: {x: [send]}}
  owner:    {password: {env: PASSWORD}, services: {x: [admin]}}
  monitor:  {password: {env: PASSWORD}, monitor: true}
  root:     {password: {env: PASSWORD}, admin: true}
`

const (
	users    = "nobody sender receiver keeper caller owner monitor root"
	everyone = "anonymous " + users
)

// rules has, for each set of roles, the routes that let in exactly those. The name in a path is x.
var rules = map[string][]string{
	everyone: {"GET /healthz", "GET /readyz", "POST /services/Acks/:name"},
	// These show or do only what the caller's rights allow.
	users: {
		"GET /api/v1/queues", "GET /api/v1/services", "GET /api/v1/openapi.json", "GET /services",
		"GET /services/Queues", "POST /services/Queues", "GET /console", "GET /console/", "GET /console/:name",
	},
	"sender keeper root": {
		"POST /services/HRMReceiver/:name", "POST /:root/services/HRMReceiver/:name",
		"GET /services/HRMReceiver/:name", "GET /:root/services/HRMReceiver/:name",
		"POST /api/v1/queues/:name/messages", "POST /api/v1/queues/:name/batch", "POST /api/v1/queues/:name/raw",
		"POST /api/v1/topics/:name/messages", "POST /api/v1/topics/:name/batch", "POST /api/v1/topics/:name/raw",
	},
	"receiver keeper root": {
		"GET /api/v1/queues/:name/messages", "GET /api/v1/queues/:name/message", "POST /api/v1/queues/:name/receive",
		"POST /api/v1/queues/:name/ack", "POST /api/v1/queues/:name/release", "POST /api/v1/queues/:name/extend",
	},
	"sender receiver keeper root": {"GET /api/v1/queues/:name"},
	"keeper root":                 {"POST /api/v1/queues/:name/pause", "POST /api/v1/queues/:name/resume", "POST /api/v1/queues/:name/purge"},
	"caller owner root":           {"POST /services/:name", "GET /services/:name"},
	"owner root":                  {"POST /api/v1/services/:name/stop", "POST /api/v1/services/:name/start"},
	"monitor root":                {"GET /metrics"},
	"root": {
		"GET /api/v1/backup", "GET /api/v1/dead", "POST /api/v1/dead/delete", "POST /api/v1/dead/redrive",
		"GET /api/v1/groups", "POST /api/v1/groups/skip", "GET /api/v1/transfers", "GET /api/v1/history",
		"GET /api/v1/routes", "GET /api/v1/search", "GET /api/v1/trend", "GET /debug/pprof/:name",
	},
}

func TestEveryRouteAgainstEveryRole(t *testing.T) {
	t.Setenv("PASSWORD", password)
	g := gatewaytest.Start(t, roles)
	allowed := map[string][]string{}
	for who, routes := range rules {
		for _, name := range routes {
			allowed[name] = strings.Fields(who)
		}
	}
	for _, r := range g.Server.Routes() {
		name := r.Method + " " + r.Path
		if allowed[name] == nil {
			t.Errorf("%s has no rule", name)
		}
		for role := range strings.FieldsSeq(everyone) {
			refusal, headers := http.StatusForbidden, []string{"Authorization", basic(role, password)}
			if role == "anonymous" {
				refusal, headers = http.StatusUnauthorized, nil
			}
			status, answer, err := g.Try(strings.NewReplacer(":name", "x", ":root", "root").Replace(name), "", headers...)
			wasRefused := status == http.StatusUnauthorized || status == http.StatusForbidden
			if may := slices.Contains(allowed[name], role); err != nil || may && wasRefused || !may && status != refusal {
				t.Errorf("%s as %s: %d %.200s %v", name, role, status, answer, err)
			}
		}
		delete(allowed, name)
	}
	for name := range allowed {
		t.Errorf("there is a rule for %s, and no such route", name)
	}
}
