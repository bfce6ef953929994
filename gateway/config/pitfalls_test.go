package config_test

import (
	"strings"
	"testing"

	"wsrgate/gateway/config"
)

func TestASpaceThatIsNoneIsNamed(t *testing.T) {
	for text, want := range map[string]string{
		"name:\u00A0GW1\nlisten: 127.0.0.1:8080\n": "line 1 has the character U+00A0",
		"queues:\n\u3000inbox: {}\n":               "line 2 has the character U+3000",
		"queues:\n\tinbox: {}\n":                   "line 2 has the character U+0009",
	} {
		if _, err := config.Parse("wsrgate.yaml", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}
