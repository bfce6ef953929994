// Package api gives applications and operators the queues, as JSON and as SOAP.
// Each operation is written once, and the two forms only translate.
package api

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"wsrgate/gateway/route"
	"wsrgate/store"
	"wsrgate/store/message"
	"wsrgate/store/selector"
)

// Limits and defaults of the queue operations.
const (
	MaxBatch     = 1000
	MaxWait      = 5 * time.Minute
	MaxLease     = 12 * time.Hour
	DefaultLease = 30 * time.Second
	DefaultLimit = 100
	// IdempotencyWindow is how long a send's key is remembered.
	IdempotencyWindow = 24 * time.Hour
)

// queues holds the operations. The caller's right to the queue that it reads has been checked.
type queues struct {
	store *store.Store
	// closing ends long polls when the gateway stops.
	closing context.Context
}

// An outgoing message has its destination.
type outgoing struct {
	destination string
	message     *message.Message
}

// commit removes and sends messages in one transaction, and returns the ids of
// those sent. A repeat under the same idempotency key gets the same ids and does nothing.
func (q *queues) commit(c *route.Call, key string, acks []store.Receipt, sends []outgoing) (ids []string, err error) {
	if len(sends) > MaxBatch || len(key) > 255 {
		return nil, route.Errorf(http.StatusBadRequest, "the limits are %d messages a call and 255 bytes an idempotency key", MaxBatch)
	}
	drafts := make([]*store.Draft, len(sends))
	for i, s := range sends {
		if err := c.User.MaySend(s.destination, &s.message.Header); err != nil {
			return nil, err
		}
		if drafts[i], err = store.NewDraft(s.message, c.Origin(), "by the API"); err != nil {
			return nil, route.BadRequest(err)
		}
		q.store.Address(drafts[i], s.destination)
	}
	name, request := c.User.Name+"\x00"+c.Name+"\x00"+key, ""
	if key != "" {
		request = fmt.Sprintf("%x%x", sha256.Sum256([]byte(c.R.URL.RawQuery)), sha256.Sum256(c.Body))
	}
	err = q.store.Update(func(tx *store.Tx) error {
		if ids = nil; key != "" {
			if done := tx.Note(store.NoteIdempotency, name); done != nil {
				// Answering a different message with the first one's id would lose it.
				if ids = strings.Split(string(done), "\n"); ids[0] != request {
					return route.Errorf(http.StatusConflict, "the idempotency key was used before for a different request")
				}
				ids = ids[1:]
				return nil
			}
		}
		if err := tx.Settle(acks, func(l *store.Lease) { l.Remove(store.Event{Kind: store.Consumed, Detail: by(c)}) }); err != nil {
			return err
		}
		for i, draft := range drafts {
			placed, err := tx.Put(sends[i].destination, draft)
			if err != nil {
				return err
			}
			ids = append(ids, placed.ID)
		}
		if key != "" {
			done := strings.Join(append([]string{request}, ids...), "\n")
			tx.SetNote(store.NoteIdempotency, name, []byte(done), tx.Now().Add(IdempotencyWindow))
		}
		return nil
	})
	return ids, err
}

// by names the caller for a message's history.
func by(c *route.Call) string {
	if c.User.Name == "" {
		return ""
	}
	return "by " + c.User.Name
}

// A Take is the request of a receive.
type Take struct {
	Max      int      `json:"max,omitzero"`
	Wait     Duration `json:"wait,omitzero"`
	Lease    Duration `json:"lease,omitzero"`
	Selector string   `json:"selector,omitempty"`
}

func (q *queues) receive(c *route.Call, t Take) ([]*store.Delivery, error) {
	o := store.TakeOptions{Max: cmp.Or(t.Max, 1), Wait: time.Duration(t.Wait), Lease: cmp.Or(time.Duration(t.Lease), DefaultLease), Room: c.MakeRoom}
	sel, err := selector.Parse(t.Selector)
	if err = cmp.Or(err, checkCount("max", o.Max), checkDuration("wait", o.Wait, MaxWait), checkDuration("lease", o.Lease, MaxLease)); err != nil {
		return nil, route.BadRequest(err)
	}
	ctx, cancel := context.WithCancel(c.R.Context())
	defer cancel()
	defer context.AfterFunc(q.closing, cancel)()
	taken, err := q.store.Receive(ctx, c.Name, sel, o)
	if errors.Is(err, context.Canceled) {
		return nil, nil
	}
	return taken, err
}

func checkCount(name string, n int) error {
	if n < 1 || n > MaxBatch {
		return fmt.Errorf("%s is %d, outside 1 to the limit of %d", name, n, MaxBatch)
	}
	return nil
}

func checkDuration(name string, d, limit time.Duration) error {
	if d > limit {
		return fmt.Errorf("%s is over the limit of %v", name, limit)
	}
	return nil
}

// A look is the request of a browse.
type look struct {
	selector, after string
	limit           int
	noBodies        bool
}

// browse returns a page, and the token of the next: "" at the end.
func (q *queues) browse(c *route.Call, l look) (page []*store.Delivery, next string, err error) {
	o := store.BrowseOptions{Limit: cmp.Or(l.limit, DefaultLimit), NoBodies: l.noBodies, Room: c.MakeRoom}
	o.Selector, err = selector.Parse(l.selector)
	after, errAfter := strconv.ParseUint(cmp.Or(l.after, "0"), 16, 64)
	if errAfter != nil {
		errAfter = fmt.Errorf("after=%.40q is not the next of an earlier page", l.after)
	}
	if err := cmp.Or(err, errAfter, checkCount("limit", o.Limit)); err != nil {
		return nil, "", route.BadRequest(err)
	}
	o.After = store.Position(after)
	page, last, err := q.store.Browse(c.R.Context(), c.Name, o)
	if last != 0 {
		next = strconv.FormatUint(uint64(last), 16)
	}
	return page, next, err
}

// receipts reads the receipts for a queue.
func (q *queues) receipts(queue string, texts []string) ([]store.Receipt, error) {
	if _, err := q.store.Options(queue); err != nil {
		return nil, err
	}
	if len(texts) > 10*MaxBatch {
		return nil, route.Errorf(http.StatusBadRequest, "there are more than the limit of %d receipts", 10*MaxBatch)
	}
	receipts := make([]store.Receipt, len(texts))
	for i, text := range texts {
		var err error
		if receipts[i], err = store.ParseReceipt(queue, text); err != nil {
			return nil, err
		}
	}
	return receipts, nil
}

// release gives messages back, to be delivered again after a delay.
func (q *queues) release(c *route.Call, queue string, texts []string, delay time.Duration) error {
	receipts, err := q.receipts(queue, texts)
	if err != nil {
		return err
	}
	back := store.Rollback{Event: store.Event{Kind: store.Released, Detail: by(c)}, Delay: delay}
	return q.store.Settle(receipts, func(l *store.Lease) { l.Release(back) })
}

// extend has leases end after so long from now.
func (q *queues) extend(queue string, texts []string, lease time.Duration) error {
	receipts, err := q.receipts(queue, texts)
	if err = cmp.Or(err, route.BadRequest(checkDuration("lease", lease, MaxLease))); err != nil {
		return err
	}
	return q.store.Settle(receipts, func(l *store.Lease) { l.Extend(cmp.Or(lease, DefaultLease)) })
}
