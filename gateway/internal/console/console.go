// Package console serves the operator's web pages. They are static files that
// call the JSON API, so the console can do only what its user's rights allow.
package console

import (
	"embed"
	"net/http"
	"path"

	"wsrgate/gateway/internal/httpserver"
)

//go:embed assets
var assets embed.FS

// policy lets a page run our scripts and nothing else. With Trusted Types the browser
// refuses to parse any string as markup, so a payload cannot become a page by a script's mistake.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// Routes returns the console. It needs a user, so that the browser asks for one before the page calls the API.
func Routes() []httpserver.Route {
	return []httpserver.Route{
		{Method: http.MethodGet, Path: "/console", Access: httpserver.AnyUser, Handle: addSlash},
		{Method: http.MethodGet, Path: "/console/", Access: httpserver.AnyUser, Handle: func(c *httpserver.Call) error { return serve(c, "index.html") }},
		{Method: http.MethodGet, Path: "/console/:name", Access: httpserver.AnyUser, Handle: func(c *httpserver.Call) error { return serve(c, c.Name) }},
	}
}

// addSlash redirects to the page's own address. The redirect and the page's links are relative, to work under a proxy's prefix.
func addSlash(c *httpserver.Call) error {
	c.W.Header().Set("Location", "console/")
	c.W.WriteHeader(http.StatusFound)
	return nil
}

func serve(c *httpserver.Call, name string) error {
	content, err := assets.ReadFile("assets/" + name)
	if err != nil {
		return httpserver.Errorf(http.StatusNotFound, "the console has no file %.100q", name)
	}
	header := c.W.Header()
	// Not the system's table, in which a script may be text/plain.
	header.Set("Content-Type", map[string]string{".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}[path.Ext(name)]+"; charset=utf-8")
	header.Set("Content-Security-Policy", policy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cache-Control", "no-cache")
	_, err = c.W.Write(content)
	return err
}
