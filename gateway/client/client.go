// Package client calls a gateway's JSON API, and turns files into messages for it.
//
// A refusal by the gateway is an *Error. Only sending is retried, and always under an idempotency key or
// a WS-Reliability message id. If Client.Send cannot tell whether a batch was stored, its error says so.
package client

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"wsrgate/gateway/internal/rest"
	"wsrgate/soap"
)

// Credentials say who the caller is, and whom it trusts. All are optional.
type Credentials struct {
	User, Password string
	Token          string
	// CertFile and KeyFile hold a client certificate. CAFile replaces the system's roots. All are PEM.
	CertFile, KeyFile, CAFile string
}

func (c Credentials) prepare() (http.Header, *tls.Config, error) {
	r := &http.Request{Header: http.Header{}}
	switch {
	case c.Token != "" && c.User != "":
		return nil, nil, errors.New("give a token or a user, not both")
	case c.User != "" && c.Password == "":
		return nil, nil, fmt.Errorf("the user %q needs a password", c.User)
	case c.Token != "":
		r.Header.Set("Authorization", "Bearer "+c.Token)
	case c.User != "":
		r.SetBasicAuth(c.User, c.Password)
	}
	config, err := c.TLS()
	return r.Header, config, err
}

// TLS reads the certificate files, and returns the settings for a connection.
func (c Credentials) TLS() (*tls.Config, error) {
	config := &tls.Config{}
	if c.CertFile != "" || c.KeyFile != "" {
		pair, err := tls.LoadX509KeyPair(c.CertFile, c.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("the client certificate: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	if c.CAFile != "" {
		pem, err := os.ReadFile(c.CAFile)
		if err != nil {
			return nil, err
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(bytes.TrimPrefix(pem, []byte("\uFEFF"))) {
			return nil, fmt.Errorf("%s holds no PEM certificate", c.CAFile)
		}
	}
	return config, nil
}

// ReadSecret returns the line that a file or a pipe holds, without a byte order mark or a line ending.
func ReadSecret(r io.Reader) (string, error) {
	data, err := io.ReadAll(io.LimitReader(r, 64<<10))
	if err == nil {
		data, err = soap.ToUTF8(data, "utf-8")
	}
	secret := strings.TrimRight(string(data), "\r\n")
	if err == nil && (secret == "" || strings.ContainsAny(secret, "\r\n")) {
		err = errors.New("a secret is one line that is not empty")
	}
	return secret, err
}

// A Client calls one gateway. It follows no redirect.
type Client struct {
	server    string
	header    http.Header
	transport *http.Transport
}

// New returns a client of the gateway at a base URL.
func New(server string, credentials Credentials) (*Client, error) {
	if err := checkURL(server); err != nil {
		return nil, err
	}
	header, config, err := credentials.prepare()
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = config
	return &Client{server: strings.TrimRight(server, "/"), header: header, transport: transport}, err
}

func checkURL(address string) error {
	switch u, err := url.Parse(address); {
	case strings.Contains(address, "@") && (err != nil || u.User != nil || u.Host == ""):
		return errors.New("credentials do not belong in a URL")
	case err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https":
		return fmt.Errorf("%.200q is not a URL such as http://127.0.0.1:8080", address)
	}
	return nil
}

// An Error is a gateway's refusal.
type Error struct {
	Status int    `json:"-"`
	Text   string `json:"error"`
	Code   Code   `json:"code"`
}

func (e *Error) Error() string { return e.Text }

// open makes a request, and returns the body of a 2xx answer. Any other answer is an *Error.
func (c *Client) open(ctx context.Context, method, path string, header http.Header, body []byte) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.server+"/api/v1"+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{"Content-Type": {"application/json"}, "User-Agent": {"wsrgate"}}
	maps.Copy(request.Header, header)
	maps.Copy(request.Header, c.header)
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return nil, fmt.Errorf("no answer from %s: %w", c.server, err)
	}
	if response.StatusCode/100 == 2 {
		return response.Body, nil
	}
	defer response.Body.Close()
	refusal := &Error{Status: response.StatusCode}
	text, _ := io.ReadAll(io.LimitReader(response.Body, 64<<10))
	if json.Unmarshal(text, refusal) != nil || refusal.Text == "" {
		refusal.Text = c.server + " answered " + (&soap.Answer{Status: response.StatusCode, Header: response.Header, Body: text}).String()
	}
	return nil, refusal
}

func call[Out any](ctx context.Context, c *Client, method, path string, header http.Header, in []byte) (out Out, err error) {
	body, err := c.open(ctx, method, path, header, in)
	if err != nil {
		return out, err
	}
	defer body.Close()
	if err := json.UnmarshalRead(body, &out); err != nil {
		return out, fmt.Errorf("reading the answer of %s: %w", c.server, err)
	}
	return out, nil
}

// readTimeout bounds a GET. A POST has no bound, because the time of a purge grows with its queue.
const readTimeout = 2 * time.Minute

// Get reads a path under /api/v1. Parameters with no value are left out.
func Get[Out any](ctx context.Context, c *Client, path string, parameters map[string]string) (Out, error) {
	query := url.Values{}
	for name, value := range parameters {
		if value != "" {
			query.Set(name, value)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	return call[Out](ctx, c, http.MethodGet, path+"?"+query.Encode(), nil, nil)
}

// Post sends a request to a path under /api/v1.
func Post[Out, In any](ctx context.Context, c *Client, path string, in In) (out Out, err error) {
	body, err := json.Marshal(in)
	if err != nil {
		return out, err
	}
	return call[Out](ctx, c, http.MethodPost, path, nil, body)
}

// QueuePath returns the path of a queue.
func QueuePath(name string) string { return "/queues/" + url.PathEscape(name) }

// History returns the first page of the history that has a match, however far back that is.
func (c *Client) History(ctx context.Context, parameters map[string]string) (Trails, error) {
	query := map[string]string{}
	maps.Copy(query, parameters)
	for {
		page, err := Get[Trails](ctx, c, "/history", query)
		if err != nil || len(page.Trails) > 0 || page.Next == "" {
			return page, err
		}
		query["after"] = page.Next
	}
}

// DeadQueue returns the dead queue's name.
func (c *Client) DeadQueue(ctx context.Context) (string, error) {
	list, err := Get[rest.Queues](ctx, c, "/queues", nil)
	for _, q := range list.Queues {
		if q.Kind == "dead" {
			return q.Name, nil
		}
	}
	if err == nil {
		err = errors.New("this user has no right on the dead queue")
	}
	return "", err
}
