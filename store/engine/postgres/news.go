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
	newsPerSecond, newsBurst = 50, 20
	// A payload may have 8000 bytes. Longer keys are left to the poll.
	maxPayload, maxNewsKey = 6000, 1000
)

// news is what this node has yet to tell the others, and who hears what they tell.
//
// A notification is sent after its commit and not in it. So it also says that
// the commit was confirmed, and commits do not queue for NOTIFY's global lock.
type news struct {
	mu    sync.Mutex
	keys  map[string]bool
	due   chan struct{}
	heard atomic.Pointer[func(key string)]
}

func (n *news) add(keys []string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.keys == nil {
		n.keys = map[string]bool{}
	}
	for _, key := range keys {
		if len(key) <= maxNewsKey {
			n.keys[key] = true
		}
	}
	nudge(n.due)
}

func (n *news) take() (keys map[string]bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	keys, n.keys = n.keys, nil
	return keys
}

// Listen implements engine.Backend.
func (d *DB) Listen(heard func(key string)) { d.news.heard.Store(&heard) }

// announce sends payloads of this node's name, the stamp of a confirmed head, and keys in base 64, with spaces between.
func (d *DB) announce(life context.Context) {
	for pace := rate.NewLimiter(newsPerSecond, newsBurst); pace.Wait(life) == nil; {
		select {
		case <-life.Done():
			return
		case <-d.news.due:
		}
		keys := d.news.take()
		start := fmt.Sprintf("%s %d", d.name, d.confirmed.latest().stamp)
		payloads := []string{start}
		for key := range keys {
			if len(payloads[len(payloads)-1]) > maxPayload {
				payloads = append(payloads, start)
			}
			payloads[len(payloads)-1] += " " + base64.RawStdEncoding.EncodeToString([]byte(key))
		}
		ctx, cancel := d.exchange()
		_, _ = d.chores.Exec(ctx, `SELECT pg_notify($1, unnest($2::text[]))`, d.channel, payloads) // the others also poll
		cancel()
	}
}

func (d *DB) listen(life context.Context, config *pgx.ConnConfig) {
	for ok := true; ok; ok = pause(life, retryInterval, nil) {
		ctx := d.link.Load()
		conn, err := pgx.ConnectConfig(ctx, config)
		if err != nil {
			continue // the monitor reports an outage
		}
		for _, err = conn.Exec(ctx, "LISTEN "+pgx.Identifier{d.channel}.Sanitize()); err == nil; {
			n, errWait := conn.WaitForNotification(ctx)
			if err = errWait; err == nil {
				d.hear(strings.Fields(n.Payload))
			}
		}
		_ = conn.Close(ctx)
	}
}

func (d *DB) hear(words []string) {
	if len(words) < 2 || words[0] == d.name {
		return
	}
	if stamp, err := strconv.ParseInt(words[1], 10, 64); err == nil {
		d.confirmed.told.Store(stamp)
	}
	heard := d.news.heard.Load()
	for _, word := range words[2:] {
		if key, err := base64.RawStdEncoding.DecodeString(word); err == nil && len(key) > 0 && heard != nil {
			(*heard)(string(key))
		}
	}
}
