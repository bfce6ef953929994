package admin

import (
	"cmp"
	"maps"
	"net/url"
	"reflect"
	"slices"

	"wsrgate/gateway/internal/dispatch"
	"wsrgate/gateway/internal/httpserver"
	"wsrgate/store"
)

// A Map is the routes that the configuration sets up, with their health. A message may name others.
type Map struct {
	Name  string `json:"name"`
	Nodes []Node `json:"nodes"`
	Edges []Edge `json:"edges"`
}

// A Node is a place that messages pass through.
type Node struct {
	// ID is the kind, a colon and the name.
	ID string `json:"id"`
	// Kind is queue, topic, service or peer.
	Kind string `json:"kind"`
	Name string `json:"name"`
	// Role is a queue's kind, a service's adapter or a peer's quality of service.
	Role string `json:"role,omitempty"`
	// State is up, down or stopped; for a queue, up, paused or full; for a peer that has nothing to acknowledge, idle.
	State string `json:"state"`
	Depth uint64 `json:"depth,omitzero"`
	Error string `json:"error,omitempty"`
}

// An Edge joins two nodes by their ids.
type Edge struct {
	From string `json:"from"`
	To   string `json:"to"`
	// Kind is dispatch, named (for messages that name the service), reply, forward, invoke, subscription or transfer.
	Kind string `json:"kind"`
}

func (a *API) mapRoute() httpserver.Route {
	return get("/routes", "Map the routes from queues to services, reply queues and peers", nil, a.routeMap)
}

func (a *API) routeMap(*httpserver.Call, url.Values) (Map, error) {
	m := Map{Name: a.config.Name}
	for _, topic := range slices.Sorted(maps.Keys(a.config.Topics)) {
		m.add(Node{Kind: "topic", Name: topic, State: "up"})
		for _, queue := range slices.Sorted(maps.Keys(a.config.Topics[topic].Subscriptions)) {
			m.join("topic:"+topic, "queue:"+queue, "subscription")
		}
	}
	for _, name := range a.store.Queues() {
		stats, err := a.store.Stats(name)
		if err != nil {
			return m, err
		}
		m.add(queueNode(stats))
		a.mapDispatch(&m, name)
	}
	for _, s := range a.dispatcher.Services() {
		settings := a.config.Services[s.Name]
		node := Node{Kind: "service", Name: s.Name, Role: adapterOf(reflect.ValueOf(settings).Elem()), State: string(s.State)}
		if s.State == dispatch.Down || s.State == dispatch.Failing {
			node.Error = s.LastError
		}
		m.add(node)
		if settings.Queue != nil {
			m.join("service:"+s.Name, a.destinationID(settings.Queue.Name), "forward")
		}
		for _, invoked := range settings.Process.Invokes() {
			m.join("service:"+s.Name, "service:"+invoked, "invoke")
		}
	}
	transfers, err := a.transfers()
	for _, t := range transfers.Transfers {
		peer := Node{Kind: "peer", Name: t.Peer, Role: t.QoS, State: "idle"}
		for _, g := range t.Groups {
			peer.Error = cmp.Or(peer.Error, g.Error)
			if peer.Error != "" {
				peer.State = "down"
			} else if len(g.Unacknowledged) > 0 {
				peer.State = "up"
			}
		}
		m.add(peer)
		m.join("queue:"+t.Queue, "peer:"+t.Peer, "transfer")
	}
	slices.SortFunc(m.Edges, func(a, b Edge) int { return cmp.Or(cmp.Compare(a.From, b.From), cmp.Compare(a.To, b.To)) })
	m.Edges = slices.Compact(m.Edges)
	return m, err
}

func queueNode(s store.Stats) Node {
	node := Node{Kind: "queue", Name: s.Name, Role: s.Kind(), State: "up", Depth: s.Depth}
	switch {
	case s.Paused != 0:
		node.State = "paused"
	case s.Capacity > 0 && s.Depth >= s.Capacity:
		node.State = "full"
	}
	return node
}

func (a *API) mapDispatch(m *Map, queue string) {
	q := a.config.Queues[queue]
	if q == nil || q.Dispatch == nil {
		return
	}
	services, kind := []string{q.Dispatch.Service}, "dispatch"
	if q.Dispatch.Service == "" {
		services, kind = slices.Collect(maps.Keys(a.config.Services)), "named"
	}
	for _, name := range services {
		m.join("queue:"+queue, "service:"+name, kind)
		if s := a.config.Services[name]; q.Dispatch.ReplyTo != "" && s.Queue == nil && s.SQL == nil {
			m.join("service:"+name, a.destinationID(q.Dispatch.ReplyTo), "reply")
		}
	}
}

// adapterOf returns the key of the one section that a service's settings have.
func adapterOf(settings reflect.Value) string {
	for field, value := range settings.Fields() {
		if field.IsExported() && value.Kind() == reflect.Pointer && !value.IsNil() {
			return field.Tag.Get("yaml")
		}
	}
	return ""
}

func (a *API) destinationID(name string) string {
	if a.config.Topics[name] != nil {
		return "topic:" + name
	}
	return "queue:" + name
}

// add keeps one node for a peer that several queues send to, and it is down if any says so.
func (m *Map) add(n Node) {
	n.ID = n.Kind + ":" + n.Name
	switch i := slices.IndexFunc(m.Nodes, func(other Node) bool { return other.ID == n.ID }); {
	case i < 0:
		m.Nodes = append(m.Nodes, n)
	case n.Error != "":
		m.Nodes[i] = n
	}
}

func (m *Map) join(from, to, kind string) { m.Edges = append(m.Edges, Edge{from, to, kind}) }
