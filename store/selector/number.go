package selector

import (
	"math"
	"strconv"
	"strings"

	"wsrgate/store/message"
)

// parseNumber reads a Java numeric literal. It is given the sign too, because -9223372036854775808 fits a long, and
// its digits alone do not.
func parseNumber(text string, negative bool) (value, bool) {
	text = strings.ToLower(text)
	hex := strings.HasPrefix(text, "0x")
	if hex && strings.Contains(text, "p") || !hex && strings.ContainsAny(text, ".efd") {
		return parseApproximate(text, negative)
	}
	digits, long := strings.CutSuffix(text, "l")
	magnitude, err := strconv.ParseUint(digits, 0, 64)
	limit := uint64(math.MaxInt64)
	switch {
	case digits[0] == '0':
		limit = math.MaxUint64 // hexadecimal, octal and binary spell a bit pattern
	case negative:
		limit++
	}
	n := int64(magnitude)
	if negative {
		n = -n
	}
	kind := message.KindInt
	if long || n != int64(int32(n)) {
		kind = message.KindLong
	}
	return integer(kind, n), err == nil && magnitude <= limit && !strings.HasPrefix(text, "0o")
}

func parseApproximate(text string, negative bool) (value, bool) {
	kind, bits := message.KindDouble, 64
	text, single := strings.CutSuffix(text, "f")
	if single {
		kind, bits = message.KindFloat, 32
	} else {
		text = strings.TrimSuffix(text, "d")
	}
	f, err := strconv.ParseFloat(text, bits)
	if negative {
		f = -f
	}
	return approximate(kind, f), err == nil
}

// promote returns the type in which Java combines two numbers (binary numeric promotion), or KindNull if either is not
// a number.
func promote(a, b value) message.Kind {
	if !a.isNumber() || !b.isNumber() {
		return message.KindNull
	}
	return max(a.kind, b.kind, message.KindInt)
}

// calculate applies + - * or /. Integers wrap round, as in Java.
func calculate(op byte, a, b value) value {
	switch kind := promote(a, b); {
	case kind.IsFloat():
		// A double holds enough digits for the result to round to the right float.
		return approximate(kind, apply(op, a.float(kind), b.float(kind)))
	case kind.IsInteger() && (op != '/' || b.bits != 0):
		return integer(kind, apply(op, int64(a.bits), int64(b.bits)))
	}
	return value{}
}

func apply[T int64 | float64](op byte, a, b T) T {
	switch op {
	case '+':
		return a + b
	case '-':
		return a - b
	case '*':
		return a * b
	}
	return a / b
}
