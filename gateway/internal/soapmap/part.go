package soapmap

import (
	"cmp"
	"slices"

	"wsrgate/soap"
	"wsrgate/store/message"
)

// A body that is not in the SOAP Body travels as the first attachment. It has this id unless it came with one of its own.
const bodyPartID = "body@wsrgate"

// takeBodyPart makes the first attachment the body.
func takeBodyPart(b *message.Body) {
	part := b.Attachments[0]
	b.ContentType, b.Data, b.PartHeaders = part.ContentType, part.Data, part.Headers
	b.Attachments = append([]message.Attachment(nil), b.Attachments[1:]...)
	if part.ContentID != bodyPartID {
		b.PartID = part.ContentID
	}
}

func addBodyPart(out *soap.Message, b *message.Body, contentType string, data []byte) {
	part := soap.Attachment{ContentID: cmp.Or(b.PartID, bodyPartID), ContentType: contentType, Headers: b.PartHeaders, Data: data}
	out.Attachments = slices.Insert(out.Attachments, 0, part)
}

// CameAsPart reports whether a body was a MIME part beside an empty SOAP Body, with an id or headers of its own.
func CameAsPart(b *message.Body) bool {
	return b.BodyType == message.Bytes && (b.PartID != "" || len(b.PartHeaders) > 0)
}

// WriteAsPart is WritePayload for a body that goes beside an empty SOAP Body.
func WriteAsPart(b *message.Body, v soap.Version) *soap.Message {
	out := envelopeFor(b, v)
	out.XOP = b.MTOM
	addBodyPart(out, b, b.ContentType, b.Data)
	return out
}
