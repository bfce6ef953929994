package rest

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"wsrgate/gateway/internal/broker"
	"wsrgate/gateway/internal/soapmap"
	"wsrgate/soap"
	"wsrgate/store"
	"wsrgate/store/message"
)

// A Message is a message in JSON.
type Message struct {
	ID       string `json:"id,omitempty"`
	BodyType string `json:"body_type,omitempty"`

	Text        *string `json:"text,omitzero"`
	Bytes       []byte  `json:"bytes,omitzero"`
	Map         Fields  `json:"map,omitzero"`
	Stream      []Value `json:"stream,omitzero"`
	ContentType string  `json:"content_type,omitempty"`

	Priority      *int   `json:"priority,omitzero"`
	CorrelationID string `json:"correlation_id,omitempty"`
	Type          string `json:"type,omitempty"`
	ReplyTo       string `json:"reply_to,omitempty"`
	DeliveryMode  string `json:"delivery_mode,omitempty"`
	Timestamp     Millis `json:"timestamp,omitzero"`
	Expiration    Millis `json:"expiration,omitzero"`
	// TTL sets Expiration from now, on a send.
	TTL        Duration `json:"ttl,omitzero"`
	OrderKey   string   `json:"order_key,omitempty"`
	Properties Fields   `json:"properties,omitzero"`

	Attachments []Attachment `json:"attachments,omitempty"`
	SOAPHeaders []string     `json:"soap_headers,omitempty"`
	SOAPAction  string       `json:"soap_action,omitempty"`

	// The rest is the queue's, and a send ignores it.
	Destination   string `json:"destination,omitempty"`
	Redelivered   bool   `json:"redelivered,omitzero"`
	DeliveryCount int    `json:"delivery_count,omitzero"`
	State         string `json:"state,omitempty"`
	NotBefore     Millis `json:"not_before,omitzero"`
	LastError     string `json:"last_error,omitempty"`
	Size          int    `json:"size,omitzero"`
	Traceparent   string `json:"traceparent,omitempty"`
	Receipt       string `json:"receipt,omitempty"`
}

// An Attachment is a MIME part in JSON.
type Attachment struct {
	ContentID   string   `json:"content_id,omitempty"`
	ContentType string   `json:"content_type,omitempty"`
	Headers     []string `json:"headers,omitempty"`
	Bytes       []byte   `json:"bytes"`
}

// NewMessage returns a message in the form that a send takes. Only its hop count is left out.
func NewMessage(m *message.Message) Message {
	var j Message
	j.setHeader(&m.Header)
	j.setBody(&m.Body)
	return j
}

// messageOf returns a message that was browsed or, with a receipt, received.
func messageOf(batch *broker.Batch, d *store.Delivery) Message {
	header, redelivered := batch.Header(d)
	j := Message{
		Destination: d.Receipt.Queue, Redelivered: redelivered, DeliveryCount: d.Deliveries, LastError: d.LastError, Size: d.Size, Traceparent: d.Trace,
	}
	j.setHeader(&header)
	switch {
	case batch.Leased:
		j.Receipt = d.Receipt.String()
	case d.Holder == store.Peer:
		j.State = "sending"
	case d.Holder != store.Nobody:
		j.State, j.NotBefore = "leased", Millis{d.NotBefore}
	case !d.NotBefore.IsZero():
		j.State, j.NotBefore = "waiting", Millis{d.NotBefore}
	default:
		j.State = "ready"
	}
	if d.Body != nil {
		j.setBody(d.Body)
	}
	return j
}

func (j *Message) setHeader(h *message.Header) {
	j.ID, j.CorrelationID, j.Type, j.ReplyTo, j.OrderKey = h.ID, h.CorrelationID, h.Type, h.ReplyTo, h.OrderKey
	j.Priority, j.DeliveryMode = new(int(h.Priority)), h.DeliveryMode()
	j.Timestamp, j.Expiration = Millis{h.Timestamp}, Millis{h.Expiration}
	if len(h.Properties) > 0 {
		j.Properties = Fields(h.Properties)
	}
}

func (j *Message) setBody(b *message.Body) {
	j.BodyType, j.ContentType, j.SOAPAction = b.BodyType.String(), b.ContentType, b.Action
	switch b.BodyType {
	case message.Text:
		j.Text = new(string(b.Data))
	case message.Bytes, message.Object:
		j.Bytes = b.Data
		if j.Bytes == nil {
			j.Bytes = []byte{}
		}
	case message.Map:
		j.Map = append(Fields{}, b.Entries...)
	case message.Stream:
		j.Stream = make([]Value, len(b.Entries))
		for i, e := range b.Entries {
			j.Stream[i].Value = e.Value
		}
	}
	for _, a := range b.Attachments {
		j.Attachments = append(j.Attachments, Attachment{a.ContentID, a.ContentType, a.Headers, a.Data})
	}
	for _, block := range b.Blocks {
		j.SOAPHeaders = append(j.SOAPHeaders, string(block))
	}
}

// Parse returns the message that j describes.
func (j *Message) Parse() (*message.Message, error) { return j.parseAt(time.Now()) }

// parseAt counts a ttl from now.
func (j *Message) parseAt(now time.Time) (*message.Message, error) {
	m := message.New()
	m.ID, m.CorrelationID, m.Type, m.ReplyTo, m.OrderKey = j.ID, j.CorrelationID, j.Type, j.ReplyTo, j.OrderKey
	m.Timestamp, m.Expiration, m.Properties = j.Timestamp.Time, j.Expiration.Time, message.Fields(j.Properties)
	if p := j.Priority; p != nil {
		m.Priority = uint8(*p)
		if *p < 0 || *p > message.MaxPriority {
			return nil, fmt.Errorf("priority %d is outside 0 to %d", *p, message.MaxPriority)
		}
	}
	if j.TTL > 0 {
		if !m.Expiration.IsZero() {
			return nil, errors.New("give ttl or expiration, not both")
		}
		m.Expiration = now.Add(time.Duration(j.TTL)).Truncate(time.Millisecond)
	}
	if err := m.SetDeliveryMode(j.DeliveryMode); err != nil {
		return nil, err
	}
	if err := j.parseBody(&m.Body); err != nil {
		return nil, err
	}
	return m, j.parseExtras(&m.Body)
}

func (j *Message) parseBody(b *message.Body) error {
	bodies := 0
	if j.Text != nil {
		b.BodyType, b.Data, bodies = message.Text, []byte(*j.Text), bodies+1
	}
	if j.Bytes != nil {
		b.BodyType, b.Data, bodies = message.Bytes, j.Bytes, bodies+1
	}
	if j.Map != nil {
		b.BodyType, b.Entries, bodies = message.Map, message.Fields(j.Map), bodies+1
	}
	if j.Stream != nil {
		b.BodyType, bodies = message.Stream, bodies+1
		for _, v := range j.Stream {
			b.Entries = append(b.Entries, message.Field{Value: v.Value})
		}
	}
	if bodies > 1 {
		return errors.New("a message has only one of text, bytes, map and stream")
	}
	if j.BodyType == "" {
		return nil
	}
	declared, err := message.ParseBodyType(j.BodyType)
	if err == nil && bodies == 1 && declared != b.BodyType && (declared != message.Object || b.BodyType != message.Bytes) {
		err = fmt.Errorf("body_type is %q, but the body given is %s", declared, b.BodyType)
	}
	b.BodyType = declared
	return err
}

// parseExtras checks what will be written into envelopes and MIME parts as it is.
func (j *Message) parseExtras(b *message.Body) error {
	b.ContentType, b.Action = j.ContentType, j.SOAPAction
	for _, a := range j.Attachments {
		for _, h := range a.Headers {
			if err := soap.CheckPartHeader(h); err != nil {
				return err
			}
		}
		b.Attachments = append(b.Attachments, message.Attachment{
			ContentID: strings.Trim(a.ContentID, "<> "), ContentType: a.ContentType, Headers: a.Headers, Data: a.Bytes,
		})
	}
	for i, text := range j.SOAPHeaders {
		block, err := soapmap.ParseBlock(text)
		if err != nil {
			return fmt.Errorf("soap_headers/%d: %w", i, err)
		}
		b.Blocks = append(b.Blocks, block)
	}
	return nil
}
