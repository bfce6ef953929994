package store

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"wsrgate/store/message"
)

// A modelled message is what a queue would be with no cursors, keys or disk.
type modelled struct {
	text     string
	rank     int
	keys     [2]string
	colour   string
	busy     time.Time
	spent    int
	delivery *Delivery // of its lease
}

func (m *modelled) shares(other *modelled) bool {
	return m.keys[0] != "" && m.keys[0] == other.keys[0] || m.keys[1] != "" && m.keys[1] == other.keys[1]
}

type model struct {
	*bed
	queue []*modelled // in delivery order
	dead  int
	sent  int
}

const modelDeliveries = 3

func (m *model) put(t *rapid.T) {
	m.sent++
	pick := func(label string, from ...string) string { return rapid.SampledFrom(from).Draw(t, label) }
	p := rapid.SampledFrom([]uint8{0, 4, 4, 9}).Draw(t, "priority")
	x := &modelled{text: fmt.Sprint("m", m.sent), rank: 9 - int(p), keys: [2]string{pick("key", "", "", "a", "b"), pick("group", "", "", "a")}, colour: pick("colour", "red", "blue")}
	// A large header is not kept in memory, so cursors must read it from the store.
	padding := strings.Repeat("x", rapid.SampledFrom([]int{0, 0, 0, 3000}).Draw(t, "padding"))
	m.send("q", x.text, priority(p), keyed(x.keys[0]), func(out *message.Message) {
		out.Type, out.ReplyTo, out.Properties = x.colour, padding, out.Properties.With(message.PropGroupID, message.String(x.keys[1]))
	})
	// Ranks are the store's to choose, within two rules: no better than its own, nor than an earlier one of its key.
	page, _, err := m.Browse(context.Background(), "q", BrowseOptions{Limit: 1, Selector: m.selector("JMSCorrelationID = '" + x.text + "'")})
	m.must(err)
	rank, alone := page[0].Receipt.Position.rank(), true
	for _, earlier := range m.queue {
		if x.shares(earlier) {
			x.rank, alone = max(x.rank, earlier.rank), false
		}
	}
	if rank < x.rank || alone && rank != x.rank {
		t.Fatalf("%s has the rank %d, want %d", x.text, rank, x.rank)
	}
	x.rank, m.queue = rank, append(m.queue, x)
	slices.SortStableFunc(m.queue, func(a, b *modelled) int { return cmp.Compare(a.rank, b.rank) })
}

func (m *model) take(t *rapid.T) {
	colour, n := rapid.SampledFrom([]string{"%", "red", "blue"}).Draw(t, "selector"), rapid.IntRange(1, 4).Draw(t, "max")
	var want, stay []*modelled
	var texts string
	for _, x := range m.queue {
		switch {
		case colour != "%" && x.colour != colour || len(want) == n:
		case x.busy.After(m.time()) || slices.ContainsFunc(stay, x.shares):
			stay = append(stay, x)
		default:
			want, texts = append(want, x), texts+" "+x.text
		}
	}
	taken, err := m.Receive(context.Background(), "q", m.selector("JMSType LIKE '"+colour+"'"), TakeOptions{Max: n, Lease: 10500 * time.Millisecond})
	m.must(err)
	m.same("received", taken, texts)
	for i, x := range want {
		x.delivery, x.busy, x.spent = taken[i], m.time().Add(10500*time.Millisecond), x.spent+1
	}
}

func (m *model) settle(t *rapid.T) {
	leased := slices.DeleteFunc(slices.Clone(m.queue), func(x *modelled) bool { return x.delivery == nil })
	if len(leased) == 0 {
		t.Skip("nothing is leased")
	}
	x := rapid.SampledFrom(leased).Draw(t, "message")
	switch delay := time.Duration(rapid.IntRange(-2, 2).Draw(t, "delay")) * 2500 * time.Millisecond; {
	case !x.busy.After(m.time()):
		m.refused(m.ack(x.delivery), ErrStale)
	case delay < 0:
		m.must(m.ack(x.delivery))
		m.queue = slices.DeleteFunc(m.queue, func(other *modelled) bool { return other == x })
	default:
		m.must(m.release(Rollback{Delay: delay}, x.delivery))
		x.delivery, x.busy = nil, m.time().Add(delay)
	}
}

func (m *model) check(*rapid.T) {
	var texts string
	m.queue = slices.DeleteFunc(m.queue, func(x *modelled) bool {
		if x.spent == modelDeliveries && (x.delivery == nil || !x.busy.After(m.time())) {
			m.dead++
			return true
		}
		texts += " " + x.text
		return false
	})
	m.holds("q", texts)
	live, err := m.Stats("q")
	m.must(err)
	dead, err := m.Stats("dead")
	if m.must(err); int(live.Depth) != len(m.queue) || int(dead.Depth) != m.dead {
		m.t.Fatalf("the depths are %d and %d, want %d and %d", live.Depth, dead.Depth, len(m.queue), m.dead)
	}
}

// TestQueueAgreesWithAModel covers priority, order keys, selectors, leases, backoff and death, across power cuts.
func TestQueueAgreesWithAModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := &model{bed: newBed(t, map[string]QueueOptions{"q": {MaxDeliveries: modelDeliveries}})}
		t.Repeat(map[string]func(*rapid.T){
			"": m.check, "put": m.put, "put more": m.put, "take": m.take, "take more": m.take, "settle": m.settle, "settle more": m.settle,
			"time": func(t *rapid.T) { m.pass(time.Duration(rapid.IntRange(1, 12).Draw(t, "seconds")) * time.Second) },
			"upset": func(t *rapid.T) {
				if rapid.IntRange(0, 7).Draw(t, "kind") == 7 {
					m.cut()
					return
				}
				// As if more had changed than is kept for cursors.
				q := m.Store.layout.Load().queues["q"]
				q.mu.Lock()
				defer q.mu.Unlock()
				clear(q.recent)
			},
		})
		for _, queue := range []string{"q", "dead"} {
			m.pass(time.Minute)
			_, err := m.Purge(context.Background(), queue, nil, "")
			m.must(err)
		}
		m.leftovers(keyRecord, keyBody, keyOrder, keyTimer)
	})
}
