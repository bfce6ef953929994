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

// A link lasts for as long as the database works. Its end cuts off every exchange under way, and its cause says why.
type link struct {
	context.Context
	cut context.CancelCauseFunc
}

func newLink(life context.Context) *link {
	ctx, cut := context.WithCancelCause(life)
	return &link{ctx, cut}
}

func (d *DB) exchange() (context.Context, context.CancelFunc) {
	return context.WithTimeout(d.link.Load(), patience)
}

// Health implements engine.Backend. It does no I/O, since transactions call it.
func (d *DB) Health() error { return context.Cause(d.link.Load()) }

// failed classifies the error of an exchange as kind, and has the monitor look into it.
func (d *DB) failed(kind, err error) error {
	if cause := d.Health(); errors.Is(err, context.Canceled) && cause != nil {
		if err = cause; errors.Is(cause, engine.ErrClosed) && !errors.Is(kind, engine.ErrUnknown) {
			return engine.ErrClosed
		}
	} else {
		nudge(d.suspect)
	}
	return fmt.Errorf("%w: %w", kind, err)
}

// monitor decides on the database's health by writing to it: reads go on
// working with a full disk, and with the synchronous standby away.
func (d *DB) monitor(life context.Context) {
	probe := func() error {
		ctx, cancel := context.WithTimeout(life, probeTimeout)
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
	for wait := probeInterval; pause(life, wait, d.suspect); {
		err := probe()
		if err != nil {
			err = probe() // it may have been one connection, or this process may have been frozen
		}
		switch wasWell := d.Health() == nil; {
		case life.Err() != nil:
		case errors.Is(err, errRewound):
			d.log.Error("no message is taken", zap.Error(err))
			final := newLink(life)
			final.cut(errRewound)
			d.link.Swap(final).cut(errRewound)
			return
		case err != nil && wasWell:
			d.log.Error("the database is away; no message is taken until it is back", zap.Error(err))
			// Anyone may ask for the health, so it does not say where the database is.
			d.link.Load().cut(errors.New("the database takes no commits; the gateway's log has the cause"))
			wait = retryInterval
		case err == nil && (!wasWell || d.confirmed.latest().server != server):
			d.log.Info("the database is back")
			d.link.Swap(newLink(life)).cut(errFailover) // after a quick failover, some may still wait for the former primary
			wait, server = probeInterval, d.confirmed.latest().server
		}
	}
}
