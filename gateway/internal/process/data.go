package process

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"html"
	"regexp"
	"slices"
	"unicode/utf8"

	"wsrgate/gateway/config"
	"wsrgate/gateway/internal/process/expr"
	"wsrgate/gateway/internal/soapmap"
	"wsrgate/soap"
	"wsrgate/store/message"
)

const xmlType = "text/xml"

// setVariable puts a body in a variable, if one is named: as elements if it is XML, and otherwise as a string.
func (t *thread) setVariable(variable string, b message.Body) error {
	if variable == "" {
		return nil
	}
	var v expr.Value
	payload, err := soapmap.AsXML(&b)
	switch mediaType := soap.MediaType(b.ContentType); {
	case b.BodyType == message.None:
	case err == nil:
		v, err = expr.XML(payload.Content)
	case b.BodyType == message.Text && !mediaType.IsXML():
		v, err = expr.Text(string(b.Data)), nil
	case b.BodyType == message.Bytes && !mediaType.IsXML():
		var text []byte
		text, err = soap.ToUTF8(b.Data, mediaType.Param("charset"))
		if err == nil && !utf8.Valid(text) {
			err = errors.New("the body is neither XML nor text")
		}
		v = expr.Text(string(text))
	}
	t.assign(variable, v)
	if len(b.Attachments) > 0 {
		p := attachedPayload{payload: v.AppendXML(nil)}
		for _, a := range b.Attachments {
			p.attachments = append(p.attachments, soap.Attachment(a))
		}
		t.attached = append(t.attached, p)
	}
	return err
}

// body returns an expression's value as a payload, with its attachments.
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
	b.Attachments, err = t.attachmentsOf(b.Data)
	return b, err
}

// An attachedPayload is a payload that came with attachments. Variables hold only XML, so the attachments are kept
// here.
type attachedPayload struct {
	payload     []byte
	attachments []soap.Attachment
}

// contentID finds MTOM's references, and those of SOAP with Attachments, which may be any text or attribute.
var contentID = regexp.MustCompile(`(?i)cid:[^\s<"']+`)

// attachmentsOf returns the attachments to send with a payload. One that is passed on unchanged keeps all that came
// with it. Any other gets those that it names by a cid: URL.
func (t *thread) attachmentsOf(payload []byte) (list []message.Attachment, err error) {
	if len(t.attached) == 0 {
		return nil, nil
	}
	for _, p := range slices.Backward(t.attached) {
		if bytes.Equal(p.payload, payload) {
			for _, a := range p.attachments {
				list = append(list, message.Attachment(a))
			}
			return list, nil
		}
	}
	listed := map[string][]byte{}
	for _, href := range contentID.FindAll(payload, -1) {
		for _, p := range t.attached {
			a := soap.Find(p.attachments, html.UnescapeString(string(href)))
			if a == nil {
				continue
			}
			if data, isListed := listed[a.ContentID]; !isListed {
				list, listed[a.ContentID] = append(list, message.Attachment(*a)), a.Data
			} else if !bytes.Equal(data, a.Data) {
				return nil, fmt.Errorf("two different attachments have the id %.100q", a.ContentID)
			}
		}
	}
	return list, nil
}

// detailOf returns the detail of a user-defined exception, and the names of its elements and of their types, which a
// catch matches. If the exception is not a SOAP fault, its whole body is the detail.
func detailOf(exception message.Body) (message.Body, []xml.Name) {
	if fault, _ := soap.ParseFault(exception.Data); fault != nil {
		exception.Data = fault.DetailXML
		if exception.Data == nil {
			exception.BodyType = message.None
		}
		return exception, slices.Concat(fault.Detail, fault.DetailTypes)
	}
	payload, _ := soapmap.AsXML(&exception)
	return exception, []xml.Name{payload.Root}
}
