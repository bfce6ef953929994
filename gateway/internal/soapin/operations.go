package soapin

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"wsrgate/gateway/config"
	"wsrgate/gateway/internal/broker"
	"wsrgate/gateway/internal/httpserver"
	"wsrgate/gateway/internal/soapmap"
	"wsrgate/soap"
	"wsrgate/store"
	"wsrgate/store/message"
	"wsrgate/store/selector"
	"wsrgate/wsdl"
	"wsrgate/wsr"
)

// An operation is the Body of a request to /services/Queues. It keeps the first error in its arguments.
type operation struct {
	*soap.Element
	err error
}

func (o *operation) arg(name string) *soap.Element { return o.Child(wsdl.QueuesNamespace, name) }

func (o *operation) number(name string) int {
	n, err := strconv.Atoi(cmp.Or(o.arg(name).Token(), "0"))
	if err != nil && o.err == nil {
		o.err = httpserver.Errorf(http.StatusBadRequest, "%s is not a number", name)
	}
	return n
}

func (o *operation) duration(name string) time.Duration {
	d, ok := wsr.ParseDuration(cmp.Or(o.arg(name).Token(), "PT0S"))
	if !ok && o.err == nil {
		o.err = httpserver.Errorf(http.StatusBadRequest, "%s is not a duration such as PT30S", name)
	}
	return d
}

func (o *operation) receipts() (receipts []string) {
	for c := range o.Children() {
		if c.Is(wsdl.QueuesNamespace, "receipt") {
			receipts = append(receipts, c.Token())
		}
	}
	return receipts
}

// response wraps content in the element that answers the operation.
func (o *operation) response(content []byte) []byte {
	return fmt.Appendf(nil, `<%sResponse xmlns="%s" xmlns:m="%s">%s</%[1]sResponse>`, o.Name().Local, wsdl.QueuesNamespace, soapmap.Namespace, content)
}

// responseAction is the one that a client derives from the WSDL.
func (o *operation) responseAction() string {
	return wsdl.QueuesNamespace + ":Queues:" + o.Name().Local + "Response"
}

func (r *Receiver) postOperation(c *httpserver.Call) error {
	env, err := c.Envelope()
	if err != nil {
		return err
	}
	if env.Root == nil {
		// Polls and replies have no Body, and need no queue.
		return r.take(c, env, intake{Read: func() (*message.Message, error) { return nil, errNoOperation }})
	}
	return asQueueFault(r.operate(c, env))
}

var errNoOperation = errors.New("the Body must be one of send, receive, acknowledge, release and browse, in the namespace " + wsdl.QueuesNamespace)

// asQueueFault gives a refusal the detail that the WSDL declares.
func asQueueFault(err error) error {
	status := httpserver.Status(err)
	if _, isFault := errors.AsType[*soap.Fault](err); err == nil || isFault || status == http.StatusInternalServerError {
		return err
	}
	detail := fmt.Appendf(nil, `<QueueFault xmlns="%s"><status>%d</status>`, wsdl.QueuesNamespace, status)
	if e, ok := errors.AsType[*selector.Error](err); ok {
		detail = soap.AppendElement(detail, "position", strconv.Itoa(e.Position))
	}
	fault := &soap.Fault{Code: soap.Client, Reason: err.Error(), DetailXML: append(detail, "</QueueFault>"...)}
	if status > http.StatusInternalServerError {
		fault.Code = soap.Server
	}
	return fault
}

func (r *Receiver) operate(c *httpserver.Call, env *soap.Envelope) error {
	body, err := soap.ParseElement(env.Payload)
	if err != nil {
		return err
	}
	if !body.In(wsdl.QueuesNamespace) {
		return httpserver.BadRequest(errNoOperation)
	}
	for child := range body.Children() {
		// An argument that is passed over, such as a selector, would change what the call does.
		if !child.In(wsdl.QueuesNamespace) {
			return httpserver.Errorf(http.StatusBadRequest, "%.60s must be in the namespace %s", child.Name().Local, wsdl.QueuesNamespace)
		}
	}
	o := &operation{Element: body}
	c.Name = o.arg("queue").Token()
	if o.Name().Local == "send" {
		return r.sendBySOAP(c, env, o)
	}
	if env.Header(wsr.Namespace, "Request") != nil {
		return httpserver.Errorf(http.StatusBadRequest, "only send takes a reliability header")
	}
	if err := soapmap.CheckUnderstood(env, wsr.Reliability); err != nil {
		return err
	}
	batch, err := r.consumeBySOAP(c, o)
	if err != nil {
		return err
	}
	addressing := c.Addressing.InExchange(o.responseAction())
	return c.Respond(&soap.Message{Version: c.Version, Header: addressing.Append(nil), Body: o.response(appendBatch(nil, batch))}, http.StatusOK)
}

func (r *Receiver) sendBySOAP(c *httpserver.Call, env *soap.Envelope, o *operation) error {
	// The broker checks this too, but a WS-RM control message would not reach it.
	if err := c.User.OnQueue(config.Send, c.Name); err != nil {
		return err
	}
	return r.take(c, env, intake{
		Destination: c.Name,
		Action:      o.responseAction(),
		Read:        func() (*message.Message, error) { return soapmap.ReadInline(o.arg("message"), env.Attachments) },
		Respond: func(placed store.Placed) ([]byte, error) {
			if placed.ID == "" {
				return o.response(nil), nil
			}
			return o.response(soap.AppendElement(nil, "id", placed.ID)), nil
		},
	})
}

// consumeBySOAP runs any operation but send. The batch is empty for one that returns no messages.
func (r *Receiver) consumeBySOAP(c *httpserver.Call, o *operation) (*broker.Batch, error) {
	ctx, client, none := c.R.Context(), c.Client(), &broker.Batch{}
	switch o.Name().Local {
	case "receive":
		options := broker.ReceiveOptions{Max: o.number("max"), Wait: o.duration("wait"), Lease: o.duration("lease"), Selector: o.arg("selector").Text()}
		if o.err != nil {
			return none, o.err
		}
		ctx, cancel := c.ContextUntil(r.replaced)
		defer cancel()
		return r.broker.Receive(ctx, client, c.Name, options)
	case "browse":
		options := broker.BrowseOptions{Selector: o.arg("selector").Text(), After: o.arg("after").Token(), Limit: o.number("limit")}
		if o.err != nil {
			return none, o.err
		}
		return r.broker.Browse(ctx, client, c.Name, options)
	case "acknowledge":
		_, err := r.broker.Commit(ctx, client, broker.Transaction{Queue: c.Name, Receipts: o.receipts()})
		return none, err
	case "release":
		return none, r.broker.Release(ctx, client, c.Name, o.receipts(), 0)
	}
	return none, httpserver.BadRequest(errNoOperation)
}

func appendBatch(b []byte, batch *broker.Batch) []byte {
	for _, d := range batch.Deliveries {
		header, redelivered := batch.Header(d)
		b = soap.AppendAttr(append(b, "<message"...), "destination", d.Receipt.Queue)
		b = soap.AppendAttr(soap.AppendAttr(b, "redelivered", strconv.FormatBool(redelivered)), "deliveryCount", strconv.Itoa(d.Deliveries))
		if batch.Leased {
			b = soap.AppendAttr(b, "receipt", d.Receipt.String())
		}
		b = append(soapmap.AppendInline(b, &message.Message{Header: header, Body: *d.Body}), "</message>"...)
	}
	if batch.Next != "" {
		b = soap.AppendElement(b, "next", batch.Next)
	}
	return b
}
