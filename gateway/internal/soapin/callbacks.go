package soapin

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"wsrgate/gateway/config"
	"wsrgate/gateway/internal/budget"
	"wsrgate/gateway/internal/soapmap"
	"wsrgate/soap"
	"wsrgate/wsr"
)

// Limits on callbacks that wait. Past them replies are dropped, which a resend repairs.
const (
	maxCallbackAddresses = 1024
	maxCallbackReplies   = 10_000
	callbackTimeout      = 10 * time.Second
	callbackAttempts     = 3
)

// callbacks posts replies to senders. Each address has one exchange at a time,
// and what gathers meanwhile goes together in the next.
type callbacks struct {
	memory   *budget.Budget
	settings atomic.Pointer[callbackSettings]
	log      *zap.Logger

	ctx     context.Context
	cancel  context.CancelFunc
	posting sync.WaitGroup

	mu      sync.Mutex
	waiting map[callee][]wsr.Reply // has an entry while a goroutine serves it
}

type callee struct {
	address string
	version soap.Version
}

// callbackSettings are the part of the configuration that applies to callbacks.
type callbackSettings struct {
	allow    []*url.URL
	endpoint *soap.Endpoint
}

// newCallbacks returns callbacks that must be configured before use, and closed after it.
func newCallbacks(memory *budget.Budget, log *zap.Logger) *callbacks {
	c := &callbacks{memory: memory, log: log, waiting: map[callee][]wsr.Reply{}}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	return c
}

// configure applies a configuration. Callbacks that are due or under way go on.
func (c *callbacks) configure(cfg *config.Config) {
	s := &callbackSettings{endpoint: soap.NewEndpoint("", nil, 64, cfg.Callbacks.TLS.Config())}
	for _, address := range cfg.Callbacks.Allow {
		if u, err := url.Parse(address); err == nil {
			s.allow = append(s.allow, u)
		}
	}
	if old := c.settings.Swap(s); old != nil {
		old.endpoint.Close()
	}
}

func (c *callbacks) close() {
	c.mu.Lock()
	c.cancel()
	c.mu.Unlock()
	c.posting.Wait()
	if s := c.settings.Load(); s != nil {
		s.endpoint.Close()
	}
}

// check faults an address that callbacks.allow does not cover.
func (c *callbacks) check(address string) *wsr.Fault {
	if u, err := url.Parse(address); err == nil && slices.ContainsFunc(c.settings.Load().allow, func(allowed *url.URL) bool { return covers(allowed, u) }) {
		return nil
	}
	return wsr.Faultf(wsr.FeatureNotSupported, "the address %.200q is not among this gateway's callbacks.allow", address)
}

// reach is check for an endpoint reference, which may need no callback.
func (c *callbacks) reach(to soap.Reference) error {
	if to.IsAnonymous() || to.IsNone() {
		return nil
	}
	if strings.HasPrefix(to.Address, soapmap.MakeConnectionAnonymous) {
		return soap.Clientf("the client means to poll by WS-MakeConnection, which this gateway does not speak: %s", soapmap.MakeConnectionAdvice)
	}
	if denied := c.check(to.Address); denied != nil {
		return soap.Clientf("%s", denied.Reason)
	}
	return nil
}

// postTo posts an addressed message now. The address is checked again, since a sequence may be older than the setting.
func (c *callbacks) postTo(a *soap.Addressing, m *soap.Message) {
	if !a.To.IsNone() && c.check(a.To.Address) == nil {
		m.Header, m.Action = a.Append(m.Header), a.Action
		c.post(callee{a.To.Address, m.Version}, m)
	}
}

// covers compares parsed parts, so that no spelling of another host or path passes for a prefix.
func covers(allowed, u *url.URL) bool {
	port := func(u *url.URL) string {
		return cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
	}
	if u.User != nil || u.Scheme != allowed.Scheme || !strings.EqualFold(u.Hostname(), allowed.Hostname()) || port(u) != port(allowed) {
		return false
	}
	if strings.Contains(u.Path, "/..") || strings.Contains(u.Path, `\`) {
		return false
	}
	return strings.HasPrefix(u.Path+"/", strings.TrimSuffix(allowed.Path, "/")+"/")
}

// send has replies posted soon. The address is checked again, since a held message may be older than the setting.
func (c *callbacks) send(address string, v soap.Version, replies ...wsr.Reply) {
	if len(replies) == 0 || c.check(address) != nil {
		return
	}
	to := callee{address, v}
	c.mu.Lock()
	defer c.mu.Unlock()
	waiting, served := c.waiting[to]
	if c.ctx.Err() != nil || len(waiting) >= maxCallbackReplies || !served && len(c.waiting) >= maxCallbackAddresses {
		return
	}
	c.waiting[to] = append(waiting, replies...)
	if !served {
		c.posting.Go(func() { c.serve(to) })
	}
}

func (c *callbacks) serve(to callee) {
	for {
		c.mu.Lock()
		replies := c.waiting[to]
		c.waiting[to] = nil
		if len(replies) == 0 {
			delete(c.waiting, to)
			c.mu.Unlock()
			return
		}
		c.mu.Unlock()
		c.post(to, &soap.Message{Version: to.version, Header: wsr.AppendResponse(nil, wsr.Merge(replies)...)})
	}
}

func (c *callbacks) post(to callee, m *soap.Message) {
	var err error
	for attempt := range time.Duration(callbackAttempts) {
		select {
		case <-c.ctx.Done():
			return
		case <-time.After(attempt * 200 * time.Millisecond):
		}
		ctx, cancel := context.WithTimeout(c.ctx, callbackTimeout)
		var answer *soap.Answer
		account := c.memory.Account("callbacks")
		answer, err = c.settings.Load().endpoint.At(to.address).Post(account.Attach(ctx), m, nil)
		account.Release()
		cancel()
		if err == nil && answer.Status < 500 {
			return
		}
	}
	// The path may be the sender's secret.
	u, _ := url.Parse(to.address)
	c.log.Warn("a callback failed; a resend will draw a new one", zap.String("host", u.Host), zap.Error(err))
}
