package soap

import (
	"bytes"
	"cmp"
	"strings"

	"golang.org/x/text/encoding/ianaindex"
)

const utf8Mark = "\xEF\xBB\xBF"

// javaCharsets are names that Java senders use and the IANA index lacks or cannot decode.
// The library's Shift_JIS is Microsoft's superset.
var javaCharsets = map[string]string{
	"windows-31j": "shift_jis", "cswindows31j": "shift_jis", "ms932": "shift_jis", "cp932": "shift_jis",
	"sjis": "shift_jis", "x-sjis": "shift_jis", "shift-jis": "shift_jis", "euc_jp": "euc-jp", "eucjp": "euc-jp",
	"utf8": "utf-8", "cp1252": "windows-1252", "ascii": "us-ascii",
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
	name = cmp.Or(javaCharsets[name], name, "utf-8")
	if name == "utf-8" {
		return doc, nil
	}
	charset, err := ianaindex.IANA.Encoding(name)
	if err != nil || charset == nil {
		return nil, Clientf("the charset %.40q is not supported", label)
	}
	text, err := charset.NewDecoder().Bytes(doc)
	if err != nil {
		return nil, Clientf("the text is not valid %s: %v", label, err)
	}
	// A decoder writes U+FFFD for bytes that it does not know, and reports no error. To tell that from a U+FFFD that
	// the sender wrote, the text is encoded again and compared with the input.
	if i := bytes.Index(text, []byte("\uFFFD")); i >= 0 {
		if back, err := charset.NewEncoder().Bytes(text); err != nil || !bytes.HasSuffix(back, doc) {
			return nil, Clientf("%s: the bytes here are not defined in the charset %s", position(text, i), label)
		}
	}
	return text, nil
}
