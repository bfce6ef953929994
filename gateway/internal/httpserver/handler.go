package httpserver

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/labstack/echo/v4"
	"github.com/labstack/echo/v4/middleware"

	"wsrgate/gateway/config"
	"wsrgate/gateway/internal/auth"
	"wsrgate/soap"
	"wsrgate/soap/wss"
)

// A handler takes each request through the same steps: screen, authenticate, authorise, read, handle, and word any error.
type handler struct {
	*Server
	config *config.Config
	gate   *auth.Gate
	router *echo.Echo
}

func (h *handler) newRouter(routes []Route) *echo.Echo {
	e := echo.New()
	// Senders' addresses end in a slash or not, as their administrators typed them.
	// The console's page needs its slash, because its links are relative.
	e.Pre(middleware.RemoveTrailingSlashWithConfig(middleware.TrailingSlashConfig{
		Skipper: func(ec echo.Context) bool { return ec.Request().URL.Path == "/console/" },
	}))
	e.HTTPErrorHandler = func(err error, ec echo.Context) {
		r, status := ec.Request(), http.StatusNotFound
		if e, ok := errors.AsType[*echo.HTTPError](err); ok {
			status = e.Code
		}
		if err = h.gate.Screen(r); err == nil {
			err = Errorf(status, "there is no %.20s %.200s here", r.Method, r.URL.Path)
		}
		h.fail(&Call{W: ec.Response(), R: r}, r.Method == http.MethodPost && strings.Contains(r.URL.Path, "/services/"), err)
	}
	for _, rt := range routes {
		methods := []string{rt.Method}
		if rt.Method == http.MethodGet { // load balancers probe with HEAD, and net/http leaves out the body
			methods = append(methods, http.MethodHead)
		}
		e.Match(methods, rt.Path, func(ec echo.Context) error {
			c := &Call{W: ec.Response(), R: ec.Request(), Name: ec.Param("name")}
			if c.R.URL.RawPath != "" {
				c.Name, _ = url.PathUnescape(c.Name)
			}
			if err := h.serve(&rt, c); err != nil && !ec.Response().Committed {
				h.fail(c, rt.SOAP, err)
			}
			h.counter.CountRequest(c.R.Method, rt.Path, ec.Response().Status)
			return nil
		})
	}
	return e
}

func (h *handler) serve(rt *Route, c *Call) (err error) {
	c.BaseURL = func() string { return h.baseURL(c.R) }
	if rt.SOAP {
		c.Version = soap.VersionOf(c.R.Header)
	}
	if isSurplus(c.R.Context()) {
		c.W.Header().Set("Connection", "close")
		return Errorf(http.StatusServiceUnavailable, "the limit of %d connections has been reached: use fewer, or try again", MaxConnections)
	}
	if err := h.gate.Screen(c.R); err != nil {
		return err
	}
	limit := int64(maxJSONSize)
	if rt.SOAP {
		limit = soap.MaxWireSize
	}
	// Without credentials in HTTP, a SOAP caller may have them in its envelope.
	inEnvelope := rt.SOAP && rt.Access != Anyone && h.gate.LacksCredentials(c.R)
	switch {
	case rt.Access == Anyone:
		limit = maxAnonymousSize
	case !inEnvelope:
		if c.User, err = h.gate.Authenticate(c.R); err != nil {
			return err
		}
		if err := rt.Access.Check(c.User, c.Name); err != nil {
			return err
		}
	}
	// Callers who are not known yet count as one, so that they cannot starve the rest. With no users, each queue counts by itself.
	owner := "anonymous"
	if c.User != nil {
		owner = cmp.Or(c.User.Name, c.Name)
	}
	c.useMemory(h.memory, owner)
	defer c.finish()
	if c.R.ContentLength != 0 {
		if err := c.readBody(limit); err != nil {
			return err
		}
	}
	if inEnvelope {
		env, err := c.Envelope()
		if err != nil {
			return auth.ErrUnauthenticated
		}
		c.User, err = h.gate.AuthenticateEnvelope(c.R, env)
		if errors.Is(err, auth.ErrUnauthenticated) && wss.UsernameToken(env) != nil {
			return wss.FailedAuthentication() // WCF takes 401 as a demand for HTTP credentials, and would not read the fault
		} else if err != nil {
			return err
		}
		if err := rt.Access.Check(c.User, c.Name); err != nil {
			return err
		}
	}
	if rt.SOAP {
		// An envelope that cannot be read is left for the route to refuse, which may have a better reason, such as an unknown service.
		if env, err := c.Envelope(); err == nil {
			if err := wss.Check(env, h.now); err != nil {
				return err
			}
		}
	}
	return rt.Handle(c)
}

func (h *handler) baseURL(r *http.Request) string {
	switch {
	case h.config.PublicURL != "":
		return h.config.PublicURL
	case r.TLS != nil:
		return "https://" + r.Host
	}
	return "http://" + r.Host
}
