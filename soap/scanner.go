package soap

import (
	"bytes"
	"fmt"
	"regexp"
	"sync"
	"unicode/utf8"
)

// Limits on one XML document.
const (
	MaxDepth      = 256
	MaxAttributes = 1000    // on one element
	MaxTreeSize   = 250_000 // elements in headers, or in any XML that is read and not just carried
)

type token uint8

const (
	tokenEOF token = iota
	tokenStart
	tokenEnd
	tokenText
	tokenCDATA
)

// A scanner splits a document into tokens without copying it, and checks the well-formedness rules of XML 1.0 and of
// Namespaces in XML 1.0. It keeps its first error, and from then on yields only tokenEOF.
type scanner struct {
	doc        []byte
	start, end int // of the current token
	err        *Fault

	// The next "&" and "]]>" in doc. Most documents have none, and finding
	// that out once spares a search in every piece of text.
	nextAmp, nextCDEnd int

	open       []openTag
	around     int  // elements that will enclose the document
	tag        tag  // the last start tag
	closing    bool // it was an empty-element tag, whose end is still to be yielded
	scope      *binding
	prefixes   map[string]*binding
	declared   int // namespace declarations so far
	byDefault  *binding
	sorted     []*attribute
	references []string // the href of each xop:Include

	treeSize, maxTreeSize int       // how many Elements have been made, and may be
	elements              []Element // room for the next few
	inEnvelope            bool      // the payload is skipped, and does not count towards treeSize
}

type openTag struct {
	name  []byte
	scope *binding // as it was before the tag
}

var scanners = sync.Pool{New: func() any { return &scanner{prefixes: map[string]*binding{}} }}

// recycle returns the scanner to the pool, so that its buffers are used again. It first clears every pointer into the
// document, which the pool would otherwise keep alive. A scanner whose buffers have grown large is dropped.
func (s *scanner) recycle() {
	if cap(s.open)+cap(s.tag.attrs)+s.declared > 128 {
		return
	}
	clear(s.open[:cap(s.open)])
	clear(s.tag.attrs[:cap(s.tag.attrs)])
	clear(s.sorted[:cap(s.sorted)])
	clear(s.prefixes)
	*s = scanner{open: s.open[:0], tag: tag{attrs: s.tag.attrs[:0]}, sorted: s.sorted[:0], prefixes: s.prefixes}
	scanners.Put(s)
}

func newScanner(doc []byte) *scanner {
	s := scanners.Get().(*scanner)
	s.doc, s.maxTreeSize = doc, MaxTreeSize
	s.nextAmp, s.nextCDEnd = s.find(0, "&"), s.find(0, "]]>")
	if i := firstNonChar(doc); i >= 0 {
		if r, size := utf8.DecodeRune(doc[i:]); r == utf8.RuneError && size == 1 {
			s.fail(i, "byte 0x%02X is not UTF-8: name the charset in Content-Type or in the XML declaration", doc[i])
		} else {
			s.fail(i, "XML cannot hold the character %U", r)
		}
	}
	return s
}

func (s *scanner) find(from int, what string) int {
	if i := bytes.Index(s.doc[from:], []byte(what)); i >= 0 {
		return from + i
	}
	return len(s.doc)
}

func (s *scanner) fail(offset int, format string, args ...any) token {
	if s.err == nil {
		s.err = Clientf("%s: %s", position(s.doc, offset), fmt.Sprintf(format, args...))
	}
	return tokenEOF
}

func position(doc []byte, offset int) string {
	before := doc[:offset]
	line := before[bytes.LastIndexByte(before, '\n')+1:]
	return fmt.Sprintf("line %d, column %d", bytes.Count(before, []byte("\n"))+1, utf8.RuneCount(line)+1)
}

func (s *scanner) failure() error {
	if s.err == nil {
		return nil
	}
	return s.err
}

func (s *scanner) raw() []byte { return s.doc[s.start:s.end] }

// next checks and returns the next token, passing over comments and processing instructions.
func (s *scanner) next() token {
	if s.closing && s.err == nil {
		s.closing, s.start = false, s.end
		return s.pop()
	}
	for s.err == nil {
		s.start = s.end
		switch rest := s.doc[s.start:]; {
		case len(rest) == 0 && len(s.open) > 0:
			return s.fail(s.start, "the document ends inside <%.60s>", s.open[len(s.open)-1].name)
		case len(rest) == 0:
			return tokenEOF
		case rest[0] != '<':
			return s.text(rest)
		case len(rest) == 1:
			return s.badMarkup()
		case rest[1] == '/':
			return s.endTag(rest)
		case rest[1] != '!' && rest[1] != '?':
			return s.startTag()
		case s.enclosed("<![CDATA[", "]]>"):
			return tokenCDATA
		case s.enclosed("<!--", "-->"):
			// XML 1.0, section 2.5.
			if raw := s.raw(); bytes.Contains(raw[4:len(raw)-2], []byte("--")) {
				return s.fail(s.start, `a comment is written <!-- like this -->, with no "--" inside`)
			}
		case s.enclosed("<?", "?>"):
			s.instruction(s.raw())
		default:
			return s.badMarkup()
		}
	}
	return tokenEOF
}

// enclosed reports whether the next token starts with opening and is ended by closing, and if so moves past it.
func (s *scanner) enclosed(opening, closing string) bool {
	if !bytes.HasPrefix(s.doc[s.start:], []byte(opening)) {
		return false
	}
	end := s.find(s.start+len(opening), closing)
	if end < len(s.doc) {
		s.end = end + len(closing)
	}
	return end < len(s.doc)
}

func (s *scanner) text(rest []byte) token {
	size := bytes.IndexByte(rest, '<')
	if size < 0 {
		size = len(rest)
	}
	s.end += size
	if s.nextAmp < s.end || s.nextCDEnd < s.end {
		s.checkText()
	}
	return tokenText
}

func (s *scanner) badMarkup() token {
	rest := s.doc[s.start:]
	// A SOAP message must not have a DOCTYPE (SOAP 1.1, section 3; SOAP 1.2 part 1, section 5).
	if len(rest) >= 9 && bytes.EqualFold(rest[:9], []byte("<!DOCTYPE")) {
		return s.fail(s.start, "a DOCTYPE is not allowed")
	}
	return s.fail(s.start, "the markup %.30q is malformed or never closed", rest[:min(len(rest), 120)])
}

// checkText checks the references in the current text, and that it has no "]]>" (XML 1.0, section 2.4).
func (s *scanner) checkText() {
	s.checkReferences()
	if s.nextCDEnd < s.start {
		s.nextCDEnd = s.find(s.start, "]]>")
	}
	if s.nextCDEnd < s.end {
		s.fail(s.nextCDEnd, `"]]>" must be written "]]&gt;" in text`)
	}
}

func (s *scanner) checkReferences() {
	if s.nextAmp < s.start {
		s.nextAmp = s.find(s.start, "&")
	}
	for s.nextAmp < s.end {
		_, size := reference(s.doc[s.nextAmp:s.end])
		if size == 0 {
			s.fail(s.nextAmp, `%.12q is not a reference that XML defines: write "&" as "&amp;"`, s.doc[s.nextAmp:min(s.end, s.nextAmp+48)])
			return
		}
		s.nextAmp = s.find(s.nextAmp+size, "&")
	}
}

var xmlDeclaration = regexp.MustCompile(`^<\?xml\s+version\s*=\s*(?:"1\.\d+"|'1\.\d+')` +
	`(?:\s+encoding\s*=\s*(?:"([A-Za-z][\w.-]*)"|'([A-Za-z][\w.-]*)'))?` +
	`(?:\s+standalone\s*=\s*(?:"(?:yes|no)"|'(?:yes|no)'))?\s*\?>`)

// declaration returns the length of the XML declaration that doc starts with, and the charset that it names.
func declaration(doc []byte) (size int, charset string) {
	const usual = `<?xml version="1.0" encoding="UTF-8"?>`
	if len(doc) >= len(usual) && string(doc[:20]) == usual[:20] && (string(doc[20:len(usual)]) == usual[20:] ||
		string(doc[20:len(usual)]) == `encoding="utf-8"?>`) {
		return len(usual), "UTF-8"
	}
	if !bytes.HasPrefix(doc, []byte("<?xml")) {
		return 0, ""
	}
	m := xmlDeclaration.FindSubmatch(doc[:min(len(doc), 512)])
	if m == nil {
		return 0, ""
	}
	return len(m[0]), string(m[1]) + string(m[2])
}

// instruction checks a processing instruction, or the XML declaration (XML 1.0, sections 2.6 and 2.8).
func (s *scanner) instruction(raw []byte) {
	end := endOfName(raw, 2)
	switch isXML := bytes.EqualFold(raw[2:end], []byte("xml")); {
	case end == 2 || end != len(raw)-2 && !isSpace(raw[end]):
		s.badMarkup()
	case isXML && s.start > 0:
		s.fail(s.start, "the XML declaration must be the very first thing in the document, with no space or blank line before it")
	case isXML:
		if size, _ := declaration(raw); size != len(raw) {
			s.fail(s.start, `the XML declaration is malformed: write <?xml version="1.0" encoding="UTF-8"?>`)
		}
	}
}

func (s *scanner) endTag(rest []byte) token {
	var name []byte
	if len(s.open) > 0 {
		name = s.open[len(s.open)-1].name
		if end := skipSpace(rest, 2+len(name)); end < len(rest) && rest[end] == '>' && string(rest[2:2+len(name)]) == string(name) {
			s.end += end + 1
			return s.pop()
		}
	}
	switch end := bytes.IndexByte(rest, '>'); {
	case end < 0:
		return s.badMarkup()
	case name == nil:
		return s.fail(s.start, "%.60s closes no element", rest[:end+1])
	default:
		return s.fail(s.start, "%.60s does not close <%.60s>", rest[:end+1], name)
	}
}

func (s *scanner) pop() token {
	top := len(s.open) - 1
	for outer := s.open[top].scope; s.scope != outer; s.scope = s.scope.outer {
		s.setPrefix(s.scope.prefix, s.scope.shadows)
	}
	s.open = s.open[:top]
	return tokenEnd
}

// nextTag passes over white space to the next start tag, end tag or the end of the document.
func (s *scanner) nextTag(where string) token {
	for {
		switch t := s.next(); {
		case t == tokenText && isBlank(s.raw()):
		case t == tokenText || t == tokenCDATA:
			text := bytes.TrimSpace(s.raw())
			return s.fail(skipSpace(s.doc, s.start), "the text %.30q is not allowed %s", text[:min(len(text), 120)], where)
		default:
			return t
		}
	}
}

// root moves to the document's element.
func (s *scanner) root() bool {
	if s.nextTag("before the root element: this is not an XML document") != tokenStart {
		s.fail(s.start, "the document is empty")
	}
	return s.err == nil
}

// finish checks what follows the document's element.
func (s *scanner) finish() error {
	if s.nextTag("after the root element") == tokenStart {
		s.fail(s.start, "<%.60s> is a second root element", s.tag.name)
	}
	return s.failure()
}

// skip checks the rest of the element whose start tag was just read.
func (s *scanner) skip() {
	for depth := len(s.open); len(s.open) >= depth; {
		s.skipPlain(depth)
		if s.next() == tokenEOF {
			return
		}
	}
}
