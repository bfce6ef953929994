package soap

import (
	"sync"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/japanese"
)

// The library reads every Japanese charset as Windows does, but for the user-defined characters. Java reads only
// Windows-31J so, and the others by the JIS standards, which differ in seven characters. A Java program cannot write
// Windows's forms of those back to Shift_JIS or EUC-JP, so this file reads each charset as Java does.

// asJIS returns the character of JIS X 0208 that Windows reads as r.
func asJIS(r rune) rune {
	switch r {
	case '\u2015': // horizontal bar
		return '\u2014' // em dash
	case '\uFF5E': // fullwidth tilde
		return '\u301C' // wave dash
	case '\u2225': // parallel to
		return '\u2016' // double vertical line
	case '\uFF0D': // fullwidth hyphen-minus
		return '\u2212' // minus sign
	case '￠':
		return '¢'
	case '￡':
		return '£'
	case '￢':
		return '¬'
	}
	return r
}

// A codeTable has the characters beyond ASCII of a Japanese charset, all of which are in Unicode's basic plane. Zero is
// a code that is not defined.
type codeTable struct {
	// codes is indexed by a code of one byte or two.
	codes [1 << 16]uint16
	// supplement has JIS X 0212, which only EUC-JP has, by the two bytes that follow singleShift3.
	supplement *codeTable
}

const singleShift3 = 0x8F

// newCodeTable asks the library for the character of each code that follows a prefix.
func newCodeTable(charset encoding.Encoding, prefix ...byte) *codeTable {
	t, decoder := &codeTable{}, charset.NewDecoder()
	var text [4 * utf8.UTFMax]byte
	code := make([]byte, 0, 3)
	// The library passes the byte 0x80 as a control character, which Java refuses.
	for i := utf8.RuneSelf + 1; i < len(t.codes); i++ {
		code = append(code[:0], prefix...)
		if i > 0xFF {
			code = append(code, byte(i>>8))
		}
		n, _, err := decoder.Transform(text[:], append(code, byte(i)), true)
		r, size := utf8.DecodeRune(text[:n])
		if err == nil && size == n && r != utf8.RuneError {
			t.codes[i] = uint16(r)
		}
	}
	return t
}

// useJIS changes the first row of JIS X 0208 and the second, which lie between two codes.
func (t *codeTable) useJIS(first, last int) *codeTable {
	for i := first; i <= last; i++ {
		t.codes[i] = uint16(asJIS(rune(t.codes[i])))
	}
	return t
}

var windows31J = sync.OnceValue(func() *codeTable {
	t := newCodeTable(japanese.ShiftJIS)
	// The user-defined characters take Unicode's private use area, in order.
	next := uint16(0xE000)
	for lead := 0xF0; lead <= 0xF9; lead++ {
		for trail := 0x40; trail <= 0xFC; trail++ {
			if trail != 0x7F {
				t.codes[lead<<8|trail] = next
				next++
			}
		}
	}
	return t
})

// shiftJIS keeps Windows's extra characters, since much text that has them is labelled Shift_JIS.
var shiftJIS = sync.OnceValue(func() *codeTable { return new(*windows31J()).useJIS(0x8140, 0x81FC) })

var eucJP = sync.OnceValue(func() *codeTable {
	t := newCodeTable(japanese.EUCJP).useJIS(0xA1A1, 0xA2FE)
	t.supplement = newCodeTable(japanese.EUCJP, singleShift3)
	return t
})

// decode has the results of decodeWith.
func (t *codeTable) decode(doc []byte) (text []byte, undefined int) {
	text = make([]byte, 0, len(doc)+len(doc)/2)
	for len(doc) > 0 {
		r, size := t.next(doc)
		if size == 0 {
			return text, len(text)
		}
		text, doc = utf8.AppendRune(text, r), doc[size:]
	}
	return text, -1
}

// next returns the first character of doc and the length of its code, which is zero if that is not defined.
func (t *codeTable) next(doc []byte) (r rune, size int) {
	var found uint16
	switch first := doc[0]; {
	case first < utf8.RuneSelf:
		return rune(first), 1
	case t.codes[first] != 0:
		found, size = t.codes[first], 1
	case first == singleShift3 && t.supplement != nil && len(doc) >= 3:
		found, size = t.supplement.codes[int(doc[1])<<8|int(doc[2])], 3
	case len(doc) >= 2:
		found, size = t.codes[int(first)<<8|int(doc[1])], 2
	}
	if found == 0 {
		return 0, 0
	}
	return rune(found), size
}
