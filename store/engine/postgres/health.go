package postgres

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"

	"wsrgate/store/engine"
)

const (
	probeInterval = time.Second
	probeTimeout  = 4 * time.Second
	retryInterval = 200 * time.Millisecond
)

// An uptime is a context that lasts for as long as the database works. Cancelling it cuts off every exchange under
// way, and its cause says what went wrong.
type uptime struct {
	context.Context
	cancel context.CancelCauseFunc
}

func newUptime(lifetime context.Context) *uptime {
	ctx, cancel := context.WithCancelCause(lifetime)
	return &uptime{ctx, cancel}
}

func (d *DB) exchange() (context.Context, context.CancelFunc) {
	return context.WithTimeout(d.uptime.Load(), exchangeTimeout)
}

// Health implements engine.Backend. It does no I/O, since transactions call it.
func (d *DB) Health() error { return context.Cause(d.uptime.Load()) }

// failed wraps the error of an exchange in kind, which is one of engine's errors, and makes the monitor probe the
// database.
func (d *DB) failed(kind, err error) error {
	if cause := d.Health(); errors.Is(err, context.Canceled) && cause != nil {
		err = cause
		if errors.Is(cause, engine.ErrClosed) && !errors.Is(kind, engine.ErrUnknown) {
			return engine.ErrClosed
		}
	} else {
		wakeUp(d.probeNow)
	}
	return fmt.Errorf("%w: %w", kind, err)
}

// monitor decides on the database's health by writing to it: reads go on
// working with a full disk, and with the synchronous standby away.
func (d *DB) monitor(lifetime context.Context) {
	probe := func() error {
		ctx, cancel := context.WithTimeout(lifetime, probeTimeout)
		defer cancel()
		err := d.fence(ctx)
		if err != nil {
			for _, p := range d.pools() {
				p.Reset() // the others are as likely to be dead, or to lead to a former primary
			}
		}
		return err
	}
	server := d.confirmed.latest().server
	for wait := probeInterval; pause(lifetime, wait, d.probeNow); {
		err := probe()
		if err != nil {
			err = probe() // it may have been one connection, or this process may have been frozen
		}
		switch wasHealthy := d.Health() == nil; {
		case lifetime.Err() != nil:
		case errors.Is(err, errRewound):
			d.log.Error("no message is taken", zap.Error(err))
			final := newUptime(lifetime)
			final.cancel(errRewound)
			d.uptime.Swap(final).cancel(errRewound)
			return
		case err != nil && wasHealthy:
			d.log.Error("the database is away; no message is taken until it is back", zap.Error(err))
			// The health endpoint needs no credentials, so this error must not reveal the database's address.
			d.uptime.Load().cancel(errors.New("the database takes no commits; the gateway's log has the cause"))
			wait = retryInterval
		case err == nil && (!wasHealthy || d.confirmed.latest().server != server):
			d.log.Info("the database is back")
			d.uptime.Swap(newUptime(lifetime)).cancel(errFailover) // after a quick failover, some may still wait for the former primary
			wait, server = probeInterval, d.confirmed.latest().server
		}
	}
}
