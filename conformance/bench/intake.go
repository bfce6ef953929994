package main

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/bcrypt"

	"wsrgate/conformance/rig"
)

const (
	inboxOnly = "queues: {inbox: {}}\n"
	usualSize = 1700
)

var usual = load{senders: 64, size: usualSize}

// againstBare compares loads, which differ only in their groups, with the ceiling.
func (b *bench) againstBare(loads ...load) error {
	bare, stop, err := loads[0].bare()
	if stop != nil {
		defer stop()
	}
	if err != nil {
		return err
	}
	contenders := []contender{bare}
	for _, l := range loads {
		g, err := b.start(inboxOnly)
		if err != nil {
			return err
		}
		defer g.Kill()
		groups := "numbered"
		if l.singletons {
			groups = "singletons"
		}
		contenders = append(contenders, l.into(fmt.Sprintf("wsrgate, %.1f kB, %d senders, %s", float64(l.size)/1000, l.senders, groups), g))
	}
	return b.compare(contenders...)
}

func (b *bench) intake() error {
	return b.againstBare(usual, load{senders: 64, size: usualSize, singletons: true})
}

func (b *bench) sizes() error {
	return errors.Join(b.againstBare(load{senders: 64, size: 66_000}), b.againstBare(load{senders: 1, size: usualSize}))
}

// againstUsual compares intake on a plain gateway with intake on another.
func (b *bench) againstUsual(config string, other func(*rig.Gateway) contender) error {
	plain, err := b.start(inboxOnly)
	if err != nil {
		return err
	}
	defer plain.Kill()
	g, err := b.start(config)
	if err != nil {
		return err
	}
	defer g.Kill()
	return b.compare(usual.into("intake", plain), other(g))
}

func (b *bench) auth() error {
	hash, err := bcrypt.GenerateFromPassword([]byte("benchmark"), bcrypt.DefaultCost)
	if err != nil {
		return err
	}
	config := fmt.Sprintf("%susers: {sender: {password_hash: %q, queues: {inbox: [send]}}}", inboxOnly, hash)
	return b.againstUsual(config, func(g *rig.Gateway) contender {
		g.User, g.Password = "sender", "benchmark"
		return usual.into("intake with Basic authentication", g)
	})
}

func (b *bench) waiters() error {
	return b.againstUsual(inboxOnly, func(g *rig.Gateway) contender {
		c := usual.into("intake while 100 consumers wait on selectors", g)
		var gone atomic.Bool
		for i := range 100 {
			go func() { // until the gateway is killed
				for !gone.Load() {
					take := fmt.Sprintf(`{"wait": "5m", "selector": "JMSCorrelationID = 'c-%d' OR n > %[1]d"}`, i)
					resp, err := http.Post(g.URL+"/api/v1/queues/inbox/receive", "application/json", strings.NewReader(take))
					if err != nil || resp.Body.Close() != nil || resp.StatusCode != http.StatusOK {
						gone.Store(true)
					}
				}
			}()
		}
		return contender{c.name, func(length time.Duration) (float64, error) {
			rate, err := c.round(length)
			if gone.Load() {
				err = errors.New("a consumer stopped waiting")
			}
			return rate, err
		}}
	})
}
