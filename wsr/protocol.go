package wsr

import (
	"fmt"
	"slices"
)

// A Protocol is a wire form and a life cycle around the same rules. Its number is stored.
type Protocol uint8

// The protocols.
const (
	Reliability Protocol = iota // WS-Reliability 1.1
	RM11                        // WS-ReliableMessaging 1.1 and 1.2, which share a namespace
	RM10                        // WS-ReliableMessaging of February 2005
)

var (
	protocolNames      = []string{"ws-reliability", "ws-rm", "ws-rm-2005"}
	protocolNamespaces = [...]string{Namespace, "http://docs.oasis-open.org/ws-rx/wsrm/200702", "http://schemas.xmlsoap.org/ws/2005/02/rm"}
)

func (p Protocol) String() string { return protocolNames[p] }

// UnmarshalText takes a protocol's name.
func (p *Protocol) UnmarshalText(text []byte) error {
	i := slices.Index(protocolNames, string(text))
	if i < 0 {
		return fmt.Errorf("protocol %q is not ws-reliability, ws-rm or ws-rm-2005", text)
	}
	*p = Protocol(i)
	return nil
}

// Namespace holds the protocol's elements and fault codes.
func (p Protocol) Namespace() string { return protocolNamespaces[p] }

// IsRM reports whether p is a version of WS-ReliableMessaging, whose groups are called sequences.
func (p Protocol) IsRM() bool { return p != Reliability }

// First returns the number of a group's first message.
func (p Protocol) First() uint64 {
	if p.IsRM() {
		return 1
	}
	return 0
}

// Action returns the wsa:Action of one of WS-RM's own messages.
func (p Protocol) Action(name string) string { return p.Namespace() + "/" + name }

// A Verb is what a source does to a sequence, apart from sending messages in it. Its number is stored.
type Verb uint8

// The verbs, in the order of a sequence's life.
const (
	Create Verb = iota + 1
	Ask         // for an acknowledgement
	Close
	Terminate
)

// String returns the name of the verb's element and action.
func (v Verb) String() string {
	return [...]string{"", "CreateSequence", "AckRequested", "CloseSequence", "TerminateSequence"}[v]
}
