package gateway

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/labstack/echo/v4"
	"go.uber.org/zap"

	"wsrgate/gateway/auth"
	"wsrgate/gateway/listen"
	"wsrgate/gateway/metrics"
	"wsrgate/gateway/route"
	"wsrgate/soap"
	"wsrgate/soap/wss"
	"wsrgate/store/selector"
)

// A handler takes each request through the same steps: screen, authenticate, authorise, read, handle, and word any error.
type handler struct {
	gate      *auth.Gate
	publicURL string
	log       *zap.Logger
	// Bodies from callers who are not known yet have their own budget, so they cannot starve the rest.
	bodies, strangers, answers *memory
	metrics                    *metrics.Metrics
}

func (h *handler) router(routes []route.Route) http.Handler {
	e := echo.New()
	e.Pre(func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(ec echo.Context) error {
			// Senders' addresses end in a slash or not, as their administrators typed them.
			if u := ec.Request().URL; len(u.Path) > 1 && u.Path[len(u.Path)-1] == '/' {
				u.Path, u.RawPath = strings.TrimRight(u.Path, "/"), strings.TrimRight(u.RawPath, "/")
			}
			return next(ec)
		}
	})
	e.HTTPErrorHandler = func(err error, ec echo.Context) {
		r, status := ec.Request(), http.StatusNotFound
		if e, ok := errors.AsType[*echo.HTTPError](err); ok {
			status = e.Code
		}
		if err = h.gate.Screen(r); err == nil {
			err = route.Errorf(status, "there is no %.20s %.200s here", r.Method, r.URL.Path)
		}
		h.fail(&route.Call{W: ec.Response(), R: r}, r.Method == http.MethodPost && strings.Contains(r.URL.Path, "/services/"), err)
	}
	for _, rt := range routes {
		e.Add(rt.Method, rt.Path, func(ec echo.Context) error {
			c := &route.Call{W: ec.Response(), R: ec.Request(), Name: ec.Param("name")}
			if c.R.URL.RawPath != "" {
				c.Name, _ = url.PathUnescape(c.Name)
			}
			if err := h.serve(&rt, c); err != nil && !ec.Response().Committed {
				h.fail(c, rt.SOAP, err)
			}
			h.metrics.CountRequest(rt.Method, rt.Path, ec.Response().Status)
			return nil
		})
	}
	return e
}

func (h *handler) serve(rt *route.Route, c *route.Call) (err error) {
	c.BaseURL = func() string { return h.baseURL(c.R) }
	if rt.SOAP {
		c.Version = soap.VersionOf(c.R.Header)
	}
	if listen.IsSurplus(c.R.Context()) {
		c.W.Header().Set("Connection", "close")
		return route.Errorf(http.StatusServiceUnavailable, "the limit of %d connections has been reached: use fewer, or try again", listen.MaxConnections)
	}
	if err := h.gate.Screen(c.R); err != nil {
		return err
	}
	limit, bodies := int64(maxJSONSize), h.bodies
	if rt.SOAP {
		limit = soap.MaxWireSize
	}
	// Without credentials in HTTP, a SOAP caller may have them in its envelope.
	inEnvelope := rt.SOAP && rt.Access != route.Anyone && h.gate.LacksCredentials(c.R)
	switch {
	case rt.Access == route.Anyone:
		limit, bodies = maxAnonymousSize, h.strangers
	case inEnvelope:
		bodies = h.strangers
	default:
		if c.User, err = h.gate.Authenticate(c.R); err != nil {
			return err
		}
		if err := rt.Access.Check(c.User, c.Name); err != nil {
			return err
		}
	}
	if c.R.ContentLength != 0 {
		var release func()
		if c.Body, release, err = bodies.read(c, limit); err != nil {
			return err
		}
		defer release()
	}
	if inEnvelope {
		env, err := c.Envelope()
		if err != nil {
			return auth.ErrUnauthenticated
		}
		if c.User, err = h.gate.AuthenticateEnvelope(c.R, env); err != nil {
			return err
		}
		if err := rt.Access.Check(c.User, c.Name); err != nil {
			return err
		}
	}
	if rt.SOAP {
		// An envelope that cannot be read is left for the route to refuse, which may have a better reason, such as an unknown service.
		if env, err := c.Envelope(); err == nil {
			if err := wss.Check(env, time.Now()); err != nil {
				return err
			}
		}
	}
	release := func() {}
	c.MakeRoom = func(ctx context.Context, size int) error {
		taken, err := h.answers.reserve(ctx, int64(size))
		if err == nil {
			release = taken
		}
		return err
	}
	defer func() { release() }()
	return rt.Handle(c)
}

func (h *handler) baseURL(r *http.Request) string {
	switch {
	case h.publicURL != "":
		return h.publicURL
	case r.TLS != nil:
		return "https://" + r.Host
	}
	return "http://" + r.Host
}

// fail words an error for the caller. The cause of one that is ours goes only to the log.
func (h *handler) fail(c *route.Call, asSOAP bool, err error) {
	status := route.Status(err)
	fault, isFault := errors.AsType[*soap.Fault](err)
	if status == http.StatusInternalServerError && !isFault {
		if !errors.Is(err, context.Canceled) {
			h.log.Error("a request failed", zap.String("method", c.R.Method), zap.String("name", c.Name), zap.Error(err))
		}
		err = errors.New("the gateway failed; its log has the cause")
	}
	switch status {
	case http.StatusUnauthorized:
		c.W.Header().Set("WWW-Authenticate", `Basic realm="wsrgate", charset="UTF-8"`)
	case http.StatusServiceUnavailable, http.StatusTooManyRequests:
		c.W.Header().Set("Retry-After", "1")
	}
	if !asSOAP {
		body := route.Problem{Error: err.Error(), Code: route.CodeOf(err)}
		if e, ok := errors.AsType[*selector.Error](err); ok {
			body.Position = e.Position
		}
		_ = c.JSON(status, body) // the caller may have gone
		return
	}
	switch {
	case isFault:
		fault = &soap.Fault{Code: fault.Code, Subcode: fault.Subcode, Reason: err.Error(), DetailXML: fault.DetailXML}
	case status < http.StatusInternalServerError:
		fault = soap.Clientf("%v", err)
	default:
		fault = soap.Serverf("%v", err)
	}
	// What is wrong with the message has the binding's status. What is wrong with the HTTP request keeps its own.
	switch status {
	case http.StatusBadRequest, http.StatusConflict, http.StatusRequestEntityTooLarge, http.StatusInternalServerError:
		status = fault.Status(c.Version)
	}
	_ = (&soap.Message{Version: c.Version, Header: c.Addressing.Fault().Append(nil), Body: fault.XML(c.Version)}).Respond(c.W, status)
}
