package service

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"strings"
	"unicode/utf8"

	"wsrgate/gateway/config"
	"wsrgate/gateway/internal/soapmap"
	"wsrgate/soap"
	"wsrgate/store/message"
)

// An httpAdapter sends the payload as the body of a request, and goes by the answer's status.
type httpAdapter struct {
	config   *config.HTTPService
	endpoint *soap.Endpoint
}

func newHTTP(c *config.HTTPService, connections int) *httpAdapter {
	header := c.Header()
	if c.ContentType != "" {
		header.Set("Content-Type", c.ContentType)
	}
	return &httpAdapter{config: c, endpoint: soapmap.Endpoint(c.Remote, connections).With(header)}
}

func (a *httpAdapter) Synchronous() bool { return true }
func (a *httpAdapter) Close()            { a.endpoint.Close() }

func (a *httpAdapter) Call(ctx context.Context, request *Request) (*Response, error) {
	if len(request.Attachments) > 0 {
		return nil, Unfitf("it has attachments, which a plain HTTP request would lose")
	}
	header := callHeader(request, &a.config.RequestHeaders)
	contentType, data := content(&request.Body)
	if contentType != "" {
		header.Set("Content-Type", contentType)
	}
	answer, err := a.endpoint.Do(ctx, a.config.Method, header, data)
	e := newExchange(answer, err)
	e.listedAsFault, e.listedAsError = slices.Contains(a.config.Faults, e.status), slices.Contains(a.config.Errors, e.status)
	if err == nil && len(answer.Body) > 0 {
		e.content, e.body = responseContent, bodyOf(answer)
	}
	return e.conclude(&a.config.RequestHeaders)
}

// content returns a body as bytes with their type. A map or a stream is XML.
func content(b *message.Body) (contentType string, data []byte) {
	switch b.BodyType {
	case message.None:
		return "", nil
	case message.Map, message.Stream:
		return xmlType + "; charset=utf-8", soapmap.AppendEntries(nil, b)
	case message.Text:
		return cmp.Or(soap.MediaType(b.ContentType).Type(), "text/plain") + "; charset=utf-8", b.Data
	}
	return cmp.Or(b.ContentType, "application/octet-stream"), b.Data
}

// bodyOf returns text if the answer says that it is text and can be read so, and otherwise its bytes.
func bodyOf(answer *soap.Answer) message.Body {
	t := soap.MediaType(answer.Header.Get("Content-Type"))
	if t.IsXML() || strings.HasPrefix(t.Type(), "text/") || strings.HasSuffix(t.Type(), "json") {
		// XML in another charset stays bytes: after conversion, its declaration would name the wrong charset.
		if text, err := soap.ToUTF8(answer.Body, t.Param("charset")); err == nil && utf8.Valid(text) && (!t.IsXML() || bytes.HasSuffix(answer.Body, text)) {
			return message.Body{BodyType: message.Text, ContentType: t.Type(), Data: text}
		}
	}
	return message.Body{BodyType: message.Bytes, ContentType: string(t), Data: answer.Body}
}
