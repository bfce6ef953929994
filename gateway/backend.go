package gateway

import (
	"errors"
	"strings"

	"go.uber.org/zap"

	"wsrgate/store/engine"
	"wsrgate/store/engine/pebble"
	"wsrgate/store/engine/postgres"
)

// OpenBackend opens the engine that the setting "data" names. No error quotes a URL, which may hold a password.
func OpenBackend(data string, log *zap.Logger) (backend engine.Backend, err error) {
	switch {
	case postgres.IsURL(data):
		backend, err = postgres.Open(data, log)
	case strings.Contains(data, "://"):
		err = errors.New("data is a URL, but does not start with postgres:// or postgresql://")
	default:
		backend, err = pebble.Open(data, pebble.Options{Log: log})
	}
	if err != nil {
		return nil, err
	}
	return backend, nil
}
