package soapin

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"wsrgate/gateway/internal/httpserver"
)

// maxForwarded bounds the headers that are kept with one request, whose record is rewritten at each attempt.
const maxForwarded = 16 << 10

// forwardedHeaders returns those of a call's HTTP headers that its service is to get, each as "Name: value".
func (r *Receiver) forwardedHeaders(c *httpserver.Call) (lines []string, err error) {
	size := 0
	for _, name := range r.config.Services[c.Name].ForwardHeaders() {
		for _, value := range c.R.Header.Values(name) {
			lines = append(lines, name+": "+value)
			size += len(name) + len(value)
		}
	}
	if size > maxForwarded {
		return nil, httpserver.Errorf(http.StatusRequestHeaderFieldsTooLarge, "the headers to forward are over the limit of %d KiB", maxForwarded>>10)
	}
	return lines, nil
}

// setCookies gives the caller the service's cookies, each for the address at which the caller reaches that service.
// With the service's own Domain and Path a client would never send them back, or would send them to other services too.
func (e *syncCall) setCookies(cookies []string) {
	for _, cookie := range cookies {
		address, err := url.Parse(serviceAddress(e.call))
		if err != nil {
			return
		}
		pair, rest, _ := strings.Cut(cookie, ";")
		attributes := slices.DeleteFunc(strings.Split(rest, ";"), func(attribute string) bool {
			name, _, _ := strings.Cut(attribute, "=")
			name = strings.ToLower(strings.TrimSpace(name))
			return name == "" || name == "domain" || name == "path"
		})
		e.call.W.Header().Add("Set-Cookie", strings.Join(append([]string{pair, " Path=" + address.EscapedPath()}, attributes...), ";"))
	}
}

func serviceAddress(c *httpserver.Call) string {
	return c.BaseURL() + "/services/" + url.PathEscape(c.Name)
}
