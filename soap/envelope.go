package soap

// MaxSize is the limit on a message. An HTTP body may be a little larger, for the envelope and MIME around it.
const (
	MaxSize     = 64 << 20
	MaxWireSize = MaxSize + 4<<20
)

// An Envelope is a SOAP message as it was read. It points into the bytes that it was read from.
type Envelope struct {
	Version Version
	Headers []*Element
	// Content is the content of the Body as it was written: nil if it holds no element.
	Content []byte
	// Payload is Content as XML that is valid outside the envelope: each element of the Body has gained the namespace
	// declarations and the encodingStyle that it inherited.
	Payload []byte
	// Root is the first element of the Body, or nil. Its children are not read.
	Root *Element
	// Fault is set if Root is a SOAP fault.
	Fault *Fault

	Action      string
	Attachments []Attachment
	// MTOM is set if the envelope came in an XOP package, with attachments or with none.
	MTOM bool

	references []string
	blockScope []*binding
}

// Parse reads a UTF-8 envelope (SOAP 1.1, section 4; SOAP 1.2 part 1, section 5). Even with an error it returns an
// Envelope, whose Version is the one in which to send the fault.
func Parse(doc []byte) (*Envelope, error) { return parse(doc, V11) }

func parse(doc []byte, guess Version) (*Envelope, error) {
	env, s := &Envelope{Version: guess}, newScanner(doc)
	defer s.recycle()
	s.inEnvelope = true
	if !s.root() {
		return env, s.failure()
	}
	switch {
	case s.tag.is(namespace11, "Envelope"):
		env.Version = V11
	case s.tag.is(namespace12, "Envelope"):
		env.Version = V12
	default:
		s.fail(s.start, "the root element is <%.60s> in the namespace %.100q, not a SOAP 1.1 or 1.2 Envelope", s.tag.name, s.tag.space)
		// An Envelope in another namespace is another version (SOAP 1.1, section 4.1.2; SOAP 1.2 part 1, section
		// 5.4.7).
		if string(s.tag.local) == "Envelope" {
			s.err.Code = VersionMismatch
		}
		return env, s.failure()
	}
	space := env.Version.Namespace()
	style := s.encodingStyle(space, "")
	t := s.nextTag("in the Envelope")
	if t == tokenStart && s.tag.is(space, "Header") {
		env.readHeader(s)
		t = s.nextTag("in the Envelope")
	}
	if t != tokenStart || !s.tag.is(space, "Body") {
		s.fail(s.start, "expected the SOAP Body here, in the namespace %s", space)
		return env, s.failure()
	}
	env.readBody(s, s.encodingStyle(space, style))
	// SOAP 1.1 (section 4) allows elements after the Body. We refuse them, because a message has no place for them
	// and they would be lost.
	if s.nextTag("in the Envelope") == tokenStart {
		s.fail(s.start, "<%.60s> is not allowed after the Body", s.tag.name)
	}
	env.references = s.references
	return env, s.finish()
}

func (env *Envelope) readHeader(s *scanner) {
	env.blockScope = visible(s.scope)
	perBlock, size := 0, 0
	for _, b := range env.blockScope {
		perBlock += len(b.written)
	}
	for s.nextTag("directly in the Header") == tokenStart {
		block := s.tree(MaxDepth)
		env.Headers = append(env.Headers, block)
		size += perBlock + len(block.raw())
		s.checkGrowth(size)
	}
}

// encodingStyle returns the style in force in the element whose start tag was just read (SOAP 1.1, section 4.1.1).
func (s *scanner) encodingStyle(space, inherited string) string {
	if findAttr(s.tag.attrs, space, "encodingStyle") == nil {
		return inherited
	}
	return string(attrValue(s.tag.attrs, space, "encodingStyle"))
}

func (env *Envelope) readBody(s *scanner, style string) {
	space := env.Version.Namespace()
	inherited, contentStart := visible(s.scope), s.end
	copied := contentStart
	var fault *faultReader
	for s.nextTag("directly in the Body: put it in an element") == tokenStart {
		start, child := s.start, s.current()
		// The envelope's schema allows a Fault no attribute.
		inheritsStyle := style != "" && findAttr(s.tag.attrs, space, "encodingStyle") == nil && !child.Is(space, "Fault")
		switch {
		case fault != nil:
			fault.readFollower(s)
		case env.Root != nil:
			s.skip()
		case child.Is(space, "Fault"):
			fault = s.readFault()
			env.Root, env.Fault = fault.root, fault.fault
		default:
			env.Root = s.tree(0)
		}
		if s.err != nil {
			return
		}
		child.end = s.end
		env.Payload = append(env.Payload, s.doc[copied:start]...)
		if inheritsStyle {
			env.Payload = append(env.Payload, child.withAttr(child.appendXML(nil, inherited), space, "encodingStyle", style)...)
		} else {
			env.Payload = child.appendXML(env.Payload, inherited)
		}
		copied = s.end
		s.checkGrowth(len(env.Payload))
	}
	if env.Root != nil && s.err == nil {
		env.Content = s.doc[contentStart:s.start]
		env.Payload = append(env.Payload, s.doc[copied:s.start]...)
	}
}

// Unwrap treats the Body's one element as the Body: its content becomes the payload.
func (env *Envelope) Unwrap() error {
	s := newScanner(env.Payload)
	env.Content, env.Payload, env.Root = nil, nil, nil
	if s.root() {
		env.readBody(s, s.encodingStyle(env.Version.Namespace(), ""))
	}
	return s.finish()
}

// checkGrowth limits the size that content has after its namespace declarations are copied in. Each element gets its
// own copy, so a small envelope with many elements and long declarations could otherwise fill the memory.
func (s *scanner) checkGrowth(size int) {
	if size > MaxWireSize {
		s.fail(s.start, "with the namespace declarations that it inherits, the content is over the limit of %d MiB", MaxSize>>20)
	}
}

// Header returns the first header block with this name, or nil. A block that is xsi:nil counts as absent, since that
// is how Axis writes an optional header that it was not given.
func (env *Envelope) Header(space, local string) *Element {
	for _, h := range env.Headers {
		if h.Is(space, local) && !h.IsNil() {
			return h
		}
	}
	return nil
}

// Block returns one of env's header blocks as XML that stands alone.
func (env *Envelope) Block(h *Element) []byte { return h.appendXML(nil, env.blockScope) }

// Build returns an envelope. Header and body are XML, and may use the prefix "soap" for the envelope's namespace.
func Build(v Version, header, body []byte) []byte {
	b := make([]byte, 0, 200+len(header)+len(body))
	b = append(b, `<?xml version="1.0" encoding="UTF-8"?><soap:Envelope xmlns:soap="`...)
	b = append(append(b, v.Namespace()...), `">`...)
	if len(header) > 0 {
		b = append(append(append(b, "<soap:Header>"...), header...), "</soap:Header>"...)
	}
	return append(append(append(b, "<soap:Body>"...), body...), "</soap:Body></soap:Envelope>"...)
}
