package transfer

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"strconv"
	"strings"
	"time"

	"go.uber.org/zap"

	"wsrgate/gateway/config"
	"wsrgate/gateway/internal/budget"
	"wsrgate/gateway/internal/soapmap"
	"wsrgate/soap"
	"wsrgate/store"
	"wsrgate/store/reliable"
	"wsrgate/wsdl"
	"wsrgate/wsr"
)

// A Queue is the sending of one transfer queue, whose state is in the store.
type Queue struct {
	sender   *sender
	store    *store.Store
	name     string
	transfer *reliable.Transfer
}

// New prepares to send a transfer queue's messages. BaseURL is where its peer can call us back.
func New(s *reliable.Store, name string, q *config.Queue, baseURL string, memory *budget.Budget, log *zap.Logger) (*Queue, error) {
	t := q.Transfer
	policy := wsr.Policy{
		Terms: wsr.Terms{
			Peer: t.URL, Ordered: t.QoS == config.InOrder, Pattern: t.ReplyPattern.Value,
			Version: t.SOAP.Value, Attach: t.Form == config.FormAttachment, Protocol: t.Protocol.Value,
		},
		Window: t.Window, Expiry: t.Expiry.Std(), GroupLifetime: t.GroupLifetime.Std(), Timeout: t.Timeout.Std() + timeoutMargin,
		Backoff: q.Retry.Backoff().After,
		NewGroup: func() (id, secret string) {
			return "mid:" + strings.ToLower(rand.Text()) + "@" + s.Queues.ID() + ".wsrgate", name + "." + rand.Text()
		},
	}
	if policy.Pattern == wsr.Callback {
		policy.Acks = baseURL + "/services/Acks/"
	}
	transfer, err := s.Transfer(name, policy)
	sender := newSender(&policy, soapmap.Endpoint(t.Remote, t.Window+1), memory, log.With(zap.String("queue", name)))
	sender.action = cmp.Or(t.Action, wsdl.PostAction)
	return &Queue{sender: sender, store: s.Queues, name: name, transfer: transfer}, err
}

// Run sends until ctx ends.
func (q *Queue) Run(ctx context.Context) {
	heard, stop := q.transfer.Heard()
	defer stop()
	q.sender.run(ctx, func(events wsr.PeerEvents) turn {
		t := turn{heard: heard, changed: q.transfer.Changed()}
		due, err := q.transfer.Turn(ctx, events)
		if err != nil && ctx.Err() == nil {
			// The events are lost with it, which costs only resends.
			q.sender.log.Error("a transfer step failed", zap.Error(err))
		}
		if due.Full || err != nil {
			t.changed = nil
		}
		// Another node may end the flights and tell nobody, and a step that failed must be tried again.
		if due.InFlight || err != nil {
			t.wait = time.Second
		}
		t.Effects = due.Effects
		t.wakeBy(due.Wake, q.store.Now())
		for i, d := range due.Messages {
			send := due.Sends[i]
			if send.Empty {
				t.messages = append(t.messages, emptyCopy(send.Terms))
				continue
			}
			t.messages = append(t.messages, outgoing{id: d.ID, trace: d.Trace, size: d.Size, load: func() (*soap.Message, error) { return q.envelope(d, send.Terms) }})
		}
		return t
	})
	q.sender.peer.Close()
	if err := q.transfer.Report(q.sender.takeEvents()); err != nil {
		q.sender.log.Warn("the last replies were not stored; their messages will be sent again", zap.Error(err))
	}
}

// envelope is the same for every send of a message, because it uses nothing that can change.
func (q *Queue) envelope(d *store.Delivery, terms wsr.Terms) (*soap.Message, error) {
	if err := q.store.LoadBodies(d); err != nil || d.Body == nil {
		return nil, errors.New("its body could not be read")
	}
	m := d.Message()
	d.Body = nil // the envelope is then all that holds it
	m.Hops++
	queue, stamp := q.store.ID()+"/"+q.name, d.TransferStamp()
	t := soapmap.Transfer{Batch: queue + "/" + strconv.FormatUint(stamp.Batch, 16), Index: stamp.Index}
	switch {
	case terms.Ordered:
		// One stream for the whole queue keeps its order at the peer from one group to the next.
		t.Stream = queue
	case d.Group != 0:
		t.Stream = q.store.ID() + "/" + strconv.FormatUint(d.Group, 16)
	}
	m.OrderKey = cmp.Or(m.OrderKey, t.Stream) // a peer of release 0.1.0 knows no streams
	return t.Write(m, terms.Version, terms.Attach), nil
}

// emptyCopy stands in for a message that has been withdrawn.
func emptyCopy(terms wsr.Terms) outgoing {
	return outgoing{load: func() (*soap.Message, error) { return &soap.Message{Version: terms.Version}, nil }}
}

// timeoutMargin lets an exchange end by its own timeout before the rules take it to be lost.
const timeoutMargin = time.Second
