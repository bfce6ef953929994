package gateway

import (
	"errors"
	"strings"

	"go.uber.org/zap"

	"wsrgate/store/engine"
	"wsrgate/store/engine/pebble"
)

// OpenBackend opens the engine that the setting "data" names.
func OpenBackend(data string, log *zap.Logger) (engine.Backend, error) {
	if strings.Contains(data, "://") {
		return nil, errors.New("data is a URL, and only a folder is supported")
	}
	backend, err := pebble.Open(data, pebble.Options{Log: log})
	if err != nil {
		return nil, err
	}
	return backend, nil
}
