package selector

import (
	"strings"
	"unicode/utf8"
)

// A pattern is a LIKE pattern, split at its % signs into runs. Each run matches a fixed number of characters, so
// taking its leftmost match always leaves the most for the later runs. Matching therefore never has to backtrack.
type pattern []run

type run struct {
	text   string // with anyCharacter for each _
	length int    // in characters
	exact  bool   // it has no _
}

// anyCharacter is a byte that UTF-8 never uses.
const anyCharacter = 0xFF

const noEscape rune = -1

// compileLike splits a pattern into runs. The escape character escapes only _, % and itself. Before any other
// character it has its ordinary meaning.
func compileLike(text string, escape rune) pattern {
	var (
		p       pattern
		current []byte
	)
	endRun := func() {
		s := string(current)
		p = append(p, run{s, utf8.RuneCountInString(s), strings.IndexByte(s, anyCharacter) < 0})
		current = current[:0]
	}
	chars := []rune(text)
	for i := 0; i < len(chars); i++ {
		switch c := chars[i]; {
		case c == escape && i+1 < len(chars) && (chars[i+1] == '_' || chars[i+1] == '%' || chars[i+1] == escape):
			i++
			current = utf8.AppendRune(current, chars[i])
		case c == '%':
			endRun()
		case c == '_':
			current = append(current, anyCharacter)
		default:
			current = utf8.AppendRune(current, c)
		}
	}
	endRun()
	return p
}

func (p pattern) match(s string) bool {
	s, ok := p[0].cutPrefix(s)
	if !ok || len(p) == 1 {
		return ok && s == ""
	}
	for _, r := range p[1 : len(p)-1] {
		s, ok = r.cutThrough(s)
		if !ok {
			return false
		}
	}
	return p[len(p)-1].ends(s)
}

func (r run) cutPrefix(s string) (rest string, ok bool) {
	if r.exact {
		return strings.CutPrefix(s, r.text)
	}
	for i := range len(r.text) {
		size := 1
		switch {
		case s == "":
			return "", false
		case r.text[i] == anyCharacter:
			_, size = utf8.DecodeRuneInString(s)
		case r.text[i] != s[0]:
			return "", false
		}
		s = s[size:]
	}
	return s, true
}

// cutThrough returns what follows the first match of r.
func (r run) cutThrough(s string) (rest string, ok bool) {
	if r.exact {
		_, rest, ok = strings.Cut(s, r.text)
		return rest, ok
	}
	for i := range s {
		rest, ok = r.cutPrefix(s[i:])
		if ok || len(s)-i <= len(r.text) {
			break
		}
	}
	return rest, ok
}

func (r run) ends(s string) bool {
	start := len(s)
	for range r.length {
		_, size := utf8.DecodeLastRuneInString(s[:start])
		start -= size
	}
	_, ok := r.cutPrefix(s[start:])
	return ok
}
