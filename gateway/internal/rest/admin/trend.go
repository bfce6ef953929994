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

// A sample is a queue's figures from one time until the next sample.
type sample struct {
	at, oldest     int64 // in Unix milliseconds; oldest is zero for an empty queue
	version        uint64
	depth, in, out uint64
}

type trend struct {
	mu sync.Mutex
	// times has when the queues were looked at.
	times []int64
	// samples has each queue's, and under "" those of all but the dead queue together. A queue that does not change gets no new one.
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
	for name := range a.store.QueueNames() {
		s, version := sample{}, a.store.Version(name)
		kept := a.trend.samples[name] // only this goroutine changes them
		if len(kept) > 0 {
			s = kept[len(kept)-1]
		}
		if s.version != version {
			stats, err := a.store.Stats(name)
			if err != nil {
				return // the charts show a hole, and readiness reports the store
			}
			s = sample{at: total.at, version: version, depth: stats.Depth, in: stats.In, out: stats.Out}
			if !stats.Oldest.IsZero() {
				s.oldest = stats.Oldest.UnixMilli()
			}
			taken[name] = s
		}
		if name != a.config.DeadQueue {
			total.depth, total.in, total.out = total.depth+s.depth, total.in+s.in, total.out+s.out
			total.oldest = min(cmp.Or(total.oldest, s.oldest), cmp.Or(s.oldest, total.oldest))
		}
	}
	taken[""] = total
	a.trend.mu.Lock()
	defer a.trend.mu.Unlock()
	const most = int(trendSpan / sampleInterval)
	a.trend.times = append(a.trend.times[max(len(a.trend.times)+1-most, 0):], total.at)
	for name, s := range taken {
		kept := append(a.trend.samples[name], s)
		a.trend.samples[name] = kept[max(len(kept)-most, 0):]
	}
}

// sampleAt returns the figures that held at a time.
func sampleAt(samples []sample, at int64) sample {
	after, _ := slices.BinarySearchFunc(samples, at+1, func(s sample, at int64) int { return cmp.Compare(s.at, at) })
	if after == 0 {
		return sample{}
	}
	return samples[after-1]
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
	times, samples := a.trend.times, a.trend.samples[queue] // both are only ever appended to
	a.trend.mu.Unlock()
	first, _ := slices.BinarySearch(times, time.Now().Add(-span).UnixMilli())
	times = times[first:]
	step := len(times)/maxPoints + 1
	for i := len(times) - 1; i >= step; i -= step {
		s, before := sampleAt(samples, times[i]), sampleAt(samples, times[i-step])
		rate := func(now, then uint64) float64 {
			return float64(now-min(then, now)) * 1000 / float64(max(times[i]-times[i-step], 1))
		}
		age := max(times[i]-cmp.Or(s.oldest, times[i]), 0)
		t.Points = append(t.Points, Point{rest.Millis{Time: time.UnixMilli(times[i])}, s.depth, rate(s.in, before.in), rate(s.out, before.out), float64(age) / 1000})
	}
	slices.Reverse(t.Points)
	return t, nil
}
