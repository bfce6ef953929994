package rest

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"time"

	"wsrgate/gateway/internal/broker"
	"wsrgate/gateway/internal/httpserver"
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
	// A Take is the request of a receive.
	Take struct {
		Max      int      `json:"max,omitzero"`
		Wait     Duration `json:"wait,omitzero"`
		Lease    Duration `json:"lease,omitzero"`
		Selector string   `json:"selector,omitempty"`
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

// commit acknowledges and sends messages. They go to one destination or, with none, each to its own.
func (a *API) commit(c *httpserver.Call, receipts []string, list []Message, destination string) ([]string, error) {
	t := broker.Transaction{Queue: c.Name, Receipts: receipts, IdempotencyKey: c.R.Header.Get("Idempotency-Key")}
	if t.IdempotencyKey != "" {
		t.Fingerprint = fmt.Sprintf("%x%x", sha256.Sum256([]byte(c.R.URL.RawQuery)), sha256.Sum256(c.Body))
	}
	now := a.store.Now()
	for i := range list {
		m, err := list[i].parseAt(now)
		to := cmp.Or(destination, list[i].Destination)
		if err == nil && to == "" {
			err = errors.New("a message to send has no destination")
		}
		if err != nil && len(list) > 1 {
			err = fmt.Errorf("message %d: %w", i, err)
		}
		if err != nil {
			return nil, httpserver.BadRequest(err)
		}
		if ttl := time.Duration(list[i].TTL); ttl > 0 { // by the store's time, which a jump of the system clock does not move
			m.Expiration = a.store.Now().Add(ttl).Truncate(time.Millisecond)
		}
		t.Sends = append(t.Sends, broker.Outgoing{Destination: to, Message: m, Via: "by the API"})
	}
	return a.broker.Commit(c.R.Context(), c.Client(), t)
}

func (a *API) postMessage(c *httpserver.Call) error {
	if !isJSON(c) {
		return a.postRaw(c)
	}
	if len(bytes.TrimSpace(c.Body)) == 0 {
		return httpserver.Errorf(http.StatusBadRequest, "the request has no body: an empty message is {}")
	}
	var j Message
	if err := c.ReadJSON(&j); err != nil {
		return fmt.Errorf("%w (to send a file as it is, post it to /raw in place of /messages)", err)
	}
	return a.sendOne(c, j)
}

func (a *API) sendOne(c *httpserver.Call, j Message) error {
	ids, err := a.commit(c, nil, []Message{j}, c.Name)
	if err != nil {
		return err
	}
	return c.JSON(http.StatusCreated, Sent{ids[0]})
}

func (a *API) postBatch(c *httpserver.Call) error {
	var batch Messages
	if err := c.ReadJSON(&batch); err != nil {
		return err
	}
	if err := broker.CheckCount("the number of messages", len(batch.Messages)); err != nil {
		return err
	}
	return a.commitJSON(c, http.StatusCreated, nil, batch.Messages, c.Name)
}

func (a *API) commitJSON(c *httpserver.Call, status int, receipts []string, list []Message, destination string) error {
	ids, err := a.commit(c, receipts, list, destination)
	if err != nil {
		return err
	}
	return c.JSON(status, SentMany{ids})
}

// answerWith writes the messages of a receive or a browse, unless that failed.
func answerWith(c *httpserver.Call, batch *broker.Batch, err error) error {
	if err != nil {
		return err
	}
	page := Messages{Messages: make([]Message, len(batch.Deliveries)), Next: batch.Next}
	for i, d := range batch.Deliveries {
		page.Messages[i] = messageOf(batch, d)
	}
	return c.JSON(http.StatusOK, page)
}

// intParam reads a query parameter, which is 0 if absent.
func intParam(c *httpserver.Call, name string) (int, error) {
	text := cmp.Or(c.R.URL.Query().Get(name), "0")
	n, err := strconv.Atoi(text)
	if err != nil {
		return 0, httpserver.Errorf(http.StatusBadRequest, "%s=%.40q is not a number", name, text)
	}
	return n, nil
}

func (a *API) getMessages(c *httpserver.Call) error {
	query, err := c.Query(slices.Sorted(maps.Keys(browseQuery))...)
	if err != nil {
		return err
	}
	limit, err := intParam(c, "limit")
	if err != nil {
		return err
	}
	batch, err := a.broker.Browse(c.R.Context(), c.Client(), c.Name, broker.BrowseOptions{
		Selector: query.Get("selector"), After: query.Get("after"), Limit: limit, NoBodies: query.Get("bodies") == "false",
	})
	return answerWith(c, batch, err)
}

func (a *API) getMessage(c *httpserver.Call) error {
	query, err := c.Query("id")
	if err != nil {
		return err
	}
	if query.Get("id") == "" {
		return httpserver.Errorf(http.StatusBadRequest, "id is needed")
	}
	batch, err := a.broker.Find(c.R.Context(), c.Client(), c.Name, query.Get("id"))
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, messageOf(batch, batch.Deliveries[0]))
}

func (a *API) postReceive(c *httpserver.Call) error {
	var take Take
	if err := c.ReadJSON(&take); err != nil {
		return err
	}
	ctx, cancel := c.ContextUntil(a.replaced)
	defer cancel()
	batch, err := a.broker.Receive(ctx, c.Client(), c.Name, broker.ReceiveOptions{
		Max: take.Max, Wait: time.Duration(take.Wait), Lease: time.Duration(take.Lease), Selector: take.Selector,
	})
	return answerWith(c, batch, err)
}

func (a *API) postAck(c *httpserver.Call) error {
	var ack Ack
	if err := c.ReadJSON(&ack); err != nil {
		return err
	}
	return a.commitJSON(c, http.StatusOK, ack.Receipts, ack.Send, "")
}

func (a *API) postRelease(c *httpserver.Call) error {
	var r Release
	if err := c.ReadJSON(&r); err != nil {
		return err
	}
	return done(c, a.broker.Release(c.R.Context(), c.Client(), c.Name, r.Receipts, time.Duration(r.Delay)))
}

func (a *API) postExtend(c *httpserver.Call) error {
	var e Extend
	if err := c.ReadJSON(&e); err != nil {
		return err
	}
	return done(c, a.broker.Extend(c.R.Context(), c.Client(), c.Name, e.Receipts, time.Duration(e.Lease)))
}

// done answers an operation that has no result.
func done(c *httpserver.Call, err error) error {
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, struct{}{})
}
