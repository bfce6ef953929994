package soapin

import (
	"fmt"
	"html/template"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"wsrgate/gateway/config"
	"wsrgate/gateway/internal/httpserver"
	"wsrgate/store"
	"wsrgate/wsdl"
)

func serveWSDL(c *httpserver.Call, generate func(address string) ([]byte, error)) error {
	address := c.BaseURL() + c.R.URL.EscapedPath()
	if !wsdl.Requested(c.R.URL.RawQuery) {
		return httpserver.Errorf(http.StatusMethodNotAllowed, "POST a SOAP envelope here, or GET %s?wsdl", address)
	}
	doc, err := generate(address)
	if err != nil {
		return err
	}
	return writeWSDL(c, doc)
}

// writeWSDL states the length, because some old clients cannot read a chunked body.
func writeWSDL(c *httpserver.Call, document []byte) error {
	c.W.Header().Set("Content-Type", wsdl.ContentType)
	c.W.Header().Set("Content-Length", strconv.Itoa(len(document)))
	_, err := c.W.Write(document)
	return err
}

func (r *Receiver) getQueuesWSDL(c *httpserver.Call) error { return serveWSDL(c, wsdl.Queues) }

func (r *Receiver) getReceiverWSDL(c *httpserver.Call) error {
	if !r.store.IsDestination(c.Name) {
		return fmt.Errorf("the queue %.100q %w", c.Name, store.ErrNotFound)
	}
	return serveWSDL(c, func(address string) ([]byte, error) { return wsdl.ReceiverFor(address, c.R.URL.RawQuery) })
}

var index = template.Must(template.New("index").Parse(`<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="color-scheme" content="light dark"><title>{{.Name}}: SOAP endpoints</title>
<style>body{font:15px/1.5 system-ui,sans-serif;margin:2rem}th,td{text-align:left;padding:.3rem 2rem .3rem 0}</style>
<h1>{{.Name}}: SOAP endpoints</h1>
<table><tr><th>Endpoint<th>Address<th>Description
{{range .Endpoints}}<tr><td>{{.What}}<td><code>{{.Address}}</code><td>{{if .HasWSDL}}<a href="{{.Address}}?wsdl">WSDL</a>{{end}}
{{end}}</table>
<p>The JSON API is described by <a href="{{.Base}}/api/v1/openapi.json">its OpenAPI document</a>.
`))

// getIndex lists the endpoints that the caller may send to.
func (r *Receiver) getIndex(c *httpserver.Call) error {
	type endpoint struct {
		What, Address string
		HasWSDL       bool
	}
	base := c.BaseURL()
	endpoints := []endpoint{{"Queue operations", base + "/services/Queues", true}}
	destinations := slices.Concat(slices.Sorted(maps.Keys(r.config.Queues)), slices.Sorted(maps.Keys(r.config.Topics)))
	for _, name := range destinations {
		if name != r.config.DeadQueue && c.User.OnQueue(config.Send, name) == nil {
			endpoints = append(endpoints, endpoint{"Reliable messages to " + name, base + "/services/HRMReceiver/" + url.PathEscape(name), true})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.config.Services)) {
		if c.User.OnService(config.Send, name) == nil {
			endpoints = append(endpoints, endpoint{"Synchronous calls to " + name, base + "/services/" + url.PathEscape(name), r.config.Services[name].HasWSDL()})
		}
	}
	c.W.Header().Set("Content-Type", "text/html; charset=utf-8")
	c.W.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'")
	return index.Execute(c.W, struct {
		Name, Base string
		Endpoints  []endpoint
	}{r.config.Name, base, endpoints})
}
