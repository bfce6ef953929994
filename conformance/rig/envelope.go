package rig

// The namespaces of the SOAP envelope.
const (
	SOAP11 = "http://schemas.xmlsoap.org/soap/envelope/"
	SOAP12 = "http://www.w3.org/2003/05/soap-envelope"
)

// Envelope returns a SOAP 1.1 envelope. The header and the body are literal XML, and may use the prefix s.
func Envelope(header, body string) string { return EnvelopeIn(SOAP11, header, body) }

// EnvelopeIn is Envelope with the prefix s bound to any namespace.
func EnvelopeIn(namespace, header, body string) string {
	return `<s:Envelope xmlns:s="` + namespace + `"><s:Header>` + header + `</s:Header><s:Body>` + body + `</s:Body></s:Envelope>`
}
