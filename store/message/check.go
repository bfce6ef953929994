package message

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Limits on one message.
const (
	MaxSize        = 64 << 20
	MaxHeaderSize  = 1 << 20 // headers and properties together
	MaxProperties  = 1000
	MaxAttachments = 1000
	MaxEntries     = 100_000 // of a map or stream body
	// MaxHops ends a loop of replies, forwards and transfers.
	MaxHops = 32
	// idAllowance is not counted in MaxHeaderSize. It has room for the id and the order key that a message gains on its way to a peer.
	idAllowance = 256
)

// Check refuses a message that could not leave by every way out unchanged.
func (m *Message) Check() error {
	switch {
	case m.Priority > MaxPriority:
		return fmt.Errorf("priority %d is outside 0 to %d", m.Priority, MaxPriority)
	case len(m.Properties) > MaxProperties:
		return fmt.Errorf("%d properties are over the limit of %d", len(m.Properties), MaxProperties)
	case len(m.Attachments) > MaxAttachments:
		return fmt.Errorf("%d attachments are over the limit of %d", len(m.Attachments), MaxAttachments)
	case len(m.Entries) > MaxEntries:
		return fmt.Errorf("%d body entries are over the limit of %d", len(m.Entries), MaxEntries)
	case m.Header.Size()-min(len(m.ID)+len(m.OrderKey), idAllowance) > MaxHeaderSize:
		return fmt.Errorf("headers and properties are over the limit of %d MiB", MaxHeaderSize>>20)
	case m.Body.Size() > MaxSize:
		return fmt.Errorf("the message is over the limit of %d MiB", MaxSize>>20)
	case m.BodyType == Text && !utf8.Valid(m.Data):
		return errors.New("a text body must be UTF-8: send other bytes as a bytes body")
	}
	for _, h := range [...]struct{ name, value string }{
		{"id", m.ID}, {"correlation id", m.CorrelationID}, {"reply-to", m.ReplyTo}, {"type", m.Type},
		{"order key", m.OrderKey}, {"content type", m.ContentType}, {"action", m.Action},
		{"attachment's header", m.PartID + strings.Join(m.PartHeaders, "")},
	} {
		if err := checkLine(h.name, h.value); err != nil {
			return err
		}
	}
	for _, a := range m.Attachments {
		if err := checkLine("attachment's header", a.ContentID+a.ContentType+strings.Join(a.Headers, "")); err != nil {
			return err
		}
	}
	for _, p := range m.Properties {
		if k := p.Value.Kind(); k == KindChar || k == KindBytes {
			return fmt.Errorf("property %.40q is of type %s, which only a map or stream body can hold", p.Name, k)
		}
	}
	if m.BodyType == Map {
		if err := m.Entries.checkNames("map entry"); err != nil {
			return err
		}
	}
	return m.Properties.checkNames("property")
}

func (fs Fields) checkNames(what string) error {
	seen := make(map[string]bool, 8)
	for _, f := range fs {
		switch {
		case f.Name == "":
			return fmt.Errorf("a %s has no name", what)
		case seen[f.Name]:
			return fmt.Errorf("%s %.40q is given twice", what, f.Name)
		}
		if err := checkLine(what+" name", f.Name); err != nil {
			return err
		}
		seen[f.Name] = true
	}
	return nil
}

// checkLine guards text that ends up in an XML attribute or a MIME header.
func checkLine(what, s string) error {
	unfit := func(r rune) bool { return unicode.IsControl(r) && r != '\t' || r == 0xFFFE || r == 0xFFFF }
	if !utf8.ValidString(s) || strings.ContainsFunc(s, unfit) {
		return fmt.Errorf("the %s %.40q holds a control character or is not UTF-8", what, s)
	}
	return nil
}
