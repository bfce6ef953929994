package wsr

import "time"

// PeerEvents are what has been heard from the peer since the last turn.
type PeerEvents struct {
	Replies   []Reply
	Exchanges []Exchange
}

// Hear applies the peer's replies, and then the ends of the exchanges.
func (s *Sender) Hear(p *Policy, events PeerEvents, now time.Time) {
	s.Apply(events.Replies)
	for _, e := range events.Exchanges {
		s.Finish(p, e, now)
	}
}

// An Outbox holds the messages that a Sender sends. It knows each by a number of its own choosing, the Ref.
type Outbox interface {
	// Settle carries out the Acked, Failed, Returned and Repeats of some effects.
	Settle(*Effects)
	// Next returns up to n messages that are to be given a number, in order. It stops once their sizes come to so many bytes.
	Next(n, bytes int) []Parcel
}

// Turn is one round of the sender's loop. It settles the messages whose fate is known, numbers new ones as far as
// the window allows, and returns the exchanges that are due. Full means that a new message alone is no reason for another turn.
func (s *Sender) Turn(p *Policy, outbox Outbox, paused bool, now time.Time) (due Effects, full bool) {
	var settled Effects
	s.Settle(p, now, &settled)
	outbox.Settle(&settled)
	room := s.Room(p, now)
	if paused {
		return Effects{}, room == 0
	}
	if bytes := s.roomInBytes(now); bytes > 0 {
		for _, m := range outbox.Next(room, bytes) {
			s.Admit(p, m, now)
			room--
		}
	}
	due = s.Step(p, now)
	outbox.Settle(&due)
	return due, room == 0 || s.roomInBytes(now) <= 0
}

// ResumeFromBackup prepares a Sender whose state is older than what the peer may have seen.
// New messages start a new group, and each flight may have been sent once more.
func (s *Sender) ResumeFromBackup() {
	s.CloseGroups()
	for _, g := range s.Groups {
		for i := range g.Flights {
			g.Flights[i].Unknown++
		}
	}
}

// Release gives up sending, and returns what is to become of each flight. The peer may have those that are Returned.
func (s *Sender) Release() (e Effects) {
	for _, g := range s.Groups {
		for _, f := range g.Flights {
			if f.Acked {
				e.Acked = append(e.Acked, f.Ref)
			} else {
				e.Returned = append(e.Returned, f.Ref)
			}
		}
	}
	s.Groups = nil
	return e
}
