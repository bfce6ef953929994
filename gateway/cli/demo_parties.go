package cli

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"

	"wsrgate/gateway/internal/rest"
	"wsrgate/soap"
	"wsrgate/store/message"
	"wsrgate/wsr"
)

// A demo is the sender and the reader of the demonstration. After its first error it does nothing more.
type demo struct {
	out      io.Writer
	url      string
	deadline time.Time
	err      error
}

func (d *demo) printf(format string, args ...any) {
	if d.err == nil {
		_, d.err = fmt.Fprintf(d.out, format, args...)
	}
}

func (d *demo) expect(ok bool, format string, args ...any) {
	if !ok && d.err == nil {
		d.err = fmt.Errorf(format, args...)
	}
}

func (d *demo) failed(err error) bool {
	d.expect(err == nil, "%w", err)
	return d.err != nil
}

// post sends a numbered message, and describes the answer.
func (d *demo) post(queue string, number uint64, payload string) string {
	request := wsr.Request{
		MessageID: wsr.MessageID{Group: "mid:" + queue + "@demo.example", Numbered: true, Number: number},
		Expiry:    d.deadline.Add(time.Hour), Flags: wsr.AckRequested | wsr.DuplicateElimination | wsr.MessageOrder,
	}
	endpoint := soap.NewEndpoint(d.url+"/services/HRMReceiver/"+queue, nil, 1, nil)
	defer endpoint.Close()
	answer, err := endpoint.Post(context.Background(), &soap.Message{Header: wsr.AppendRequest(nil, &request), Body: []byte(payload)}, nil)
	if d.failed(err) {
		return ""
	}
	env, err := answer.Envelope()
	if d.failed(err) || env == nil {
		return fmt.Sprintf("HTTP %d, no Ack", answer.Status)
	}
	replies := wsr.RepliesIn(env)
	d.expect(len(replies) > 0 && replies[0].Fault == "", "expected an Ack, and got %s", answer)
	if d.err != nil {
		return ""
	}
	return fmt.Sprintf("HTTP %d, Ack %s", answer.Status, replies[0].Range)
}

// await returns a queue's messages once there are n.
func (d *demo) await(queue string, n int) []*message.Message {
	for ; d.err == nil; time.Sleep(10 * time.Millisecond) {
		messages, err := d.browse(queue)
		if !d.failed(err) && len(messages) == n {
			return messages
		}
		d.expect(time.Now().Before(d.deadline), "the queue %s holds %d messages, not %d", queue, len(messages), n)
	}
	return nil
}

func (d *demo) browse(queue string) (messages []*message.Message, err error) {
	resp, err := http.Get(d.url + "/api/v1/queues/" + queue + "/messages")
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	var page rest.Messages
	err = json.UnmarshalRead(resp.Body, &page)
	for i := 0; i < len(page.Messages) && err == nil; i++ {
		var m *message.Message
		m, err = page.Messages[i].Parse()
		messages = append(messages, m)
	}
	return messages, err
}

// textOf returns the text of a payload or, for a fault, of its detail.
func textOf(m *message.Message) string {
	root, err := soap.ParseElement(m.Data)
	if err != nil {
		return ""
	}
	if detail := root.Child("", "detail"); detail != nil {
		return detail.FirstChild().Text()
	}
	return root.Text()
}

// orderService is a small synchronous SOAP service with one of each kind of answer.
func orderService(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	var request *soap.Element
	if env, err := soap.Decode(r.Header, body); err == nil {
		request, _ = soap.ParseElement(env.Payload)
	}
	var fault *soap.Fault
	switch item := request.Text(); {
	case request.Is("", "cancel"):
		w.WriteHeader(http.StatusAccepted)
		return
	case item == "":
		fault = soap.Serverf("NullPointerException")
	case item == "moon":
		fault = &soap.Fault{Code: soap.Server, Reason: "out of stock", DetailXML: soap.AppendElement(nil, "outOfStock", "no "+item+" in stock")}
	default:
		_ = (&soap.Message{Body: soap.AppendElement(nil, "confirmation", "1 "+item+" is on its way")}).Respond(w, http.StatusOK)
		return
	}
	_ = (&soap.Message{Body: fault.XML(soap.V11)}).Respond(w, fault.Status(soap.V11))
}
