package store_test

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"wsrgate/store"
	"wsrgate/store/internal/keys"
	"wsrgate/store/internal/storetest"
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
	delivery *store.Delivery // of its lease
}

func (m *modelled) shares(other *modelled) bool {
	return m.keys[0] != "" && m.keys[0] == other.keys[0] || m.keys[1] != "" && m.keys[1] == other.keys[1]
}

type model struct {
	*storetest.Fixture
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
	m.SendText("q", x.text, storetest.Priority(p), storetest.Keyed(x.keys[0]), func(out *message.Message) {
		out.Type, out.ReplyTo, out.Properties = x.colour, padding, out.Properties.With(message.PropGroupID, message.String(x.keys[1]))
	})
	// Ranks are the store's to choose, within two rules: no better than its own, nor than an earlier one of its key.
	page, _, err := m.Browse(context.Background(), "q", store.BrowseOptions{Limit: 1, Selector: m.Selector("JMSCorrelationID = '" + x.text + "'")})
	m.Must(err)
	rank, alone := page[0].Receipt.Position.Rank(), true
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
		case x.busy.After(m.Time()) || slices.ContainsFunc(stay, x.shares):
			stay = append(stay, x)
		default:
			want, texts = append(want, x), texts+" "+x.text
		}
	}
	taken, err := m.Receive(context.Background(), "q", m.Selector("JMSType LIKE '"+colour+"'"), store.TakeOptions{Max: n, Lease: 10500 * time.Millisecond})
	m.Must(err)
	m.Same("received", taken, texts)
	for i, x := range want {
		x.delivery, x.busy, x.spent = taken[i], m.Time().Add(10500*time.Millisecond), x.spent+1
	}
}

func (m *model) settle(t *rapid.T) {
	leased := slices.DeleteFunc(slices.Clone(m.queue), func(x *modelled) bool { return x.delivery == nil })
	if len(leased) == 0 {
		t.Skip("nothing is leased")
	}
	x := rapid.SampledFrom(leased).Draw(t, "message")
	switch delay := time.Duration(rapid.IntRange(-2, 2).Draw(t, "delay")) * 2500 * time.Millisecond; {
	case !x.busy.After(m.Time()):
		m.Refused(m.Ack(x.delivery), store.ErrStale)
	case delay < 0:
		m.Must(m.Ack(x.delivery))
		m.queue = slices.DeleteFunc(m.queue, func(other *modelled) bool { return other == x })
	default:
		m.Must(m.Release(store.Rollback{Delay: delay}, x.delivery))
		x.delivery, x.busy = nil, m.Time().Add(delay)
	}
}

func (m *model) check(*rapid.T) {
	var texts string
	m.queue = slices.DeleteFunc(m.queue, func(x *modelled) bool {
		if x.spent == modelDeliveries && (x.delivery == nil || !x.busy.After(m.Time())) {
			m.dead++
			return true
		}
		texts += " " + x.text
		return false
	})
	m.Holds("q", texts)
	live, err := m.Stats("q")
	m.Must(err)
	dead, err := m.Stats("dead")
	m.Must(err)
	if int(live.Depth) != len(m.queue) || int(dead.Depth) != m.dead {
		m.T.Fatalf("the depths are %d and %d, want %d and %d", live.Depth, dead.Depth, len(m.queue), m.dead)
	}
}

// TestQueueAgreesWithAModel covers priority, order keys, selectors, leases, backoff and death, across power cuts.
func TestQueueAgreesWithAModel(t *testing.T) {
	storetest.OnEachEngine(t, func(t *testing.T, e storetest.Engine) {
		storetest.LimitChecks(t, e)
		rapid.Check(t, func(t *rapid.T) {
			m := &model{Fixture: storetest.New(t, e, map[string]store.QueueOptions{"q": {MaxDeliveries: modelDeliveries}})}
			inRuns := rapid.Bool().Draw(t, "in runs")
			if inRuns {
				m.MakeRunsEarly()
			}
			t.Repeat(map[string]func(*rapid.T){
				"": m.check, "put": m.put, "put more": m.put, "take": m.take, "take more": m.take, "settle": m.settle, "settle more": m.settle,
				"time": func(t *rapid.T) { m.Pass(time.Duration(rapid.IntRange(1, 12).Draw(t, "seconds")) * time.Second) },
				"upset": func(t *rapid.T) {
					if rapid.IntRange(0, 7).Draw(t, "kind") == 7 {
						m.PowerCut()
						return
					}
					m.ForgetChanges("q")
				},
			})
			for _, queue := range []string{"q", "dead"} {
				m.Pass(time.Minute)
				_, err := m.Purge(context.Background(), queue, nil, "")
				m.Must(err)
			}
			m.Leftovers(keys.Record, keys.Body, keys.Order, keys.Timer)
		})
	})
}
