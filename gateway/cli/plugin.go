package cli

import (
	"fmt"

	"wsrgate/gateway/config"
	"wsrgate/gateway/service"
)

// A Plugin is a custom adapter. It serves the services whose configuration says `custom: {adapter: Name}`.
type Plugin struct {
	Name string
	// Open makes the adapter of one service. A reload and `config check` call it too, and may close the adapter unused.
	Open service.Opener
}

// plugins are the custom adapters of this program.
type plugins []Plugin

func (ps plugins) check() error {
	seen := map[string]bool{}
	for _, p := range ps {
		switch {
		case p.Name == "" || p.Open == nil:
			return fmt.Errorf("the plugin %q needs both a Name and an Open function", p.Name)
		case seen[p.Name]:
			return fmt.Errorf("two plugins are named %q", p.Name)
		}
		seen[p.Name] = true
	}
	return nil
}

// load reads a configuration file, and gives its custom services their adapters.
func (ps plugins) load(file string) (*config.Config, error) {
	c, err := config.Load(file)
	if err != nil {
		return nil, err
	}
	for _, p := range ps {
		service.Plug(c, p.Name, p.Open)
	}
	return c, nil
}
