package store

import (
	"fmt"
	"time"

	"go.uber.org/zap"

	"wsrgate/store/codec"
	"wsrgate/wsr"
)

// The events that only WS-RM has.
const (
	Stranded EventKind = "stranded" // it was delivered past a gap, because its sequence ended
	Repeated EventKind = "repeated" // it goes again in a new sequence, and the peer may see it twice
)

// Unreadable is for a message of a sequence that breaks a rule or a limit. It is
// taken all the same: refused, it would be resent for ever, and hold up all behind it.
const Unreadable DeadReason = "unreadable"

// A Route is who sends a sequence, and where to. It is known only on that route.
type Route struct {
	User, Destination string
	// Service is the service that was addressed, if one was.
	Service string
}

func (r Route) String() string {
	if r.Service != "" {
		return r.Destination + " for " + r.Service
	}
	return r.Destination
}

func codeSequence(s *wsr.Sequence, c *codec.Coder) {
	if codec.Uint(c, &s.Protocol); s.Protocol.IsRM() {
		codec.String(c, &s.AcksTo.Address)
		codec.String(c, &s.AcksTo.Parameters)
		codec.String(c, &s.Offer)
		codec.Uint(c, &s.Responses)
		c.Bool(&s.Terminated)
	}
}

func codeOutSequence(s *wsr.OutSequence, c *codec.Coder) {
	codec.String(c, &s.Sequence)
	c.Bool(&s.Discards)
	codec.String(c, &s.Lost)
	c.Bool(&s.Gap)
	c.Bool(&s.Final)
	codec.Uint(c, &s.Verb)
	codec.Int(c, &s.Attempts)
	c.Time(&s.Due)
	codec.String(c, &s.Error)
	c.Bool(&s.Heard)
	c.Bool(&s.Answers)
	codec.Int(c, &s.Silences)
	c.Time(&s.Idle)
}

// reportRepeats logs each message that a peer may see twice, and returns their events by Ref.
func (q *queueTx) reportRepeats(repeats []wsr.Repeat) (events map[uint64]Event) {
	for _, repeat := range repeats {
		r, found := q.get(Position(repeat.Ref))
		if !found {
			continue
		}
		if events == nil {
			events = map[uint64]Event{}
		}
		id, detail := r.ID, fmt.Sprintf("it was sent as %s, and %s before it was known to be delivered; the peer may see it twice", repeat.MessageID, repeat.Why)
		events[repeat.Ref] = Event{Kind: Repeated, Detail: detail}
		q.tx.kv.After(func() {
			q.tx.store.log.Warn("a message goes again in a new sequence, and the peer may see it twice",
				zap.String("queue", q.name), zap.String("id", id), zap.String("detail", detail))
		})
	}
	return events
}

// CreateSequence opens a sequence under an id that has never been used. A refusal is a *wsr.Fault.
func (s *Store) CreateSequence(r Route, id string, terms wsr.Sequence, lifetime time.Duration) error {
	if !s.IsDestination(r.Destination) || r.Destination == s.DeadQueue() {
		return wsr.Faultf(wsr.CreateSequenceRefused, "there is no queue or topic %.100q that takes messages", r.Destination)
	}
	k := groupKey(r.User, id)
	return s.Update(func(tx *Tx) error {
		var u usage
		if tx.load(keyUsage+r.User, &u); u.openGroups >= MaxOpenGroups {
			return wsr.Faultf(wsr.CreateSequenceRefused, "this user has the limit of %d open groups and sequences: terminate those that are finished", MaxOpenGroups)
		}
		tx.charge(k, usage{openGroups: 1})
		tx.saveGroup(k, &storedGroup{Group: wsr.NewSequence(id, r.String(), terms, lifetime, tx.receiverTime())})
		return nil
	})
}

// Obey applies Ask, Close or Terminate to a sequence. A refusal is a *wsr.Fault.
func (s *Store) Obey(r Route, p wsr.Protocol, verb wsr.Verb, id string) (standing wsr.Standing, err error) {
	k := groupKey(r.User, id)
	var fault *wsr.Fault
	err = s.Update(func(tx *Tx) error {
		g := storedGroup{Group: wsr.Group{ID: id}}
		found := tx.load(k, &g)
		var stranded wsr.Ranges
		if stranded, fault = g.Obey(verb, p, r.String(), tx.receiverTime()); found {
			tx.abandon(k, &g, stranded)
			tx.saveGroup(k, &g)
		}
		standing = g.Standing()
		return nil
	})
	if err == nil && fault != nil {
		return wsr.Standing{}, fault
	}
	return standing, err
}

type responseNumber uint64

func (n *responseNumber) Code(c *codec.Coder) { codec.Uint(c, n) }

// NumberResponse gives the response to a request its number in the offered sequence: the same
// one for as long as the response is kept. Numbers go only to responses that exist, so they have no gaps.
func (s *Store) NumberResponse(user string, request wsr.MessageID) (number uint64, err error) {
	k, name := groupKey(user, request.Group), key(named(user+"\x00", request.Group), request.Number)
	err = s.Update(func(tx *Tx) error {
		var n responseNumber
		if known := tx.Note(NoteResponse, name); known != nil {
			err := codec.Decode(known, &n)
			number = uint64(n)
			return err
		}
		var g storedGroup
		if !tx.load(k, &g) {
			return fmt.Errorf("the sequence %.200q %w", request.Group, ErrNotFound)
		}
		g.Responses++
		n, number = responseNumber(g.Responses), g.Responses
		tx.save(k, &g)
		tx.SetNote(NoteResponse, name, codec.Encode(&n, 10), tx.now.Add(wsr.Memory+wsr.Margin))
		return nil
	})
	return number, err
}

// strand delivers the messages that a sequence held when it ended. They have been acknowledged, so they cannot be given up.
func (tx *Tx) strand(group string, g *storedGroup, numbers wsr.Ranges) error {
	detail := clip(fmt.Sprintf("its sequence ended because %s, and these numbers never came: %v", g.Closed, g.Skipped[:min(20, len(g.Skipped))]))
	destination := g.Destination
	tx.kv.After(func() {
		tx.store.log.Warn("a sequence ended with a gap; the messages behind it were delivered", zap.String("destination", destination),
			zap.Uint64("messages", numbers.Count()), zap.String("detail", detail))
	})
	return tx.takeHeld(group, numbers, func(h *heldMessage) error {
		tx.record(&h.Record, Event{Kind: Stranded, Queue: h.destination, Detail: detail})
		if _, isTopic := tx.layout.topics[h.destination]; !isTopic && tx.layout.queues[h.destination] == nil {
			tx.bury(&h.Record, h.destination, Death{Reason: GroupClosed, Detail: "its queue is no longer configured, and " + detail})
			return nil
		}
		_, err := tx.deliver(tx.layout.targets(h.destination, &h.Header), &h.Record, h.via)
		return err
	})
}

// setAside takes a message that uses up a number of its sequence, and is not for the destination.
func (tx *Tx) setAside(group string, a *Arrival, r *Reception) (err error) {
	if a.Draft != nil {
		detail := fmt.Sprintf("%s was acknowledged, and gave up its place in the order: %v", a.Draft.Via, a.Unfit)
		tx.bury(tx.keep(a.Draft), a.Destination, Death{Reason: Unreadable, Detail: detail})
	}
	if r.Action == wsr.Deliver {
		_, err = tx.releaseHeld(group, r.Released)
		return err
	}
	blank := &heldMessage{}
	tx.save(heldKey(group, a.Request.Number), blank)
	tx.charge(group, usage{heldBytes: blank.weight()})
	return nil
}
