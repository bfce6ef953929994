package gateway_test

import (
	"net/http"
	"testing"
	"time"

	"wsrgate/gateway/internal/gatewaytest"
	"wsrgate/store"
)

// While the system clock is on probation, it and the store's time differ, as they do here from the start.
func TestATimeToLiveCountsFromTheStoresTime(t *testing.T) {
	ahead := store.Clock{System: func() time.Time { return time.Now().AddDate(0, 0, 30) }}
	g := gatewaytest.StartWith(t, gatewaytest.Options{Clock: ahead}, `queues: {in: {}}`)
	g.Expect(http.StatusCreated, "", "POST /api/v1/queues/in/messages", `{"text": "alive", "ttl": "1h"}`, "Content-Type", "application/json")
	g.Expect(http.StatusOK, "alive", "POST /api/v1/queues/in/receive", "{}", "Content-Type", "application/json")
}
