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

// againstBare compares a load, in some forms, with the ceiling.
func (b *bench) againstBare(l load, forms ...form) error {
	bare, err := b.bare()
	if err != nil {
		return err
	}
	contenders := []contender{bare.rate(l)}
	for _, f := range forms {
		g, err := b.start(inboxOnly)
		if err != nil {
			return err
		}
		groups := "numbered"
		if f.singletons {
			groups = "singletons"
		}
		contenders = append(contenders, b.endpoint(fmt.Sprintf("wsrgate, %.1f kB, %d senders, %s", float64(l.size)/1000, l.senders, groups), g, f).rate(l))
	}
	return b.compare(contenders...)
}

func (b *bench) intake() error { return b.againstBare(usual, form{}, form{singletons: true}) }

func (b *bench) sizes() error {
	return errors.Join(b.againstBare(load{senders: 64, size: 66_000}, form{}), b.againstBare(load{senders: 1, size: usualSize}, form{}))
}

// againstUsual compares intake on a plain gateway with intake on another.
func (b *bench) againstUsual(config string, other func(*rig.Gateway) contender) error {
	plain, errPlain := b.start(inboxOnly)
	g, err := b.start(config)
	err = errors.Join(errPlain, err)
	if err != nil {
		return err
	}
	return b.compare(b.endpoint("intake", plain, form{}).rate(usual), other(g))
}

const user, password = "sender", "benchmark"

// users returns a configuration with one user, who is an admin only if a profile has to be read.
func (b *bench) users() (string, error) {
	hash, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.DefaultCost)
	return fmt.Sprintf("users: {%s: {password_hash: %q, queues: {inbox: [send]}, admin: %t}}", user, hash, b.profiles != ""), err
}

func (b *bench) auth() error {
	users, err := b.users()
	if err != nil {
		return err
	}
	return b.againstUsual(inboxOnly+users, func(g *rig.Gateway) contender {
		g.User, g.Password = user, password
		return b.endpoint("intake with Basic authentication", g, form{}).rate(usual)
	})
}

func (b *bench) waiters() error {
	return b.againstUsual(inboxOnly, func(g *rig.Gateway) contender {
		c := b.endpoint("intake while 100 consumers wait on selectors", g, form{}).rate(usual)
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
