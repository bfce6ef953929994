package store

import (
	"fmt"
	"time"

	"wsrgate/store/engine"
	"wsrgate/store/internal/keys"
	"wsrgate/store/message"
)

// A Draft is a message that has been checked and encoded, which is work that
// does not belong in a transaction.
type Draft struct {
	Header message.Header
	Origin Origin
	// Via says how the message came, for its history.
	Via  string
	body []byte // as it is stored
	size int

	// The subscriptions that match, found before the transaction under this layout.
	matchedUnder *layout
	matchedTopic string
	matched      []string
}

// NewDraft prepares m. An error means that m breaks a rule or a limit.
func NewDraft(m *message.Message, origin Origin, via string) (*Draft, error) {
	if err := m.Check(); err != nil {
		return nil, err
	}
	d := &Draft{Header: m.Header, Origin: origin, Via: via}
	d.body, d.size = packBody(&m.Body)
	// The count is the queue's own, and a message that is sent on starts again.
	if d.Header.Properties.Get(message.PropDeliveryCount) != (message.Value{}) {
		d.Header.Properties = d.Header.Properties.Without(message.PropDeliveryCount)
	}
	return d, nil
}

// MatchSubscriptions evaluates a topic's selectors on a draft, so that Put need not do it while other transactions wait.
func (s *Store) MatchSubscriptions(d *Draft, destination string) {
	l := s.layout.Load()
	if _, isTopic := l.topics[destination]; isTopic {
		h := d.Header
		if h.Timestamp.IsZero() {
			h.Timestamp = s.now()
		}
		if h.ID == "" {
			h.ID = s.messageID(0)
		}
		d.matchedUnder, d.matchedTopic, d.matched = l, destination, l.targets(destination, &h)
	}
}

// targets returns the queues that a message for a destination goes to.
func (l *layout) targets(destination string, h *message.Header) []string {
	subscriptions, isTopic := l.topics[destination]
	if !isTopic {
		return []string{destination}
	}
	var names []string
	for _, sub := range subscriptions {
		if sub.Selector.Match(h) {
			names = append(names, sub.Queue)
		}
	}
	return names
}

func (tx *Tx) targets(destination string, d *Draft) []string {
	if d.matchedUnder == tx.layout && d.matchedTopic == destination {
		return d.matched
	}
	return tx.layout.targets(destination, &d.Header)
}

// A Placed message has been put. Position is its place, if the destination was a queue.
type Placed struct {
	ID       string
	Position Position
}

// Put adds a message to a queue, or to each subscription of a topic that it matches.
// If one of those is full or paused, or the disk is low, it refuses.
func (tx *Tx) Put(destination string, d *Draft) (Placed, error) {
	if err := tx.Refusal(destination, d); err != nil {
		return Placed{}, err
	}
	return tx.PutAdmitted(destination, d)
}

// PutAdmitted is the second half of Put, for a message for which Refusal has just returned nil.
func (tx *Tx) PutAdmitted(destination string, d *Draft) (Placed, error) {
	return tx.deliver(tx.targets(destination, d), tx.Keep(d), d.Via)
}

// PutReply is Put for an answer that a service has already given, and which therefore must not be refused. It may
// exceed a queue's capacity. If its queue is no longer configured it goes to the dead queue, from which a redrive can bring it.
func (tx *Tx) PutReply(destination string, d *Draft) (Placed, error) {
	r := tx.Keep(d)
	if q := tx.layout.queues[destination]; !tx.IsDestination(destination) || q != nil && (q.retired || q.isDead) {
		tx.DeadLetter(r, destination, Death{Reason: NoReplyQueue, Detail: "this reply came " + d.Via + " after its queue had been removed from the configuration"})
		return Placed{ID: r.ID}, nil
	}
	return tx.deliver(tx.targets(destination, d), r, d.Via)
}

// Refusal returns the error that Put would give, or nil.
func (tx *Tx) Refusal(destination string, d *Draft) error {
	return tx.admit(tx.targets(destination, d))
}

// Enqueue puts a record from Keep in a queue, or in the subscriptions of a topic that it matches. No capacity refuses it.
func (tx *Tx) Enqueue(destination string, r *Record, via string) (Placed, error) {
	return tx.deliver(tx.layout.targets(destination, &r.Header), r, via)
}

// IsDestination reports whether a queue or a topic has this name.
func (tx *Tx) IsDestination(name string) bool { return tx.layout.isDestination(name) }

func (tx *Tx) admit(targets []string) error {
	for _, name := range targets {
		q, err := tx.queue(name)
		if err == nil {
			err = q.refusal(&q.state)
		}
		if err != nil {
			return err
		}
	}
	return tx.store.refusesData()
}

func (s *Store) refusesData() error {
	if err := s.Health(); err != nil {
		return fmt.Errorf("%w: %w", engine.ErrUnavailable, err)
	}
	return nil
}

func (q *queueShape) refusal(state *queueState) error {
	switch {
	case q.retired:
		return unknownQueue(q.name)
	case q.isDead:
		return fmt.Errorf("the queue %q %w: it is the dead queue, and takes no sends", q.name, ErrWrongKind)
	case state.Paused&PauseIntake != 0:
		return fmt.Errorf("the queue %q %w", q.name, ErrPaused)
	case q.Capacity > 0 && state.depth() >= q.Capacity:
		return fmt.Errorf("the queue %q %w: its capacity is %d", q.name, ErrFull, q.Capacity)
	}
	return nil
}

// Accepts returns why a destination would refuse a message with one of these headers just now, or nil. It is a hint.
func (s *Store) Accepts(destination string, headers ...*message.Header) error {
	if !s.IsDestination(destination) {
		return unknownQueue(destination)
	}
	return s.Check(s.GateFor(destination, headers...))
}

// Keep stores a draft's body, and returns a record that is in no queue yet.
func (tx *Tx) Keep(d *Draft) *Record {
	serial := tx.mint()
	r := &Record{Serial: serial, Header: d.Header, Origin: d.Origin, Size: d.size, body: serial}
	if r.Caller.Waits() {
		r.Caller.epoch = tx.store.epoch
	}
	if r.ID == "" {
		r.ID = tx.store.messageID(serial)
	}
	if r.Timestamp.IsZero() {
		r.Timestamp = tx.now.Truncate(time.Millisecond)
	}
	tx.kv.Claim(len(d.body))
	tx.kv.Insert(keys.Make(keys.Body, serial), d.body)
	return r
}

// deliver puts a kept record in queues. All share the one body, and each has its own serial.
func (tx *Tx) deliver(targets []string, r *Record, via string) (Placed, error) {
	placed := Placed{ID: r.ID}
	if len(targets) == 0 {
		tx.AddEvent(r, Event{Kind: Dropped, Detail: "no subscription matched"})
		tx.discard(r)
	}
	r.bodyIsShared = len(targets) > 1
	if r.bodyIsShared {
		n := shares(len(targets))
		tx.Save(keys.Make(keys.Shares, r.body), &n)
	}
	for i, name := range targets {
		q, err := tx.queue(name)
		if err != nil {
			return Placed{}, err
		}
		if i > 0 {
			other := *r
			other.Serial, other.events = tx.mint(), 0
			r = &other
		}
		q.record(r, Event{Kind: Accepted, Detail: via})
		placed.Position = q.add(r)
	}
	return placed, nil
}

// Send is a transaction of one Put.
func (s *Store) Send(destination string, d *Draft) (placed Placed, err error) {
	s.MatchSubscriptions(d, destination)
	err = s.Update(func(tx *Tx) error {
		placed, err = tx.Put(destination, d)
		return err
	})
	return placed, err
}
