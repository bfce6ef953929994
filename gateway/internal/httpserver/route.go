package httpserver

import (
	"fmt"
	"reflect"

	"wsrgate/gateway/config"
	"wsrgate/gateway/internal/auth"
)

// A Route is one method and path. A path's one parameter is written :name.
type Route struct {
	Method, Path string
	Access       Access
	// SOAP has errors answered as SOAP faults, and not as JSON.
	SOAP   bool
	Handle func(*Call) error
	// Doc is needed by every route under /api/: the OpenAPI document is made from it.
	Doc Doc
}

// A Doc describes a route of the JSON API.
type Doc struct {
	Summary string
	// Query has what each of the URL's parameters means.
	Query map[string]string
	// In and Out are the types of the JSON bodies: nil for none, []byte for raw content.
	In, Out reflect.Type
	// Status is that of a success: 200 by default.
	Status int
}

// Access is who may call a route. The zero Access lets nobody in.
type Access uint8

// The rules. Those about a queue or a service apply to the one that the path names.
const (
	Nobody  Access = iota
	Anyone         // with no credentials
	AnyUser        // the handler checks the rights to what the request names
	QueueSender
	QueueReceiver
	QueueAdmin
	ServiceSender
	ServiceAdmin
	Monitor
	GatewayAdmin
)

// Check returns an error unless the rule lets the user at the name.
func (a Access) Check(u *auth.User, name string) error {
	switch a {
	case Anyone, AnyUser:
		return nil
	case QueueSender:
		return u.OnQueue(config.Send, name)
	case QueueReceiver:
		return u.OnQueue(config.Receive, name)
	case QueueAdmin:
		return u.OnQueue(config.Admin, name)
	case ServiceSender:
		return u.OnService(config.Send, name)
	case ServiceAdmin:
		return u.OnService(config.Admin, name)
	case Monitor, GatewayAdmin:
		if u.IsAdmin() || a == Monitor && u.IsMonitor() {
			return nil
		}
	}
	return fmt.Errorf("%w: the user %q is not an admin", auth.ErrForbidden, u.Name)
}
