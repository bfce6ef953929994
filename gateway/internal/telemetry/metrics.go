// Package telemetry reports the gateway's state to Prometheus. Figures about
// queues and services are read when they are scraped, and cost intake nothing.
package telemetry

import (
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"wsrgate/store/engine"
)

// Metrics are those that add up over the life of the process.
type Metrics struct {
	requests *prometheus.CounterVec
	commits  prometheus.Histogram
	disk     disk
}

// A disk is a backend that can tell its free space.
type disk interface {
	FreeBytes() (uint64, bool)
}

// New returns the metrics, and the backend to use in place of b so that its commits are timed.
func New(b engine.Backend) (*Metrics, engine.Backend) {
	m := &Metrics{
		requests: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "wsrgate_http_requests_total", Help: "Requests answered.",
		}, []string{"method", "route", "status"}),
		commits: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "wsrgate_commit_seconds", Help: "Time to run a batch of transactions and make it durable.",
			Buckets: prometheus.ExponentialBuckets(0.00025, 2, 16),
		}),
	}
	m.disk, _ = b.(disk)
	return m, timed{b, m.commits}
}

type timed struct {
	engine.Backend
	commits prometheus.Histogram
}

func (t timed) Commit(run func(engine.Getter) *engine.Writes) error {
	start, wrote := time.Now(), false
	err := t.Backend.Commit(func(get engine.Getter) *engine.Writes {
		writes := run(get)
		wrote = len(writes.Keys) > 0
		return writes
	})
	if wrote {
		t.commits.Observe(time.Since(start).Seconds())
	}
	return err
}

// CountRequest counts an answer. Route is a pattern, so that no caller can make new labels.
func (m *Metrics) CountRequest(method, route string, status int) {
	m.requests.WithLabelValues(method, route, strconv.Itoa(status)).Inc()
}

// handler serves the metrics, with the state of one configuration.
func (m *Metrics) handler(s State) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(m.requests, m.commits, collector{s, m.disk},
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}
