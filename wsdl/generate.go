package wsdl

import (
	"bytes"
	"embed"
	"text/template"
)

// The namespaces of our own endpoints.
const (
	ReceiverNamespace = "urn:wsrgate:receiver:1"
	QueuesNamespace   = "urn:wsrgate:queues:1"
)

// The Bodies that Receiver's WSDL promises in answer to submit and poll.
const (
	SubmitResponse = `<submitResponse xmlns="` + ReceiverNamespace + `"/>`
	PollResponse   = `<pollResponse xmlns="` + ReceiverNamespace + `"/>`
)

// The actions of a queue's receiving endpoint under WS-Addressing. They say nothing of a message, so they are not stored with it.
const (
	// SubmitAction and PollAction, with Request or Response after them, are what clients derive from Receiver's WSDL.
	SubmitAction = ReceiverNamespace + ":HRMReceiver:submit"
	PollAction   = ReceiverNamespace + ":HRMReceiver:poll"
	// PostAction is that of a one-way message.
	PostAction = ReceiverNamespace + ":post"
)

//go:embed templates
var templateFiles embed.FS

var templates = template.Must(template.ParseFS(templateFiles, "templates/*"))

// Receiver returns the self-contained WSDL of a queue's receiving endpoint.
//
// WSDL cannot say that a Body holds any XML, and zeep and gSOAP cannot read the headers of an answer whose Body is
// empty. So the WSDL declares two wrapper elements in ReceiverNamespace, which the endpoint must recognize. When the
// Body is a submit, the payload is that element's content and the answer's Body is SubmitResponse. When it is a poll,
// the answer's Body is PollResponse.
func Receiver(address string) ([]byte, error) {
	return endpoint{
		Name: "HRMReceiver", Namespace: ReceiverNamespace, Address: address,
		Documentation: "Takes messages into one queue, with WS-Reliability 1.1.",
		Operations: []ownOperation{{
			Name: "submit",
			Documentation: "Stores any XML as a message. Both headers are optional. With a Request that asks for " +
				"the Response pattern, the Ack is in the answer; otherwise the answer may be an empty HTTP 202.",
			InputHeaders:  []ownHeader{{"wsrm", "Request"}, {"m", "Message"}},
			OutputHeaders: []ownHeader{{"wsrm", "Response"}},
		}, {
			Name:          "poll",
			Documentation: "Asks which messages were delivered or refused. With nothing to report, there is no Response.",
			InputHeaders:  []ownHeader{{"wsrm", "PollRequest"}},
			OutputHeaders: []ownHeader{{"wsrm", "Response"}},
		}},
	}.generate()
}

// ReceiverFor returns Receiver's WSDL, unless the raw query asks for the WS-RM policy. Then it returns a WSDL in which
// submit is one-way, because WS-RM clients resend in the background only for one-way operations. For any other they
// would keep their caller waiting.
func ReceiverFor(address, query string) ([]byte, error) {
	if _, reliable := splitQuery(query); !reliable {
		return Receiver(address)
	}
	text, err := endpoint{
		Name: "HRMReceiver", Namespace: ReceiverNamespace, Address: address,
		Documentation: "Takes messages into one queue, with WS-ReliableMessaging.",
		Operations: []ownOperation{{
			Name: "submit", Documentation: "Stores any XML as a message. The header is optional.",
			InputHeaders: []ownHeader{{"m", "Message"}}, OneWayAction: PostAction,
		}},
	}.generate()
	if err != nil {
		return nil, err
	}
	root, err := parse(text, ContentType)
	if err != nil {
		return nil, err
	}
	ed, err := newEditor(root)
	if err != nil {
		return nil, err
	}
	if err := ed.requireReliability(); err != nil {
		return nil, err
	}
	return ed.bytes()
}

// Queues returns the self-contained WSDL of the queue operations, whose
// elements are in templates/queues.xsd.
func Queues(address string) ([]byte, error) {
	return endpoint{
		Name: "Queues", Namespace: QueuesNamespace, Address: address, Fault: "tns:QueueFault",
		Documentation: "Sends to and receives from the gateway's queues.",
		Operations: []ownOperation{
			{
				Name: "send", Documentation: "Stores one message. With the optional Request header it is sent reliably.",
				InputHeaders: []ownHeader{{"wsrm", "Request"}}, OutputHeaders: []ownHeader{{"wsrm", "Response"}},
			},
			{Name: "receive", Documentation: "Leases messages. Each comes back unless it is acknowledged before its lease ends."},
			{Name: "acknowledge", Documentation: "Removes leased messages. If any receipt is stale, none is removed."},
			{Name: "release", Documentation: "Gives leased messages back. If any receipt is stale, none is given back."},
			{Name: "browse", Documentation: "Lists messages in delivery order, and leases none."},
		},
	}.generate()
}

// An endpoint is what templates/endpoint.wsdl describes.
type endpoint struct {
	Name, Namespace, Address string
	Documentation            string
	Operations               []ownOperation
	Fault                    string // the detail element of every operation, if any
}

// An ownOperation takes the element Name and answers with NameResponse. It has no soapAction, because an action would
// be stored with the message and passed on to its service. Its headers are parts of the same WSDL message as the Body,
// since only then do Java's generators turn them into parameters by default.
type ownOperation struct {
	Name, Documentation         string
	InputHeaders, OutputHeaders []ownHeader
	// OneWayAction, if set, makes the operation one-way. The endpoint knows by this action that the client expects no
	// answer.
	OneWayAction string
}

type ownHeader struct{ Prefix, Name string }

type ownBinding struct{ Prefix, Suffix string }

// OutputPart names the response's part. .NET recognizes the wrapped style by the name "parameters". But if the
// response has headers, CXF would generate two Java parameters of that name, so it gets another.
func (o ownOperation) OutputPart() string {
	if len(o.OutputHeaders) > 0 {
		return "result"
	}
	return "parameters"
}

// Bindings puts SOAP 1.1 first, since most clients take the first port.
func (endpoint) Bindings() []ownBinding {
	return []ownBinding{{"soap", "Soap11"}, {"soap12", "Soap12"}}
}

func (e endpoint) generate() ([]byte, error) {
	var b bytes.Buffer
	err := templates.ExecuteTemplate(&b, "endpoint.wsdl", e)
	return b.Bytes(), err
}
