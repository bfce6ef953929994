package dispatch

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"go.uber.org/zap"

	"wsrgate/gateway/service"
	"wsrgate/soap"
	"wsrgate/store"
	"wsrgate/store/message"
)

// completion prepares the commit that ends a request, by Cosminexus's Table 5-22:
// a synchronous service's answer goes to the reply queue, and an asynchronous service has none.
func (a *attempt) completion(response *service.Response) (settlement, error) {
	event := store.Event{Kind: store.Completed, Service: a.target.name, Detail: string(response.Outcome)}
	var destination string
	var draft *store.Draft
	var answer []byte
	var err error
	switch {
	case response.Forward != "":
		if a.account.Reserve(a.closing, int64(a.Size)) != nil {
			return nil, a.wait("the gateway stopped while it waited for memory")
		}
		destination, event.Kind, event.Detail = response.Forward, store.Forwarded, "the request"
		draft, err = a.draft(forwarded(a.Message()), store.Origin{Group: a.Group, IsReply: a.IsReply}, destination)
	case a.replyTo != "":
		destination, event.Kind = a.replyTo, store.Replied
		draft, err = a.draft(reply(&a.Header, response), store.Origin{IsReply: true}, destination)
		if err != nil {
			err = a.condemn(unreadable(err, &response.Body))
		}
	case a.Caller.Waits():
		event.Kind, event.Detail = store.Replied, event.Detail+" went to the caller"
	case response.Outcome == service.UserFault:
		return nil, a.condemn(unclaimed(&response.Body))
	case a.target.adapter.Synchronous() && response.Outcome != service.Empty:
		event.Detail += ", dropped because no reply queue was named"
		a.logger().Warn("KDEC00031-W the response was dropped, because the request named no reply queue",
			zap.String("outcome", string(response.Outcome)))
	}
	if a.Caller.Waits() {
		answer = encode(response)
	}
	return func(tx *store.Tx, l *store.Lease) error {
		last := event
		if draft != nil {
			put := tx.PutReply // there was room before the call, and going a little over is better than losing the answer
			if response.Forward != "" {
				put = tx.Put
			}
			placed, err := put(destination, draft)
			if err != nil { // and nothing was put
				l.OpenCalls = nil
				return a.rollback(a.wait(err.Error()))(tx, l)
			}
			last.Detail += " went to " + destination + " as " + placed.ID
		}
		tx.Answer(a.Caller, answer)
		l.Remove(last)
		return nil
	}, err
}

// unclaimed returns the death of a request whose user-defined exception nobody would otherwise see.
func unclaimed(exception *message.Body) store.Death {
	detail := "the service raised an exception, and the request named no reply queue: "
	if fault, _ := soap.ParseFault(exception.Data); fault != nil {
		detail += fmt.Sprintf("%.300s: ", fault.Reason)
	}
	return store.Death{Reason: store.UnclaimedFault, Detail: detail + soap.Excerpt(exception.Data, 1000), Answer: exception}
}

// draft prepares a message that comes of this one.
func (a *attempt) draft(m *message.Message, origin store.Origin, destination string) (*store.Draft, error) {
	origin.User, origin.Trace = a.User, a.Trace
	draft, err := store.NewDraft(m, origin, "from "+a.ID+" by "+a.target.name)
	if err != nil {
		return nil, service.Unfitf("the message for %s cannot be stored: %w", destination, err)
	}
	a.store.MatchSubscriptions(draft, destination)
	return draft, nil
}

// forwarded returns a request as an asynchronous service gets it: without the properties that routed it here.
func forwarded(m *message.Message) *message.Message {
	if m.ReplyQueue() != m.ReplyTo {
		m.ReplyTo = "" // it would take over, and the sender's right to that queue was never checked
	}
	m.Properties = m.Properties.Without(message.PropServiceName, message.PropReplyToQueue)
	m.Hops++
	return m
}

// successor returns a new message with what a requester needs to match it to a request.
func successor(request *message.Header, body message.Body) *message.Message {
	m := message.New()
	m.Body, m.Hops = body, request.Hops+1
	m.CorrelationID, m.Type = cmp.Or(request.CorrelationID, request.ID), request.Type
	m.Properties = slices.DeleteFunc(slices.Clone(request.Properties), func(p message.Field) bool { return !isInherited(p.Name) })
	return m
}

// reply returns the reply to a request.
func reply(request *message.Header, response *service.Response) *message.Message {
	m := successor(request, response.Body)
	m.ReplyTo = request.ReplyTo
	if response.Outcome == service.Empty {
		m.Body = message.Body{Blocks: m.Blocks}
	}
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
