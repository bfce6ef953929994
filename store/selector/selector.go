// Package selector compiles and evaluates JMS message selectors (Jakarta
// Messaging 3.1, section 3.8.1).
//
// Whatever can be known to be wrong from the text alone is refused by Parse.
// Evaluation never fails: what cannot be computed is unknown, and does not match.
package selector

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"wsrgate/store/message"
)

// Limits on one selector.
const (
	MaxLength = 64 << 10 // bytes
	MaxDepth  = 200      // parentheses, NOT and signs, one inside another
)

// A Selector is a compiled condition on headers and properties. It is safe
// for concurrent use, and the nil Selector matches every message.
type Selector struct {
	text string
	test condition
}

// Parse compiles a selector. Blank text is no selector, and gives nil. Any
// error is an *Error.
func Parse(text string) (*Selector, error) {
	if len(text) > MaxLength {
		return nil, &Error{
			Position: utf8.RuneCountInString(text[:MaxLength]) + 1,
			Expected: fmt.Sprintf("a selector within the limit of %d KiB", MaxLength>>10),
			Found:    fmt.Sprintf("%d bytes", len(text)),
		}
	}
	text = strings.TrimPrefix(text, "\uFEFF")
	if strings.Trim(text, whiteSpace) == "" {
		return nil, nil
	}
	p := parser{lexer: lexer{text: text}}
	test := p.selector()
	if p.err != nil {
		return nil, p.err
	}
	return &Selector{text: text, test: test}, nil
}

// Match reports whether the selector is true of h. It does not allocate.
func (s *Selector) Match(h *message.Header) bool { return s == nil || s.test(h) == yes }

// String returns the text that s was compiled from.
func (s *Selector) String() string {
	if s == nil {
		return ""
	}
	return s.text
}

// An Error is the first thing wrong with a selector.
type Error struct {
	Position int // in characters, from 1
	Expected string
	Found    string
}

func (e *Error) Error() string {
	return fmt.Sprintf("invalid selector at position %d: expected %s, found %s", e.Position, e.Expected, e.Found)
}
