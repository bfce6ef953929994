package conformance

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"wsrgate/conformance/wire"
)

// A toySender sends an ordered group under Response. Its hooks make it wrong.
type toySender struct {
	spoil func(m *wire.Message, attempt int)
	done  func(a answer, r wire.Reply, replied bool) bool // overrides when to stop resending
}

func finalReply(_ answer, r wire.Reply, replied bool) bool {
	return replied && r.Fault != wire.MessageProcessingFailure
}

func (s toySender) send(ctx context.Context, url string, messages int) {
	t := (&suite{client: http.DefaultClient}).probe(ctx, 0)
	g := t.group(wire.InOrder)
	if s.done == nil {
		s.done = finalReply
	}
	var wg sync.WaitGroup
	defer wg.Wait()
	for n := range uint64(messages) {
		wg.Go(func() {
			for attempt := 0; ctx.Err() == nil; attempt++ {
				m := g.at(n)
				if s.spoil != nil {
					s.spoil(&m, attempt)
				}
				a, err := t.do(ctx, &t.log, call{method: http.MethodPost, url: url, contentType: m.Version.ContentType(), body: m.XML(), timeout: time.Minute})
				if r, replied := a.reply(m.ID); err == nil && s.done(a, r, replied) {
					return
				}
				time.Sleep(pollInterval) // the resend interval
			}
		})
	}
}

func TestListeningJudgesSenders(t *testing.T) {
	t.Parallel()
	spoil := func(f func(m *wire.Message)) toySender {
		return toySender{spoil: func(m *wire.Message, _ int) { f(m) }}
	}
	together(t, map[string]toySender{
		"":                           {},
		"sender/valid-blocks":        spoil(func(m *wire.Message) { m.Timer += ` status="Continue"` }),
		"sender/numbering":           spoil(func(m *wire.Message) { m.Number, m.Flags = m.Number+1, wire.ExactlyOnce }),
		"sender/flags":               spoil(func(m *wire.Message) { m.Flags = wire.AtLeastOnce + "<rm:MessageOrder/>" }),
		"sender/reply-to":            spoil(func(m *wire.Message) { m.ReplyTo = "urn:example:unused" }),
		"sender/utc":                 spoil(func(m *wire.Message) { m.Expiry = strings.TrimSuffix(m.Expiry, "Z") }),
		"sender/one-timer":           spoil(func(m *wire.Message) { *m = bothTimers(*m) }),
		"sender/expiry-within-group": spoil(func(m *wire.Message) { m.Expiry = "2999-01-01T00:00:00Z" }),
		"sender/not-after-expiry":    spoil(func(m *wire.Message) { m.Expiry = "2001-01-01T00:00:00Z" }),
		"sender/polls":               spoil(func(m *wire.Message) { m.Pattern = wire.Poll }),
		"sender/identical-resends":   {spoil: func(m *wire.Message, attempt int) { m.Body += strings.Repeat("<again/>", attempt) }},
		"sender/no-ack-no-rest":      {done: func(a answer, _ wire.Reply, _ bool) bool { return a.ok() }},
		"sender/passing-fault":       {done: func(_ answer, _ wire.Reply, replied bool) bool { return replied }},
		"sender/ack":                 {done: func(a answer, r wire.Reply, replied bool) bool { return finalReply(a, r, replied) && !a.ok() }},
		"sender/ack-in-fault": {done: func(a answer, r wire.Reply, replied bool) bool {
			return finalReply(a, r, replied) && (a.ok() || r.Fault != "")
		}},
		"sender/lasting-fault": {done: func(_ answer, r wire.Reply, replied bool) bool { return replied && r.Fault == "" }},
	}, func(t *testing.T, broken string, s toySender) {
		ctx, cancel := context.WithCancel(t.Context())
		var wg sync.WaitGroup
		defer wg.Wait()
		defer cancel()
		report := run(t, Options{Listen: "127.0.0.1:0", Span: 1500 * time.Millisecond, Timeout: 2 * time.Second, Wait: 5 * time.Second,
			Listening: func(url string, messages int) { wg.Go(func() { s.send(ctx, url, messages) }) }})
		if broken != "" {
			expect(t, report, Failed, broken)
			return
		}
		expect(t, report[:len(report)-1], Passed, "")
		expect(t, report, Skipped, "sender/polls")
	})
}

func TestSilentSenderFails(t *testing.T) {
	expect(t, run(t, Options{Listen: "127.0.0.1:0", Wait: time.Millisecond}), Failed, "")
}
