package soapmap

import (
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"

	"wsrgate/soap"
	"wsrgate/store"
	"wsrgate/store/message"
)

// A Transfer is what one gateway tells another of a message, beyond the message itself. Other peers pass over it.
type Transfer struct {
	// Stream names the messages whose order this one keeps, in whatever group or sequence each travels.
	Stream string
	// Batch and Index are the message's store.Stamp.
	Batch string
	Index int
}

const maxTransferName = 512

// ReadTransfer returns what Transfer.Write put in an envelope, or the zero Transfer.
func ReadTransfer(env *soap.Envelope) (t Transfer, err error) {
	block := env.Header(Namespace, "Message")
	if block == nil {
		return t, nil
	}
	t.Stream, t.Batch = block.Attr("orderStream"), block.Attr("batch")
	if len(t.Stream) > maxTransferName || len(t.Batch) > maxTransferName {
		return Transfer{}, fmt.Errorf("orderStream and batch may have up to %d bytes each", maxTransferName)
	}
	t.Index, err = readCount(block, "index", 0, store.BatchSize-1)
	return t, err
}

func (t Transfer) appendAttributes(b []byte) []byte {
	b = soap.AppendAttr(soap.AppendAttr(b, "orderStream", t.Stream), "batch", t.Batch)
	if t.Index > 0 {
		b = soap.AppendAttr(b, "index", strconv.Itoa(t.Index))
	}
	return b
}

// Upper bounds on the markup that Write adds, in bytes.
const (
	envelopeMarkup = 64 << 10 // with the reliability headers, and the id and the times that a message gains
	partMarkup     = 256      // of an attachment or a header block
	fieldMarkup    = len(`<m:Property name="" type="boolean" encoding="base64"></m:Property>`)
)

// needsCompactForm reports whether escaping, which can make text six times as long, could take a message past a peer's limit.
func needsCompactForm(m *message.Message) bool {
	return m.Body.Size()+m.Header.Size()+labelSize(m) > 8<<20
}

// labelSize returns the length of the text that describes a message's parts, which no other size counts.
func labelSize(m *message.Message) int {
	size := len(m.ContentType) + len(m.Action)
	for _, a := range m.Attachments {
		size += len(a.ContentID) + len(a.ContentType)
		for _, h := range a.Headers {
			size += len(h) + len("\r\n")
		}
	}
	return size
}

// CheckWireSize refuses a message whose envelope would be too large for another gateway.
func CheckWireSize(m *message.Message) error {
	if !needsCompactForm(m) {
		return nil
	}
	size := envelopeMarkup + len(m.Data) + labelSize(m) + fieldsSize(m.Properties) + fieldsSize(m.Entries)
	for _, text := range [...]string{m.ID, m.CorrelationID, m.ReplyTo, m.Type, m.OrderKey, m.ContentType, m.Action} {
		size += escapedSize(text)
	}
	for _, a := range m.Attachments {
		size += partMarkup + len(a.Data)
	}
	for _, block := range m.Blocks {
		size += partMarkup + len(block)
	}
	if size > soap.MaxWireSize {
		return fmt.Errorf("written as SOAP, the message would take %d MiB, which is over the limit of %d MiB: send large values as a bytes body or as attachments",
			(size+1<<20-1)>>20, soap.MaxWireSize>>20)
	}
	return nil
}

func fieldsSize(fields message.Fields) (size int) {
	for _, f := range fields {
		text := f.Value.String()
		written := base64Size(text)
		if soap.CanHold(text) {
			written = min(written, escapedSize(text))
		}
		size += fieldMarkup + escapedSize(f.Name) + written
	}
	return size
}

func base64Size(text string) int { return base64.StdEncoding.EncodedLen(len(text)) }

// escapedSize returns the length of what soap.Escape writes for text that XML can hold.
func escapedSize(text string) int {
	size := len(text)
	for _, special := range [...]string{"<", ">", "&", `"`, "\t", "\n", "\r"} {
		if n := strings.Count(text, special); n > 0 {
			size += n * (len(soap.Escape(nil, special)) - 1)
		}
	}
	return size
}
