package soap

import (
	"bytes"
	"cmp"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/unicode"
)

const utf8Mark = "\xEF\xBB\xBF"

// javaCharsets are labels that Java senders use and that the library's indexes lack, or read as another charset.
var javaCharsets = map[string]string{
	"ascii": "us-ascii", "iso8859-1": "iso-8859-1", "iso8859_1": "iso-8859-1", "8859_1": "iso-8859-1",
	"cp932": "windows-31j", "ms932": "windows-31j", "cswindows31j": "windows-31j", "windows-932": "windows-31j",
	"euc_jp": "euc-jp", "eucjp": "euc-jp", "ms936": "gbk", "ms949": "euc-kr", "ms950": "big5",
}

// charsetOf returns the charset with a label in lower case, or nil. The IANA registry goes first, because the labels of
// the web take ISO-8859-1 and US-ASCII for windows-1252, and UTF-16 for little-endian.
func charsetOf(label string) encoding.Encoding {
	charset, _ := ianaindex.IANA.Encoding(label)
	if charset == nil {
		charset, _ = htmlindex.Get(label)
	}
	return charset
}

// ToUTF8 returns a document in UTF-8. The charset is taken from a byte-order mark if there is one, otherwise from the
// label in Content-Type, and otherwise from the XML declaration (RFC 7303, section 3.2). A document that is UTF-8
// already is returned unchecked.
func ToUTF8(doc []byte, label string) ([]byte, error) {
	switch {
	case bytes.HasPrefix(doc, []byte(utf8Mark)):
		return doc[len(utf8Mark):], nil
	case bytes.HasPrefix(doc, []byte("\xFF\xFE")):
		doc, label = doc[2:], "utf-16le"
	case bytes.HasPrefix(doc, []byte("\xFE\xFF")):
		doc, label = doc[2:], "utf-16be"
	case label == "":
		_, label = declaration(doc)
	}
	name := strings.ToLower(label)
	if name == "" || name == "utf-8" {
		return doc, nil
	}
	name = cmp.Or(javaCharsets[name], name)
	var text []byte
	var undefined int
	switch charset := charsetOf(name); {
	case charset == nil || charset == encoding.Replacement:
		return nil, Clientf("the charset %.40q is not supported", label)
	case charset == unicode.UTF8:
		return doc, nil
	case name == "windows-31j":
		text, undefined = windows31J().decode(doc)
	case charset == japanese.ShiftJIS:
		text, undefined = shiftJIS().decode(doc)
	case charset == japanese.EUCJP:
		text, undefined = eucJP().decode(doc)
	case charset == japanese.ISO2022JP:
		text, undefined = decodeWith(charset, doc)
		text = bytes.Map(asJIS, text)
	default:
		text, undefined = decodeWith(charset, doc)
	}
	if undefined >= 0 {
		return nil, Clientf("%s: the bytes here are not defined in the charset %s", position(text, min(undefined, len(text))), label)
	}
	return text, nil
}

// decodeWith returns a document in UTF-8, and the offset there of the first bytes that the charset does not define, or -1.
func decodeWith(charset encoding.Encoding, doc []byte) (text []byte, undefined int) {
	text, err := charset.NewDecoder().Bytes(doc)
	if err != nil {
		return text, len(text)
	}
	// A decoder writes U+FFFD for bytes that it does not know, and reports no error. To tell that from a U+FFFD that
	// the sender wrote, the text is encoded again and compared with the input.
	if i := bytes.Index(text, []byte("\uFFFD")); i >= 0 {
		if back, err := charset.NewEncoder().Bytes(text); err != nil || !bytes.HasSuffix(back, doc) {
			return text, i
		}
	}
	return text, -1
}
