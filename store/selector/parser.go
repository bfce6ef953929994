package selector

import (
	"fmt"
	"unicode/utf8"

	"wsrgate/store/message"
)

// An exprType is an expression's type, as far as the parser can tell it without a message.
type exprType uint8

const (
	identifierType exprType = iota // known only from a message
	conditionType
	numberType
	stringType
)

func (s exprType) String() string {
	return [...]string{"an identifier", "a condition", "a number", "a string"}[s]
}

// An expression can be evaluated as a condition, as an operand, or both.
type expression struct {
	typ        exprType
	start, end int
	test       condition
	eval       operand
}

// A parser reads the grammar in docs/selectors.md by recursive descent, with one method for each rule.
type parser struct {
	lexer
	depth int
}

func (p *parser) selector() condition {
	p.next()
	e := p.or()
	if p.token.kind != endToken {
		p.fail("an operator such as =, AND or OR, or the end")
	}
	return p.asCondition(e)
}

func (p *parser) condition(start int, test condition) expression {
	return expression{conditionType, start, p.consumed, test, func(h *message.Header) value { return test(h).value() }}
}

func (p *parser) operand(s exprType, start int, eval operand) expression {
	return expression{s, start, p.consumed, func(h *message.Header) truth { return eval(h).truth() }, eval}
}

func (p *parser) require(e expression, s exprType) expression {
	if e.typ != s && e.typ != identifierType {
		p.failAt(e.start, e.end, s.String())
	}
	return e
}

func (p *parser) asCondition(e expression) condition { return p.require(e, conditionType).test }
func (p *parser) asNumber(e expression) operand      { return p.require(e, numberType).eval }

// nested passes over the token that opens a level, and applies rule inside it.
func (p *parser) nested(rule func() expression) expression {
	if p.depth == MaxDepth {
		p.fail(fmt.Sprintf("nesting within the limit of %d levels", MaxDepth))
	}
	p.depth++
	p.next()
	e := rule()
	p.depth--
	return e
}

func (p *parser) or() expression  { return p.junction("OR", yes, p.and) }
func (p *parser) and() expression { return p.junction("AND", no, p.not) }

func (p *parser) junction(keyword string, decisive truth, term func() expression) expression {
	first := term()
	if !p.at(keyword) {
		return first
	}
	terms := []condition{p.asCondition(first)}
	for p.accept(keyword) {
		terms = append(terms, p.asCondition(term()))
	}
	return p.condition(first.start, junction(decisive, terms))
}

func (p *parser) not() expression {
	if !p.at("NOT") {
		return p.predicate()
	}
	start := p.token.start
	return p.condition(start, negation(p.asCondition(p.nested(p.not))))
}

func (p *parser) predicate() expression {
	left := p.sum()
	if r, ok := relations[p.token.text]; ok && p.token.kind == fixedToken {
		p.next()
		return p.condition(left.start, p.comparison(r, left))
	}
	var test condition
	switch negated := p.accept("NOT"); {
	case p.accept("BETWEEN"):
		x, low := p.asNumber(left), p.asNumber(p.sum())
		p.expect("AND", "AND")
		test = between(negated, x, low, p.asNumber(p.sum()))
	case p.accept("IN"):
		test = stringTest(negated, p.require(left, identifierType).eval, p.list())
	case p.accept("LIKE"):
		test = stringTest(negated, p.require(left, identifierType).eval, p.pattern().match)
	case negated:
		p.fail("BETWEEN, IN or LIKE")
	case p.accept("IS"):
		test = isNull(p.accept("NOT"), p.require(left, identifierType).eval)
		p.expect("NULL", "NULL or NOT NULL")
	default:
		return left
	}
	return p.condition(left.start, test)
}

func (p *parser) comparison(r relation, left expression) condition {
	if r.needsOrder() {
		return comparison(r, p.asNumber(left), p.asNumber(p.sum()))
	}
	if p.at("NULL") {
		p.fail("a value (test for NULL with IS NULL)")
	}
	right := p.sum()
	if left.typ != identifierType {
		p.require(right, left.typ)
	}
	return comparison(r, left.eval, right.eval)
}

func (p *parser) list() func(string) bool {
	p.expect("(", `"("`)
	set := map[string]bool{p.string(): true}
	for p.accept(",") {
		set[p.string()] = true
	}
	p.expect(")", `"," or ")"`)
	return func(s string) bool { return set[s] }
}

func (p *parser) pattern() pattern {
	text, escape := p.string(), noEscape
	if p.accept("ESCAPE") {
		if utf8.RuneCountInString(p.token.text) != 1 {
			p.fail("a string of one character")
		}
		escape, _ = utf8.DecodeRuneInString(p.string())
	}
	return compileLike(text, escape)
}

func (p *parser) string() string {
	if p.token.kind != stringToken {
		p.fail("a string in single quotes")
	}
	text := p.token.text
	p.next()
	return text
}

func (p *parser) sum() expression     { return p.arithmetic("+", "-", p.product) }
func (p *parser) product() expression { return p.arithmetic("*", "/", p.unary) }

func (p *parser) arithmetic(op1, op2 string, term func() expression) expression {
	first := term()
	var steps []step
	for p.at(op1) || p.at(op2) {
		op := p.token.text[0]
		p.require(first, numberType)
		p.next()
		steps = append(steps, step{op, p.asNumber(term())})
	}
	if steps == nil {
		return first
	}
	return p.operand(numberType, first.start, arithmetic(first.eval, steps))
}

func (p *parser) unary() expression {
	start, negative := p.token.start, p.at("-")
	if !negative && !p.at("+") {
		return p.primary()
	}
	return p.nested(func() expression {
		if p.token.kind == numberToken {
			return p.number(start, negative)
		}
		sign := integer(message.KindInt, 1)
		if negative {
			sign = integer(message.KindInt, -1)
		}
		return p.operand(numberType, start, arithmetic(p.asNumber(p.unary()), []step{{'*', constant(sign)}}))
	})
}

func (p *parser) primary() expression {
	switch t := p.token; {
	case p.at("("):
		e := p.nested(p.or)
		p.expect(")", `an operator or ")"`)
		e.start, e.end = t.start, p.consumed
		return e
	case p.accept("TRUE") || p.accept("FALSE"):
		return p.operand(conditionType, t.start, constant(truthOf(t.text == "TRUE").value()))
	case t.kind == numberToken:
		return p.number(t.start, false)
	case t.kind == stringToken:
		return p.operand(stringType, t.start, constant(str(p.string())))
	case t.kind == nameToken:
		eval := lookup(t.text)
		if eval == nil {
			p.fail("a property, JMSDeliveryMode, JMSPriority, JMSTimestamp, JMSMessageID, JMSCorrelationID or JMSType")
		}
		p.next()
		return p.operand(identifierType, t.start, eval)
	}
	p.fail(`an identifier, a number, a string in single quotes, TRUE, FALSE or "("`)
	return expression{}
}

func (p *parser) number(start int, negative bool) expression {
	v, ok := parseNumber(p.token.text, negative)
	if !ok {
		p.fail("a number in Java's syntax that fits a long or a double")
	}
	p.next()
	return p.operand(numberType, start, constant(v))
}
