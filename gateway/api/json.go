package api

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"time"

	"wsrgate/gateway/route"
	"wsrgate/store"
)

// The bodies of requests and responses.
type (
	// Sent answers a send.
	Sent struct {
		ID string `json:"id"`
	}
	// SentMany answers a batch or a transacted acknowledgement.
	SentMany struct {
		IDs []string `json:"ids"`
	}
	// Messages is a batch to send, what was received, or a page.
	Messages struct {
		Messages []Message `json:"messages"`
		Next     string    `json:"next,omitempty"`
	}
	// Ack removes messages and, in the same commit, sends others, each to its destination.
	Ack struct {
		Receipts []string  `json:"receipts"`
		Send     []Message `json:"send,omitempty"`
	}
	// Release gives messages back.
	Release struct {
		Receipts []string `json:"receipts"`
		Delay    Duration `json:"delay,omitzero"`
	}
	// Extend renews leases.
	Extend struct {
		Receipts []string `json:"receipts"`
		Lease    Duration `json:"lease,omitzero"`
	}
)

func idempotencyKey(c *route.Call) string { return c.R.Header.Get("Idempotency-Key") }

// parseAll reads messages for one destination or, with none, each for its own.
func parseAll(list []Message, destination string) ([]outgoing, error) {
	sends := make([]outgoing, len(list))
	for i := range list {
		m, err := list[i].Parse()
		if sends[i] = (outgoing{cmp.Or(destination, list[i].Destination), m}); err == nil && sends[i].destination == "" {
			err = errors.New("a message to send has no destination")
		}
		if err != nil && len(list) > 1 {
			err = fmt.Errorf("message %d: %w", i, err)
		}
		if err != nil {
			return nil, route.BadRequest(err)
		}
	}
	return sends, nil
}

func (a *API) postMessage(c *route.Call) error {
	if !isJSON(c) {
		return a.postRaw(c)
	}
	if len(bytes.TrimSpace(c.Body)) == 0 {
		return route.Errorf(http.StatusBadRequest, "the request has no body: an empty message is {}")
	}
	var j Message
	if err := c.ReadJSON(&j); err != nil {
		return fmt.Errorf("%w (to send a file as it is, post it to /raw in place of /messages)", err)
	}
	return a.sendOne(c, j)
}

func (a *API) sendOne(c *route.Call, j Message) error {
	sends, err := parseAll([]Message{j}, c.Name)
	if err != nil {
		return err
	}
	ids, err := a.commit(c, idempotencyKey(c), nil, sends)
	if err != nil {
		return err
	}
	return c.JSON(http.StatusCreated, Sent{ids[0]})
}

func (a *API) postBatch(c *route.Call) error {
	var batch Messages
	if err := c.ReadJSON(&batch); err != nil {
		return err
	}
	if err := checkCount("the number of messages", len(batch.Messages)); err != nil {
		return route.BadRequest(err)
	}
	return a.commitJSON(c, http.StatusCreated, nil, batch.Messages, c.Name)
}

func (a *API) commitJSON(c *route.Call, status int, acks []store.Receipt, list []Message, destination string) error {
	sends, err := parseAll(list, destination)
	if err != nil {
		return err
	}
	ids, err := a.commit(c, idempotencyKey(c), acks, sends)
	if err != nil {
		return err
	}
	return c.JSON(status, SentMany{ids})
}

func answerWith(c *route.Call, deliveries []*store.Delivery, received bool, next string) error {
	page := Messages{Messages: make([]Message, len(deliveries)), Next: next}
	for i, d := range deliveries {
		page.Messages[i] = messageOf(d, received)
	}
	return c.JSON(http.StatusOK, page)
}

// intParam reads a query parameter, which is 0 if absent.
func intParam(c *route.Call, name string) (int, error) {
	text := cmp.Or(c.R.URL.Query().Get(name), "0")
	n, err := strconv.Atoi(text)
	if err != nil {
		return 0, route.Errorf(http.StatusBadRequest, "%s=%.40q is not a number", name, text)
	}
	return n, nil
}

func (a *API) getMessages(c *route.Call) error {
	query, err := c.Query(slices.Sorted(maps.Keys(browseQuery))...)
	if err != nil {
		return err
	}
	l := look{selector: query.Get("selector"), after: query.Get("after"), noBodies: query.Get("bodies") == "false"}
	if l.limit, err = intParam(c, "limit"); err != nil {
		return err
	}
	page, next, err := a.browse(c, l)
	if err != nil {
		return err
	}
	return answerWith(c, page, false, next)
}

func (a *API) postReceive(c *route.Call) error {
	var take Take
	if err := c.ReadJSON(&take); err != nil {
		return err
	}
	taken, err := a.receive(c, take)
	if err != nil {
		return err
	}
	return answerWith(c, taken, true, "")
}

func (a *API) postAck(c *route.Call) error {
	var ack Ack
	if err := c.ReadJSON(&ack); err != nil {
		return err
	}
	receipts, err := a.receipts(c.Name, ack.Receipts)
	if err != nil {
		return err
	}
	return a.commitJSON(c, http.StatusOK, receipts, ack.Send, "")
}

func (a *API) postRelease(c *route.Call) error {
	var r Release
	if err := c.ReadJSON(&r); err != nil {
		return err
	}
	return done(c, a.release(c, c.Name, r.Receipts, time.Duration(r.Delay)))
}

func (a *API) postExtend(c *route.Call) error {
	var e Extend
	if err := c.ReadJSON(&e); err != nil {
		return err
	}
	return done(c, a.extend(c.Name, e.Receipts, time.Duration(e.Lease)))
}

// done answers an operation that has no result.
func done(c *route.Call, err error) error {
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, struct{}{})
}
