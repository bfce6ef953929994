package wss

import (
	"encoding/xml"
	"errors"
	"strings"
	"testing"
	"time"

	"wsrgate/soap"
)

var noon = time.Date(2030, 1, 31, 12, 0, 0, 0, time.UTC)

const (
	signature       = `<Signature xmlns="` + signatureNamespace + `"/>`
	encryptedHeader = `<EncryptedHeader xmlns="` + namespace11 + `"/>`
)

func security(content string) string {
	return `<Security xmlns="` + Namespace + `" xmlns:e="` + encryptionNamespace + `">` + content + `</Security>`
}

func timestamp(content string) string {
	return `<Timestamp xmlns="` + UtilityNamespace + `">` + content + `</Timestamp>`
}

func envelope(t *testing.T, header string) *soap.Envelope {
	t.Helper()
	env, err := soap.Parse(soap.Build(soap.V11, []byte(header), []byte("<a/>")))
	if err != nil {
		t.Fatal(err)
	}
	return env
}

func TestCheckAcceptsUsernameTokensAndCurrentTimestamps(t *testing.T) {
	for _, header := range []string{
		"", security(""), security("<UsernameToken/>" + timestamp("")),
		security(timestamp("<Created>2030-01-31T12:05:00Z</Created><Expires>2030-01-31T12:10:00Z</Expires>")),
		security(timestamp("<Created>2020-01-01T00:00:00Z</Created><Expires> 2030-01-31T20:55:00.000+09:00 </Expires>")),
		`<Security xmlns="` + namespaceDec2002 + `"><UsernameToken/><Timestamp xmlns="` + utilityNamespace02 + `"/></Security>`,
		`<Security xmlns="urn:application">` + signature + `</Security>`,
	} {
		env := envelope(t, header)
		if err := Check(env, atNoon); err != nil || IsEncrypted(env) {
			t.Errorf("%s: got %v, and IsEncrypted is %t", header, err, IsEncrypted(env))
		}
	}
}

func TestCheckRefusesTheRest(t *testing.T) {
	for _, c := range []struct {
		header    string
		code      faultCode
		element   string
		encrypted bool
	}{
		{security("<UsernameToken/>" + signature), unsupportedAlgorithm, "Signature", false},
		{security("<e:EncryptedKey/>"), unsupportedAlgorithm, "EncryptedKey", true},
		{security("<e:ReferenceList/>"), unsupportedAlgorithm, "ReferenceList", true},
		{security("") + security("<e:EncryptedData/>"), unsupportedAlgorithm, "EncryptedData", true},
		{encryptedHeader, unsupportedAlgorithm, "EncryptedHeader", true},
		{security("<BinarySecurityToken/><e:EncryptedKey/>"), unsupportedSecurityToken, "BinarySecurityToken", true},
		{security(`<Assertion xmlns="urn:oasis:names:tc:SAML:2.0:assertion"/>`), unsupportedSecurityToken, "Assertion", false},
		{security(`<UsernameToken xmlns="urn:other"/>`), unsupportedSecurityToken, "urn:other", false},
		{security("<Novelty/>"), invalidSecurity, "Novelty", false},
		{`<Security xmlns="` + Namespace + `" soap:actor="http://schemas.xmlsoap.org/soap/actor/next" soap:mustUnderstand="0">` + signature + `</Security>`, unsupportedAlgorithm, "Signature", false},
		{`<Security xmlns="` + namespaceJuly2002 + `">` + signature + `</Security>`, unsupportedAlgorithm, "Signature", false},
		{`<Security xmlns="` + namespaceDec2002 + `">` + signature + `</Security>`, unsupportedAlgorithm, "Signature", false},
		{security(timestamp("<Expires>2030-01-31T11:54:59Z</Expires>")), messageExpired, "Expires", false},
		{security(timestamp("")) + security(timestamp("<Expires>0001-01-01T00:00:00Z</Expires>")), messageExpired, "Expires", false},
		{security(timestamp("<Created>2030-01-31T12:05:01Z</Created>")), invalidSecurity, "Created", false},
		{security(timestamp("<Created>yesterday</Created>")), invalidSecurity, "Created", false},
		{security(timestamp("<Expires/>")), invalidSecurity, "Expires", false},
		{security(timestamp(`<Expires xmlns="">2020-01-01T00:00:00Z</Expires>`)), invalidSecurity, "Expires", false},
	} {
		env := envelope(t, c.header)
		fault, _ := errors.AsType[*soap.Fault](Check(env, atNoon))
		if !IsFault(fault) || fault.Code != soap.Client || fault.Subcode.Local != string(c.code) || !strings.Contains(fault.Reason, c.element) {
			t.Errorf("%s: got %#v, want %s about %s", c.header, fault, c.code, c.element)
		}
		if IsEncrypted(env) != c.encrypted {
			t.Errorf("%s: IsEncrypted is %t", c.header, !c.encrypted)
		}
	}
}

func TestCheckAllocatesNothingWithoutASecurityHeader(t *testing.T) {
	env := envelope(t, `<a xmlns="urn:a"/><b xmlns="urn:b"/>`)
	if n := testing.AllocsPerRun(10, func() { _ = Check(env, atNoon) }); n != 0 {
		t.Errorf("Check made %g allocations", n)
	}
}

func TestIsFault(t *testing.T) {
	for space, want := range map[string]bool{
		Namespace: true, namespace11: true, namespaceJuly2002: true, namespaceDec2002: true, UtilityNamespace: true, wss4jNamespace: true,
		"": false, "urn:application": false,
	} {
		if got := IsFault(&soap.Fault{Subcode: xml.Name{Space: space, Local: "Code"}}); got != want {
			t.Errorf("a subcode in %q: got %t", space, got)
		}
	}
}

func atNoon() time.Time { return noon }
