package api

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"wsrgate/gateway/config"
	"wsrgate/gateway/receive"
	"wsrgate/gateway/route"
	"wsrgate/gateway/wire"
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
		o.err = route.Errorf(http.StatusBadRequest, "%s is not a number", name)
	}
	return n
}

func (o *operation) duration(name string) Duration {
	d, ok := wsr.ParseDuration(cmp.Or(o.arg(name).Token(), "PT0S"))
	if !ok && o.err == nil {
		o.err = route.Errorf(http.StatusBadRequest, "%s is not a duration such as PT30S", name)
	}
	return Duration(d)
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
	return fmt.Appendf(nil, `<%sResponse xmlns="%s" xmlns:m="%s">%s</%[1]sResponse>`, o.Name().Local, wsdl.QueuesNamespace, wire.Namespace, content)
}

// responseAction is the one that a client derives from the WSDL.
func (o *operation) responseAction() string {
	return wsdl.QueuesNamespace + ":Queues:" + o.Name().Local + "Response"
}

func (a *API) postOperation(c *route.Call) error {
	env, err := c.Envelope()
	if err != nil {
		return err
	}
	if env.Root == nil {
		// Polls and replies have no Body, and need no queue.
		return a.receiver.Take(c, env, receive.Intake{Read: func() (*message.Message, error) { return nil, errNoOperation }})
	}
	return asQueueFault(a.operate(c, env))
}

var errNoOperation = errors.New("the Body must be one of send, receive, acknowledge, release and browse, in the namespace " + wsdl.QueuesNamespace)

// asQueueFault gives a refusal the detail that the WSDL declares.
func asQueueFault(err error) error {
	status := route.Status(err)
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

func (a *API) operate(c *route.Call, env *soap.Envelope) error {
	body, err := soap.ParseElement(env.Payload)
	if err != nil {
		return err
	}
	if !body.In(wsdl.QueuesNamespace) {
		return route.BadRequest(errNoOperation)
	}
	for child := range body.Children() {
		// An argument that is passed over, such as a selector, would change what the call does.
		if !child.In(wsdl.QueuesNamespace) {
			return route.Errorf(http.StatusBadRequest, "%.60s must be in the namespace %s", child.Name().Local, wsdl.QueuesNamespace)
		}
	}
	o := &operation{Element: body}
	if c.Name = o.arg("queue").Token(); o.Name().Local == "send" {
		return a.sendBySOAP(c, env, o)
	}
	if env.Header(wsr.Namespace, "Request") != nil {
		return route.Errorf(http.StatusBadRequest, "only send takes a reliability header")
	}
	if err := cmp.Or(wire.CheckUnderstood(env, wsr.Reliability), c.User.OnQueue(config.Receive, c.Name)); err != nil {
		return err
	}
	content, err := a.consumeBySOAP(c, o)
	if err != nil {
		return err
	}
	addressing := c.Addressing.InExchange(o.responseAction())
	return (&soap.Message{Version: c.Version, Header: addressing.Append(nil), Body: o.response(content)}).Respond(c.W, http.StatusOK)
}

func (a *API) sendBySOAP(c *route.Call, env *soap.Envelope, o *operation) error {
	if err := c.User.OnQueue(config.Send, c.Name); err != nil {
		return err
	}
	return a.receiver.Take(c, env, receive.Intake{
		Destination: c.Name,
		Action:      o.responseAction(),
		Read:        func() (*message.Message, error) { return wire.ReadInline(o.arg("message"), env.Attachments) },
		Respond: func(placed store.Placed) ([]byte, error) {
			if placed.ID == "" {
				return o.response(nil), nil
			}
			return o.response(soap.AppendElement(nil, "id", placed.ID)), nil
		},
	})
}

func (a *API) consumeBySOAP(c *route.Call, o *operation) ([]byte, error) {
	switch o.Name().Local {
	case "receive":
		take := Take{Max: o.number("max"), Wait: o.duration("wait"), Lease: o.duration("lease"), Selector: o.arg("selector").Text()}
		if o.err != nil {
			return nil, o.err
		}
		taken, err := a.receive(c, take)
		return appendMessages(taken, true), err
	case "browse":
		l := look{selector: o.arg("selector").Text(), after: o.arg("after").Token(), limit: o.number("limit")}
		if o.err != nil {
			return nil, o.err
		}
		page, next, err := a.browse(c, l)
		content := appendMessages(page, false)
		if next != "" {
			content = soap.AppendElement(content, "next", next)
		}
		return content, err
	case "acknowledge":
		receipts, err := a.receipts(c.Name, o.receipts())
		if err == nil {
			_, err = a.commit(c, "", receipts, nil)
		}
		return nil, err
	case "release":
		return nil, a.release(c, c.Name, o.receipts(), 0)
	}
	return nil, route.BadRequest(errNoOperation)
}

func appendMessages(deliveries []*store.Delivery, received bool) (b []byte) {
	for _, d := range deliveries {
		header, redelivered := headerOf(d, received)
		b = soap.AppendAttr(append(b, "<message"...), "destination", d.Receipt.Queue)
		b = soap.AppendAttr(soap.AppendAttr(b, "redelivered", strconv.FormatBool(redelivered)), "deliveryCount", strconv.Itoa(d.Deliveries))
		if received {
			b = soap.AppendAttr(b, "receipt", d.Receipt.String())
		}
		b = append(wire.AppendInline(b, &message.Message{Header: header, Body: *d.Body}), "</message>"...)
	}
	return b
}
