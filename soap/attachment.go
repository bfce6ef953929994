package soap

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"maps"
	"mime/multipart"
	"mime/quotedprintable"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// MaxAttachments is the limit on one message's attachments. Two more MIME parts are allowed: the envelope, and a part
// that holds the message's body.
const MaxAttachments = 1000

// An Attachment is a MIME part, with any transfer encoding undone.
type Attachment struct {
	ContentID   string // without angle brackets
	ContentType string
	Headers     []string // the part's other headers, each "Name: value"
	Data        []byte
}

func bareID(id string) string { return strings.Trim(strings.TrimSpace(id), "<>") }

// unexpectedEOF is a reader that is put after a multipart body, so that a truncated body is an error. If a body ended
// with a plain io.EOF among a part's headers, mime/multipart would take that for the closing boundary, and silently
// drop the part.
type unexpectedEOF struct{}

func (unexpectedEOF) Read([]byte) (int, error) { return 0, io.ErrUnexpectedEOF }

// readParts splits a multipart/related body into its root and the rest. The root is the part that the start parameter
// names, or else the first (RFC 2387, section 3.2).
func readParts(contentType MediaType, body []byte) (root Attachment, rest []Attachment, err error) {
	boundary := contentType.Param("boundary")
	if boundary == "" {
		return root, nil, Clientf("the multipart Content-Type names no boundary")
	}
	reader := multipart.NewReader(io.MultiReader(bytes.NewReader(body), strings.NewReader("\r\n"), unexpectedEOF{}), boundary)
	// The parts share one buffer. Decoding never makes a part longer, so the buffer is allocated once.
	decoded := bytes.NewBuffer(make([]byte, 0, len(body)+bytes.MinRead))
	for {
		part, err := reader.NextRawPart()
		if errors.Is(err, io.EOF) {
			break
		}
		if len(rest) > MaxAttachments+1 {
			return root, nil, Clientf("there are more than the limit of %d attachments", MaxAttachments)
		}
		var a Attachment
		if err == nil {
			a, err = readPart(part, decoded)
		}
		if errors.Is(err, io.ErrUnexpectedEOF) {
			err = fmt.Errorf("the body ends before the closing boundary --%s--", boundary)
		}
		if err != nil {
			return root, nil, Clientf("MIME part %d: %.200v", len(rest)+1, err)
		}
		rest = append(rest, a)
	}
	start := bareID(contentType.Param("start"))
	i := slices.IndexFunc(rest, func(a Attachment) bool { return start == "" || a.ContentID == start })
	if i < 0 {
		return root, nil, Clientf("no MIME part is the envelope (start=%.100q)", start)
	}
	root = rest[i]
	return root, slices.Delete(rest, i, i+1), nil
}

// readPart reads a part's headers, and appends its content to decoded. The attachment's Data points there.
func readPart(part *multipart.Part, decoded *bytes.Buffer) (a Attachment, err error) {
	content := io.Reader(part)
	for _, name := range slices.Sorted(maps.Keys(part.Header)) {
		value := part.Header.Get(name)
		switch name {
		case "Content-Id":
			a.ContentID = bareID(value)
		case "Content-Type":
			a.ContentType = value
		case "Content-Length":
		case "Content-Transfer-Encoding":
			switch strings.ToLower(value) {
			case "base64":
				content = base64.NewDecoder(base64.StdEncoding, part)
			case "quoted-printable":
				content = quotedprintable.NewReader(part)
			case "", "binary", "8bit", "7bit":
			default:
				return a, fmt.Errorf("the Content-Transfer-Encoding %.40q is not supported", value)
			}
		default:
			for _, value := range part.Header[name] {
				a.Headers = append(a.Headers, name+": "+value)
			}
		}
	}
	start := decoded.Len()
	_, err = decoded.ReadFrom(content)
	a.Data = slices.Clip(decoded.Bytes()[start:])
	return a, err
}

// CheckPartHeader refuses what cannot be one of an Attachment's Headers.
func CheckPartHeader(line string) error {
	name, _, ok := strings.Cut(line, ": ")
	switch http.CanonicalHeaderKey(name) {
	case "Content-Id", "Content-Type", "Content-Length", "Content-Transfer-Encoding":
		return fmt.Errorf("an attachment's %s is not given among its headers", name)
	}
	if !ok || !httpguts.ValidHeaderFieldName(name) {
		return fmt.Errorf(`the attachment header %.60q is not written "Name: value"`, line)
	}
	return nil
}

// Find returns the attachment that a cid: URL names (RFC 2392), or nil.
func Find(attachments []Attachment, href string) *Attachment {
	if id, ok := contentIDOf(href); ok {
		for i := range attachments {
			if a := &attachments[i]; a.ContentID == id || a.ContentID == href[4:] {
				return a
			}
		}
	}
	return nil
}

func contentIDOf(href string) (string, bool) {
	if len(href) < 4 || !strings.EqualFold(href[:4], "cid:") {
		return "", false
	}
	if id, err := url.PathUnescape(href[4:]); err == nil {
		return id, true
	}
	return href[4:], true
}

// CheckReferences refuses an xop:Include that names anything but one of the attachments (XOP 1.0, section 2.2). A
// later receiver might try to fetch any other URL.
func CheckReferences(references []string, attachments []Attachment) error {
	found := map[string]bool{}
	for _, href := range references {
		if !found[href] && Find(attachments, href) == nil {
			return Clientf("xop:Include names %.200q, which is not a cid: URL of one of this message's attachments", href)
		}
		found[href] = true
	}
	return nil
}

// writeParts returns a multipart/related body, and the parameters of its Content-Type.
// The same parts give the same bytes, so that a resend is identical.
func writeParts(root Attachment, rest []Attachment) (body []byte, params string) {
	digest, size := sha256.New(), len(root.Data)
	digest.Write(root.Data)
	for _, a := range rest {
		digest.Write(a.Data)
		size += len(a.Data) + 256
	}
	// The boundary is made from the digest of the content, and so cannot occur in the content.
	boundary := "part-" + hex.EncodeToString(digest.Sum(nil)[:20])
	root.ContentID = "envelope." + boundary + "@wsrgate"
	body = make([]byte, 0, size+512)
	for _, a := range slices.Concat([]Attachment{root}, rest) {
		body = fmt.Appendf(body, "--%s\r\nContent-Type: %s\r\nContent-Transfer-Encoding: binary\r\n",
			boundary, cmp.Or(a.ContentType, "application/octet-stream"))
		if a.ContentID != "" {
			body = fmt.Appendf(body, "Content-ID: <%s>\r\n", a.ContentID)
		}
		for _, h := range a.Headers {
			body = append(append(body, h...), "\r\n"...)
		}
		body = append(append(append(body, "\r\n"...), a.Data...), "\r\n"...)
	}
	return fmt.Appendf(body, "--%s--\r\n", boundary), fmt.Sprintf(`; boundary="%s"; start="<%s>"`, boundary, root.ContentID)
}
