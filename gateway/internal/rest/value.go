package rest

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"wsrgate/gateway/config"
	"wsrgate/gateway/internal/soapmap"
	"wsrgate/store/message"
)

// A Value is a typed value: {"type": "int", "value": 5}. A bare string, boolean or number is also read.
type Value struct{ message.Value }

// MarshalJSONTo implements json.MarshalerTo. A long keeps all its digits.
func (v Value) MarshalJSONTo(enc *jsontext.Encoder) error {
	kind, value := v.Kind(), jsontext.String(v.String())
	switch {
	case kind == message.KindNull:
		value = jsontext.Null
	case kind == message.KindBoolean:
		value = jsontext.Bool(v.Bool())
	case kind.IsInteger():
		value = jsontext.Int(v.Int())
	case kind.IsFloat() && !math.IsInf(v.Float(), 0) && !math.IsNaN(v.Float()):
		shortest, _ := strconv.ParseFloat(v.String(), 64) // a float's 0.1, not its 0.10000000149
		value = jsontext.Float(shortest)
	}
	return writeTokens(enc, jsontext.BeginObject, jsontext.String("type"), jsontext.String(kind.String()),
		jsontext.String("value"), value, jsontext.EndObject)
}

func writeTokens(enc *jsontext.Encoder, tokens ...jsontext.Token) error {
	for _, t := range tokens {
		if err := enc.WriteToken(t); err != nil {
			return err
		}
	}
	return nil
}

// A scalar is a JSON string, number, boolean or null, with the text that it was written as.
type scalar struct {
	text string
	kind message.Kind
}

func (s *scalar) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	token, err := dec.ReadToken()
	if err != nil {
		return err
	}
	s.text = token.String()
	switch token.Kind() {
	case 'n':
		s.text, s.kind = "", message.KindNull
	case '"':
		s.kind = message.KindString
	case 't', 'f':
		s.kind = message.KindBoolean
	case '0':
		s.kind = message.KindLong
		if strings.ContainsAny(s.text, ".eE") {
			s.kind = message.KindDouble
		}
	default:
		return errors.New("expected a string, a number or a boolean")
	}
	return nil
}

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (v *Value) UnmarshalJSONFrom(dec *jsontext.Decoder) (err error) {
	var typed struct {
		Type  string `json:"type"`
		Value scalar `json:"value"`
	}
	if dec.PeekKind() == '{' {
		err = json.UnmarshalDecode(dec, &typed)
	} else {
		err = typed.Value.UnmarshalJSONFrom(dec)
	}
	kind := typed.Value.kind
	if err == nil && typed.Type != "" && kind != message.KindNull {
		kind, err = message.ParseKind(typed.Type)
	}
	if err == nil {
		v.Value, err = message.ParseValue(kind, typed.Value.text)
	}
	return err
}

// Fields are an object of typed values, in the order written.
type Fields message.Fields

// MarshalJSONTo implements json.MarshalerTo.
func (fs Fields) MarshalJSONTo(enc *jsontext.Encoder) error {
	err := enc.WriteToken(jsontext.BeginObject)
	for i := 0; i < len(fs) && err == nil; i++ {
		if err = enc.WriteToken(jsontext.String(fs[i].Name)); err == nil {
			err = Value{fs[i].Value}.MarshalJSONTo(enc)
		}
	}
	if err != nil {
		return err
	}
	return enc.WriteToken(jsontext.EndObject)
}

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (fs *Fields) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	open, err := dec.ReadToken()
	if err != nil || open.Kind() == 'n' {
		return err
	}
	if open.Kind() != '{' {
		return errors.New("expected an object")
	}
	for *fs = (Fields{}); dec.PeekKind() != '}'; {
		name, err := dec.ReadToken()
		if err != nil {
			return err
		}
		field, value := message.Field{Name: name.String()}, Value{}
		if err := json.UnmarshalDecode(dec, &value); err != nil {
			return err
		}
		field.Value = value.Value
		if len(*fs) > message.MaxEntries {
			return fmt.Errorf("there are more than the limit of %d values", message.MaxEntries)
		}
		*fs = append(*fs, field)
	}
	_, err = dec.ReadToken()
	return err
}

// Millis is a JMS time: milliseconds since 1970. An RFC 3339 string is also read.
type Millis struct{ time.Time }

// MarshalJSONTo implements json.MarshalerTo.
func (m Millis) MarshalJSONTo(enc *jsontext.Encoder) error {
	return enc.WriteToken(jsontext.Int(m.UnixMilli()))
}

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (m *Millis) UnmarshalJSONFrom(dec *jsontext.Decoder) (err error) {
	var s scalar
	if err = s.UnmarshalJSONFrom(dec); err == nil {
		m.Time, err = soapmap.ParseTime(s.text)
	}
	return err
}

// A Duration is written as "5s".
type Duration time.Duration

// MarshalJSONTo implements json.MarshalerTo.
func (d Duration) MarshalJSONTo(enc *jsontext.Encoder) error {
	return enc.WriteToken(jsontext.String(time.Duration(d).String()))
}

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (d *Duration) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	var s scalar
	if err := s.UnmarshalJSONFrom(dec); err != nil || s.text == "" {
		return err
	}
	parsed, err := config.ParseDuration(s.text)
	*d = Duration(parsed)
	return err
}
