package wss

import (
	"strings"
	"time"

	"wsrgate/soap"
)

// maxClockSkew is how far the sender's clock may be from ours.
const maxClockSkew = 5 * time.Minute

// Check returns a *soap.Fault unless the envelope passes CheckSupported and each of its Timestamps is current.
// It does not authenticate a UsernameToken.
func Check(env *soap.Envelope, now func() time.Time) error {
	if err := CheckSupported(env); err != nil {
		return err
	}
	for e := range entries(env) {
		if !isUtility(e, "Timestamp") {
			continue
		}
		if err := checkTimestamp(e, now()); err != nil {
			return err
		}
	}
	return nil
}

// CheckSupported returns a *soap.Fault if the envelope addresses to us any of WS-Security but UsernameToken and Timestamp.
//
// SOAP would let us ignore a Security header that is not marked mustUnderstand. We do not, because the header is
// removed here, and its signature or its key would be lost with it.
func CheckSupported(env *soap.Envelope) error {
	for e := range entries(env) {
		if !isUsernameToken(e) && !isUtility(e, "Timestamp") {
			return unsupported(e)
		}
	}
	return nil
}

func isUsernameToken(e *soap.Element) bool {
	name := e.Name()
	return name.Local == "UsernameToken" && IsNamespace(name.Space)
}

func isUtility(e *soap.Element, local string) bool {
	return e.Is(UtilityNamespace, local) || e.Is(utilityNamespace02, local)
}

// unsupported returns the fault for an element that we cannot check.
func unsupported(e *soap.Element) error {
	name := e.Name()
	switch {
	case isEncryption(e) || isEncryptedHeader(e):
		return faultf(unsupportedAlgorithm,
			"the message has a WS-Security %s, and this gateway cannot decrypt: turn encryption off, and protect the message with TLS", name.Local)
	case e.Is(signatureNamespace, "Signature"):
		return faultf(unsupportedAlgorithm,
			"the message has a WS-Security Signature, and this gateway cannot verify one: turn signing off, and protect the message with TLS")
	case strings.HasSuffix(name.Local, "Token") || strings.HasSuffix(name.Local, "Assertion") || name.Local == "SecurityTokenReference":
		return faultf(unsupportedSecurityToken,
			"the Security header has the token %.60s in %.200q, which this gateway cannot check: turn signing and encryption off, "+
				"and authenticate with a UsernameToken, HTTP credentials or a TLS client certificate", name.Local, name.Space)
	}
	return faultf(invalidSecurity,
		"the Security header has the element %.60s in %.200q, which this gateway cannot check: send only a UsernameToken and a Timestamp there",
		name.Local, name.Space)
}

// checkTimestamp follows section 10, in which both Created and Expires are optional.
func checkTimestamp(timestamp *soap.Element, now time.Time) error {
	for e := range timestamp.Children() {
		isCreated, isExpires := isUtility(e, "Created"), isUtility(e, "Expires")
		at, readable := soap.ParseDateTime(e.Text())
		switch {
		case !isCreated && !isExpires:
			return faultf(invalidSecurity, "the Timestamp has the element %.60s in %.200q, which this gateway cannot check: send only Created and Expires there",
				e.Name().Local, e.Name().Space)
		case !readable:
			return faultf(invalidSecurity, "the Timestamp's %s is %.40q: write it as an xsd:dateTime, such as 2030-01-31T09:00:00Z", e.Name().Local, e.Token())
		case isExpires && at.Before(now.Add(-maxClockSkew)):
			return faultf(messageExpired, "the Timestamp's Expires is %.40s, and it is now %s: send the message with a new Timestamp, and check the sender's clock",
				e.Token(), now.UTC().Format(time.RFC3339))
		case isCreated && at.After(now.Add(maxClockSkew)):
			return faultf(invalidSecurity, "the Timestamp's Created is %.40s, and it is only %s: correct the sender's clock",
				e.Token(), now.UTC().Format(time.RFC3339))
		}
	}
	return nil
}
