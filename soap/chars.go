package soap

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// The character classes of XML 1.0, fifth edition, sections 2.2 and 2.3.

func isChar(r rune) bool {
	return r >= 0x20 && r <= 0xD7FF || r == '\t' || r == '\n' || r == '\r' ||
		r >= 0xE000 && r <= 0xFFFD || r >= 0x10000 && r <= unicode.MaxRune
}

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\t' || c == '\r' }

func skipSpace(b []byte, i int) int {
	for i < len(b) && isSpace(b[i]) {
		i++
	}
	return i
}

func isBlank(b []byte) bool { return skipSpace(b, 0) == len(b) }

var nameStart = &unicode.RangeTable{
	R16: []unicode.Range16{
		{Lo: 'A', Hi: 'Z', Stride: 1}, {Lo: '_', Hi: '_', Stride: 1}, {Lo: 'a', Hi: 'z', Stride: 1},
		{Lo: 0xC0, Hi: 0xD6, Stride: 1}, {Lo: 0xD8, Hi: 0xF6, Stride: 1}, {Lo: 0xF8, Hi: 0x2FF, Stride: 1},
		{Lo: 0x370, Hi: 0x37D, Stride: 1}, {Lo: 0x37F, Hi: 0x1FFF, Stride: 1}, {Lo: 0x200C, Hi: 0x200D, Stride: 1},
		{Lo: 0x2070, Hi: 0x218F, Stride: 1}, {Lo: 0x2C00, Hi: 0x2FEF, Stride: 1}, {Lo: 0x3001, Hi: 0xD7FF, Stride: 1},
		{Lo: 0xF900, Hi: 0xFDCF, Stride: 1}, {Lo: 0xFDF0, Hi: 0xFFFD, Stride: 1},
	},
	R32: []unicode.Range32{{Lo: 0x10000, Hi: 0xEFFFF, Stride: 1}},
}

func isNameChar(r rune) bool {
	return unicode.Is(nameStart, r) || r == '-' || r == '.' || r >= '0' && r <= '9' ||
		r == 0xB7 || r >= 0x300 && r <= 0x36F || r == 0x203F || r == 0x2040
}

var asciiNameChar = func() (table [256]bool) {
	for c := range rune(utf8.RuneSelf) {
		table[c] = isNameChar(c)
	}
	return table
}()

// endOfName returns where the colon-free name that starts at b[i] ends: at i if there is none.
func endOfName(b []byte, i int) int {
	start := i
	if i < len(b) && b[i] < 'A' {
		return i
	}
	for {
		for i < len(b) && asciiNameChar[b[i]] {
			i++
		}
		if i == len(b) || b[i] < utf8.RuneSelf {
			return i
		}
		r, size := utf8.DecodeRune(b[i:])
		if !isNameChar(r) || i == start && !unicode.Is(nameStart, r) {
			return i
		}
		i += size
	}
}

// IsName reports whether s can name an element, with no prefix.
func IsName(s string) bool { return s != "" && endOfName([]byte(s), 0) == len(s) }

// unprintable tests eight bytes at once, and is zero if all are printable ASCII. A byte above 0x7F has its top bit
// set, and a byte below the space gets it set when a space is subtracted.
func unprintable(b []byte) uint64 {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	w := binary.LittleEndian.Uint64(b)
	return (w | (w - ones*' ')) & highs
}

// firstNonChar returns the offset of the first byte that XML cannot hold, or -1.
func firstNonChar(b []byte) int {
	for i := 0; i < len(b); {
		for ; i+32 <= len(b); i += 32 {
			if run := b[i : i+32]; unprintable(run)|unprintable(run[8:])|unprintable(run[16:])|unprintable(run[24:]) != 0 {
				break
			}
		}
		for i+8 <= len(b) && unprintable(b[i:]) == 0 {
			i += 8
		}
		for end := min(i+8, len(b)); i < end; {
			if c := b[i]; c >= ' ' && c < utf8.RuneSelf {
				i++
				continue
			}
			r, size := utf8.DecodeRune(b[i:])
			if !isChar(r) || r == utf8.RuneError && size == 1 {
				return i
			}
			i += size
		}
	}
	return -1
}

// CanHold reports whether XML can hold every character of s.
func CanHold(s string) bool { return firstNonChar([]byte(s)) < 0 }

// reference reads the character reference or predefined entity that starts with the ampersand at b[0] (XML 1.0,
// sections 4.1 and 4.6). Size is 0 if it is neither.
func reference(b []byte) (r rune, size int) {
	end := bytes.IndexByte(b, ';')
	if end < 2 {
		return 0, 0
	}
	switch name := b[1:end]; string(name) {
	case "lt":
		r = '<'
	case "gt":
		r = '>'
	case "amp":
		r = '&'
	case "apos":
		r = '\''
	case "quot":
		r = '"'
	default:
		digits, base := name[1:], 10
		if len(digits) > 0 && digits[0] == 'x' {
			digits, base = digits[1:], 16
		}
		n, err := strconv.ParseUint(string(digits), base, 31)
		r = rune(n)
		if name[0] != '#' || err != nil || !isChar(r) {
			return 0, 0
		}
	}
	return r, end + 1
}

type textKind uint8

const (
	inContent textKind = iota
	inAttribute
	inCDATA
)

// unescape appends the value of raw text, which the scanner has checked, to dst. It replaces references, and
// normalizes line ends and attribute values (XML 1.0, sections 2.11 and 3.3.3). If dst is nil and nothing needs a
// change, it returns raw itself.
func unescape(dst, raw []byte, kind textKind) []byte {
	if dst == nil && !slices.ContainsFunc(raw, func(c byte) bool { return c == '&' || c < ' ' }) {
		return raw[:len(raw):len(raw)]
	}
	for i := 0; i < len(raw); i++ {
		c := raw[i]
		if c == '&' && kind != inCDATA {
			r, size := reference(raw[i:])
			dst = utf8.AppendRune(dst, r)
			i += size - 1
			continue
		}
		if c == '\r' {
			c = '\n'
			if i+1 < len(raw) && raw[i+1] == '\n' {
				i++
			}
		}
		if kind == inAttribute && isSpace(c) {
			c = ' '
		}
		dst = append(dst, c)
	}
	return dst
}

// Escape appends s as text that reads back the same in content or in a
// double-quoted attribute. A character that XML cannot hold is spelt as Go
// would quote it: ask CanHold first where s must arrive unchanged.
func Escape(dst []byte, s string) []byte {
	for _, r := range s {
		switch {
		case r > '>' && r < utf8.RuneSelf || r > '&' && r < '<':
			dst = append(dst, byte(r))
		case r == '<':
			dst = append(dst, "&lt;"...)
		case r == '>':
			dst = append(dst, "&gt;"...)
		case r == '&':
			dst = append(dst, "&amp;"...)
		case r == '"':
			dst = append(dst, "&quot;"...)
		case r == '\t' || r == '\n' || r == '\r':
			dst = append(strconv.AppendInt(append(dst, "&#"...), int64(r), 10), ';')
		case !isChar(r):
			dst = append(dst, strings.Trim(strconv.QuoteRuneToASCII(r), "'")...)
		default:
			dst = utf8.AppendRune(dst, r)
		}
	}
	return dst
}

// AppendAttr appends a space and an attribute, unless its value is empty.
func AppendAttr(dst []byte, name, value string) []byte {
	if value == "" {
		return dst
	}
	dst = append(append(append(dst, ' '), name...), `="`...)
	return append(Escape(dst, value), '"')
}

// AppendElement appends an element that holds only text.
func AppendElement(dst []byte, name, text string) []byte {
	dst = append(append(append(dst, '<'), name...), '>')
	return append(append(append(Escape(dst, text), "</"...), name...), '>')
}
