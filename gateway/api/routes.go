package api

import (
	"context"
	"net/http"
	"reflect"

	"go.uber.org/zap"

	"wsrgate/gateway/config"
	"wsrgate/gateway/dispatch"
	"wsrgate/gateway/receive"
	"wsrgate/gateway/route"
	"wsrgate/store"
)

// An API serves one store.
type API struct {
	queues
	config     *config.Config
	dispatcher *dispatch.Dispatcher
	receiver   *receive.Receiver
	log        *zap.Logger
}

// New returns the API. Long polls end when closing does.
func New(closing context.Context, s *store.Store, c *config.Config, d *dispatch.Dispatcher, r *receive.Receiver, log *zap.Logger) *API {
	return &API{queues: queues{store: s, closing: closing}, config: c, dispatcher: d, receiver: r, log: log}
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

func doc[In, Out any](summary string) route.Doc {
	return route.Doc{Summary: summary, In: reflect.TypeFor[In](), Out: reflect.TypeFor[Out]()}
}

func docOut[Out any](summary string, query map[string]string) route.Doc {
	return route.Doc{Summary: summary, Query: query, Out: reflect.TypeFor[Out]()}
}

// Routes returns the JSON API, the queue operations over SOAP, and the descriptions of the SOAP endpoints.
func (a *API) Routes() []route.Route {
	const queue, service, get, post = "/api/v1/queues/:name", "/api/v1/services/:name", http.MethodGet, http.MethodPost
	routes := []route.Route{
		{Method: get, Path: "/api/v1/queues", Access: route.AnyUser, Handle: a.getQueues,
			Doc: docOut[Queues]("List the queues on which the caller has a right.", nil)},
		{Method: get, Path: queue, Access: route.AnyUser, Handle: a.getQueue,
			Doc: docOut[Queue]("Describe a queue. Its depth includes leased and waiting messages.", nil)},
		{Method: get, Path: queue + "/messages", Access: route.QueueReceiver, Handle: a.getMessages,
			Doc: docOut[Messages]("Browse in delivery order, and take nothing.", browseQuery)},
		{Method: post, Path: queue + "/receive", Access: route.QueueReceiver, Handle: a.postReceive,
			Doc: doc[Take, Messages]("Lease messages. Each comes back unless it is acknowledged before its lease ends.")},
		{Method: post, Path: queue + "/ack", Access: route.QueueReceiver, Handle: a.postAck,
			Doc: doc[Ack, SentMany]("Remove leased messages and, in the same commit, send others. A stale receipt gives 409, and nothing is applied.")},
		{Method: post, Path: queue + "/release", Access: route.QueueReceiver, Handle: a.postRelease,
			Doc: doc[Release, struct{}]("Give leased messages back.")},
		{Method: post, Path: queue + "/extend", Access: route.QueueReceiver, Handle: a.postExtend,
			Doc: doc[Extend, struct{}]("Renew leases.")},
		{Method: get, Path: "/api/v1/services", Access: route.AnyUser, Handle: a.getServices,
			Doc: docOut[Services]("List the services that the caller administers.", nil)},
		{Method: post, Path: service + "/stop", Access: route.ServiceAdmin, Handle: a.setStopped(true),
			Doc: docOut[struct{}]("Stop calling a service. Its messages wait.", nil)},
		{Method: post, Path: service + "/start", Access: route.ServiceAdmin, Handle: a.setStopped(false),
			Doc: docOut[struct{}]("Call a stopped service again.", nil)},

		{Method: post, Path: "/services/Queues", Access: route.AnyUser, SOAP: true, Handle: a.postOperation},
		{Method: get, Path: "/services/Queues", Access: route.AnyUser, Handle: a.getQueuesWSDL},
		{Method: get, Path: "/services/HRMReceiver/:name", Access: route.QueueSender, Handle: a.getReceiverWSDL},
		{Method: get, Path: "/:root/services/HRMReceiver/:name", Access: route.QueueSender, Handle: a.getReceiverWSDL},
		{Method: get, Path: "/services", Access: route.AnyUser, Handle: a.getIndex},
	}
	for _, destination := range []string{queue, "/api/v1/topics/:name"} {
		send := func(path string, handle func(*route.Call) error, query map[string]string, d route.Doc) {
			d.Status, d.Query = http.StatusCreated, query
			routes = append(routes, route.Route{Method: post, Path: destination + path, Access: route.QueueSender, Handle: handle, Doc: d})
		}
		send("/messages", a.postMessage, nil, doc[Message, Sent]("Send one message. An Idempotency-Key header makes the call safe to repeat."))
		send("/batch", a.postBatch, nil, doc[Messages, SentMany]("Send up to 1000 messages: all of them or none."))
		send("/raw", a.postRaw, rawQuery, doc[[]byte, Sent]("Send the request's body as a message."))
	}
	return routes
}
