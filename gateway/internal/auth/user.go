// Package auth decides who a caller is and what it may do.
//
// Whatever is not granted is denied. Wrong or missing credentials give ErrUnauthenticated, too many wrong ones give
// ErrThrottled, and a missing right gives ErrForbidden. No error or log line holds a secret.
package auth

import (
	"errors"
	"fmt"

	"wsrgate/gateway/config"
	"wsrgate/store/message"
)

// Reasons to turn a caller away.
var (
	ErrUnauthenticated = errors.New("valid credentials are needed")
	ErrThrottled       = errors.New("too many failed attempts from this address: wait, then try again")
	ErrForbidden       = errors.New("forbidden")
)

// A User is a caller who has been let in.
type User struct {
	// Name is empty on a gateway with no users.
	Name   string
	rights *config.User
	config *config.Config
}

// IsAdmin reports whether the user has every right.
func (u *User) IsAdmin() bool { return u.rights.Admin }

// IsMonitor reports whether the user may read the metrics.
func (u *User) IsMonitor() bool { return u.rights.Admin || u.rights.Monitor }

// OnQueue returns an error unless the user has a right on a queue or a topic.
func (u *User) OnQueue(right config.Right, name string) error {
	if u.config.Topics[name] != nil {
		return u.check(u.rights.Topics, right, "topic", name)
	}
	return u.check(u.rights.Queues, right, "queue", name)
}

// OnService returns an error unless the user has a right on a service.
func (u *User) OnService(right config.Right, name string) error {
	return u.check(u.rights.Services, right, "service", name)
}

func (u *User) check(rights config.Rights, right config.Right, kind, name string) error {
	if u.rights.Admin || rights.Allow(right, name) {
		return nil
	}
	return fmt.Errorf("%w: the user %q lacks the %s right on the %s %.100q", ErrForbidden, u.Name, right, kind, name)
}

// MaySend returns an error unless the user may send this message to a destination. If the destination is dispatched,
// the user also needs the send right on any service or reply queue that the message names, because the gateway will
// send there on the user's behalf.
func (u *User) MaySend(destination string, h *message.Header) error {
	if u.rights.Admin {
		return nil
	}
	if err := u.OnQueue(config.Send, destination); err != nil || !u.config.IsDispatched(destination) {
		return err
	}
	if name := h.Properties.Get(message.PropServiceName).String(); name != "" {
		if err := u.OnService(config.Send, name); err != nil {
			return err
		}
	}
	if name := h.ReplyQueue(); name != "" {
		return u.OnQueue(config.Send, name)
	}
	return nil
}
