package soak

import "fmt"

// A Route is one way through the gateway. The queues that it names are those of Config and PeerConfig.
type Route struct {
	// Entry is the queue or topic that senders address.
	Entry string
	// Ordered senders use one ordered group each. Other reliable senders send singletons.
	Ordered bool
	// Plain senders use the JSON API, and try each message once.
	Plain bool
	// Through are the queues that must drain, in the order in which messages pass them.
	Through []string
	// Exits are the queues that must each get every message, or its reply, once.
	Exits []string
	// AtPeer says that the exits are the peer's.
	AtPeer bool
	// externalStep is called again and again to do the work of a consumer or an operator, if the route needs one.
	externalStep func(*Run)
}

// The routes.
var (
	Intake   = Route{Entry: "direct", Ordered: true, Exits: []string{"direct"}}
	Dispatch = Route{Entry: "orders", Ordered: true, Through: []string{"orders"}, Exits: []string{"replies"}}
	Topic    = Route{Entry: "news", Ordered: true, Exits: []string{"left", "right"}}
	Process  = Route{Entry: "cases", Through: []string{"cases"}, Exits: []string{"closed"}}
	Transfer = Route{Entry: "outbound", Ordered: true, Through: []string{"outbound"}, Exits: []string{"arrived"}, AtPeer: true}
	// Consume has a small queue that often refuses, and a consumer that acknowledges and sends on in one call.
	Consume = Route{Entry: "work", Plain: true, Through: []string{"work"}, Exits: []string{"done"}, externalStep: (*Run).consume}
	// Redrive has a service that fails each message once, which sends it to the dead queue.
	Redrive = Route{Entry: "risky", Through: []string{"risky", "dead"}, Exits: []string{"mended"}, externalStep: (*Run).redrive}
)

// LocalRoutes returns the routes that need no peer.
func LocalRoutes() []Route { return []Route{Intake, Dispatch, Topic, Process, Consume, Redrive} }

// PeerConfig is the configuration of the gateway at which Transfer ends.
const PeerConfig = "name: PEER\nqueues: {arrived: {}}\n"

// Config returns the configuration that the routes need. Without Transfer, the peer's URL is never called.
func Config(serviceURL, peerURL string) string {
	return fmt.Sprintf(`queues:
  direct: {}
  orders: {dispatch: {service: echo, reply_to: replies}, max_deliveries: 0, %[3]s}
  replies: {}
  cases: {dispatch: {service: case, reply_to: closed}, max_deliveries: 0, %[3]s}
  closed: {}
  outbound: {transfer: {url: "%[2]s/services/HRMReceiver/arrived", qos: in_order, timeout: 5s}, %[3]s}
  work: {capacity: 4, max_deliveries: 0, %[3]s}
  done: {}
  risky: {dispatch: {service: flaky, reply_to: mended}, max_deliveries: 1, %[3]s}
  mended: {}
topics:
  news: {subscriptions: {left: {}, right: {}}}
services:
  echo: {soap: {url: "%[1]s/echo"}}
  again: {soap: {url: "%[1]s/again"}}
  flaky: {soap: {url: "%[1]s/flaky"}}
  case:
    process:
      steps:
        - receive: request
        - invoke: {service: echo, input: $request, output: first}
        - invoke: {service: again, input: $first, output: second}
        - reply: $second
`, serviceURL, peerURL, "retry: {first: 10ms, max: 100ms}")
}
