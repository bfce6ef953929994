package client

import (
	"wsrgate/gateway/internal/httpserver"
	"wsrgate/gateway/internal/rest"
	"wsrgate/gateway/internal/rest/admin"
)

// The JSON types that this package's functions take and return, and the types of their fields.
type (
	// A Message is a message in JSON. OpenFiles takes one as the headers of every file.
	Message = rest.Message
	// An Attachment is a MIME part of a Message.
	Attachment = rest.Attachment
	// Fields are a Message's properties, or the entries of its map body.
	Fields = rest.Fields
	// A Value is an item of a Message's stream body.
	Value = rest.Value
	// Millis is a time, which JSON carries as milliseconds since 1970.
	Millis = rest.Millis
	// A Duration is a time.Duration, which JSON carries as a string such as "30s".
	Duration = rest.Duration

	// Trails is a page of the history.
	Trails = admin.Trails
	// A Trail is the history of one message.
	Trail = admin.Trail
	// An Event is one entry of a Trail.
	Event = admin.Event

	// A Code in an Error says that the request was refused and stored nothing.
	Code = httpserver.Code
)

// The codes.
const (
	Full   = httpserver.Full
	Paused = httpserver.Paused
)
