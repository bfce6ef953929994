package soapmap

import (
	"strings"

	"wsrgate/soap"
)

// A foreignProtocol is one that we do not speak, and whose control messages a client's stack sends by itself.
type foreignProtocol struct {
	name string
	// prefixes start the namespace of a control message's Body, or its action.
	prefixes []string
	// advice names the client's setting to change.
	advice string
}

// MakeConnectionAdvice tells a client that polls for its answers what to change.
const MakeConnectionAdvice = "turn MakeConnection off and take answers in the HTTP response " +
	"(Sandesha2: set MakeConnection/Enabled and MakeConnection/UseRMAnonURI to false in its policy)"

// MakeConnectionAnonymous starts the address of a client that means to poll for its answers.
const MakeConnectionAnonymous = makeConnection + "/anonymous"

const makeConnection = "http://docs.oasis-open.org/ws-rx/wsmc/200702"

var foreignProtocols = [...]foreignProtocol{
	{"WS-MakeConnection", []string{makeConnection}, MakeConnectionAdvice},
	{
		"WS-Trust or WS-SecureConversation",
		[]string{
			"http://docs.oasis-open.org/ws-sx/ws-trust/", "http://docs.oasis-open.org/ws-sx/ws-secureconversation/",
			"http://schemas.xmlsoap.org/ws/2005/02/trust", "http://schemas.xmlsoap.org/ws/2004/04/trust",
			"http://schemas.xmlsoap.org/ws/2004/04/security/trust",
		},
		"turn secure conversation off (WCF: set establishSecurityContext and negotiateServiceCredential to false, " +
			"and use the security mode Transport or TransportWithMessageCredential)",
	},
	{
		"WS-MetadataExchange",
		[]string{"http://schemas.xmlsoap.org/ws/2004/09/mex", "http://schemas.xmlsoap.org/ws/2004/09/transfer/Get", "http://www.w3.org/2011/03/ws-mex"},
		"give the client this address with ?wsdl after it",
	},
	{
		"WS-Coordination or WS-AtomicTransaction",
		[]string{"http://docs.oasis-open.org/ws-tx/", "http://schemas.xmlsoap.org/ws/2004/10/wscoor", "http://schemas.xmlsoap.org/ws/2004/10/wsat"},
		"turn transaction flow off (WCF: set transactionFlow to false)",
	},
	{
		"a draft of WS-ReliableMessaging",
		[]string{
			"http://schemas.xmlsoap.org/ws/2003/03/rm", "http://schemas.xmlsoap.org/ws/2004/03/rm",
			"http://docs.oasis-open.org/ws-rx/wsrm/2005", "http://docs.oasis-open.org/ws-rx/wsrm/2006",
		},
		"set the client's WS-RM version to 1.1, or to 1.0 of February 2005",
	},
}

// RefuseControl returns a fault for a control message of a protocol that we do not speak. Stored, it would pass for a
// business message, and its sender would wait for an answer that never comes. An envelope with our Message block is an
// application's message whatever it holds, so a gateway can pass on any message.
func RefuseControl(env *soap.Envelope, a *soap.Addressing) error {
	var space, addressedAction string
	if env.Root != nil {
		space = env.Root.Name().Space
	}
	if a != nil {
		addressedAction = a.Action
	}
	for _, p := range &foreignProtocols {
		if (p.owns(space) || p.owns(addressedAction) || p.owns(env.Action)) && env.Header(Namespace, "Message") == nil {
			return soap.Clientf("this is a control message of %s, which this gateway does not speak, and it was not stored: %s", p.name, p.advice)
		}
	}
	return nil
}

func (p *foreignProtocol) owns(uri string) bool { return hasAnyPrefix(uri, p.prefixes) }

func hasAnyPrefix(s string, prefixes []string) bool {
	for _, prefix := range prefixes {
		if strings.HasPrefix(s, prefix) {
			return true
		}
	}
	return false
}
