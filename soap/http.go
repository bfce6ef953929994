package soap

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"
)

// VersionOf returns the version that a Content-Type suggests, for a fault about a body that cannot be read.
func VersionOf(header http.Header) Version {
	if strings.Contains(header.Get("Content-Type"), V12.MediaType()) {
		return V12
	}
	return V11
}

// Decode reads the body of an HTTP request or response: its attachments, its charset and its envelope. Even with an
// error it returns an Envelope, whose Version is the one in which to send the fault.
func Decode(header http.Header, body []byte) (*Envelope, error) { return decode(header, body, ToUTF8) }

func decode(header http.Header, body []byte, toUTF8 func(doc []byte, label string) ([]byte, error)) (*Envelope, error) {
	outer := MediaType(header.Get("Content-Type"))
	guess := &Envelope{Version: VersionOf(header)}
	if outer.Type() == "application/dime" {
		return guess, Clientf("DIME is not supported: have the client send its attachments by MTOM, or by MIME as SOAP with Attachments")
	}
	root := Attachment{ContentType: string(outer), Data: body}
	var attachments []Attachment
	var err error
	if strings.HasPrefix(outer.Type(), "multipart/") {
		root, attachments, err = readParts(outer, body)
		if err != nil {
			return guess, err
		}
	}
	rootType := MediaType(root.ContentType)
	doc, err := toUTF8(root.Data, rootType.Param("charset"))
	if err != nil {
		return guess, err
	}
	env, err := parse(doc, guess.Version)
	if err != nil {
		return env, err
	}
	env.Attachments, env.MTOM = attachments, rootType.Type() == "application/xop+xml"
	env.Action = strings.Trim(header.Get("Soapaction"), `" `)
	// SOAP 1.2 moved the action into the media type (RFC 3902). In a multipart body, stacks put it in any of three
	// places.
	if env.Version == V12 {
		env.Action = cmp.Or(outer.Param("action"), rootType.Param("action"),
			MediaType(outer.Param("start-info")).Param("action"), env.Action)
	}
	return env, CheckReferences(env.references, attachments)
}

// A Message is an envelope to be sent, with what travels beside it.
type Message struct {
	Version     Version
	Header      []byte // header blocks, as for Build
	Body        []byte
	Action      string
	Attachments []Attachment
	XOP         bool // it goes as MTOM, as it must if Body refers to attachments with xop:Include
}

// Encode returns the Content-Type and the HTTP body of m.
func (m *Message) Encode() (contentType string, body []byte) {
	envelope, action := Build(m.Version, m.Header, m.Body), ""
	if m.Version == V12 && m.Action != "" {
		action = "; action=" + quote(m.Action)
	}
	contentType = m.Version.ContentType() + action
	if len(m.Attachments) == 0 && !m.XOP {
		return contentType, envelope
	}
	related := "multipart/related; type=" + quote(m.Version.MediaType())
	if m.XOP {
		inner := quote(m.Version.MediaType() + action)
		contentType = "application/xop+xml; charset=utf-8; type=" + inner
		related = `multipart/related; type="application/xop+xml"; start-info=` + inner
	}
	body, params := writeParts(Attachment{ContentType: contentType, Data: envelope}, m.Attachments)
	return related + params + action, body
}

// Respond writes m as an HTTP response. It states the length, because some old clients cannot read a chunked body.
func (m *Message) Respond(w http.ResponseWriter, status int) error {
	contentType, body := m.Encode()
	w.Header()["Content-Type"] = []string{contentType}
	w.Header()["Content-Length"] = []string{strconv.Itoa(len(body))}
	w.WriteHeader(status)
	_, err := w.Write(body)
	return err
}
