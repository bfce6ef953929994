package config

import (
	"cmp"
	"net/url"
	"time"

	"wsrgate/store"
)

// gatherQueues puts every queue, however it is defined, in Queues.
func (c *checker) gatherQueues() {
	if c.Queues == nil {
		c.Queues = map[string]*Queue{}
	}
	c.queuePaths = map[string]keyPath{}
	for name, q := range entries(c.Queues) {
		c.queuePaths[name] = keyPath{"queues", name}
		if q.Selector.Compiled != nil {
			c.failf(keyPath{"queues", name, "selector"}, "only a subscription has a selector; a queue's dispatch can have one")
		}
	}
	for _, name := range []string{c.DeadQueue, c.Reception()} {
		if c.Queues[name] == nil {
			c.addQueue(keyPath{"queues", name}, name, &Queue{})
		}
	}
	if reception := c.Queues[c.Reception()]; reception.Dispatch == nil {
		reception.Dispatch = &Dispatch{}
	}
	for topic, t := range entries(c.Topics) {
		for name, q := range entries(t.Subscriptions) {
			c.addQueue(keyPath{"topics", topic, "subscriptions", name}, name, q)
		}
	}
	for name, s := range entries(c.Services) {
		if s.Queue != nil && s.Queue.URL != "" && s.Queue.Name == "" {
			s.Queue.Name = "CSC_" + c.Name + name
			c.addQueue(keyPath{"services", name, "queue"}, s.Queue.Name, &Queue{Transfer: &s.Queue.Transfer})
			s.Queue.implied = true
		}
	}
	for topic := range c.Topics {
		c.checkName(keyPath{"topics", topic}, topic)
		if c.Queues[topic] != nil {
			c.failf(keyPath{"topics", topic}, "a queue has the same name")
		}
	}
}

func (c *checker) addQueue(p keyPath, name string, q *Queue) {
	if c.Queues[name] != nil {
		c.failf(p, "there is already a queue named %q", name)
		return
	}
	c.Queues[name], c.queuePaths[name] = q, p
}

func (c *checker) checkQueue(p keyPath, name string, q *Queue) {
	if name != c.Reception() && name != c.DeadQueue { // those have been checked where they are set
		c.checkName(p, name)
	}
	c.oneOf(p.at("take"), &q.Take, Parallel, Serial)
	if name == c.DeadQueue && (q.Capacity > 0 || q.Lifetime > 0 || q.MaxDeliveries != nil || q.Dispatch != nil) {
		c.failf(p, "the dead queue can have no capacity, lifetime, max_deliveries or dispatch: its messages have nowhere further to go")
	}
	if q.MaxDeliveries == nil {
		q.MaxDeliveries = new(defaultMaxDeliveries)
	} else if *q.MaxDeliveries < 0 {
		c.failf(p.at("max_deliveries"), "it cannot be negative; 0 is no limit")
	}
	retry := defaultRetry
	if q.Transfer != nil {
		retry = defaultTransferRetry
		c.checkTransfer(p.at("transfer"), q.Transfer)
		if q.Dispatch != nil || q.Take == Serial {
			c.failf(p.at("transfer"), "a transfer queue's messages go to its peer: it cannot also be dispatched or serial")
		}
	}
	q.Retry.Max = cmp.Or(q.Retry.Max, max(retry.Max, q.Retry.First))
	q.Retry.First = cmp.Or(q.Retry.First, min(retry.First, q.Retry.Max))
	if q.Retry.First > q.Retry.Max {
		c.failf(p.at("retry"), "first is longer than max")
	}
	if d := q.Dispatch; d != nil {
		if d.Service != "" && c.Services[d.Service] == nil {
			c.failf(p.at("dispatch", "service"), "there is no service %q", d.Service)
		}
		if d.ReplyTo != "" {
			c.checkDestination(p.at("dispatch", "reply_to"), d.ReplyTo)
		}
	}
}

func (c *checker) checkTransfer(p keyPath, t *Transfer) {
	c.checkRemote(p, &t.Remote)
	c.oneOf(p.at("qos"), &t.QoS, ExactlyOnce, InOrder)
	c.oneOf(p.at("form"), &t.Form, FormBody, FormAttachment)
	c.checkProtocol(p, t)
	c.positive(p.at("window"), &t.Window, defaultWindow, 1024)
	t.Timeout = cmp.Or(t.Timeout, Duration(defaultTimeout))
	if t.Expiry == 0 && t.GroupLifetime > 0 {
		t.Expiry = min(t.GroupLifetime/2, Duration(defaultExpiry))
	}
	t.Expiry = cmp.Or(t.Expiry, Duration(defaultExpiry))
	t.GroupLifetime = cmp.Or(t.GroupLifetime, 2*t.Expiry)
	if t.GroupLifetime <= t.Expiry {
		c.failf(p.at("group_lifetime"), "it must be longer than expiry, %v", time.Duration(t.Expiry))
	}
	if _, known := c.Users[t.Peer]; t.Peer != "" && !known {
		c.failf(p.at("peer"), "there is no user %q", t.Peer)
	}
}

func (c *checker) checkProtocol(p keyPath, t *Transfer) {
	protocol := t.Protocol.Value
	if !protocol.IsRM() {
		if t.Action != "" {
			c.failf(p.at("action"), "it is for the protocols ws-rm and ws-rm-2005 only")
		}
		return
	}
	if t.ReplyPattern.IsSet {
		c.failf(p.at("reply_pattern"), "%s has no reply patterns: acknowledgements come in the HTTP response", protocol)
	}
	if t.Peer != "" {
		c.failf(p.at("peer"), "it is for ws-reliability only: with %s, acknowledgements come in the HTTP response", protocol)
	}
	if u, err := url.Parse(t.Action); t.Action != "" && (err != nil || !u.IsAbs()) {
		c.failf(p.at("action"), "%q is not an absolute URI", t.Action)
	}
	// A WS-RM sender has no way to ask the receiver to deliver in order. Order is certain only if one message is sent
	// at a time.
	if t.QoS == InOrder {
		t.Window = cmp.Or(t.Window, 1)
	}
}

// Backoff returns r as the store takes it.
func (r Retry) Backoff() store.Backoff { return store.Backoff{First: r.First.Std(), Max: r.Max.Std()} }

// Layout returns the queues and topics as the store takes them.
func (c *Config) Layout() store.Layout {
	l := store.Layout{
		Queues: map[string]store.QueueOptions{}, Topics: map[string][]store.Subscription{},
		DeadQueue: c.DeadQueue, History: c.History.Retention.Std(),
	}
	for name, q := range c.Queues {
		l.Queues[name] = store.QueueOptions{
			Capacity: q.Capacity, Lifetime: q.Lifetime.Std(), MaxDeliveries: *q.MaxDeliveries,
			Retry: q.Retry.Backoff(), Serial: q.Take == Serial, Transfer: q.Transfer != nil,
		}
	}
	for topic, t := range c.Topics {
		l.Topics[topic] = nil
		for name, q := range entries(t.Subscriptions) {
			l.Topics[topic] = append(l.Topics[topic], store.Subscription{Queue: name, Selector: q.Selector.Compiled})
		}
	}
	return l
}

// IsDispatched reports whether a queue, or any subscription of a topic, is dispatched to services. If so, a message
// that is sent there can choose its service and its reply queue.
func (c *Config) IsDispatched(destination string) bool {
	if t := c.Topics[destination]; t != nil {
		for _, q := range t.Subscriptions {
			if q.Dispatch != nil {
				return true
			}
		}
	}
	q := c.Queues[destination]
	return q != nil && q.Dispatch != nil
}
