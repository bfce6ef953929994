package telemetry

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"wsrgate/gateway/internal/certs"
	"wsrgate/gateway/internal/dispatch"
	"wsrgate/store"
	"wsrgate/store/reliable"
)

// maxGaps bounds the groups that one scrape reads.
const maxGaps = 10_000

// State is where the figures of the moment come from.
type State struct {
	Store        *store.Store
	Groups       *reliable.Store
	Dispatcher   *dispatch.Dispatcher
	Certificates []*certs.Source
}

type collector struct {
	State
	disk disk
}

// Describe describes nothing, which has the registry take the figures as they come.
func (collector) Describe(chan<- *prometheus.Desc) {}

// A sink takes figures. Labels are names and values in turn.
type sink chan<- prometheus.Metric

func (s sink) put(kind prometheus.ValueType, name, help string, value float64, labels ...string) {
	var names, values []string
	for i := 0; i < len(labels); i += 2 {
		names, values = append(names, labels[i]), append(values, labels[i+1])
	}
	s <- prometheus.MustNewConstMetric(prometheus.NewDesc("wsrgate_"+name, help, names, nil), kind, value, values...)
}

func (s sink) gauge(name, help string, value float64, labels ...string) {
	s.put(prometheus.GaugeValue, name, help, value, labels...)
}

func (s sink) counter(name, help string, value uint64, labels ...string) {
	s.put(prometheus.CounterValue, name, help, float64(value), labels...)
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

func (c collector) Collect(out chan<- prometheus.Metric) {
	s := sink(out)
	readable := c.collectQueues(s) == nil && c.collectGaps(s) == nil
	s.gauge("ready", "Whether the store can be read and takes messages, and the clock is trusted.", oneIf(readable && c.Store.Health() == nil && c.Store.ClockHealth() == nil))
	for _, service := range c.Dispatcher.Services() {
		for _, state := range dispatch.States {
			s.gauge("service_state", "1 for the state that a service is in.", oneIf(service.State == state), "service", service.Name, "state", string(state))
		}
		s.gauge("service_active_calls", "Calls under way.", float64(service.Active), "service", service.Name)
		s.counter("service_answers_total", "Calls that a service answered, with a fault or not.", service.Answers, "service", service.Name)
		s.counter("service_failures_total", "Calls that were rolled back.", service.Failures, "service", service.Name)
	}
	if c.disk != nil {
		if free, ok := c.disk.FreeBytes(); ok {
			s.gauge("disk_free_bytes", "Space left on the store's disk.", float64(free))
		}
	}
	seen := map[string]bool{"": true}
	for _, source := range c.Certificates {
		if file, at := source.Expiry(); !seen[file] {
			seen[file] = true
			s.gauge("certificate_expiry_timestamp_seconds", "When a certificate of ours expires.", float64(at.Unix()), "file", file)
		}
	}
}

func (c collector) collectQueues(s sink) error {
	for _, name := range c.Store.Queues() {
		q, err := c.Store.Stats(name)
		if err != nil {
			return err
		}
		age := 0.0
		if !q.Oldest.IsZero() {
			age = time.Since(q.Oldest).Seconds()
		}
		s.gauge("queue_depth", "Messages in a queue, leased and waiting ones included.", float64(q.Depth), "queue", name)
		s.gauge("queue_oldest_age_seconds", "How long a queue's oldest message has been in it.", age, "queue", name)
		s.gauge("queue_paused", "Whether an operator has paused a queue in either direction.", oneIf(q.Paused != 0), "queue", name)
		s.counter("queue_in_total", "Messages ever put in a queue.", q.In, "queue", name)
		s.counter("queue_out_total", "Messages that have left a queue.", q.Out, "queue", name)
		if q.Capacity > 0 {
			s.gauge("queue_capacity", "The depth at which a queue refuses messages.", float64(q.Capacity), "queue", name)
		}
		if q.Dead {
			s.gauge("dead_letters", "Messages in the dead queue.", float64(q.Depth))
		}
	}
	return nil
}

func (c collector) collectGaps(s sink) error {
	groups, err := c.Groups.Groups(context.Background(), true, maxGaps)
	if err != nil {
		return err
	}
	var held uint64
	for _, g := range groups {
		held += g.Held.Count()
	}
	s.gauge("groups_with_gaps", "Ordered groups that wait for a missing message.", float64(len(groups)))
	s.gauge("held_messages", "Messages held behind those gaps.", float64(held))
	return nil
}
