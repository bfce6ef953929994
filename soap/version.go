// Package soap reads and writes SOAP 1.1 and 1.2: envelopes, faults, attachments, charsets, WS-Addressing and the HTTP
// binding. It also has the gateway's one XML tree, Element.
//
// One pass over an envelope checks that it is well formed and finds the payload's bytes. The payload is kept as it was
// written, and no tree is built for it. Bad input never causes a panic: it is reported as a *Fault that names the
// cause and the position. A failed HTTP call is reported as an *ExchangeError, which says whether the server may have
// received the request.
package soap

import "fmt"

// A Version is a version of SOAP. The zero Version is 1.1.
type Version uint8

// The two versions.
const (
	V11 Version = iota
	V12
)

const (
	namespace11  = "http://schemas.xmlsoap.org/soap/envelope/"
	namespace12  = "http://www.w3.org/2003/05/soap-envelope"
	namespaceXOP = "http://www.w3.org/2004/08/xop/include"
)

// Encoding11 is the namespace of SOAP 1.1's encoding (section 5), and its encodingStyle.
const Encoding11 = "http://schemas.xmlsoap.org/soap/encoding/"

// Namespace returns the namespace of the version's envelope.
func (v Version) Namespace() string {
	if v == V12 {
		return namespace12
	}
	return namespace11
}

// MediaType returns the type that the version's envelopes have in HTTP.
func (v Version) MediaType() string {
	if v == V12 {
		return "application/soap+xml"
	}
	return "text/xml"
}

// ContentType returns the Content-Type of an envelope that we wrote.
func (v Version) ContentType() string {
	if v == V12 {
		return "application/soap+xml; charset=utf-8"
	}
	return "text/xml; charset=utf-8"
}

func (v Version) String() string {
	if v == V12 {
		return "1.2"
	}
	return "1.1"
}

// UnmarshalText takes "1.1" or "1.2".
func (v *Version) UnmarshalText(text []byte) error {
	switch string(text) {
	case "1.1":
		*v = V11
	case "1.2":
		*v = V12
	default:
		return fmt.Errorf("SOAP version %q is neither 1.1 nor 1.2", text)
	}
	return nil
}
