package admin

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"wsrgate/gateway/config"
	"wsrgate/gateway/internal/httpserver"
	"wsrgate/gateway/internal/rest"
	"wsrgate/store/reliable"
	"wsrgate/wsr"
)

// maxRanges bounds each list of a group's numbers. The lowest come first, and they are the ones that matter.
const maxRanges = 50

// The bodies of requests and responses. A range is written "7" or "7-9", since sequence numbers outgrow JSON's.
type (
	// Groups lists groups that we receive, those that wait at a gap first.
	Groups struct {
		Groups []Group `json:"groups"`
	}
	// A Group is one that a peer sends to us.
	Group struct {
		ID          string   `json:"id"`
		Protocol    string   `json:"protocol"`
		User        string   `json:"user,omitempty"`
		Destination string   `json:"destination"`
		Ordered     bool     `json:"ordered"`
		Delivered   []string `json:"delivered"`
		Missing     []string `json:"missing"`
		Held        []string `json:"held"`
		Skipped     []string `json:"skipped"`
		// Waiting counts the messages that are held behind a gap.
		Waiting uint64      `json:"waiting"`
		Active  rest.Millis `json:"active"`
		// Closed says why the group delivers no more.
		Closed string `json:"closed,omitempty"`
	}
	// A Skip gives up on a group's first gap, which it must name exactly.
	Skip struct {
		Group   string `json:"group"`
		User    string `json:"user,omitempty"`
		Missing string `json:"missing"`
	}
	// Transfers lists the transfer queues.
	Transfers struct {
		Transfers []Transfer `json:"transfers"`
	}
	// A Transfer is a transfer queue with the groups that it sends.
	Transfer struct {
		Queue    string     `json:"queue"`
		Peer     string     `json:"peer"`
		Protocol string     `json:"protocol"`
		QoS      string     `json:"qos"`
		Groups   []OutGroup `json:"groups"`
	}
	// An OutGroup is one that we send. Attempts and Error are those of the first message that is failing.
	OutGroup struct {
		ID             string      `json:"id"`
		Numbered       uint64      `json:"numbered"`
		Unacknowledged []string    `json:"unacknowledged"`
		Attempts       int         `json:"attempts,omitzero"`
		Error          string      `json:"error,omitempty"`
		Expires        rest.Millis `json:"expires"`
		Closed         bool        `json:"closed,omitzero"`
	}
)

func (a *API) groupRoutes() []httpserver.Route {
	return []httpserver.Route{
		get("/groups", "List the groups that peers send to us", map[string]string{
			"gaps": "With true, only those that hold messages behind a gap", "limit": "Up to 1000; 100 by default",
		}, a.groups),
		post(a, "/groups/skip", httpserver.GatewayAdmin, "Give up on a group's first gap, and deliver the messages held behind it", a.skip),
		get("/transfers", "List the groups that we send to peers", nil, func(*httpserver.Call, url.Values) (Transfers, error) { return a.transfers() }),
	}
}

func (a *API) groups(c *httpserver.Call, query url.Values) (list Groups, err error) {
	limit, err := limitOf(query)
	if err != nil {
		return list, err
	}
	gapsOnly, err := strconv.ParseBool(cmp.Or(query.Get("gaps"), "false"))
	if err != nil {
		return list, httpserver.Errorf(http.StatusBadRequest, "gaps=%.40q is neither true nor false", query.Get("gaps"))
	}
	groups, err := a.reliable.Groups(c.R.Context(), true, limit)
	if err == nil && !gapsOnly {
		var rest []reliable.GroupInfo
		rest, err = a.reliable.Groups(c.R.Context(), false, limit)
		groups = append(groups, slices.DeleteFunc(rest, func(g reliable.GroupInfo) bool { return len(g.Held) > 0 })...)
	}
	for _, g := range groups[:min(limit, len(groups))] {
		list.Groups = append(list.Groups, Group{
			ID: g.ID, Protocol: g.Protocol.String(), User: g.User, Destination: g.Destination, Ordered: g.Flags.Has(wsr.MessageOrder),
			Delivered: formatRanges(g.Delivered), Missing: formatRanges(g.Missing()), Held: formatRanges(g.Held), Skipped: formatRanges(g.Skipped),
			Waiting: g.Held.Count(), Active: rest.Millis{Time: g.Active}, Closed: g.Closed,
		})
	}
	return list, err
}

func formatRanges(ranges wsr.Ranges) (texts []string) {
	for _, r := range ranges[:min(maxRanges, len(ranges))] {
		texts = append(texts, r.String())
	}
	return texts
}

func (a *API) skip(_ context.Context, _ *httpserver.Call, s Skip) (Count, error) {
	first, last, isRun := strings.Cut(s.Missing, "-")
	if !isRun {
		last = first
	}
	from, errFrom := strconv.ParseUint(first, 10, 64)
	to, errTo := strconv.ParseUint(last, 10, 64)
	if errFrom != nil || errTo != nil {
		return Count{}, httpserver.Errorf(http.StatusBadRequest, "the missing numbers are written as 7 or 7-9, not %.60q", s.Missing)
	}
	released, err := a.reliable.SkipRange(s.User, s.Group, wsr.Range{From: from, To: to})
	return Count{int(released)}, err
}

func (a *API) transfers() (list Transfers, err error) {
	for _, name := range slices.Sorted(maps.Keys(a.config.Queues)) {
		if t := a.config.Queues[name].Transfer; t != nil {
			transfer, err := a.transfer(name, t)
			if err != nil {
				return list, err
			}
			list.Transfers = append(list.Transfers, transfer)
		}
	}
	return list, nil
}

func (a *API) transfer(queue string, settings *config.Transfer) (Transfer, error) {
	peer, _, _ := strings.Cut(settings.URL, "?") // a query may hold a key
	t := Transfer{Queue: queue, Peer: peer, Protocol: settings.Protocol.Value.String(), QoS: settings.QoS}
	sender, err := a.reliable.Sender(queue)
	for _, g := range sender.Groups {
		out := OutGroup{ID: cmp.Or(g.Sequence, g.ID), Numbered: g.Next - g.Protocol.First(), Expires: rest.Millis{Time: g.Expiry}, Closed: g.Closed}
		if g.Error != "" {
			out.Attempts, out.Error = g.Attempts, g.Verb.String()+": "+g.Error
		}
		var open wsr.Ranges
		for _, f := range slices.DeleteFunc(g.Flights, func(f wsr.Flight) bool { return f.Acked }) {
			open.Add(wsr.Range{From: f.Number, To: f.Number})
			if out.Error == "" && f.Error != "" {
				out.Attempts, out.Error = f.Attempts, f.Error
			}
		}
		out.Unacknowledged = formatRanges(open)
		t.Groups = append(t.Groups, out)
	}
	return t, err
}
