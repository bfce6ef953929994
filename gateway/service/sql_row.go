package service

import (
	"bytes"

	"github.com/go-json-experiment/json"

	"wsrgate/store/message"
)

// row returns the first fourteen parameters of insertRow.
func row(r *Request) ([]any, error) {
	type property struct {
		Type  string `json:"type"`
		Value string `json:"value"`
	}
	type attachment struct {
		ContentID   string   `json:"content_id"`
		ContentType string   `json:"content_type"`
		Headers     []string `json:"headers,omitempty"`
		Data        []byte   `json:"bytes"`
	}
	properties := map[string]property{}
	for _, p := range r.Properties.Without(message.PropServiceName, message.PropReplyToQueue) {
		properties[p.Name] = property{p.Value.Kind().String(), p.Value.String()}
	}
	propertiesJSON, err := json.Marshal(properties, json.Deterministic(true))
	var attachmentsJSON []byte
	if err == nil && len(r.Attachments) > 0 {
		var list []attachment
		for _, a := range r.Attachments {
			list = append(list, attachment(a))
		}
		attachmentsJSON, err = json.Marshal(list)
	}
	var blocks []string
	for _, block := range r.Blocks {
		blocks = append(blocks, string(block))
	}
	var text *string
	contentType, data := content(&r.Body)
	// PostgreSQL's text cannot hold U+0000.
	if t := r.BodyType; (t == message.Text || t == message.Map || t == message.Stream) && bytes.IndexByte(data, 0) < 0 {
		text, data = new(string(data)), nil
	}
	return []any{
		r.Key, r.ID, r.CorrelationID, r.Type, r.ReplyTo, int16(r.Priority), r.Timestamp, propertiesJSON,
		r.BodyType.String(), contentType, text, data, attachmentsJSON, blocks,
	}, err
}
