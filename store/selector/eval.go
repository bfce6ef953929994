package selector

import "wsrgate/store/message"

// A selector compiles to closures of these two types. A chain such as a OR b OR c is evaluated by a loop, so only
// nesting, which MaxDepth limits, makes the stack grow.
type (
	condition func(*message.Header) truth
	operand   func(*message.Header) value
)

func constant(v value) operand { return func(*message.Header) value { return v } }

// lookup returns the header or property with the given name. It returns nil for a header that selectors may not use
// (Jakarta Messaging 3.1, section 3.8.1.1).
func lookup(name string) operand {
	switch name {
	case "JMSDeliveryMode":
		return func(h *message.Header) value { return str(h.DeliveryMode()) }
	case "JMSPriority":
		return func(h *message.Header) value { return integer(message.KindInt, int64(h.Priority)) }
	case "JMSTimestamp":
		return timestamp
	case "JMSMessageID":
		return func(h *message.Header) value { return optional(h.ID) }
	case "JMSCorrelationID":
		return func(h *message.Header) value { return optional(h.CorrelationID) }
	case "JMSType":
		return func(h *message.Header) value { return optional(h.Type) }
	case "JMSDestination", "JMSReplyTo", "JMSExpiration", "JMSRedelivered", "JMSDeliveryTime":
		return nil
	}
	return func(h *message.Header) value { return valueOf(h.Properties.Get(name)) }
}

func timestamp(h *message.Header) value {
	if h.Timestamp.IsZero() {
		return integer(message.KindLong, 0)
	}
	return integer(message.KindLong, h.Timestamp.UnixMilli())
}

func optional(header string) value {
	if header == "" {
		return value{}
	}
	return str(header)
}

// junction evaluates AND or OR in three-valued logic (Jakarta Messaging 3.1, section 3.8.1.2). Decisive is the value
// of a term that settles the result: no for AND, and yes for OR.
func junction(decisive truth, terms []condition) condition {
	return func(h *message.Header) truth {
		result := decisive.not()
		for _, term := range terms {
			switch term(h) {
			case decisive:
				return decisive
			case unknown:
				result = unknown
			}
		}
		return result
	}
}

func negation(c condition) condition { return func(h *message.Header) truth { return c(h).not() } }

func comparison(r relation, a, b operand) condition {
	return func(h *message.Header) truth { return r.holds(a(h), b(h)) }
}

// between evaluates x only once, since evaluating it for each bound would double the work at each level of nesting.
// NOT BETWEEN is not simply the negation of BETWEEN: if x is a string, both are false.
func between(negated bool, x, low, high operand) condition {
	return func(h *message.Header) truth {
		v := x(h)
		if negated {
			return max(less.holds(v, low(h)), greater.holds(v, high(h)))
		}
		return min((greater|equal).holds(v, low(h)), (less|equal).holds(v, high(h)))
	}
}

// stringTest evaluates IN or LIKE. The result is unknown unless x is a string.
func stringTest(negated bool, x operand, test func(string) bool) condition {
	return func(h *message.Header) truth {
		v := x(h)
		if v.kind != message.KindString {
			return unknown
		}
		return truthOf(test(v.text) != negated)
	}
}

func isNull(negated bool, x operand) condition {
	return func(h *message.Header) truth { return truthOf((x(h).kind == message.KindNull) != negated) }
}

type step struct {
	op    byte
	right operand
}

func arithmetic(first operand, steps []step) operand {
	return func(h *message.Header) value {
		v := first(h)
		for _, s := range steps {
			v = calculate(s.op, v, s.right(h))
		}
		return v
	}
}
