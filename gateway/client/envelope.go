package client

import (
	"cmp"
	"encoding/xml"
	"net/http"
	"slices"

	"wsrgate/gateway/internal/rest"
	"wsrgate/gateway/internal/soapmap"
	"wsrgate/soap"
	"wsrgate/soap/wss"
	"wsrgate/store/message"
	"wsrgate/wsdl"
	"wsrgate/wsr"
)

func isEnvelope(root xml.Name) bool {
	return root.Local == "Envelope" && (root.Space == soap.V11.Namespace() || root.Space == soap.V12.Namespace())
}

// readEnvelope returns the message that a POST of a UTF-8 envelope to a queue would store.
func readEnvelope(document []byte) (*message.Message, error) {
	env, err := soap.Decode(http.Header{}, document)
	if err != nil {
		return nil, err
	}
	addressing, err := env.Addressing()
	if err != nil {
		return nil, err
	}
	// A Timestamp's age is not checked: it dates the exchange from which the file was saved, and this is a new one.
	if err := cmp.Or(wss.CheckSupported(env), soapmap.CheckUnderstood(env, wsr.ProtocolOf(env, ""))); err != nil {
		return nil, err
	}
	if env.Root.Is(wsdl.ReceiverNamespace, "submit") {
		if err := env.Unwrap(); err != nil {
			return nil, err
		}
	}
	m, err := soapmap.Read(env)
	if err == nil && addressing != nil {
		soapmap.Address(m, env, addressing)
	}
	return m, err
}

// override returns an envelope's message in JSON form. Each header and property that given sets replaces the envelope's.
func override(m *message.Message, given *Message) Message {
	j := rest.NewMessage(m)
	j.CorrelationID = cmp.Or(given.CorrelationID, j.CorrelationID)
	j.Type = cmp.Or(given.Type, j.Type)
	j.ReplyTo = cmp.Or(given.ReplyTo, j.ReplyTo)
	j.Priority = cmp.Or(given.Priority, j.Priority)
	j.ContentType = cmp.Or(given.ContentType, j.ContentType)
	j.SOAPAction = cmp.Or(given.SOAPAction, j.SOAPAction)
	if given.TTL > 0 {
		j.TTL, j.Expiration = given.TTL, Millis{}
	}
	kept := m.Properties
	for _, p := range given.Properties {
		kept = kept.Without(p.Name)
	}
	j.Properties = slices.Concat(Fields(kept), given.Properties)
	return j
}
