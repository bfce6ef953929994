// Package message is the JMS message model: headers, typed properties and six
// kinds of body.
package message

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"wsrgate/store/internal/codec"
)

// Priorities run from 0 to MaxPriority, and higher goes first.
const (
	DefaultPriority = 4
	MaxPriority     = 9
)

// Properties that the gateway reads or writes.
const (
	PropServiceName   = "CSCServiceName"
	PropOperationName = "CSCServiceOperationName"
	PropReplyToQueue  = "CSCReplyToQueueName"
	PropCorrelationID = "CSCCorrelationID"
	PropMessageType   = "CSCMessageType"
	PropGroupID       = "JMSXGroupID"
	PropDeliveryCount = "JMSXDeliveryCount"
	PropOutcome       = "JMS_WSRGATE_Outcome"
	PropDeadReason    = "JMS_WSRGATE_DeadReason"
	PropDeadDetail    = "JMS_WSRGATE_DeadDetail"
	PropOriginalQueue = "JMS_WSRGATE_OriginalQueue"
	PropPeerMayHave   = "JMS_WSRGATE_PeerMayHave"
)

// A Message is a header, which selectors see, and a body, which they do not.
type Message struct {
	Header
	Body
}

// New returns an empty message with the default priority.
func New() *Message { return &Message{Header: Header{Priority: DefaultPriority}} }

// A Header holds the JMS headers that travel with a message, and its
// properties. JMSDestination and JMSRedelivered belong to the queue.
type Header struct {
	ID            string
	CorrelationID string
	ReplyTo       string
	Type          string
	Priority      uint8
	NonPersistent bool // carried and selectable; the message is stored all the same
	Timestamp     time.Time
	Expiration    time.Time // zero is never
	OrderKey      string    // messages with the same key keep their order
	Hops          int       // times that a gateway has passed it on, to end loops
	Properties    Fields
}

// The two values of JMSDeliveryMode.
const (
	Persistent    = "PERSISTENT"
	NonPersistent = "NON_PERSISTENT"
)

// DeliveryMode returns JMSDeliveryMode as a selector sees it.
func (h *Header) DeliveryMode() string {
	if h.NonPersistent {
		return NonPersistent
	}
	return Persistent
}

// SetDeliveryMode takes either name in any letter case, or the JMS constant.
func (h *Header) SetDeliveryMode(mode string) error {
	switch strings.ToUpper(mode) {
	case "", Persistent, "2":
		h.NonPersistent = false
	case NonPersistent, "1":
		h.NonPersistent = true
	default:
		return fmt.Errorf("delivery mode %.40q is neither %s nor %s", mode, Persistent, NonPersistent)
	}
	return nil
}

// Code implements codec.Record.
func (h *Header) Code(c *codec.Coder) {
	codec.String(c, 1, &h.ID)
	codec.String(c, 2, &h.CorrelationID)
	codec.String(c, 3, &h.ReplyTo)
	codec.String(c, 4, &h.Type)
	codec.Uint(c, 5, &h.Priority)
	codec.Bool(c, 6, &h.NonPersistent)
	codec.Time(c, 7, &h.Timestamp)
	codec.Time(c, 8, &h.Expiration)
	codec.String(c, 9, &h.OrderKey)
	codec.Int(c, 10, &h.Hops)
	codec.List(c, 11, (*[]Field)(&h.Properties), (*Field).Code)
}

// A BodyType is one of the six JMS bodies. Its number is stored.
type BodyType uint8

// The body types.
const (
	None BodyType = iota
	Text
	Bytes
	Map
	Stream
	Object // a serialised Java object, never decoded
)

var bodyTypeNames = []string{"none", "text", "bytes", "map", "stream", "object"}

func (t BodyType) String() string { return nameOf(bodyTypeNames, int(t)) }

// ParseBodyType returns the body type with the given name.
func ParseBodyType(name string) (BodyType, error) {
	i := slices.Index(bodyTypeNames, strings.ToLower(name))
	if i < 0 {
		return 0, fmt.Errorf("unknown body type %.40q: use one of %s", name, strings.Join(bodyTypeNames, ", "))
	}
	return BodyType(i), nil
}

// A Body is the payload and all that goes along with it unread.
type Body struct {
	BodyType    BodyType
	ContentType string
	Data        []byte // of a text (UTF-8), bytes or object body
	Entries     Fields // of a map or stream body
	Attachments []Attachment
	// Blocks are the sender's own header blocks, each as XML that stands alone.
	Blocks [][]byte
	// Action is the operation that the sender named outside the payload.
	Action string
	// MTOM is set if the body came in an XOP package, in which a SOAP program then gets it.
	MTOM bool
	// PartID and PartHeaders are an Attachment's ContentID and Headers, if Data came as a MIME part that had them.
	PartID      string
	PartHeaders []string
}

// An Attachment is a MIME part, with any transfer encoding undone.
type Attachment struct {
	ContentID   string // without angle brackets
	ContentType string
	Headers     []string // the part's other headers, each "Name: value"
	Data        []byte
}

// Code implements codec.Record.
func (b *Body) Code(c *codec.Coder) {
	codec.Uint(c, 1, &b.BodyType)
	codec.String(c, 2, &b.ContentType)
	codec.Bytes(c, 3, &b.Data)
	codec.List(c, 4, (*[]Field)(&b.Entries), (*Field).Code)
	codec.List(c, 5, &b.Attachments, func(a *Attachment, c *codec.Coder) {
		codec.String(c, 1, &a.ContentID)
		codec.String(c, 2, &a.ContentType)
		codec.Strings(c, 3, &a.Headers)
		codec.Bytes(c, 4, &a.Data)
	})
	codec.List(c, 6, &b.Blocks, func(block *[]byte, c *codec.Coder) { codec.Bytes(c, 1, block) })
	codec.String(c, 7, &b.Action)
	codec.Bool(c, 8, &b.MTOM)
	codec.String(c, 9, &b.PartID)
	codec.Strings(c, 10, &b.PartHeaders)
}

// Size returns the length of the body's content, in bytes.
func (b *Body) Size() int {
	n := len(b.Data) + b.Entries.size()
	for i := range b.Attachments {
		n += len(b.Attachments[i].Data)
	}
	for _, block := range b.Blocks {
		n += len(block)
	}
	return n
}

// Size returns the length of the header's text, in bytes.
func (h *Header) Size() int {
	return len(h.ID) + len(h.CorrelationID) + len(h.ReplyTo) + len(h.Type) + len(h.OrderKey) + h.Properties.size()
}

func (fs Fields) size() int {
	n := 0
	for i := range fs {
		n += len(fs[i].Name) + len(fs[i].Value.text) + 8
	}
	return n
}

// ReplyQueue returns the queue that the message itself names for its reply, or "".
func (h *Header) ReplyQueue() string {
	return cmp.Or(h.Properties.Get(PropReplyToQueue).String(), h.ReplyTo)
}
