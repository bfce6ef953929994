package gateway

import (
	"errors"
	"os"
	"strings"

	"go.uber.org/zap"

	"wsrgate/gateway/internal/budget"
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
		backend, err = pebble.Open(data, pebble.Options{Log: log, Memory: budget.Limit() / 10})
	}
	if err != nil {
		return nil, err
	}
	return backend, nil
}

// bufferFolder returns where large bodies wait for the network. The store's folder is on a real disk, which
// the system's temporary folder may not be. With a database there is none, and "" stands for the latter.
func bufferFolder(data string) string {
	if info, err := os.Stat(data); err == nil && info.IsDir() {
		return data
	}
	return ""
}
