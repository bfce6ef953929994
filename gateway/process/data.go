package process

import (
	"encoding/xml"
	"errors"
	"slices"
	"unicode/utf8"

	"wsrgate/gateway/config"
	"wsrgate/gateway/process/expr"
	"wsrgate/gateway/wire"
	"wsrgate/soap"
	"wsrgate/store/message"
)

const xmlType = "text/xml"

// keep puts a body in a variable, if one is named: as elements if it is XML, and otherwise as a string.
func (t *thread) keep(variable string, b message.Body) error {
	if variable == "" {
		return nil
	}
	t.attachments = append(t.attachments, b.Attachments...)
	var v expr.Value
	payload, err := wire.AsXML(&b)
	switch mediaType := soap.MediaType(b.ContentType); {
	case b.BodyType == message.None:
	case err == nil:
		v, err = expr.XML(payload.Content)
	case b.BodyType == message.Text && !mediaType.IsXML():
		v, err = expr.Text(string(b.Data)), nil
	case b.BodyType == message.Bytes && !mediaType.IsXML():
		var text []byte
		if text, err = soap.ToUTF8(b.Data, mediaType.Param("charset")); err == nil && !utf8.Valid(text) {
			err = errors.New("the body is neither XML nor text")
		}
		v = expr.Text(string(text))
	}
	t.assign(variable, v)
	return err
}

// body returns an expression's value as a payload, with the attachments that it refers to.
func (t *thread) body(e *config.Expression) (message.Body, error) {
	v, err := e.Eval(t.variables)
	if err != nil {
		return message.Body{}, err
	}
	if !v.IsXML() {
		return message.Body{BodyType: message.Text, ContentType: "text/plain", Data: []byte(v.String())}, nil
	}
	b := message.Body{BodyType: message.Text, ContentType: xmlType, Data: v.AppendXML(nil)}
	if b.Data == nil {
		return message.Body{}, nil
	}
	if len(t.attachments) == 0 {
		return b, nil
	}
	payload, err := soap.ParseFragment(b.Data)
	for _, href := range slices.Compact(slices.Sorted(slices.Values(payload.References))) {
		var found *message.Attachment
		for i, a := range t.attachments {
			if soap.Find([]soap.Attachment{soap.Attachment(a)}, href) == nil {
				continue
			}
			if found != nil && !slices.Equal(found.Data, a.Data) {
				return b, errors.New("two different attachments have the id " + a.ContentID)
			}
			found = &t.attachments[i]
		}
		if found != nil {
			b.Attachments = append(b.Attachments, *found)
		}
	}
	return b, err
}

// detailOf returns what a user-defined exception says, and the names that a catch can know it by.
// One that is not a SOAP fault is its own detail.
func detailOf(exception message.Body) (message.Body, []xml.Name) {
	if fault, _ := soap.ParseFault(exception.Data); fault != nil {
		if exception.Data = fault.DetailXML; exception.Data == nil {
			exception.BodyType = message.None
		}
		return exception, fault.Detail
	}
	payload, _ := wire.AsXML(&exception)
	return exception, []xml.Name{payload.Root}
}
