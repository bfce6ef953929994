package reliable

import (
	"encoding/binary"
	"fmt"
	"time"

	"wsrgate/store"
	"wsrgate/store/internal/keys"
	"wsrgate/wsr"
)

// An Address is who sends a group or a sequence, and where to. It is known only at that address.
type Address struct {
	// User owns the group. Each user's groupIds are apart from everyone else's.
	User string
	// Destination is a queue or a topic.
	Destination string
	// Service is the service that was addressed, if one was.
	Service string
}

// String returns the destination as a group records it.
func (a Address) String() string {
	if a.Service != "" {
		return a.Destination + " for " + a.Service
	}
	return a.Destination
}

// CreateSequence opens a sequence under an id that has never been used (WS-RM 1.2, section 3.4). A refusal is a *wsr.Fault.
func (s *Store) CreateSequence(a Address, id string, terms wsr.Sequence, lifetime time.Duration) error {
	if !s.Queues.IsDestination(a.Destination) || a.Destination == s.Queues.DeadQueue() {
		return wsr.Faultf(wsr.CreateSequenceRefused, "there is no queue or topic %.100q that takes messages", a.Destination)
	}
	k := groupKey(a.User, id)
	return s.Queues.Update(func(tx *store.Tx) error {
		if usageOf(tx, a.User).openGroups >= MaxOpenGroups {
			return wsr.Faultf(wsr.CreateSequenceRefused, "this user has the limit of %d open groups and sequences: terminate those that are finished", MaxOpenGroups)
		}
		charge(tx, k, usage{openGroups: 1})
		saveGroup(tx, k, &storedGroup{Group: wsr.NewSequence(id, a.String(), terms, lifetime, tx.Now())})
		return nil
	})
}

// ApplyControl applies an AckRequested, a CloseSequence or a TerminateSequence, and returns the acknowledgement. A refusal is a *wsr.Fault.
func (s *Store) ApplyControl(a Address, p wsr.Protocol, verb wsr.Verb, id string) (ack wsr.SequenceAck, err error) {
	k := groupKey(a.User, id)
	var fault *wsr.Fault
	err = s.Queues.Update(func(tx *store.Tx) error {
		g := storedGroup{Group: wsr.Group{ID: id}}
		found := tx.Load(k, &g)
		var left wsr.Leftovers
		left, fault = g.ApplyControl(verb, p, a.String(), tx.ProvenTime())
		if found {
			settleLeftovers(tx, k, &g, left)
			saveGroup(tx, k, &g)
		}
		ack = g.SequenceAck()
		return nil
	})
	if err == nil && fault != nil {
		return wsr.SequenceAck{}, fault
	}
	return ack, err
}

// NumberResponse gives the response to a request its number in the offered sequence: the same
// one for as long as the response is kept. Numbers go only to responses that exist, so they have no gaps.
func (s *Store) NumberResponse(user string, request wsr.MessageID) (number uint64, err error) {
	k, name := groupKey(user, request.Group), keys.Make(keys.Named(user+"\x00", request.Group), request.Number)
	err = s.Queues.Update(func(tx *store.Tx) error {
		if known := tx.Note(store.NoteResponse, name); known != nil {
			number, _ = binary.Uvarint(known)
			return nil
		}
		var g storedGroup
		if !tx.Load(k, &g) {
			return fmt.Errorf("the sequence %.200q %w", request.Group, store.ErrNotFound)
		}
		number = g.NumberResponse(request.Number)
		tx.Save(k, &g)
		tx.SetNote(store.NoteOffer, offerName(user, g.Offer), []byte(request.Group), tx.EndOfDayAfter(wsr.Memory))
		tx.SetNote(store.NoteResponse, name, binary.AppendUvarint(nil, number), tx.Now().Add(wsr.Memory+wsr.Margin))
		return nil
	})
	return number, err
}

func offerName(user, offer string) string { return user + "\x00" + offer }

// NoResponse notes that a request which was taken as TwoWay has no response after all.
func (s *Store) NoResponse(user string, request wsr.MessageID) error {
	return s.Queues.Update(func(tx *store.Tx) error {
		changeGroup(tx, groupKey(user, request.Group), func(g *wsr.Group) { g.NoResponse(request.Number) })
		return nil
	})
}

// ConfirmResponses takes a source's acknowledgements of the sequences that it has offered. Any other changes nothing.
func (s *Store) ConfirmResponses(user string, acks []wsr.OfferAck) error {
	return s.Queues.Update(func(tx *store.Tx) error {
		for _, ack := range acks {
			if id := tx.Note(store.NoteOffer, offerName(user, ack.Offer)); id != nil {
				changeGroup(tx, groupKey(user, string(id)), func(g *wsr.Group) { g.Confirm(ack.Responses) })
			}
		}
		return nil
	})
}

// changeGroup is for a change that moves no deadline.
func changeGroup(tx *store.Tx, k string, change func(*wsr.Group)) {
	var g storedGroup
	if tx.Load(k, &g) {
		change(&g.Group)
		tx.SaveIfChanged(k, &g)
	}
}
