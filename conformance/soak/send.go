package soak

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"

	"wsrgate/conformance/rig"
)

// Reliable returns an envelope that asks for an Ack and for duplicate elimination.
// An ordered item is a number of its stream's group, and any other is a singleton.
func Reliable(item Item, ordered bool, expiry time.Time, body string) []byte {
	id, order := fmt.Sprintf(`<MessageId groupId="mid:%s.%d@soak"/>`, item.Stream, item.N), ""
	if ordered {
		id, order = fmt.Sprintf(`<MessageId groupId="mid:%s@soak"><SequenceNum number="%d"/></MessageId>`, item.Stream, item.N), "<MessageOrder/>"
	}
	return []byte(rig.Envelope(`<Request xmlns="http://docs.oasis-open.org/wsrm/2004/06/ws-reliability-1.1.xsd" s:mustUnderstand="1">`+id+
		`<ExpiryTime>`+expiry.UTC().Format(time.RFC3339)+`</ExpiryTime><ReplyPattern><Value>Response</Value></ReplyPattern>`+
		`<AckRequested/><DuplicateElimination/>`+order+`</Request>`, body))
}

// IsAck reports whether an answer acknowledges the message that it answers.
func IsAck(a rig.Answer) bool {
	return a.Status == http.StatusOK && !bytes.Contains(a.Body, []byte("fault=")) &&
		(bytes.Contains(a.Body, []byte("ReplyRange")) || bytes.Contains(a.Body, []byte("NonSequenceReply")))
}

// A sender is one stream of items down a route.
type sender struct {
	*Run
	route  Route
	ledger *Ledger
	stream string
}

// send sends a few items at a time, so that they overtake each other, and now and then an old one again.
func (s *sender) send(random *rand.Rand) {
	for n := 0; s.hasMore(n); time.Sleep(s.Pause) {
		var burst sync.WaitGroup
		if n > 0 && !s.route.Plain && random.IntN(10) == 0 {
			old := Item{s.stream, n - 1 - random.IntN(min(n, 20))}
			burst.Go(func() { s.offer(old) })
		}
		for more := 1 + random.IntN(s.Burst); more > 0 && s.hasMore(n); more, n = more-1, n+1 {
			item := Item{s.stream, n}
			s.ledger.Record(item, Unknown)
			burst.Go(func() { s.ledger.Record(item, s.deliver(item)) })
		}
		burst.Wait()
	}
}

func (s *sender) hasMore(sent int) bool {
	if s.Messages > 0 {
		return sent < s.Messages && s.alive.Err() == nil
	}
	return s.sending.Err() == nil
}

func (s *sender) deliver(item Item) Outcome {
	if s.route.Plain {
		_, err := s.gateway().Send(s.route.Entry, rig.Message{Text: item.Payload()})
		if err == nil {
			return Accepted
		}
		time.Sleep(retryPause)
		if refusal, ok := errors.AsType[*rig.StatusError](err); ok && bytes.Contains(refusal.Body, []byte("is full")) {
			return Refused
		}
		return Unknown
	}
	for ; s.alive.Err() == nil; time.Sleep(retryPause) {
		if s.offer(item) {
			return Accepted
		}
	}
	return Unknown
}

func (s *sender) offer(item Item) (acknowledged bool) {
	answer, err := s.gateway().Do(http.MethodPost, rig.ReceiverPath(s.route.Entry), "text/xml", Reliable(item, s.route.Ordered, s.expiry, item.Payload()))
	return err == nil && IsAck(answer)
}
