// Package console serves the operator's web pages. They are static files that
// call the JSON API, so the console can do only what its user's rights allow.
package console

import (
	"embed"
	"net/http"
	"path"
	"strings"

	"wsrgate/gateway/route"
)

//go:embed assets
var assets embed.FS

// policy lets a page run our scripts and nothing else. With Trusted Types the browser
// refuses to parse any string as markup, so a payload cannot become a page by a script's mistake.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// Routes returns the console. It needs a user, so that the browser asks for one before the page calls the API.
func Routes() []route.Route {
	return []route.Route{
		{Method: http.MethodGet, Path: "/console", Access: route.AnyUser, Handle: index},
		{Method: http.MethodGet, Path: "/console/:name", Access: route.AnyUser, Handle: func(c *route.Call) error { return serve(c, c.Name) }},
	}
}

// index insists on the final slash, which the router hides: the page's links are relative, to work under a proxy's prefix.
func index(c *route.Call) error {
	if asked, _, _ := strings.Cut(c.R.RequestURI, "?"); !strings.HasSuffix(asked, "/") {
		c.W.Header().Set("Location", "console/")
		c.W.WriteHeader(http.StatusFound)
		return nil
	}
	return serve(c, "index.html")
}

func serve(c *route.Call, name string) error {
	content, err := assets.ReadFile("assets/" + name)
	if err != nil {
		return route.Errorf(http.StatusNotFound, "the console has no file %.100q", name)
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
