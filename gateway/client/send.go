package client

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"

	"wsrgate/gateway/internal/rest"
	"wsrgate/gateway/internal/soapmap"
	"wsrgate/gateway/internal/transfer"
	"wsrgate/soap"
	"wsrgate/store"
)

// A batch is small enough for the progress to move, and large enough to share an fsync.
const (
	batchMessages = 200
	batchBytes    = 2 << 20
)

// A Progress is told of each file that has been accepted, and of its message's id.
type Progress func(file int, id string)

// Send puts files on a queue or a topic, in order. A batch that is refused for now,
// or whose answer is lost, is sent again under one idempotency key until the timeout has passed.
func (c *Client) Send(ctx context.Context, destination string, files *Files, timeout time.Duration, sent Progress) error {
	// Without its hop count, a reply would be routed again by the properties that it inherited from its request.
	if files.fileWithHops != "" {
		return fmt.Errorf("%s: its Message block has hops, which only SOAP can carry: send it to a URL, such as %s/services/HRMReceiver/%s; nothing was sent",
			files.fileWithHops, c.server, destination)
	}
	// An address that is wrong should fail now, and not after the timeout.
	if _, err := Get[rest.Queues](ctx, c, "/queues", nil); err != nil {
		return err
	}
	for first, most := 0, batchMessages; first < len(files.Names); {
		var batch rest.Messages
		for size := 0; size < batchBytes && len(batch.Messages) < most && first+len(batch.Messages) < len(files.Names); {
			j, m, err := files.load(first + len(batch.Messages))
			if err != nil {
				return fmt.Errorf("%s: %w", files.Names[first+len(batch.Messages)], err)
			}
			batch.Messages, size = append(batch.Messages, j), size+m.Body.Size()+m.Header.Size()
		}
		ids, err := c.sendBatch(ctx, destination, batch, timeout)
		if errors.Is(err, errTooMany) {
			most = len(batch.Messages) / 2
			continue
		}
		if err != nil {
			return err
		}
		most = min(2*most, batchMessages)
		for _, id := range ids {
			sent(first, id)
			first++
		}
	}
	return nil
}

// errTooMany reports a batch that was certainly not stored, and may be more than its queue has room for.
var errTooMany = errors.New("the batch was refused")

func (c *Client) sendBatch(ctx context.Context, destination string, batch rest.Messages, timeout time.Duration) ([]string, error) {
	body, err := json.Marshal(batch)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	header, unknown := http.Header{"Idempotency-Key": {rand.Text()}}, false
	var last error
	for attempt := 1; ctx.Err() == nil; attempt++ {
		answer, err := call[rest.SentMany](ctx, c, http.MethodPost, QueuePath(destination)+"/batch", header, body)
		refusal, refused := errors.AsType[*Error](err)
		_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
		switch {
		case err == nil && len(answer.IDs) == len(batch.Messages):
			return answer.IDs, nil
		case err == nil:
			return nil, fmt.Errorf("%s gave %d ids for %d messages", c.server, len(answer.IDs), len(batch.Messages))
		case !unknown && (untrusted || refused && refusal.Status < http.StatusInternalServerError):
			return nil, err
		case !unknown && refused && refusal.Code == Full && len(batch.Messages) > 1:
			return nil, errTooMany
		}
		// Only these two codes promise that nothing was stored.
		notStored := refused && (refusal.Code == Full || refusal.Code == Paused)
		unknown = unknown || !notStored
		// An attempt that the timeout cut short says less about the cause than the one before it.
		if last == nil || ctx.Err() == nil {
			last = err
		}
		select {
		case <-ctx.Done():
		case <-time.After(backoff(attempt)):
		}
	}
	if unknown {
		return nil, fmt.Errorf("%w; the gateway may have stored the next %d all the same", last, len(batch.Messages))
	}
	return nil, last
}

func backoff(attempts int) time.Duration {
	return store.Backoff{First: 200 * time.Millisecond, Max: 5 * time.Second}.After(attempts)
}

// A Peer is any WS-Reliability endpoint.
type Peer struct {
	URL         string
	Credentials Credentials
	Version     soap.Version
	Ordered     bool
}

// Send sends files as one group, and resends each until it is acknowledged, gets a permanent fault or reaches the timeout.
func (p Peer) Send(ctx context.Context, files *Files, timeout time.Duration, sent Progress) error {
	if err := checkURL(p.URL); err != nil {
		return err
	}
	header, config, err := p.Credentials.prepare()
	if err != nil {
		return err
	}
	const window = 8
	endpoint := soap.NewEndpoint(p.URL, header, window, config)
	defer endpoint.Close()
	return transfer.Direct{
		Peer: endpoint, Ordered: p.Ordered, Window: window, Expiry: timeout, Backoff: backoff, Count: len(files.Names), Acked: sent,
		Name: func(i int) string { return files.Names[i] },
		Load: func(i int) (*soap.Message, error) {
			_, m, err := files.load(i)
			if err != nil {
				return nil, err
			}
			return soapmap.Write(m, p.Version, false), nil
		},
	}.Run(ctx)
}
