package main

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strconv"

	"wsrgate/conformance/rig"
)

// A connection posts to one address. It writes and reads HTTP by hand, to leave the cores to what is being measured.
type connection struct {
	net.Conn
	responses       *bufio.Reader
	head            int // of a request, in bytes
	request, answer []byte
}

const (
	xmlType = "text/xml; charset=utf-8"
	// lengthPlaceholder ends a request's head. Its spaces are written over, so that a body is copied only once.
	lengthPlaceholder = "          \r\n\r\n"
)

// open connects, and returns the headers that every request needs.
func open(ctx context.Context, c rig.Client) (conn net.Conn, headers string, err error) {
	u, err := url.Parse(c.URL)
	if err != nil {
		return nil, "", err
	}
	if u.Scheme == "https" {
		conn, err = tls.Dial("tcp", u.Host, &tls.Config{RootCAs: http.DefaultTransport.(*http.Transport).TLSClientConfig.RootCAs})
	} else {
		conn, err = net.Dial("tcp", u.Host)
	}
	if err != nil {
		return nil, "", err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	headers = "Host: " + u.Host + "\r\n"
	if c.User != "" {
		headers += "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(c.User+":"+c.Password)) + "\r\n"
	}
	return conn, headers, nil
}

func connect(ctx context.Context, c rig.Client, path, contentType string) (*connection, error) {
	conn, headers, err := open(ctx, c)
	if err != nil {
		return nil, err
	}
	head := "POST " + path + " HTTP/1.1\r\n" + headers + "Content-Type: " + contentType + "\r\nSOAPAction: \"\"\r\nContent-Length: " + lengthPlaceholder
	return &connection{Conn: conn, responses: bufio.NewReader(conn), head: len(head), request: []byte(head)}, nil
}

// blank returns a request to which the caller appends a body.
func (c *connection) blank() []byte { return c.request[:c.head] }

// post sends what was appended to blank. The answer must have that status, or any of 2xx for 0, and contain want.
func (c *connection) post(request []byte, status int, want []byte) error {
	c.request = request
	room := request[c.head-len(lengthPlaceholder):]
	copy(room, lengthPlaceholder)
	strconv.AppendInt(room[:0], int64(len(request)-c.head), 10)
	if _, err := c.Write(request); err != nil {
		return err
	}
	got, err := c.read()
	if err == nil && (got != status && (status != 0 || got/100 != 2) || !bytes.Contains(c.answer, want)) {
		err = fmt.Errorf("HTTP %d %.1000s", got, c.answer)
	}
	return err
}

func (c *connection) read() (status int, err error) {
	line, err := c.responses.ReadSlice('\n')
	if err != nil || len(line) < len("HTTP/1.1 200") {
		return 0, errors.Join(err, errors.New("no status line"))
	}
	status, err = strconv.Atoi(string(line[9:12]))
	length, chunked := 0, false
	for err == nil && len(line) > 2 {
		line, err = c.responses.ReadSlice('\n')
		name, value, _ := bytes.Cut(line, []byte(":"))
		if bytes.EqualFold(name, []byte("Content-Length")) {
			length, err = strconv.Atoi(string(bytes.TrimSpace(value)))
		}
		chunked = chunked || bytes.EqualFold(name, []byte("Transfer-Encoding"))
	}
	switch {
	case err != nil:
	case chunked:
		if c.answer, err = io.ReadAll(httputil.NewChunkedReader(c.responses)); err == nil {
			_, err = c.responses.Discard(len("\r\n"))
		}
	default:
		c.answer = slices.Grow(c.answer[:0], length)[:length]
		_, err = io.ReadFull(c.responses, c.answer)
	}
	return status, err
}

// posting dials senders that append each body by write, and get the same status and text for each.
func posting(client rig.Client, path, contentType string, status int, want string, write func() writer) dialer {
	return func(ctx context.Context) (sender, error) {
		c, err := connect(ctx, client, path, contentType)
		body, wanted := write(), []byte(want)
		return func(n int, order string) error { return c.post(body(c.blank(), n, order), status, wanted) }, err
	}
}

// A writer appends a sender's nth message.
type writer func(b []byte, n int, order string) []byte

func join(b []byte, texts ...string) []byte {
	for _, text := range texts {
		b = append(b, text...)
	}
	return b
}
