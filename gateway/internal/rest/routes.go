// Package rest is the JSON API for applications. It only translates between JSON and the broker.
//
// It refuses JSON that a lax decoder would alter, such as an unknown or repeated
// member, before anything is stored. The package admin has the operator's part of the API.
package rest

import (
	"context"
	"net/http"
	"reflect"

	"go.uber.org/zap"

	"wsrgate/gateway/internal/broker"
	"wsrgate/gateway/internal/dispatch"
	"wsrgate/gateway/internal/httpserver"
	"wsrgate/store"
)

// An API serves one store.
type API struct {
	// replaced ends long polls when the configuration is replaced or the gateway stops.
	replaced   context.Context
	broker     *broker.Broker
	store      *store.Store
	dispatcher *dispatch.Dispatcher
	log        *zap.Logger
}

// New returns the API. Long polls end when replaced does.
func New(replaced context.Context, b *broker.Broker, s *store.Store, d *dispatch.Dispatcher, log *zap.Logger) *API {
	return &API{replaced: replaced, broker: b, store: s, dispatcher: d, log: log}
}

var (
	browseQuery = map[string]string{
		"selector": "A JMS message selector.",
		"limit":    "The most messages on a page: 100 by default, and up to 1000.",
		"after":    "The next of the page before.",
		"bodies":   "false leaves the bodies out.",
	}
	rawQuery = map[string]string{
		"body_type":      "text, bytes or object. By default it is text if the Content-Type says so, and otherwise bytes.",
		"correlation_id": "JMSCorrelationID.",
		"type":           "JMSType.",
		"reply_to":       "JMSReplyTo.",
		"priority":       "0 to 9; 4 by default.",
		"ttl":            "How long until it expires, such as 30s.",
		"order_key":      "Messages with the same key keep their order.",
		"property":       "NAME=TEXT or NAME:TYPE=TEXT. It may be repeated.",
	}
)

func doc[In, Out any](summary string) httpserver.Doc {
	return httpserver.Doc{Summary: summary, In: reflect.TypeFor[In](), Out: reflect.TypeFor[Out]()}
}

func docOut[Out any](summary string, query map[string]string) httpserver.Doc {
	return httpserver.Doc{Summary: summary, Query: query, Out: reflect.TypeFor[Out]()}
}

// Routes returns the API's routes.
func (a *API) Routes() []httpserver.Route {
	const queue, service, get, post = "/api/v1/queues/:name", "/api/v1/services/:name", http.MethodGet, http.MethodPost
	routes := []httpserver.Route{
		{Method: get, Path: "/api/v1/queues", Access: httpserver.AnyUser, Handle: a.getQueues,
			Doc: docOut[Queues]("List the queues on which the caller has a right.", nil)},
		{Method: get, Path: queue, Access: httpserver.AnyUser, Handle: a.getQueue,
			Doc: docOut[Queue]("Describe a queue. Its depth includes leased and waiting messages.", nil)},
		{Method: get, Path: queue + "/messages", Access: httpserver.QueueReceiver, Handle: a.getMessages,
			Doc: docOut[Messages]("Browse in delivery order, and take nothing.", browseQuery)},
		{Method: get, Path: queue + "/message", Access: httpserver.QueueReceiver, Handle: a.getMessage,
			Doc: docOut[Message]("Show the message that has an id, and leave it in the queue", map[string]string{"id": "The message id"})},
		{Method: post, Path: queue + "/receive", Access: httpserver.QueueReceiver, Handle: a.postReceive,
			Doc: doc[Take, Messages]("Lease messages. Each comes back unless it is acknowledged before its lease ends.")},
		{Method: post, Path: queue + "/ack", Access: httpserver.QueueReceiver, Handle: a.postAck,
			Doc: doc[Ack, SentMany]("Remove leased messages and, in the same commit, send others. A stale receipt gives 409, and nothing is applied.")},
		{Method: post, Path: queue + "/release", Access: httpserver.QueueReceiver, Handle: a.postRelease,
			Doc: doc[Release, struct{}]("Give leased messages back.")},
		{Method: post, Path: queue + "/extend", Access: httpserver.QueueReceiver, Handle: a.postExtend,
			Doc: doc[Extend, struct{}]("Renew leases.")},
		{Method: get, Path: "/api/v1/services", Access: httpserver.AnyUser, Handle: a.getServices,
			Doc: docOut[Services]("List the services that the caller administers.", nil)},
		{Method: post, Path: service + "/stop", Access: httpserver.ServiceAdmin, Handle: a.setStopped(true),
			Doc: docOut[struct{}]("Stop calling a service. Its messages wait.", nil)},
		{Method: post, Path: service + "/start", Access: httpserver.ServiceAdmin, Handle: a.setStopped(false),
			Doc: docOut[struct{}]("Call a stopped service again.", nil)},
	}
	for _, destination := range []string{queue, "/api/v1/topics/:name"} {
		send := func(path string, handle func(*httpserver.Call) error, query map[string]string, d httpserver.Doc) {
			d.Status, d.Query = http.StatusCreated, query
			routes = append(routes, httpserver.Route{Method: post, Path: destination + path, Access: httpserver.QueueSender, Handle: handle, Doc: d})
		}
		send("/messages", a.postMessage, nil, doc[Message, Sent]("Send one message. An Idempotency-Key header makes the call safe to repeat."))
		send("/batch", a.postBatch, nil, doc[Messages, SentMany]("Send up to 1000 messages: all of them or none."))
		send("/raw", a.postRaw, rawQuery, doc[[]byte, Sent]("Send the request's body as a message."))
	}
	return routes
}
