package soap

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
)

// An Answer is an HTTP response, read whole and decompressed.
type Answer struct {
	Status int
	Header http.Header
	Body   []byte
}

// String describes the answer for an error message.
func (a *Answer) String() string {
	if a.Status/100 == 3 {
		return fmt.Sprintf("HTTP %d, a redirect to %.200q, which is not followed", a.Status, a.Header.Get("Location"))
	}
	if a.IsBlank() {
		return fmt.Sprintf("HTTP %d with no body", a.Status)
	}
	return fmt.Sprintf("HTTP %d: %s", a.Status, Excerpt(a.Body, 200))
}

// Excerpt returns the start of a body on one line.
func Excerpt(body []byte, length int) string {
	head := bytes.ToValidUTF8(body[:min(len(body), length)], []byte("?"))
	return strings.Join(strings.Fields(string(head)), " ")
}

// IsBlank reports whether the body has nothing but padding.
func (a *Answer) IsBlank() bool { return len(bytes.TrimLeft(a.Body, padding)) == 0 }

var (
	envelopeTag = regexp.MustCompile(`<([\w.-]+:)?Envelope\s`)
	htmlTag     = regexp.MustCompile(`(?i)<(html|!doctype html)[\s>]`)
)

// HasEnvelopeTag reports whether the body seems to hold an envelope, be it well formed or not.
func (a *Answer) HasEnvelopeTag() bool { return envelopeTag.Match(a.head()) }

// IsHTML reports whether the answer is labelled as a web page, or looks like one.
func (a *Answer) IsHTML() bool {
	return MediaType(a.Header.Get("Content-Type")).Type() == "text/html" || htmlTag.Match(a.head())
}

func (a *Answer) head() []byte { return a.Body[:min(len(a.Body), 1<<20)] }

// Envelope reads the body, whatever the status. It returns nil and no error for
// a success with no body, and an error for whatever is not SOAP.
//
// It is more lenient than Decode, and skips the padding that scripts and C servers leave around an envelope. A sender
// whose request is refused can mend it and send it again. But a service that answers has already done the work, so
// refusing its answer would lose the result.
func (a *Answer) Envelope() (*Envelope, error) {
	if a.IsBlank() {
		if a.Status/100 == 2 {
			return nil, nil
		}
		return nil, errors.New(a.String())
	}
	env, err := decode(a.Header, a.Body, unpaddedUTF8)
	if err != nil {
		return nil, fmt.Errorf("%s (not SOAP: %s)", a.String(), err.Error())
	}
	return env, nil
}

const (
	whiteSpace = " \t\r\n"
	padding    = whiteSpace + "\x00"
)

// unpaddedUTF8 is ToUTF8 without white space before the XML declaration, and without NULs after the root element.
func unpaddedUTF8(doc []byte, label string) ([]byte, error) {
	// The declaration may name the charset, so the white space before it is cut before decoding. If a NUL follows that
	// white space, the text is UTF-16 and cutting bytes would split a character.
	if rest := bytes.TrimLeft(doc, whiteSpace); len(rest) > 0 && rest[0] != 0 {
		doc = rest
	}
	doc, err := ToUTF8(doc, label)
	return bytes.TrimRight(bytes.TrimLeft(doc, whiteSpace), padding), err
}

// RetryAfter returns the wait that the header of that name asks for, or zero (RFC 9110, section 10.2.3).
func (a *Answer) RetryAfter(now time.Time) time.Duration {
	text := a.Header.Get("Retry-After")
	// For a number that is too large, ParseUint returns the largest.
	if seconds, err := strconv.ParseUint(text, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(seconds) * time.Second
	}
	until, err := http.ParseTime(text)
	if err != nil {
		return 0
	}
	// A date is by the server's clock, which may differ from ours.
	if sent, err := http.ParseTime(a.Header.Get("Date")); err == nil {
		now = sent
	}
	return max(0, until.Sub(now))
}

// decompress undoes the Content-Encoding. After an error the body is still as it came.
func (a *Answer) decompress(buffers Buffers) (err error) {
	if len(a.Body) == 0 {
		return nil
	}
	var r io.Reader
	switch strings.ToLower(a.Header.Get("Content-Encoding")) {
	case "gzip", "x-gzip":
		r, err = gzip.NewReader(bytes.NewReader(a.Body))
	case "deflate":
		// Some servers leave out the zlib wrapper (RFC 9110, section 8.4.1.2).
		r, err = zlib.NewReader(bytes.NewReader(a.Body))
		if err != nil {
			r, err = flate.NewReader(bytes.NewReader(a.Body)), nil
		}
	default:
		return nil
	}
	if err != nil {
		return err
	}
	body, err := buffers.Receive(r, -1, MaxWireSize)
	if err == nil {
		a.Body = body
	}
	return err
}
