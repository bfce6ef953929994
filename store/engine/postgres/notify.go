package postgres

import (
	"context"
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
	"golang.org/x/time/rate"
)

const (
	// Past this pace, the commits of a busy node share a notification.
	notificationsPerSecond, notificationBurst = 50, 20
	// A payload may have 8000 bytes. Longer keys are left to the poll.
	maxPayload, maxNotifiedKey = 6000, 1000
)

// A notifier exchanges announced keys with the other nodes, by LISTEN and NOTIFY. It holds the keys that are still to
// be sent, and the function to call with those that arrive.
//
// A notification is sent after its commit and not in it. So it also says that
// the commit was confirmed, and commits do not queue for NOTIFY's global lock.
type notifier struct {
	mu    sync.Mutex
	keys  map[string]bool
	due   chan struct{}
	onKey atomic.Pointer[func(key string)]
}

func (n *notifier) add(keys []string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.keys == nil {
		n.keys = map[string]bool{}
	}
	for _, key := range keys {
		if len(key) <= maxNotifiedKey {
			n.keys[key] = true
		}
	}
	wakeUp(n.due)
}

func (n *notifier) take() (keys map[string]bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	keys, n.keys = n.keys, nil
	return keys
}

// Listen implements engine.Backend.
func (d *DB) Listen(onKey func(key string)) { d.notifier.onKey.Store(&onKey) }

// announce sends the notifications. Each payload is this node's name, the stamp of a confirmed head, and keys in
// base64, separated by spaces.
func (d *DB) announce(lifetime context.Context) {
	for pace := rate.NewLimiter(notificationsPerSecond, notificationBurst); pace.Wait(lifetime) == nil; {
		select {
		case <-lifetime.Done():
			return
		case <-d.notifier.due:
		}
		keys := d.notifier.take()
		start := fmt.Sprintf("%s %d", d.name, d.confirmed.latest().stamp)
		payloads := []string{start}
		for key := range keys {
			if len(payloads[len(payloads)-1]) > maxPayload {
				payloads = append(payloads, start)
			}
			payloads[len(payloads)-1] += " " + base64.RawStdEncoding.EncodeToString([]byte(key))
		}
		ctx, cancel := d.exchange()
		_, _ = d.maintenancePool.Exec(ctx, `SELECT pg_notify($1, unnest($2::text[]))`, d.channel, payloads) // the others also poll
		cancel()
	}
}

func (d *DB) listen(lifetime context.Context, config *pgx.ConnConfig) {
	for ok := true; ok; ok = pause(lifetime, retryInterval, nil) {
		ctx := d.uptime.Load()
		conn, err := pgx.ConnectConfig(ctx, config)
		if err != nil {
			continue // the monitor reports an outage
		}
		for _, err = conn.Exec(ctx, "LISTEN "+pgx.Identifier{d.channel}.Sanitize()); err == nil; {
			n, errWait := conn.WaitForNotification(ctx)
			if err = errWait; err == nil {
				d.handleNotification(strings.Fields(n.Payload))
			}
		}
		_ = conn.Close(ctx)
	}
}

func (d *DB) handleNotification(words []string) {
	if len(words) < 2 || words[0] == d.name {
		return
	}
	if stamp, err := strconv.ParseInt(words[1], 10, 64); err == nil {
		d.confirmed.notifiedStamp.Store(stamp)
	}
	onKey := d.notifier.onKey.Load()
	for _, word := range words[2:] {
		if key, err := base64.RawStdEncoding.DecodeString(word); err == nil && len(key) > 0 && onKey != nil {
			(*onKey)(string(key))
		}
	}
}
