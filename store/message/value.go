package message

import (
	"encoding/base64"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"wsrgate/store/internal/codec"
)

// A Kind is the JMS type of a value. Its number is stored.
type Kind uint8

// The eight property types, null, and the two that only map and stream bodies hold.
const (
	KindNull Kind = iota
	KindString
	KindBoolean
	KindByte
	KindShort
	KindInt
	KindLong
	KindFloat
	KindDouble
	KindChar
	KindBytes
)

var kindNames = []string{"null", "string", "boolean", "byte", "short", "int", "long", "float", "double", "char", "bytes"}

func (k Kind) String() string { return nameOf(kindNames, int(k)) }

// ParseKind returns the kind with the given name.
func ParseKind(name string) (Kind, error) {
	i := slices.Index(kindNames, strings.ToLower(name))
	if i < 0 {
		return 0, fmt.Errorf("unknown type %.40q: use one of %s", name, strings.Join(kindNames[1:], ", "))
	}
	return Kind(i), nil
}

// IsInteger reports whether k is byte, short, int or long.
func (k Kind) IsInteger() bool { return k >= KindByte && k <= KindLong }

// IsFloat reports whether k is float or double.
func (k Kind) IsFloat() bool { return k == KindFloat || k == KindDouble }

// A Value is a typed JMS value. The zero Value is null. Values compare with ==.
type Value struct {
	kind Kind
	bits uint64
	text string
}

// String returns a string value.
func String(s string) Value { return Value{kind: KindString, text: s} }

// Int returns an int value.
func Int(n int32) Value { return Value{kind: KindInt, bits: uint64(n)} }

// Long returns a long value.
func Long(n int64) Value { return Value{kind: KindLong, bits: uint64(n)} }

// Double returns a double value.
func Double(f float64) Value { return Value{kind: KindDouble, bits: math.Float64bits(f)} }

// Boolean returns a boolean value.
func Boolean(b bool) Value {
	if b {
		return Value{kind: KindBoolean, bits: 1}
	}
	return Value{kind: KindBoolean}
}

// ParseValue reads the text form of a value, the inverse of Value.String.
func ParseValue(kind Kind, text string) (Value, error) {
	v, ok := Value{kind: kind}, true
	trimmed := strings.TrimSpace(text)
	switch {
	case kind == KindNull:
		ok = trimmed == ""
	case kind == KindString:
		v.text, ok = text, utf8.ValidString(text)
	case kind == KindChar:
		r, size := utf8.DecodeRuneInString(text)
		v.text, ok = text, size > 0 && size == len(text) && r <= 0xFFFF && utf8.ValidString(text)
	case kind == KindBoolean:
		b, err := strconv.ParseBool(trimmed)
		v, ok = Boolean(b), err == nil
	case kind.IsInteger():
		n, err := strconv.ParseInt(trimmed, 10, 8<<(kind-KindByte))
		v.bits, ok = uint64(n), err == nil
	case kind.IsFloat():
		f, err := strconv.ParseFloat(trimmed, kind.floatBits())
		v.bits, ok = math.Float64bits(f), err == nil
	case kind == KindBytes:
		b, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(text), ""))
		v.text, ok = string(b), err == nil
	}
	if !ok {
		return Value{}, fmt.Errorf("%.40q is not a valid %s", text, kind)
	}
	return v, nil
}

func (k Kind) floatBits() int { return 32 << (k - KindFloat) }

// Kind returns the type of v.
func (v Value) Kind() Kind { return v.kind }

// Bool returns a boolean value.
func (v Value) Bool() bool { return v.bits != 0 }

// Int returns an integer value.
func (v Value) Int() int64 { return int64(v.bits) }

// Float returns a float or double value.
func (v Value) Float() float64 { return math.Float64frombits(v.bits) }

// String returns the text form of v, as XML Schema spells its type.
func (v Value) String() string {
	switch {
	case v.kind == KindBoolean:
		return strconv.FormatBool(v.Bool())
	case v.kind.IsInteger():
		return strconv.FormatInt(v.Int(), 10)
	case v.kind.IsFloat() && math.IsInf(v.Float(), 1):
		return "INF"
	case v.kind.IsFloat() && math.IsInf(v.Float(), -1):
		return "-INF"
	case v.kind.IsFloat():
		return strconv.FormatFloat(v.Float(), 'g', -1, v.kind.floatBits())
	case v.kind == KindBytes:
		return base64.StdEncoding.EncodeToString([]byte(v.text))
	}
	return v.text
}

// A Field is a property, an entry of a map body, or with no name an item of a stream body.
type Field struct {
	Name  string
	Value Value
}

// Code implements codec.Record.
func (f *Field) Code(c *codec.Coder) {
	codec.String(c, 1, &f.Name)
	codec.Uint(c, 2, &f.Value.kind)
	codec.Uint(c, 3, &f.Value.bits)
	codec.String(c, 4, &f.Value.text)
}

// Fields keep the order in which they were set.
type Fields []Field

// Get returns the named value, or null.
func (fs Fields) Get(name string) Value {
	for i := range fs {
		if fs[i].Name == name {
			return fs[i].Value
		}
	}
	return Value{}
}

// Without returns a copy that lacks the named fields.
func (fs Fields) Without(names ...string) Fields {
	return slices.DeleteFunc(slices.Clone(fs), func(f Field) bool { return slices.Contains(names, f.Name) })
}

// With returns a copy in which name has the given value.
func (fs Fields) With(name string, v Value) Fields {
	return append(fs.Without(name), Field{name, v})
}

func nameOf(names []string, i int) string {
	if i < len(names) {
		return names[i]
	}
	return "unknown"
}
