package soapmap

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"wsrgate/soap"
	"wsrgate/store/message"
)

func readAttributes(block *soap.Element, h *message.Header) error {
	h.ID, h.CorrelationID, h.ReplyTo = block.Attr("id"), block.Attr("correlationId"), block.Attr("replyTo")
	h.Type, h.OrderKey = block.Attr("type"), block.Attr("orderKey")
	priority, errPriority := readCount(block, "priority", message.DefaultPriority, message.MaxPriority)
	var errHops, errTimestamp, errExpiration error
	if !hasZerosForUnset(block) {
		h.Priority = uint8(priority)
	}
	h.Hops, errHops = readCount(block, "hops", 0, message.MaxHops)
	h.Timestamp, errTimestamp = readTime(block, "timestamp")
	h.Expiration, errExpiration = readTime(block, "expiration")
	return cmp.Or(errPriority, errHops, errTimestamp, errExpiration, h.SetDeliveryMode(block.Attr("deliveryMode")))
}

// hasZerosForUnset recognizes a message from a generated client, such as Axis 1.4's, that cannot leave a number out and
// writes 0 for each one that its program has not set. Nobody else writes hops="0". Such a program gets the lowest
// priority by setting the timestamp too.
func hasZerosForUnset(block *soap.Element) bool {
	return block.Attr("priority") == "0" && block.Attr("hops") == "0" && block.Attr("timestamp") == "0"
}

func readCount(block *soap.Element, name string, byDefault, limit int) (int, error) {
	text := strings.TrimSpace(block.Attr(name))
	if text == "" {
		return byDefault, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < 0 || n > limit {
		return 0, fmt.Errorf("%s %.40q is not a number from 0 to the limit of %d", name, text, limit)
	}
	return n, nil
}

func readTime(block *soap.Element, name string) (time.Time, error) {
	t, err := ParseTime(block.Attr(name))
	if err != nil {
		return t, fmt.Errorf("%s: %w", name, err)
	}
	return t, nil
}

// ParseTime reads a date and time, or milliseconds since 1970 as in JMS. "0" and "" give the zero time, which means
// not set.
func ParseTime(text string) (time.Time, error) {
	const year10000 = 253402300800000
	text = strings.TrimSpace(text)
	if text == "" || text == "0" {
		return time.Time{}, nil
	}
	if ms, err := strconv.ParseInt(text, 10, 64); err == nil && ms > 0 && ms < year10000 {
		return time.UnixMilli(ms).UTC(), nil
	}
	if t, ok := soap.ParseDateTime(text); ok {
		return t.Truncate(time.Millisecond), nil
	}
	return time.Time{}, fmt.Errorf("%.40q is neither milliseconds since 1970 nor a time such as 2030-01-31T09:00:00Z", text)
}

// readEntries reads a Map or a Stream element, which may be nil.
func readEntries(list *soap.Element, t message.BodyType) (message.Fields, error) {
	if list != nil && !list.Is(Namespace, listName(t)) {
		return nil, fmt.Errorf("a %s body is a %s element in the namespace %s", t, listName(t), Namespace)
	}
	return readFields(list, "Entry")
}

func readFields(parent *soap.Element, local string) (message.Fields, error) {
	var fields message.Fields
	for e := range parent.Children() {
		if !e.Is(Namespace, local) {
			return nil, fmt.Errorf("%s may hold only %s elements, in the namespace %s", parent.Name().Local, local, Namespace)
		}
		field, err := readField(e)
		if err != nil {
			return nil, err
		}
		fields = append(fields, field)
	}
	return fields, nil
}

func readField(e *soap.Element) (message.Field, error) {
	value, err := readValue(e)
	if err != nil {
		err = fmt.Errorf("%s %.60q: %w", e.Name().Local, e.Attr("name"), err)
	}
	return message.Field{Name: e.Attr("name"), Value: value}, err
}

func readValue(e *soap.Element) (message.Value, error) {
	if e.FirstChild() != nil {
		return message.Value{}, errors.New("it may hold only text")
	}
	kind, err := message.ParseKind(cmp.Or(e.Attr("type"), "string"))
	if err != nil {
		return message.Value{}, err
	}
	text := e.Text()
	if encoding := e.Attr("encoding"); encoding != "" && kind != message.KindBytes {
		decoded, err := base64.StdEncoding.DecodeString(e.Token())
		text = string(decoded)
		if err != nil || encoding != "base64" {
			return message.Value{}, errors.New(`the only encoding is "base64", and the text must be valid in it`)
		}
	}
	return message.ParseValue(kind, text)
}
