package rest

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"wsrgate/gateway/config"
	"wsrgate/gateway/internal/httpserver"
	"wsrgate/soap"
	"wsrgate/store/message"
)

// formType is what curl says when it is told nothing, so it tells us nothing.
const formType = "application/x-www-form-urlencoded"

// isJSON reports whether a send's body describes a message, rather than being one.
// The types that clients send when they are told nothing count as JSON.
func isJSON(c *httpserver.Call) bool {
	t := soap.MediaType(c.R.Header.Get("Content-Type")).Type()
	return t == "application/json" || t == formType || t == "text/plain" || t == ""
}

// postRaw sends the request's body as a message, with its headers in the query.
func (a *API) postRaw(c *httpserver.Call) error {
	query, err := c.Query(slices.Sorted(maps.Keys(rawQuery))...)
	if err != nil {
		return err
	}
	j := Message{
		BodyType: query.Get("body_type"), CorrelationID: query.Get("correlation_id"), Type: query.Get("type"),
		ReplyTo: query.Get("reply_to"), OrderKey: query.Get("order_key"),
	}
	if query.Has("priority") {
		priority, err := intParam(c, "priority")
		j.Priority = &priority
		if err != nil {
			return err
		}
	}
	if query.Has("ttl") {
		var ttl time.Duration
		if ttl, err = config.ParseDuration(query.Get("ttl")); err != nil {
			return httpserver.BadRequest(err)
		}
		j.TTL = Duration(ttl)
	}
	for _, text := range query["property"] {
		field, err := ParseProperty(text)
		j.Properties = append(j.Properties, field)
		if err != nil {
			return err
		}
	}
	if err := j.SetRawBody(c.Body, c.R.Header.Get("Content-Type")); err != nil {
		return httpserver.BadRequest(err)
	}
	return a.sendOne(c, j)
}

// SetRawBody gives a message a body as it came. It is text if BodyType says
// so or, with no BodyType, if the content type does; anything else is bytes, kept as they are.
func (j *Message) SetRawBody(data []byte, contentType string) error {
	media := soap.MediaType(contentType)
	if media.Type() != formType {
		j.ContentType = contentType
	}
	isText := media.IsXML() || strings.HasPrefix(media.Type(), "text/") || strings.HasSuffix(media.Type(), "json")
	if j.BodyType != "text" && (j.BodyType != "" || !isText) {
		j.Bytes = data
		if data == nil {
			j.Bytes = []byte{}
		}
		return nil
	}
	text, err := soap.ToUTF8(data, media.Param("charset"))
	j.Text = new(string(text))
	if media.Param("charset") != "" {
		j.ContentType = media.Type() + "; charset=utf-8"
	}
	return err
}

// ParseProperty reads NAME=TEXT, which is a string, or NAME:TYPE=TEXT.
func ParseProperty(text string) (message.Field, error) {
	name, value, ok := strings.Cut(text, "=")
	if !ok {
		return message.Field{}, httpserver.Errorf(http.StatusBadRequest, "the property %.60q is not written NAME=VALUE or NAME:TYPE=VALUE", text)
	}
	name, kindName, typed := strings.Cut(name, ":")
	if !typed {
		kindName = "string"
	}
	field := message.Field{Name: name}
	kind, err := message.ParseKind(kindName)
	if err == nil {
		field.Value, err = message.ParseValue(kind, value)
	}
	if err != nil {
		return field, httpserver.Errorf(http.StatusBadRequest, "the property %.60q: %w", name, err)
	}
	return field, nil
}
