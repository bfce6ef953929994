package admin_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"wsrgate/conformance/rig"
	"wsrgate/gateway/client"
	"wsrgate/gateway/internal/gatewaytest"
	"wsrgate/gateway/internal/rest"
	"wsrgate/gateway/internal/rest/admin"
	"wsrgate/soap"
	"wsrgate/wsr"
)

// A desk is a gateway as its admin, "night", sees it.
type desk struct {
	*gatewaytest.Gateway
	api *client.Client
}

func newDesk(t *testing.T, yaml string) *desk {
	t.Setenv("DESK_PASSWORD", "desk-password")
	g := gatewaytest.Start(t, "users: {night: {password: {env: DESK_PASSWORD}, admin: true}}\n"+yaml)
	g.User, g.Password = "night", "desk-password"
	return &desk{g, rig.Must(client.New(g.URL, client.Credentials{User: g.User, Password: g.Password}))(t)}
}

type query = map[string]string

func get[Out any](d *desk, path string, q query) Out {
	d.T.Helper()
	out, err := client.Get[Out](d.T.Context(), d.api, path, q)
	rig.Check(d.T, err)
	return out
}

func post[Out, In any](d *desk, path string, in In) Out {
	d.T.Helper()
	out, err := client.Post[Out](d.T.Context(), d.api, path, in)
	rig.Check(d.T, err)
	return out
}

func refused[In any](d *desk, path string, in In, status int, text string) {
	d.T.Helper()
	_, err := client.Post[struct{}](d.T.Context(), d.api, path, in)
	if e, ok := errors.AsType[*client.Error](err); !ok || e.Status != status || !strings.Contains(e.Text, text) {
		d.T.Errorf("%s with %+v: %v, want %d and %q", path, in, err, status, text)
	}
}

func (d *desk) send(queue string, messages ...rest.Message) []string {
	return post[rest.SentMany](d, "/queues/"+queue+"/batch", rest.Messages{Messages: messages}).IDs
}

// kill has a consumer give each message back, in a queue that allows one delivery.
func (d *desk) kill(queue string) {
	var back rest.Release
	for _, m := range post[rest.Messages](d, "/queues/"+queue+"/receive", rest.Take{Max: 100}).Messages {
		back.Receipts = append(back.Receipts, m.Receipt)
	}
	post[struct{}](d, "/queues/"+queue+"/release", back)
}

func TestPurgeTakesEverythingOnlyWhenAskedOutright(t *testing.T) {
	d := newDesk(t, "queues: {q: {}}")
	d.send("q", rest.Message{Type: "a"}, rest.Message{Type: "b"}, rest.Message{Type: "b"}, rest.Message{Type: "b"})
	for _, path := range []string{"/queues/q/purge", "/dead/delete", "/dead/redrive"} {
		for _, choice := range []admin.Choice{{}, {Selector: " \n"}, {Selector: "JMSType = 'a'", All: true}} {
			refused(d, path, choice, http.StatusBadRequest, `"all": true`)
		}
		refused(d, path, admin.Choice{Selector: "JMSType ="}, http.StatusBadRequest, "position")
		refused(d, path+"?selector=false", admin.Choice{All: true}, http.StatusBadRequest, "no query")
	}
	refused(d, "/queues/other/purge", admin.Choice{All: true}, http.StatusNotFound, "other")
	if n := post[admin.Count](d, "/queues/q/purge", admin.Choice{Selector: "JMSType = 'a'"}).Count; n != 1 {
		t.Errorf("the selector deleted %d", n)
	}
	post[rest.Messages](d, "/queues/q/receive", rest.Take{})
	if n := post[admin.Count](d, "/queues/q/purge", admin.Choice{All: true}).Count; n != 2 {
		t.Errorf("with one of three leased, all deleted %d", n)
	}
	entries := d.Logs.FilterMessage("an operator acted").All()
	last := entries[len(entries)-1].ContextMap()
	if last["user"] != "night" || last["action"] != "/api/v1/queues/q/purge" || last["request"] != (admin.Choice{All: true}) || last["result"] != (admin.Count{Count: 2}) {
		t.Errorf("logged %v", last)
	}
}

func TestPauseStopsOneDirection(t *testing.T) {
	d := newDesk(t, "queues: {q: {}}")
	d.send("q", rest.Message{}, rest.Message{})
	refused(d, "/queues/q/pause", admin.Pause{Direction: "in"}, http.StatusBadRequest, "intake, delivery")
	post[struct{}](d, "/queues/q/pause", admin.Pause{})
	if taken := post[rest.Messages](d, "/queues/q/receive", rest.Take{}); len(taken.Messages) != 0 {
		t.Error("a paused queue delivered")
	}
	post[struct{}](d, "/queues/q/resume", admin.Pause{Direction: "delivery"})
	if taken := post[rest.Messages](d, "/queues/q/receive", rest.Take{}); len(taken.Messages) != 1 {
		t.Error("a resumed queue did not deliver")
	}
	refused(d, "/queues/q/messages", rest.Message{}, http.StatusServiceUnavailable, "paused")
}

func TestDeadLettersAreGroupedRedrivenAndDeleted(t *testing.T) {
	d := newDesk(t, "queues: {a: {max_deliveries: 1, capacity: 3}, b: {}}")
	ids := d.send("a", rest.Message{}, rest.Message{}, rest.Message{Text: new("<x/>"), Priority: new(0)})
	d.kill("a")
	d.send("b", rest.Message{TTL: rest.Duration(time.Millisecond)})
	rig.Check(t, d.AwaitDepth("dead", 4))
	var groups []string
	for _, g := range get[admin.Dead](d, "/dead", nil).Groups {
		groups = append(groups, fmt.Sprintf("%s %s %d", g.Reason, g.Queue, g.Count))
	}
	if !slices.Equal(groups, []string{"max_deliveries a 3", "expired b 1"}) {
		t.Errorf("groups: %v", groups)
	}
	if m := get[rest.Message](d, "/queues/dead/message", query{"id": ids[2]}); m.Text == nil || *m.Text != "<x/>" {
		t.Errorf("found %+v", m)
	}
	if trail := get[admin.Trails](d, "/search", query{"q": ids[2]}).Trails[0]; trail.State != "dead" || trail.Queue != "dead" {
		t.Errorf("its trail: %+v", trail)
	}

	d.send("a", rest.Message{})
	fromA := admin.Choice{Selector: "JMS_WSRGATE_OriginalQueue = 'a'"}
	refused(d, "/dead/redrive", fromA, http.StatusServiceUnavailable, `only 2 messages were done: the queue "a" is full`)
	trail := get[admin.Trails](d, "/history", query{"id": ids[0]}).Trails[0]
	if last := trail.Events[len(trail.Events)-1]; trail.State != "queued" || trail.Queue != "a" || last.Detail != "by night" {
		t.Errorf("after the redrive: %+v", trail)
	}
	if n := post[admin.Count](d, "/dead/delete", fromA).Count; n != 1 || get[admin.Dead](d, "/dead", nil).Total != 1 {
		t.Errorf("deleted %d", n)
	}
}

func TestOnlyTheNamedGapIsSkipped(t *testing.T) {
	d := newDesk(t, "queues: {q: {}}")
	const id = "mid:a/b?c@example"
	credentials := &http.Request{Header: http.Header{}}
	credentials.SetBasicAuth("night", "desk-password")
	peer := soap.NewEndpoint(d.URL+"/services/HRMReceiver/q", credentials.Header, 1, nil)
	defer peer.Close()
	for _, n := range []uint64{0, 3, 4, 6} {
		request := wsr.Request{
			MessageID: wsr.MessageID{Group: id, Numbered: true, Number: n}, Expiry: time.Now().Add(time.Hour),
			Pattern: wsr.Poll, Flags: wsr.AckRequested | wsr.DuplicateElimination | wsr.MessageOrder,
		}
		_, err := peer.Post(t.Context(), &soap.Message{Header: wsr.AppendRequest(nil, &request)}, nil)
		rig.Check(d.T, err)
	}
	state := func() string {
		g := get[admin.Groups](d, "/groups", nil).Groups
		return fmt.Sprint(len(g), g[0].Delivered, g[0].Missing, g[0].Held, g[0].Skipped)
	}
	if got := state(); got != "1 [0] [1-2 5] [3-4 6] []" {
		t.Errorf("before: %s", got)
	}
	skip := admin.Skip{Group: id, User: "night", Missing: "1-2"}
	refused(d, "/groups/skip", admin.Skip{Group: id, User: "night", Missing: "1"}, http.StatusConflict, "first gap is 1-2")
	refused(d, "/groups/skip", admin.Skip{Group: id, User: "night"}, http.StatusBadRequest, "7-9")
	refused(d, "/groups/skip", admin.Skip{Group: id, Missing: "1-2"}, http.StatusNotFound, "group")
	if n := post[admin.Count](d, "/groups/skip", skip).Count; n != 2 {
		t.Errorf("released %d", n)
	}
	refused(d, "/groups/skip", skip, http.StatusConflict, "first gap is 5")
	if got := state(); got != "1 [0 3-4] [5] [6] [1-2]" {
		t.Errorf("after: %s", got)
	}
	rig.Check(t, d.AwaitDepth("q", 3))
}

func TestHistoryIsFilteredAndPaged(t *testing.T) {
	d := newDesk(t, "queues: {a: {}, b: {}, in: {dispatch: {service: s}}}\nservices: {s: {queue: {name: b}}}")
	var ids []string
	for range 7 {
		ids = append(ids, d.send("a", rest.Message{CorrelationID: "same"})...)
	}
	slices.Reverse(ids)
	forwarded := d.send("in", rest.Message{CorrelationID: "other"})
	rig.Check(t, d.AwaitDepth("b", 1))
	for _, c := range []struct {
		query query
		want  []string
	}{
		{query{"correlation_id": "same"}, ids},
		{query{"queue": "a", "since": "1h"}, ids},
		{query{"id": ids[3]}, ids[3:4]},
		{query{"service": "s"}, forwarded},
		{query{"until": "1h"}, nil},
		{query{"since": time.Now().Add(time.Hour).Format(time.RFC3339)}, nil},
	} {
		var got []string
		for c.query["limit"] = "3"; ; {
			page := get[admin.Trails](d, "/history", c.query)
			for _, trail := range page.Trails {
				got = append(got, trail.ID)
			}
			c.query["after"] = page.Next
			if page.Next == "" {
				break
			}
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%v: %v, want %v", c.query, got, c.want)
		}
	}
	for _, bad := range []query{{"since": "yesterday"}, {"limit": "0"}, {"after": "x"}, {"correlation": "same"}} {
		_, err := client.Get[admin.Trails](t.Context(), d.api, "/history", bad)
		if e, ok := errors.AsType[*client.Error](err); !ok || e.Status != http.StatusBadRequest {
			t.Errorf("%v: %v", bad, err)
		}
	}
}

func TestSearchFindsAMessageThatHasNoTrail(t *testing.T) {
	d := newDesk(t, "queues: {q: {}}\nhistory: {retention: 0s}")
	const order = "o'clock' OR 'a' = 'a"
	ids := d.send("q", rest.Message{}, rest.Message{CorrelationID: order})
	if found := get[admin.Trails](d, "/search", query{"q": order}).Trails; len(found) != 1 || found[0].ID != ids[1] || found[0].Queue != "q" {
		t.Errorf("found %+v", found)
	}
	if m := get[rest.Message](d, "/queues/q/message", query{"id": ids[1]}); m.CorrelationID != order {
		t.Errorf("showed %+v", m)
	}
}

func TestMapShowsRoutesAndHealthButNoSecret(t *testing.T) {
	down := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }))
	defer down.Close()
	d := newDesk(t, fmt.Sprintf(`
queues: {out: {transfer: {url: "%[1]s/peer?key=secret"}}}
topics: {news: {subscriptions: {in: {dispatch: {service: s, reply_to: out}}}}}
services: {s: {soap: {url: "%[1]s"}}}`, down.URL))
	d.send("news", rest.Message{Text: new("<a/>")})
	d.send("out", rest.Message{})
	var m admin.Map
	d.Await("the service and the peer to be down", func() bool {
		m = get[admin.Map](d, "/routes", nil)
		return len(slices.DeleteFunc(slices.Clone(m.Nodes), func(n admin.Node) bool { return n.State != "down" || !strings.Contains(n.Error, "502") })) == 2
	})
	want := "[{queue:CSCGW1ACPT_RCVQ service:s named} {queue:in service:s dispatch} {queue:out peer:" + down.URL + "/peer transfer} " +
		"{service:s queue:out reply} {topic:news queue:in subscription}]"
	if got := fmt.Sprint(m.Edges); got != want || !strings.Contains(fmt.Sprint(m.Nodes), "service s soap") {
		t.Errorf("%+v", m)
	}
	transfers := get[admin.Transfers](d, "/transfers", nil)
	if g := transfers.Transfers[0].Groups[0]; !slices.Equal(g.Unacknowledged, []string{"0"}) || strings.Contains(fmt.Sprint(transfers, m), "secret") {
		t.Errorf("%+v", transfers)
	}
}

func TestTrendFollowsAQueue(t *testing.T) {
	d := newDesk(t, "queues: {q: {}, idle: {}}")
	d.send("q", make([]rest.Message, 10)...)
	for queue, depth := range map[string]uint64{"": 10, "q": 10, "idle": 0} {
		d.Await("a sample of "+queue, func() bool {
			points := get[admin.Trend](d, "/trend", query{"queue": queue}).Points
			return len(points) > 0 && points[len(points)-1].Depth == depth
		})
	}
}
