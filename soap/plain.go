package soap

import "bytes"

// skipPlain is the fast path through a payload. It passes over the simple markup of which most payloads consist: ASCII
// names, prefixes that are declared already, and no references. It stops before anything else, valid or not, and
// leaves that to next, so that the full rules and the error messages are written only once. It also stops before the
// end tag of the element at depth floor.
func (s *scanner) skipPlain(floor int) {
	if s.closing || s.err != nil {
		return
	}
	b, open, at := s.doc[:min(s.nextAmp, s.nextCDEnd)], s.open, s.end
	var known prefixCache
	for {
		i := endOfText(b, at)
		if i+2 >= len(b) {
			break
		}
		if b[i+1] == '/' {
			top := &open[len(open)-1]
			end := i + 2 + len(top.name)
			if len(open) == floor || top.scope != s.scope || end >= len(b) || b[end] != '>' || string(b[i+2:end]) != string(top.name) {
				break
			}
			open, at = open[:len(open)-1], end+1
			continue
		}
		local, end := s.plainName(b, i+1, &known)
		if end == 0 || s.around+len(open) == MaxDepth || string(b[local:end]) == "Include" {
			break
		}
		last := end
		if b[last] != '>' {
			last = s.plainAttributes(b, end, &known)
			if last == 0 {
				break
			}
		}
		at = last + 1
		if b[last-1] != '/' {
			open = append(open, openTag{b[i+1 : end], s.scope})
		}
	}
	s.open, s.end = open, at
}

// endOfText returns where the next "<" is, or the length of b. It looks at the first few bytes itself, because most
// text is so short that calling bytes.IndexByte would be slower.
func endOfText(b []byte, i int) int {
	for short := min(i+8, len(b)); i < short; i++ {
		if b[i] == '<' {
			return i
		}
	}
	if i < len(b) {
		if size := bytes.IndexByte(b[i:], '<'); size >= 0 {
			return i + size
		}
	}
	return len(b)
}

// A prefixCache holds the last two prefixes that were found to be declared. Each is up to seven bytes, packed into a
// number.
type prefixCache [2]uint64

// plainName returns where the local part of the name at b[i] starts, and where the name ends. At least one byte of b
// follows the name. End is 0 if the name needs the full rules.
func (s *scanner) plainName(b []byte, i int, known *prefixCache) (local, end int) {
	var packed uint64
	for end = i; end < len(b) && asciiNameChar[b[end]]; end++ {
		packed = packed<<8 | uint64(b[end])
	}
	if end == i || end == len(b) || b[i] < 'A' {
		return 0, 0
	}
	if b[end] != ':' {
		return i, end
	}
	if long := end-i > 7; long || packed != known[0] && packed != known[1] {
		if s.lookup(b[i:end]) == nil {
			return 0, 0
		}
		if !long {
			known[0], known[1] = packed, known[0]
		}
	}
	local = end + 1
	for end = local; end < len(b) && asciiNameChar[b[end]]; {
		end++
	}
	if end == local || end == len(b) || b[local] < 'A' {
		return 0, 0
	}
	return local, end
}

// plainAttributes returns where the ">" is of the tag whose name ends at b[i], or 0 if the tag is not plain.
func (s *scanner) plainAttributes(b []byte, i int, known *prefixCache) int {
	var seen uint64 // one bit for the hash of each local name; a collision may be a repeated attribute, so next decides
	for {
		start := skipSpace(b, i)
		switch {
		case start+1 >= len(b):
			return 0
		case b[start] == '>':
			return start
		case b[start] == '/' && b[start+1] == '>':
			return start + 1
		case start == i:
			return 0
		}
		local, end := s.plainName(b, start, known)
		if end == 0 || end+2 >= len(b) || b[end] != '=' || string(b[start:end]) == "xmlns" {
			return 0
		}
		quote, bit := b[end+1], uint64(1)<<((int(b[local])+3*int(b[end-1])+5*(end-local))%64)
		if seen&bit != 0 || quote != '"' && quote != '\'' {
			return 0
		}
		seen |= bit
		for i = end + 2; i < len(b) && b[i] != quote && b[i] != '<'; {
			i++
		}
		if i == len(b) || b[i] != quote {
			return 0
		}
		i++
	}
}
