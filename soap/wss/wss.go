// Package wss checks WS-Security headers. Section numbers are those of OASIS SOAP Message Security 1.1.
//
// It verifies no signature and decrypts nothing. Whatever it cannot check is refused with a fault. The gateway removes
// its own Security header from a message, so no later receiver could do the check in its place. A header for another
// actor or role is not read (section 5).
package wss

import (
	"encoding/xml"
	"fmt"
	"iter"

	"wsrgate/soap"
)

// The namespaces of the OASIS standard, which it writes with the prefixes wsse and wsu.
const (
	Namespace        = "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-wssecurity-secext-1.0.xsd"
	UtilityNamespace = "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-wssecurity-utility-1.0.xsd"
)

const (
	namespace11         = "http://docs.oasis-open.org/wss/oasis-wss-wssecurity-secext-1.1.xsd"
	namespaceJuly2002   = "http://schemas.xmlsoap.org/ws/2002/07/secext"
	namespaceDec2002    = "http://schemas.xmlsoap.org/ws/2002/12/secext"
	utilityNamespace02  = "http://schemas.xmlsoap.org/ws/2002/07/utility" // both drafts use it
	signatureNamespace  = "http://www.w3.org/2000/09/xmldsig#"
	encryptionNamespace = "http://www.w3.org/2001/04/xmlenc#"
	wss4jNamespace      = "http://ws.apache.org/wss4j"
)

// IsNamespace reports whether a Security header can be in this namespace: the standard's, or that of a draft of 2002.
func IsNamespace(space string) bool {
	return space == Namespace || space == namespaceJuly2002 || space == namespaceDec2002
}

// isSecurity runs on every header block of every message, so it compares names in place and allocates nothing.
func isSecurity(block *soap.Element) bool {
	return block.Is(Namespace, "Security") || block.Is(namespaceJuly2002, "Security") || block.Is(namespaceDec2002, "Security")
}

func isEncryptedHeader(block *soap.Element) bool { return block.Is(namespace11, "EncryptedHeader") }

// entries yields all of WS-Security that is addressed to us: each child of a Security block, and each EncryptedHeader.
func entries(env *soap.Envelope) iter.Seq[*soap.Element] {
	return func(yield func(*soap.Element) bool) {
		for _, block := range env.Headers {
			switch {
			case isEncryptedHeader(block) && soap.IsOurs(block):
				if !yield(block) {
					return
				}
			case isSecurity(block) && soap.IsOurs(block):
				for e := range block.Children() {
					if !yield(e) {
						return
					}
				}
			}
		}
	}
}

// UsernameToken returns the standard's UsernameToken that is addressed to us, or nil.
func UsernameToken(env *soap.Envelope) *soap.Element {
	for e := range entries(env) {
		if e.Is(Namespace, "UsernameToken") {
			return e
		}
	}
	return nil
}

// isEncryption reports whether a child of a Security header says that some part of the message is encrypted (section 9).
func isEncryption(e *soap.Element) bool {
	return e.Is(encryptionNamespace, "EncryptedKey") || e.Is(encryptionNamespace, "ReferenceList") || e.Is(encryptionNamespace, "EncryptedData")
}

// IsEncrypted reports whether any part of an envelope is encrypted for us with WS-Security.
func IsEncrypted(env *soap.Envelope) bool {
	for e := range entries(env) {
		if isEncryption(e) || isEncryptedHeader(e) {
			return true
		}
	}
	return false
}

// IsFault reports whether a fault comes from a WS-Security layer, and so not from the application behind it. It is false for nil.
// Version 1.0 of the standard has MessageExpired in the utility namespace, and Apache WSS4J hides every cause behind a code of its own.
func IsFault(f *soap.Fault) bool {
	if f == nil {
		return false
	}
	space := f.Subcode.Space
	return IsNamespace(space) || space == namespace11 || space == UtilityNamespace || space == wss4jNamespace
}

// A faultCode is one of the codes of section 12.
type faultCode string

const (
	unsupportedSecurityToken faultCode = "UnsupportedSecurityToken"
	unsupportedAlgorithm     faultCode = "UnsupportedAlgorithm"
	invalidSecurity          faultCode = "InvalidSecurity"
	failedAuthentication     faultCode = "FailedAuthentication"
	messageExpired           faultCode = "MessageExpired"
)

// faultf blames the sender, as section 12 does for every code.
func faultf(code faultCode, format string, args ...any) error {
	return &soap.Fault{Code: soap.Client, Subcode: xml.Name{Space: Namespace, Local: string(code)}, Reason: fmt.Sprintf(format, args...)}
}
