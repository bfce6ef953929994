package soapin

import (
	"errors"
	"net/http"
	"strings"

	"wsrgate/gateway/internal/auth"
	"wsrgate/gateway/internal/broker"
	"wsrgate/gateway/internal/httpserver"
	"wsrgate/gateway/internal/soapmap"
	"wsrgate/soap"
	"wsrgate/store"
	"wsrgate/store/message"
	"wsrgate/store/reliable"
	"wsrgate/wsdl"
	"wsrgate/wsr"
)

func (r *Receiver) postToQueue(c *httpserver.Call) error {
	env, err := c.Envelope()
	if err != nil {
		return err
	}
	in := intake{Destination: c.Name, Read: func() (*message.Message, error) { return soapmap.Read(env) }}
	switch {
	case env.Root.Is(wsdl.ReceiverNamespace, "submit"):
		if env.Action == wsdl.PostAction {
			env.Action = "" // it says only that no answer is wanted, so it is not stored
		} else if c.Addressing == nil || c.Addressing.Action != wsdl.PostAction {
			in.Respond = func(store.Placed) ([]byte, error) { return []byte(wsdl.SubmitResponse), nil }
			in.Action = wsdl.SubmitAction + "Response"
		}
		if err := env.Unwrap(); err != nil {
			return err
		}
	case env.Root.Is(wsdl.ReceiverNamespace, "poll"):
		return r.answerPoll(c, env, []byte(wsdl.PollResponse))
	}
	return r.take(c, env, in)
}

// An intake is how one endpoint turns an envelope into a message.
type intake struct {
	Destination string
	// Read returns the message. An error is the sender's.
	Read func() (*message.Message, error)
	// Respond gives the Body that answers a message which has been stored. Without it, the exchange is one-way.
	Respond func(store.Placed) ([]byte, error)
	// Action is that answer's wsa:Action.
	Action string

	// Service is the service that the sender has addressed, and has the right to. Its right to Destination is then not asked.
	Service string
	// Caller is set, in place of Respond, if the sender waits for that service's answer.
	Caller waitingCaller
	// Forwarded are the HTTP headers for that service.
	Forwarded []string
}

// A waitingCaller is a sender who waits for an answer.
type waitingCaller interface {
	// Origin returns what the store keeps of the caller, whose message has this reliability header or none.
	Origin(request *wsr.Request) store.Caller
	// Answer waits for the answer. Placed is zero for a duplicate.
	Answer(placed store.Placed) (*response, error)
}

func (in *intake) address(c *httpserver.Call) reliable.Address {
	return reliable.Address{User: c.User.Name, Destination: in.Destination, Service: in.Service}
}

func (in *intake) isOneWay() bool { return in.Respond == nil && in.Caller == nil }

// take handles an envelope's reliability headers, stores its message, and answers the call.
func (r *Receiver) take(c *httpserver.Call, env *soap.Envelope, in intake) error {
	action := env.Action
	if c.Addressing != nil {
		action = c.Addressing.Action
	}
	protocol := wsr.ProtocolOf(env, action)
	if err := soapmap.CheckUnderstood(env, protocol); err != nil {
		return err
	}
	if protocol.IsRM() {
		return r.takeRM(c, env, in, protocol)
	}
	heard, err := r.applyPiggybacked(c.User, env)
	if err != nil {
		return err
	}
	request, poll := env.Header(wsr.Namespace, "Request"), env.Header(wsr.Namespace, "PollRequest")
	hasPayload := env.Payload != nil || len(env.Attachments) > 0
	switch {
	case poll != nil && (request != nil || hasPayload):
		return soap.Clientf("a PollRequest travels alone: this envelope also carries a message, which was not stored")
	case poll != nil:
		return r.answerPoll(c, env, nil)
	case request != nil:
		return r.takeReliable(c, request, in)
	case heard && !hasPayload && env.Header(soapmap.Namespace, "Message") == nil:
		return accepted(c, http.StatusAccepted)
	}
	return r.takePlain(c, in, nil)
}

// takePlain stores a message that has no reliability header. Its answer carries some more header blocks.
func (r *Receiver) takePlain(c *httpserver.Call, in intake, header []byte) error {
	if err := r.checkReplyTo(c, &in); err != nil {
		return err
	}
	outgoing, err := in.outgoing(c, nil)
	if err != nil {
		return err
	}
	placed, err := r.broker.Send(c.R.Context(), c.Client(), outgoing)
	if err != nil {
		return err
	}
	return r.respond(c, in, placed, header)
}

// outgoing reads the call's message, which has this reliability header or none.
func (in *intake) outgoing(c *httpserver.Call, request *wsr.Request) (broker.Outgoing, error) {
	m, err := in.Read()
	if err != nil {
		return broker.Outgoing{}, httpserver.BadRequest(err)
	}
	if c.Addressing != nil {
		env, _ := c.Envelope() // it has been read
		soapmap.Address(m, env, c.Addressing)
	}
	o := broker.Outgoing{Destination: in.Destination, Message: m, Via: "by SOAP", Service: in.Service, Forwarded: in.Forwarded}
	o.IsReply = m.Hops > 0 && m.Properties.Get(message.PropOutcome) != message.Value{}
	if request != nil {
		o.Via = request.String()
	}
	if in.Caller != nil {
		o.Caller = in.Caller.Origin(request)
	}
	return o, nil
}

// prepare gives a reliable message that has arrived its Draft, and what its sender says of its transfer.
func (r *Receiver) prepare(c *httpserver.Call, in intake, arrival *reliable.Incoming) error {
	outgoing, err := in.outgoing(c, arrival.Request)
	if err != nil {
		return err
	}
	env, _ := c.Envelope() // it has been read
	transfer, err := soapmap.ReadTransfer(env)
	if err != nil {
		return httpserver.BadRequest(err)
	}
	arrival.Stream = transfer.Stream
	if in.isOneWay() { // a copy that is dropped has no response to wait for
		arrival.Batch, arrival.Index = transfer.Batch, transfer.Index
	}
	arrival.Draft, err = r.broker.Prepare(c.Client(), outgoing)
	return err
}

// applyPiggybacked gives replies that ride on a message to the transfer queues whose peer this user is.
func (r *Receiver) applyPiggybacked(user *auth.User, env *soap.Envelope) (found bool, err error) {
	replies, found := wsr.RepliesIn(env), env.Header(wsr.Namespace, "Response") != nil
	if len(replies) == 0 || user.Name == "" {
		return found, nil
	}
	for name, q := range r.config.Queues {
		if q.Transfer != nil && q.Transfer.Peer == user.Name {
			err = errors.Join(err, r.groups.ApplyReplies(name, replies))
		}
	}
	return true, err
}

// postAcks takes a peer's callback. The path's parameter is the queue's name, a dot and the group's secret.
func (r *Receiver) postAcks(c *httpserver.Call) error {
	env, err := c.Envelope()
	if err != nil {
		return err
	}
	if env.Header(wsr.Namespace, "Response") == nil {
		return soap.Clientf("this address takes only a WS-Reliability Response header")
	}
	known := false
	if dot := strings.LastIndexByte(c.Name, '.'); dot > 0 && r.config.Queues[c.Name[:dot]] != nil {
		if known, err = r.groups.CallBack(c.Name[:dot], c.Name, wsr.RepliesIn(env)); err != nil {
			return err
		}
	}
	switch block := env.Header(wsr.Namespace, "Request"); {
	case !known:
		return httpserver.Errorf(http.StatusNotFound, "no open group has this callback address")
	case block != nil:
		request, _ := wsr.ParseRequest(block)
		return refuse(c, request.MessageID, wsr.Faultf(wsr.FeatureNotSupported,
			"the replies were taken, but this address has no queue: send messages to /services/HRMReceiver/"))
	}
	return accepted(c, http.StatusAccepted)
}
