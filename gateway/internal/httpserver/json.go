package httpserver

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"wsrgate/soap"
)

var readOptions = json.JoinOptions(json.RejectUnknownMembers(true), json.WithUnmarshalers(json.UnmarshalFromFunc(readWhole)))

// readWhole also takes 6.0 and "6", as scripts and templates write a whole number.
func readWhole(dec *jsontext.Decoder, n *int) error {
	if kind := dec.PeekKind(); kind != '0' && kind != '"' {
		return errors.ErrUnsupported
	}
	token, err := dec.ReadToken()
	if err != nil {
		return err
	}
	f, err := strconv.ParseFloat(token.String(), 64)
	if err != nil || f != math.Trunc(f) || math.Abs(f) >= 1<<53 {
		return fmt.Errorf("%.40q is of the wrong type: a whole number is needed", token.String())
	}
	*n = int(f)
	return nil
}

// ReadJSON decodes the body, if there is one. It refuses what a lax decoder
// would silently alter: unknown or repeated members, and bytes that are not text.
func (c *Call) ReadJSON(into any) error {
	body, err := soap.ToUTF8(c.Body, soap.MediaType(c.R.Header.Get("Content-Type")).Param("charset"))
	if err != nil || len(bytes.TrimSpace(body)) == 0 {
		return BadRequest(err)
	}
	if err := json.Unmarshal(body, into, readOptions); err != nil {
		return BadRequest(explainJSON(err))
	}
	return nil
}

// explainJSON words an error in terms of the document, and not of our Go types.
func explainJSON(err error) error {
	if e, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Errorf("the body is not valid JSON at byte %d: %w", e.ByteOffset, e.Err)
	}
	e, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return err
	}
	where := strings.TrimPrefix(string(e.JSONPointer), "/")
	switch {
	case errors.Is(e.Err, json.ErrUnknownName):
		return fmt.Errorf("the JSON member %.100q is not known", where)
	case e.Err != nil:
		return fmt.Errorf("the JSON member %.100q: %w", where, e.Err)
	case where == "":
		return errors.New("the body must be a JSON object")
	}
	return fmt.Errorf("the JSON member %.100q has a value of the wrong type", where)
}

// JSON answers with a value.
func (c *Call) JSON(status int, value any) error {
	c.W.Header()["Content-Type"] = []string{"application/json"}
	c.W.WriteHeader(status)
	w := writers.Get().(*bufio.Writer)
	w.Reset(c.W)
	defer func() {
		w.Reset(nil)
		writers.Put(w)
	}()
	// An error text may quote a sender's stray bytes. Messages hold none: they are checked on the way in.
	return errors.Join(json.MarshalWrite(w, value, jsontext.AllowInvalidUTF8(true)), w.WriteByte('\n'), w.Flush())
}

// writers gather an answer, which the encoder would hand to the socket 4 KiB at a time.
var writers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, 128<<10) }}
