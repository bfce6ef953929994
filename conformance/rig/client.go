package rig

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
)

// A Client calls one gateway. It is safe for concurrent use.
type Client struct {
	URL            string // with no path
	User, Password string // sent if User is set
}

// An Answer is an HTTP response, read to its end.
type Answer struct {
	Status int
	Header http.Header
	Body   []byte
}

// A StatusError is an answer from the JSON API outside 2xx.
type StatusError struct {
	Request string
	Answer
}

func (e *StatusError) Error() string { return fmt.Sprintf("%s: %d %s", e.Request, e.Status, e.Body) }

// Do makes any request. Whatever status comes back is no error.
func (c *Client) Do(method, path, contentType string, body []byte) (Answer, error) {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, c.URL+path, bytes.NewReader(body))
	if err != nil {
		return Answer{}, err
	}
	if contentType != "" {
		request.Header.Set("Content-Type", contentType)
	}
	if c.User != "" {
		request.SetBasicAuth(c.User, c.Password)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return Answer{}, err
	}
	defer response.Body.Close()
	body, err = io.ReadAll(response.Body)
	return Answer{response.StatusCode, response.Header, body}, err
}

// Call sends in as JSON and decodes the answer into out. Either may be nil.
func (c *Client) Call(method, path string, in, out any) (err error) {
	var body []byte
	if in != nil {
		if body, err = json.Marshal(in); err != nil {
			return err
		}
	}
	answer, err := c.Do(method, path, "application/json", body)
	switch {
	case err != nil:
		return err
	case answer.Status/100 != 2:
		return &StatusError{method + " " + path, answer}
	case out == nil:
		return nil
	}
	decoder := json.NewDecoder(bytes.NewReader(answer.Body))
	decoder.UseNumber()
	return decoder.Decode(out)
}

// ReceiverPath returns the path at which a queue takes SOAP messages.
func ReceiverPath(queue string) string { return "/services/HRMReceiver/" + url.PathEscape(queue) }

func queuePath(queue string) string { return "/api/v1/queues/" + url.PathEscape(queue) }

// Send puts one message on a queue, and returns its id.
func (c *Client) Send(queue string, m Message) (string, error) {
	var sent struct{ ID string }
	err := c.Call(http.MethodPost, queuePath(queue)+"/messages", m, &sent)
	return sent.ID, err
}

// Browse returns every message that the selector matches, in delivery order.
func (c *Client) Browse(queue, selector string) ([]Message, error) {
	var all []Message
	query := url.Values{"limit": {"1000"}, "selector": {selector}}
	for {
		var page struct {
			Messages []Message
			Next     string
		}
		if err := c.Call(http.MethodGet, queuePath(queue)+"/messages?"+query.Encode(), nil, &page); err != nil {
			return nil, err
		}
		all = append(all, page.Messages...)
		if page.Next == "" {
			return all, nil
		}
		query.Set("after", page.Next)
	}
}

// A Take says what Receive asks for. Zero fields take the gateway's defaults.
type Take struct {
	Max      int    `json:"max,omitempty"`
	Wait     string `json:"wait,omitempty"`
	Lease    string `json:"lease,omitempty"`
	Selector string `json:"selector,omitempty"`
}

// Receive leases messages.
func (c *Client) Receive(queue string, take Take) ([]Message, error) {
	var received struct{ Messages []Message }
	err := c.Call(http.MethodPost, queuePath(queue)+"/receive", take, &received)
	return received.Messages, err
}

// Ack removes messages that Receive returned.
func (c *Client) Ack(queue string, messages ...Message) error {
	return c.settle(queuePath(queue)+"/ack", messages)
}

// Release gives back messages that Receive returned.
func (c *Client) Release(queue string, messages ...Message) error {
	return c.settle(queuePath(queue)+"/release", messages)
}

func (c *Client) settle(path string, messages []Message) error {
	receipts := make([]string, len(messages))
	for i, m := range messages {
		receipts[i] = m.Receipt
	}
	return c.Call(http.MethodPost, path, map[string][]string{"receipts": receipts}, nil)
}

// Depth counts a queue's messages, leased and waiting ones included.
func (c *Client) Depth(queue string) (int, error) {
	var state struct{ Depth int }
	err := c.Call(http.MethodGet, queuePath(queue), nil, &state)
	return state.Depth, err
}

// AwaitDepth waits until a queue holds exactly n messages.
func (c *Client) AwaitDepth(queue string, n int) error {
	var depth int
	err := Await(fmt.Sprintf("%s to hold %d", queue, n), func() (ok bool, err error) {
		depth, err = c.Depth(queue)
		return depth == n, err
	})
	if err != nil {
		return fmt.Errorf("%w (last seen: %d)", err, depth)
	}
	return nil
}
