package store

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"wsrgate/store/internal/codec"
	"wsrgate/store/internal/keys"
	"wsrgate/store/message"
	"wsrgate/store/selector"
)

// An Origin is what we ourselves know of where a message came from. No sender can set it.
type Origin struct {
	User  string
	Trace string // W3C traceparent
	// Group stands for the ordered group that the message arrived in: zero for none.
	Group uint64
	// Service is the service that the message was addressed to, whatever its properties say.
	Service string
	// Caller is zero unless a sender waits for the answer.
	Caller Caller
	// Forwarded are HTTP headers of the sender's that are for Service alone, each "Name: value". They may be secret, so
	// they are kept apart from the message, which can be shown and passed on.
	Forwarded []string
	// IsReply marks a reply, which is never routed by the properties that it inherited.
	IsReply bool
}

// A Holder is who has a message's lease. Its number is stored.
type Holder uint8

// The holders.
const (
	Nobody   Holder = iota
	Consumer        // a program outside, whose lease outlives a restart
	Worker          // this process, whose lease ends with it
	Peer            // a transfer, until the peer answers
)

// A Record is a message's header and delivery state: all that changes, and all
// that a selector needs. The body is stored apart, once.
type Record struct {
	// Serial is ours, and stays the same through retries, the dead queue and a redrive.
	Serial uint64
	message.Header
	Origin
	Arrived time.Time
	Size    int // of the body, as it is read

	Deliveries int // hand-outs so far: JMSXDeliveryCount
	Spent      int // those that count towards the queue's limit
	Holder     Holder
	NotBefore  time.Time // the end of a lease or of a backoff
	FailedAt   time.Time // of the last failed call; zero if none has failed
	LastError  string
	// Unclear counts the calls whose outcome was unclear, the first of which ended at UnclearSince.
	// They are kept apart from Spent, because an outage may be to blame.
	Unclear      int
	UnclearSince time.Time
	// JournalSize is the bytes of the steps that its process has committed.
	JournalSize int
	// OpenCalls names the calls to services that are not repeatable which have begun, and have no stored result.
	OpenCalls []string
	// DeadFrom is the queue that a dead message came from.
	DeadFrom string
	// Stamp is given when the message first enters a transfer queue.
	Stamp Stamp

	token        uint64
	epoch        uint64 // of a Worker's lease
	deadline     time.Time
	body         uint64 // serial
	bodyIsShared bool   // other records have the same body
	events       uint64
	steps        uint64
	// answerSize is that of the service's answer that a dead message keeps: zero for none. Size includes it.
	answerSize int
}

// Code implements codec.Record.
func (r *Record) Code(c *codec.Coder) {
	codec.Uint(c, 1, &r.Serial)
	codec.Nested(c, 2, &r.Header, (*message.Header).Code)
	r.codeRest(c)
}

// A sifted record is decoded past its header only if that matches, which halves the cost of a search.
type sifted struct {
	Record
	selector *selector.Selector
	matches  bool
}

func (s *sifted) Code(c *codec.Coder) {
	codec.Uint(c, 1, &s.Serial)
	codec.Nested(c, 2, &s.Header, (*message.Header).Code)
	s.matches = s.selector.Match(&s.Header)
	if s.matches {
		s.codeRest(c)
	} else {
		c.Skip()
	}
}

func (r *Record) codeRest(c *codec.Coder) {
	codec.String(c, 3, &r.User)
	codec.String(c, 4, &r.Trace)
	codec.Uint(c, 5, &r.Group)
	codec.String(c, 6, &r.Service)
	codec.Nested(c, 7, &r.Caller, (*Caller).Code)
	codec.Bool(c, 8, &r.IsReply)
	codec.Time(c, 9, &r.Arrived)
	codec.Int(c, 10, &r.Size)
	codec.Int(c, 11, &r.Deliveries)
	codec.Int(c, 12, &r.Spent)
	codec.Uint(c, 13, &r.Holder)
	codec.Time(c, 14, &r.NotBefore)
	codec.Time(c, 15, &r.FailedAt)
	codec.String(c, 16, &r.LastError)
	codec.String(c, 17, &r.DeadFrom)
	codec.Uint(c, 18, &r.token)
	codec.Uint(c, 19, &r.epoch)
	codec.Time(c, 20, &r.deadline)
	codec.Uint(c, 21, &r.body)
	codec.Bool(c, 22, &r.bodyIsShared)
	codec.Uint(c, 23, &r.events)
	codec.Uint(c, 24, &r.steps)
	codec.Int(c, 25, &r.Unclear)
	codec.Time(c, 26, &r.UnclearSince)
	codec.Strings(c, 27, &r.OpenCalls)
	codec.Int(c, 28, &r.answerSize)
	codec.Int(c, 29, &r.JournalSize)
	codec.Uint(c, 30, &r.Stamp.Batch)
	codec.Int(c, 31, &r.Stamp.Index)
	codec.Strings(c, 32, &r.Forwarded)
}

// orderKeys are the three things that keep a message behind earlier ones: its
// ordered group, its order key and its JMSXGroupID. Zero is none. They are
// hashes, and a collision only orders more than it needs to.
type orderKeys [3]uint64

func (r *Record) orderKeys() (hashes orderKeys) {
	if r.DeadFrom != "" {
		return hashes // a dead message has given up its place
	}
	hashes[0] = r.Group
	if r.OrderKey != "" {
		hashes[1] = xxhash.Sum64String(r.OrderKey)<<2 | 1
	}
	if group := r.Properties.Get(message.PropGroupID).String(); group != "" {
		hashes[2] = xxhash.Sum64String(group)<<2 | 2
	}
	return hashes
}

// IsOrdered reports whether the message has an ordered group, an order key or a JMSXGroupID.
func (r *Record) IsOrdered() bool { return r.orderKeys() != orderKeys{} }

// HasFailed reports whether a call for the message has failed, so that the next is a repeat.
func (r *Record) HasFailed() bool { return !r.FailedAt.IsZero() }

func (r *Record) forgetFailures() {
	r.FailedAt, r.Unclear, r.UnclearSince = time.Time{}, 0, time.Time{}
}

// never is the end of a lease that only a commit ends.
var never = time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)

// busyUntil returns when the record can next be handed out.
func (s *Store) busyUntil(r *Record) time.Time {
	if r.Holder == Worker && s.HasEnded(r.epoch) {
		return time.Time{}
	}
	return r.NotBefore
}

// Deadline returns when the message expires in its queue, or zero.
func (r *Record) Deadline() time.Time { return r.deadline }

func (r *Record) expired(now time.Time) bool { return !r.deadline.IsZero() && !now.Before(r.deadline) }

// Key returns a name for a message that no other message of any store has.
func (s *Store) Key(serial uint64) string { return s.messageID(serial)[len("ID:"):] }

func (s *Store) messageID(serial uint64) string {
	b := append(append(append(make([]byte, 0, 40), "ID:"...), s.id...), '-')
	return string(hex.AppendEncode(b, binary.BigEndian.AppendUint64(make([]byte, 0, 8), serial)))
}

// serialOf returns the serial in an id that this store minted.
func (s *Store) serialOf(id string) (uint64, bool) {
	digits, ours := strings.CutPrefix(id, "ID:"+s.id+"-")
	b, err := hex.DecodeString(digits)
	if !ours || err != nil || len(b) != 8 {
		return 0, false
	}
	return keys.LastNumber(b), true
}

// A Receipt proves a lease.
type Receipt struct {
	Queue    string
	Position Position
	token    uint64
}

func (r Receipt) String() string {
	return hex.EncodeToString([]byte(keys.Make("", uint64(r.Position), r.token)))
}

// ParseReceipt reads what Receipt.String wrote. Anything else is stale.
func ParseReceipt(queue, text string) (Receipt, error) {
	b, err := hex.DecodeString(text)
	if err != nil || len(b) != 16 {
		return Receipt{}, fmt.Errorf("the receipt %.60q %w", text, ErrStale)
	}
	return Receipt{Queue: queue, Position: Position(keys.LastNumber(b[:8])), token: keys.LastNumber(b)}, nil
}

// A Delivery is a message in a queue. Its Receipt proves a lease only if it came from a take.
type Delivery struct {
	Record
	Receipt Receipt
	// Body is set by Store.LoadBodies.
	Body *message.Body
}

// Message returns the delivery's header and body.
func (d *Delivery) Message() *message.Message {
	return &message.Message{Header: d.Header, Body: *d.Body}
}
