package admin

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"wsrgate/gateway/config"
	"wsrgate/gateway/internal/httpserver"
	"wsrgate/gateway/internal/rest"
)

// The trend is an hour of samples in memory: enough to see what led to an alert. Longer records are Prometheus's job.
const (
	sampleInterval = 2 * time.Second
	trendSpan      = time.Hour
	maxPoints      = 150
)

// A Trend is a queue's recent past, oldest first.
type Trend struct {
	Points []Point `json:"points"`
}

// A Point has the depth at one time, and the messages a second since the point before.
type Point struct {
	Time          rest.Millis `json:"time"`
	Depth         uint64      `json:"depth"`
	In            float64     `json:"in"`
	Out           float64     `json:"out"`
	OldestSeconds float64     `json:"oldest_seconds"`
}

type sample struct {
	at             int64 // in milliseconds, as is age
	age            int64
	depth, in, out uint64
}

type trend struct {
	mu sync.Mutex
	// samples has each queue's, and under "" those of all but the dead queue together.
	samples map[string][]sample
}

// Sample records the queues' figures until ctx ends.
func (a *API) Sample(ctx context.Context) {
	for tick := time.Tick(sampleInterval); ctx.Err() == nil; {
		a.sample(time.Now())
		select {
		case <-ctx.Done():
		case <-tick:
		}
	}
}

func (a *API) sample(now time.Time) {
	total := sample{at: now.UnixMilli()}
	taken := map[string]sample{}
	for _, name := range a.store.Queues() {
		stats, err := a.store.Stats(name)
		if err != nil {
			return // the charts show a hole, and readiness reports the store
		}
		s := sample{at: total.at, depth: stats.Depth, in: stats.In, out: stats.Out}
		if !stats.Oldest.IsZero() {
			s.age = max(now.Sub(stats.Oldest).Milliseconds(), 0)
		}
		taken[name] = s
		if !stats.Dead {
			total = sample{total.at, max(total.age, s.age), total.depth + s.depth, total.in + s.in, total.out + s.out}
		}
	}
	taken[""] = total
	a.trend.mu.Lock()
	defer a.trend.mu.Unlock()
	for name, s := range taken {
		kept := append(a.trend.samples[name], s)
		a.trend.samples[name] = kept[max(len(kept)-int(trendSpan/sampleInterval), 0):]
	}
}

func (a *API) trendRoute() httpserver.Route {
	return get("/trend", "Chart depth, rates and the age of the oldest message", map[string]string{
		"queue": "One queue; by default all but the dead queue together", "span": "How far back, up to 1h; 15m by default",
	}, a.getTrend)
}

func (a *API) getTrend(_ *httpserver.Call, query url.Values) (t Trend, err error) {
	span, err := config.ParseDuration(cmp.Or(query.Get("span"), "15m"))
	if err != nil || span > trendSpan {
		return t, httpserver.Errorf(http.StatusBadRequest, "span=%.40q is not a duration of up to 1h", query.Get("span"))
	}
	queue := query.Get("queue")
	if _, err := a.store.Options(queue); err != nil && queue != "" {
		return t, err
	}
	a.trend.mu.Lock()
	samples := a.trend.samples[queue] // samples are only ever appended
	a.trend.mu.Unlock()
	first, _ := slices.BinarySearchFunc(samples, time.Now().Add(-span).UnixMilli(), func(s sample, at int64) int { return cmp.Compare(s.at, at) })
	samples = samples[first:]
	step := len(samples)/maxPoints + 1
	for i := len(samples) - 1; i >= step; i -= step {
		s, before := samples[i], samples[i-step]
		rate := func(now, then uint64) float64 {
			return float64(now-min(then, now)) * 1000 / float64(max(s.at-before.at, 1))
		}
		t.Points = append(t.Points, Point{rest.Millis{Time: time.UnixMilli(s.at)}, s.depth, rate(s.in, before.in), rate(s.out, before.out), float64(s.age) / 1000})
	}
	slices.Reverse(t.Points)
	return t, nil
}
