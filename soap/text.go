package soap

import (
	"bytes"
	"strings"
)

// Text returns the text directly inside e, less any white space that stands alone after a child.
// It is empty for nil.
func (e *Element) Text() string {
	if e == nil {
		return ""
	}
	text := e.LeadingText()
	for c := range e.Children() {
		if raw := c.rawTail(); !isBlank(raw) {
			text = appendCharData(text, raw)
		}
	}
	return string(text)
}

// Token returns Text without the white space around it.
func (e *Element) Token() string { return strings.TrimSpace(e.Text()) }

// LeadingText returns the text between e's start tag and its first child or its end tag.
// The caller must not change the bytes.
func (e *Element) LeadingText() []byte {
	return appendCharData(nil, e.rawUpTo(e.contentStart, e.first))
}

// Tail returns the text between e's end tag and its next sibling or its parent's end tag.
// In <p>a<b/>c</p>, "a" is the leading text of p, and "c" is the tail of b.
// The caller must not change the bytes.
func (e *Element) Tail() []byte { return appendCharData(nil, e.rawTail()) }

// AppendText appends all the text inside e and its descendants, in document order.
// That is e's string-value (XPath 1.0, section 5.2).
func (e *Element) AppendText(b []byte) []byte {
	b = append(b, e.LeadingText()...)
	for c := range e.Children() {
		b = append(c.AppendText(b), c.Tail()...)
	}
	return b
}

func (e *Element) rawTail() []byte {
	if e.parent == nil {
		return nil
	}
	return e.parent.rawUpTo(e.end, e.next)
}

// rawUpTo returns e's content from an offset up to a child, or to the end if child is nil.
func (e *Element) rawUpTo(from int, child *Element) []byte {
	if child == nil {
		return e.doc[from:e.contentEnd]
	}
	return e.doc[from:child.start]
}

// appendCharData appends the value of well-formed content that has no tags. It unescapes
// text and CDATA sections, and leaves out comments and processing instructions.
// If dst is nil and nothing needs a change, it returns raw itself.
func appendCharData(dst, raw []byte) []byte {
	for len(raw) > 0 {
		switch {
		case raw[0] != '<':
			end := endOfText(raw, 0)
			dst, raw = unescape(dst, raw[:end], inContent), raw[end:]
		case raw[1] == '?':
			_, raw, _ = bytes.Cut(raw[len("<?"):], []byte("?>"))
		case raw[2] == '-':
			_, raw, _ = bytes.Cut(raw[len("<!--"):], []byte("-->"))
		default:
			section, rest, _ := bytes.Cut(raw[len("<![CDATA["):], []byte("]]>"))
			dst, raw = unescape(dst, section, inCDATA), rest
		}
	}
	return dst
}
