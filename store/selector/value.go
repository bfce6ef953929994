package selector

import (
	"math"

	"wsrgate/store/message"
)

// A truth is a value of SQL's three-valued logic. The values are ordered so that AND is min and OR is max.
type truth uint8

const (
	no truth = iota
	unknown
	yes
)

func truthOf(b bool) truth {
	if b {
		return yes
	}
	return no
}

func (t truth) not() truth { return yes - t }

func (t truth) value() value {
	if t == unknown {
		return value{}
	}
	return value{kind: message.KindBoolean, bits: uint64(t)}
}

// A value is the result of an expression. The zero value is NULL.
type value struct {
	kind message.Kind
	bits uint64 // a truth, an int64 or a float64
	text string
}

func str(s string) value { return value{kind: message.KindString, text: s} }

func integer(kind message.Kind, n int64) value {
	if kind == message.KindInt {
		n = int64(int32(n))
	}
	return value{kind: kind, bits: uint64(n)}
}

func approximate(kind message.Kind, f float64) value {
	if kind == message.KindFloat {
		f = float64(float32(f))
	}
	return value{kind: kind, bits: math.Float64bits(f)}
}

func valueOf(v message.Value) value {
	switch kind := v.Kind(); {
	case kind == message.KindString:
		return str(v.String())
	case kind == message.KindBoolean:
		return truthOf(v.Bool()).value()
	case kind.IsInteger():
		return integer(kind, v.Int())
	case kind.IsFloat():
		return approximate(kind, v.Float())
	}
	return value{}
}

func (v value) isNumber() bool { return v.kind.IsInteger() || v.kind.IsFloat() }

// float widens a number to kind, with the loss of precision that Java has.
func (v value) float(kind message.Kind) float64 {
	switch {
	case v.kind.IsFloat():
		return math.Float64frombits(v.bits)
	case kind == message.KindFloat:
		return float64(float32(int64(v.bits)))
	}
	return float64(int64(v.bits))
}

func (v value) truth() truth {
	if v.kind != message.KindBoolean {
		return unknown
	}
	return truth(v.bits)
}

// A relation is a comparison operator, as the set of outcomes that satisfy it.
type relation uint8

const (
	less relation = 1 << iota
	equal
	greater
	unordered // NaN, or two different strings or booleans

	notEqual = less | greater | unordered
)

var relations = map[string]relation{
	"=": equal, "<>": notEqual, "<": less, "<=": less | equal, ">": greater, ">=": greater | equal,
}

func (r relation) needsOrder() bool { return r != equal && r != notEqual }

// holds compares two values. The result is unknown if either is NULL. It is false, even for <>, if their types are
// unlike, such as a string and a number (Jakarta Messaging 3.1, sections 3.8.1.1 and 3.8.1.2).
func (r relation) holds(a, b value) truth {
	var outcome relation
	switch kind := promote(a, b); {
	case kind.IsInteger():
		outcome = order(int64(a.bits), int64(b.bits))
	case kind.IsFloat():
		outcome = order(a.float(kind), b.float(kind))
	case a.kind == message.KindNull || b.kind == message.KindNull:
		return unknown
	case a.kind != b.kind || r.needsOrder():
		return no
	case a == b:
		outcome = equal
	default:
		outcome = unordered
	}
	return truthOf(r&outcome != 0)
}

func order[T int64 | float64](a, b T) relation {
	switch {
	case a < b:
		return less
	case a > b:
		return greater
	case a == b:
		return equal
	}
	return unordered
}
