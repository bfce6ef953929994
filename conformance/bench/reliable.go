package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"net/http"
	"regexp"
	"strconv"
	"time"

	"wsrgate/conformance/rig"
)

const (
	envelopeStart = `<?xml version="1.0" encoding="UTF-8"?><s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/"><s:Header>`
	bodyStart     = `</s:Header><s:Body>`
	envelopeEnd   = `</s:Body></s:Envelope>`
)

// A form is how a sender writes WS-Reliability. The zero value is one numbered group, under the Response pattern.
type form struct {
	singletons bool   // each message is a group of its own
	groups     int    // that a sender goes round
	pattern    string // the content of ReplyPattern
	// contentType is that of the request, and before and after are what stands around the envelope.
	contentType, before, after string
}

// A source is one sender's state.
type source struct {
	form
	id, expiry string
	ack        []byte // what the answer to the last message must contain; a fault would be an attribute before its end
}

func (f form) source() *source {
	f.groups, f.pattern = max(f.groups, 1), cmp.Or(f.pattern, `<r:Value>Response</r:Value>`)
	return &source{form: f, id: rand.Text() + "@bench.example", expiry: time.Now().Add(time.Hour).UTC().Format(time.RFC3339)}
}

func (s *source) write(b []byte, n int, order string) []byte {
	b = join(b, s.before, envelopeStart, `<r:Request xmlns:r="http://docs.oasis-open.org/wsrm/2004/06/ws-reliability-1.1.xsd" s:mustUnderstand="1"><r:MessageId `)
	if s.singletons {
		s.ack = join(strconv.AppendUint(join(s.ack[:0], `groupId="mid:`), mathrand.Uint64(), 16), ".", s.id, `"/>`)
		b = append(b, s.ack...)
	} else {
		number := int64(n / s.groups)
		s.ack = join(strconv.AppendInt(join(s.ack[:0], `to="`), number, 10), `"/>`)
		b = join(strconv.AppendInt(join(b, `groupId="mid:`), int64(n%s.groups), 10), ".", s.id, `"><r:SequenceNum number="`)
		b = join(strconv.AppendInt(b, number, 10), `" groupExpiryTime="`, s.expiry, `"/></r:MessageId>`)
	}
	return join(b, `<r:ExpiryTime>`, s.expiry, `</r:ExpiryTime><r:ReplyPattern>`, s.pattern,
		`</r:ReplyPattern><r:AckRequested/><r:DuplicateElimination/></r:Request>`, bodyStart, order, envelopeEnd, s.after)
}

// envelopes writes what the gateway gets, for those that take it as mere bytes.
func envelopes() writer { return form{}.source().write }

// to dials senders that want an Ack in each answer.
func (f form) to(client rig.Client, queue string) dialer {
	return func(ctx context.Context) (sender, error) {
		c, err := connect(ctx, client, rig.ReceiverPath(queue), cmp.Or(f.contentType, xmlType))
		s := f.source()
		return func(n int, order string) error {
			request := s.write(c.blank(), n, order)
			return c.post(request, http.StatusOK, s.ack)
		}, err
	}
}

var sequenceID = regexp.MustCompile(`Identifier[^>]*>([^<]+)<`)

// sequences dials WS-ReliableMessaging 1.1 senders, which each create a sequence and want an acknowledgement in each answer.
func sequences(client rig.Client, path string) dialer {
	const (
		rm        = "http://docs.oasis-open.org/ws-rx/wsrm/200702"
		wsa       = ` xmlns:a="http://www.w3.org/2005/08/addressing"`
		anonymous = `<a:Address>http://www.w3.org/2005/08/addressing/anonymous</a:Address>`
	)
	return func(ctx context.Context) (sender, error) {
		c, err := connect(ctx, client, path, xmlType)
		if err != nil {
			return nil, err
		}
		id := rand.Text()
		addressed := func(action, n string) []byte {
			return join(c.blank(), envelopeStart, `<a:Action`+wsa+`>`, action, `</a:Action><a:To`+wsa+`>`, client.URL, path,
				`</a:To><a:MessageID`+wsa+`>urn:bench:`, id, ":", n, `</a:MessageID>`)
		}
		err = c.post(join(addressed(rm+"/CreateSequence", "0"), `<a:ReplyTo`+wsa+`>`+anonymous+`</a:ReplyTo>`, bodyStart,
			`<r:CreateSequence xmlns:r="`+rm+`"><r:AcksTo`+wsa+`>`+anonymous+`</r:AcksTo></r:CreateSequence>`, envelopeEnd), http.StatusOK, nil)
		found := sequenceID.FindSubmatch(c.answer)
		if err != nil || found == nil {
			return nil, errors.Join(err, fmt.Errorf("no sequence was created: %s", c.answer))
		}
		identifier := `<r:Identifier>` + string(found[1]) + `</r:Identifier>`
		var ack []byte
		return func(n int, order string) error {
			number := strconv.Itoa(n + 1)
			ack = join(ack[:0], `Upper="`, number, `"`)
			return c.post(join(addressed("urn:example:orders:place", number), `<r:Sequence xmlns:r="`+rm+`" s:mustUnderstand="1">`, identifier,
				`<r:MessageNumber>`, number, `</r:MessageNumber></r:Sequence><r:AckRequested xmlns:r="`+rm+`">`, identifier, `</r:AckRequested>`,
				bodyStart, order, envelopeEnd), 0, ack)
		}, nil
	}
}
