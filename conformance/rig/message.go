package rig

import "fmt"

// A Message is a message as the JSON API spells it.
type Message struct {
	ID            string           `json:"id,omitempty"`
	BodyType      string           `json:"body_type,omitempty"`
	Text          string           `json:"text,omitempty"`
	Bytes         []byte           `json:"bytes,omitempty"`
	Map           map[string]Value `json:"map,omitempty"`
	Stream        []Value          `json:"stream,omitempty"`
	ContentType   string           `json:"content_type,omitempty"`
	Priority      *int             `json:"priority,omitempty"`
	CorrelationID string           `json:"correlation_id,omitempty"`
	Type          string           `json:"type,omitempty"`
	ReplyTo       string           `json:"reply_to,omitempty"`
	Properties    map[string]Value `json:"properties,omitempty"`
	Attachments   []Attachment     `json:"attachments,omitempty"`
	Receipt       string           `json:"receipt,omitempty"`
}

// A Value is a typed value. In one that was received, a number is a json.Number.
type Value struct {
	Type  string `json:"type"`
	Value any    `json:"value"`
}

// String returns a string value.
func String(s string) Value { return Value{"string", s} }

// An Attachment is a MIME part of a message.
type Attachment struct {
	ContentID   string `json:"content_id,omitempty"`
	ContentType string `json:"content_type,omitempty"`
	Bytes       []byte `json:"bytes"`
}

// Property returns a property as text, or "" if there is none.
func (m Message) Property(name string) string {
	if v := m.Properties[name].Value; v != nil {
		return fmt.Sprint(v)
	}
	return ""
}
