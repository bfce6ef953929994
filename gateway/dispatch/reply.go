package dispatch

import (
	"cmp"
	"slices"
	"strings"

	"go.uber.org/zap"

	"wsrgate/gateway/service"
	"wsrgate/store"
	"wsrgate/store/message"
)

// completion prepares the commit that ends a request, by Cosminexus's Table 5-22:
// a synchronous service's answer goes to the reply queue, and an asynchronous service has none.
func (a *attempt) completion(response *service.Response) (func(*store.Tx, *store.Lease) error, error) {
	event := store.Event{Kind: store.Completed, Service: a.target.name, Detail: string(response.Outcome)}
	origin := store.Origin{User: a.User, Trace: a.Trace}
	var destination string
	var next *message.Message
	switch {
	case response.Forward != "":
		if err := cmp.Or(a.store.Accepts(response.Forward), a.store.Health()); err != nil {
			return nil, err // as good as an outage: its messages wait
		}
		destination, next, event.Kind, event.Detail = response.Forward, forwarded(a.Message()), store.Forwarded, "the request"
		origin.Group = a.Group
	case a.replyTo != "":
		destination, next, event.Kind = a.replyTo, reply(&a.Header, response), store.Replied
		origin.IsReply = true
	case a.target.adapter.Synchronous() && response.Outcome != service.Empty:
		event.Detail += ", dropped because no reply queue was named"
		a.logger().Warn("KDEC00031-W the response was dropped, because the request named no reply queue",
			zap.String("outcome", string(response.Outcome)))
	}
	var draft *store.Draft
	if next != nil {
		var err error
		if draft, err = store.NewDraft(next, origin, "from "+a.ID+" by "+a.target.name); err != nil {
			return nil, service.Unfitf("the answer cannot be stored: %w", err)
		}
		a.store.Address(draft, destination)
	}
	return func(tx *store.Tx, l *store.Lease) error {
		last := event
		if draft != nil {
			// There was room before the call. Going a little over is better than losing the answer.
			placed, err := tx.Force(destination, draft)
			if err != nil {
				return err
			}
			last.Detail += " went to " + destination + " as " + placed.ID
		}
		l.Remove(last)
		return nil
	}, nil
}

// forwarded returns a request as an asynchronous service gets it: without the properties that routed it here.
func forwarded(m *message.Message) *message.Message {
	m.Properties = m.Properties.Without(message.PropServiceName, message.PropReplyToQueue)
	m.Hops++
	return m
}

// reply returns the reply to a request. It inherits what a requester needs to match the two.
func reply(request *message.Header, response *service.Response) *message.Message {
	m := message.New()
	m.Body, m.Hops = response.Body, request.Hops+1
	m.CorrelationID, m.ReplyTo, m.Type = cmp.Or(request.CorrelationID, request.ID), request.ReplyTo, request.Type
	m.Properties = slices.DeleteFunc(slices.Clone(request.Properties), func(p message.Field) bool { return !isInherited(p.Name) })
	messageType := "XML"
	if m.BodyType == message.Bytes {
		messageType = "Binary"
	}
	m.Properties = append(m.Properties,
		message.Field{Name: message.PropMessageType, Value: message.String(messageType)},
		message.Field{Name: message.PropOutcome, Value: message.String(string(response.Outcome))})
	return m
}

func isInherited(property string) bool {
	switch property {
	case message.PropGroupID, "JMSXGroupSeq":
		return true
	case message.PropReplyToQueue, message.PropMessageType, "CSCRequestFormatID", "CSCResponseFormatID":
		return false
	}
	return !strings.HasPrefix(property, "JMSX") && !strings.HasPrefix(property, "JMS_")
}
