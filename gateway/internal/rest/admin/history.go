package admin

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"wsrgate/gateway/config"
	"wsrgate/gateway/internal/httpserver"
	"wsrgate/gateway/internal/rest"
	"wsrgate/gateway/internal/soapmap"
	"wsrgate/store"
	"wsrgate/store/selector"
)

// A Trail is what has happened to one message here.
type Trail struct {
	ID            string      `json:"id"`
	CorrelationID string      `json:"correlation_id,omitempty"`
	User          string      `json:"user,omitempty"`
	Accepted      rest.Millis `json:"accepted"`
	// State is queued or dead for a message that is in Queue, and otherwise the kind of its last event.
	State  string  `json:"state"`
	Queue  string  `json:"queue,omitempty"`
	Events []Event `json:"events"`
}

// An Event is one line of a trail.
type Event struct {
	Time     rest.Millis     `json:"time"`
	Kind     store.EventKind `json:"kind"`
	Queue    string          `json:"queue,omitempty"`
	Service  string          `json:"service,omitempty"`
	Detail   string          `json:"detail,omitempty"`
	Delivery int             `json:"delivery,omitzero"`
}

// Trails is a page of history, newest first. A short page may still have a Next.
type Trails struct {
	Trails []Trail `json:"trails"`
	Next   string  `json:"next,omitempty"`
}

func (a *API) historyRoutes() []httpserver.Route {
	const when = ": an RFC 3339 time, milliseconds since 1970, or a duration such as 15m for that long ago"
	return []httpserver.Route{
		get("/history", "List the trails of messages, newest first", map[string]string{
			"id":             "The message id",
			"correlation_id": "The correlation id",
			"service":        "A service that the message went to",
			"queue":          "A queue that the message was in",
			"since":          "Accepted at or after" + when,
			"until":          "Accepted before" + when,
			"limit":          "Up to 1000; 100 by default",
			"after":          "The next of the previous page",
		}, a.history),
		get("/search", "Say where the messages with an id or a correlation id are", map[string]string{
			"q":     "A message id, a correlation id or a CSCCorrelationID",
			"limit": "Up to 1000; 100 by default",
		}, a.search),
	}
}

func (a *API) history(c *httpserver.Call, query url.Values) (page Trails, err error) {
	q := store.HistoryQuery{ID: query.Get("id"), CorrelationID: query.Get("correlation_id"), Service: query.Get("service"), Queue: query.Get("queue")}
	if q.Before, err = strconv.ParseUint(cmp.Or(query.Get("after"), "0"), 16, 63); err != nil {
		return page, httpserver.Errorf(http.StatusBadRequest, "after=%.40q is not the next of an earlier page", query.Get("after"))
	}
	var errSince, errUntil error
	q.Limit, err = limitOf(query)
	q.Since, errSince = timeOf(query, "since")
	q.Until, errUntil = timeOf(query, "until")
	if err := cmp.Or(err, errSince, errUntil); err != nil {
		return page, err
	}
	trails, next, err := a.store.HistoryPage(c.R.Context(), q)
	if next != 0 {
		page.Next = strconv.FormatUint(next, 16)
	}
	page.Trails = a.trailsOf(trails)
	return page, err
}

// search asks the history and, only if that knows nothing, walks the queues: a message can outlast its trail.
func (a *API) search(c *httpserver.Call, query url.Values) (found Trails, err error) {
	text := strings.TrimSpace(query.Get("q"))
	limit, err := limitOf(query)
	if err != nil || text == "" {
		return found, cmp.Or(err, httpserver.Errorf(http.StatusBadRequest, "q is needed: a message id or a correlation id"))
	}
	trails, err := a.store.History(c.R.Context(), store.HistoryQuery{Either: text, Limit: limit})
	if len(trails) > 0 || err != nil {
		return Trails{Trails: a.trailsOf(trails)}, err
	}
	sel, err := selector.Parse(fmt.Sprintf("JMSMessageID = %[1]s OR JMSCorrelationID = %[1]s OR CSCCorrelationID = %[1]s", Quote(text)))
	if err != nil {
		return found, httpserver.Errorf(http.StatusBadRequest, "q is too long to be an id")
	}
	for _, queue := range a.store.Queues() {
		if len(found.Trails) == limit {
			break
		}
		page, _, err := a.store.Browse(c.R.Context(), queue, store.BrowseOptions{Selector: sel, Limit: limit - len(found.Trails), NoBodies: true})
		if err != nil {
			return found, err
		}
		for _, d := range page {
			found.Trails = append(found.Trails, Trail{
				ID: d.ID, CorrelationID: d.CorrelationID, User: d.User, Accepted: rest.Millis{Time: d.Arrived}, State: a.stateIn(queue), Queue: queue,
			})
		}
	}
	return found, nil
}

// Quote returns text as a selector's string literal.
func Quote(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

// timeOf reads a time, or how long ago it was. It is zero if absent.
func timeOf(query url.Values, name string) (time.Time, error) {
	text := query.Get(name)
	if text == "" {
		return time.Time{}, nil
	}
	if ago, err := config.ParseDuration(text); err == nil && text != "0" {
		return time.Now().Add(-ago), nil
	}
	t, err := soapmap.ParseTime(text)
	if err != nil {
		return t, httpserver.Errorf(http.StatusBadRequest, "%s=%.40q is neither a time such as 2027-01-02T15:04:05Z nor a duration such as 15m", name, text)
	}
	return t, nil
}

func (a *API) trailsOf(trails []store.Trail) []Trail {
	list := make([]Trail, len(trails))
	for i, t := range trails {
		last := t.Events[len(t.Events)-1]
		j := Trail{ID: t.ID, CorrelationID: t.CorrelationID, User: t.User, Accepted: rest.Millis{Time: t.Events[0].Time}, State: string(last.Kind), Queue: last.Queue}
		if queue, _ := a.store.Whereabouts(&t); queue != "" {
			j.State, j.Queue = a.stateIn(queue), queue
		}
		for _, e := range t.Events {
			j.Events = append(j.Events, Event{rest.Millis{Time: e.Time}, e.Kind, e.Queue, e.Service, e.Detail, e.Delivery})
		}
		list[i] = j
	}
	return list
}

func (a *API) stateIn(queue string) string {
	if queue == a.store.DeadQueue() {
		return "dead"
	}
	return "queued"
}
