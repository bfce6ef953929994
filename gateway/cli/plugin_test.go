package cli

import (
	"errors"
	"strings"
	"testing"

	"wsrgate/gateway/service"
)

func TestAMistakeInThePluginsIsNamed(t *testing.T) {
	open := func(map[string]string) (service.Adapter, error) { return nil, errors.ErrUnsupported }
	for want, list := range map[string]plugins{
		`the plugin "a" needs`:      {{Name: "a"}},
		`the plugin "" needs`:       {{Open: open}},
		`two plugins are named "a"`: {{"a", open}, {"b", open}, {"a", open}},
	} {
		if err := list.check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
