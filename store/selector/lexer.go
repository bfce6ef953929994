package selector

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// whiteSpace is Java's, which leaves out the full-width space.
const whiteSpace = " \t\f\r\n"

var (
	keywords = []string{"NULL", "TRUE", "FALSE", "NOT", "AND", "OR", "BETWEEN", "LIKE", "IN", "IS", "ESCAPE"}
	// symbols has the longest first. "==" and "!=" are not operators, but are read as one token so that an error
	// quotes them whole.
	symbols = []string{"==", "!=", "<>", "<=", ">=", "=", "<", ">", "+", "-", "*", "/", "(", ")", ","}
)

type tokenKind uint8

const (
	endToken     tokenKind = iota
	fixedToken             // a keyword in upper case, or a symbol
	nameToken              // an identifier
	stringToken            // with its quoting undone
	numberToken            // not yet checked
	invalidToken           // a character that starts no token
)

type token struct {
	kind       tokenKind
	text       string
	start, end int // byte offsets
}

// A lexer holds the current token and the first error. After an error it
// yields only the end, so that the parser unwinds with no checks of its own.
type lexer struct {
	text     string
	token    token
	consumed int // where the previous token ended
	err      *Error
}

func (l *lexer) failAt(start, end int, expected string) {
	if l.err != nil {
		return
	}
	found := "the end"
	if start < end {
		found = fmt.Sprintf("%.40q", l.text[start:end])
	}
	l.err = &Error{Position: utf8.RuneCountInString(l.text[:start]) + 1, Expected: expected, Found: found}
	l.token = token{start: len(l.text), end: len(l.text)}
}

func (l *lexer) fail(expected string) { l.failAt(l.token.start, l.token.end, expected) }

func (l *lexer) at(fixed string) bool { return l.token.kind == fixedToken && l.token.text == fixed }

func (l *lexer) accept(fixed string) bool {
	if !l.at(fixed) {
		return false
	}
	l.next()
	return true
}

func (l *lexer) expect(fixed, expected string) {
	if !l.accept(fixed) {
		l.fail(expected)
	}
}

func (l *lexer) next() {
	l.consumed = l.token.end
	rest := strings.TrimLeft(l.text[l.token.end:], whiteSpace)
	start := len(l.text) - len(rest)
	kind, length := scanToken(rest)
	l.token = token{kind, rest[:length], start, start + length}
	switch kind {
	case nameToken:
		// Keywords ignore case, but only in ASCII. The check of the length keeps "ın", whose upper case is IN, an
		// identifier.
		upper := strings.ToUpper(l.token.text)
		if len(upper) == length && slices.Contains(keywords, upper) {
			l.token.kind, l.token.text = fixedToken, upper
		}
	case stringToken:
		l.unquote()
	}
}

func (l *lexer) unquote() {
	quoted := l.token.text
	switch {
	case strings.Count(quoted, "'")%2 != 0:
		l.fail("a string with a closing quote")
	case !utf8.ValidString(quoted):
		l.fail("a string in UTF-8")
	default:
		l.token.text = strings.ReplaceAll(quoted[1:len(quoted)-1], "''", "'")
	}
}

// scanToken returns the kind and length of the token that starts s.
func scanToken(s string) (tokenKind, int) {
	r, size := utf8.DecodeRuneInString(s)
	switch {
	case s == "":
		return endToken, 0
	case r == '\'':
		return stringToken, stringLength(s)
	case isDigit(s[0]) || r == '.' && len(s) > 1 && isDigit(s[1]):
		return numberToken, numberLength(s)
	case startsName(r):
		return nameToken, len(s) - len(strings.TrimLeftFunc(s, continuesName))
	}
	for _, symbol := range symbols {
		if strings.HasPrefix(s, symbol) {
			return fixedToken, len(symbol)
		}
	}
	return invalidToken, size
}

func stringLength(s string) int {
	for i := 1; i < len(s); i++ {
		if s[i] != '\'' {
			continue
		}
		i++
		if i == len(s) || s[i] != '\'' {
			return i
		}
	}
	return len(s)
}

// numberLength takes in trailing letters too, so that 1x is one bad number.
func numberLength(s string) int {
	exponent := "eE"
	if strings.HasPrefix(s, "0x") || strings.HasPrefix(s, "0X") {
		exponent = "pP"
	}
	for i, r := range s {
		signsExponent := (r == '+' || r == '-') && strings.IndexByte(exponent, s[i-1]) >= 0
		if r != '.' && !continuesName(r) && !signsExponent {
			return i
		}
	}
	return len(s)
}

func isDigit(b byte) bool { return b >= '0' && b <= '9' }

// startsName is Java's Character.isJavaIdentifierStart.
func startsName(r rune) bool { return unicode.In(r, unicode.L, unicode.Nl, unicode.Sc, unicode.Pc) }

// continuesName is Character.isJavaIdentifierPart, less the invisible characters.
func continuesName(r rune) bool {
	return startsName(r) || unicode.In(r, unicode.Nd, unicode.Mn, unicode.Mc)
}
