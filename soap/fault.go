package soap

import (
	"encoding/xml"
	"fmt"
	"net/http"
	"strings"
)

// A Code says which side is to blame for a fault. It has the names of SOAP 1.1, section 4.4.1.
type Code string

// The fault codes. SOAP 1.2 calls the first two Sender and Receiver.
const (
	Client          Code = "Client"
	Server          Code = "Server"
	VersionMismatch Code = "VersionMismatch"
	NotUnderstood   Code = "MustUnderstand"
)

// A Fault is a SOAP fault, read or to be written (SOAP 1.1, section 4.4; SOAP 1.2 part 1, section 5.4).
type Fault struct {
	Code Code
	// Subcode is an application's own code. In SOAP 1.1 one with a namespace takes the place of Code, and one without
	// follows Code after a dot.
	Subcode xml.Name
	Reason  string
	// Actor is the URI of the node that failed: faultactor in SOAP 1.1, and Node in SOAP 1.2.
	Actor string
	// Detail lists the elements of the detail of a fault that was read.
	Detail []xml.Name
	// DetailTypes lists the xsi:type of each of those that has one, itself or on the multiRef that it refers to.
	DetailTypes []xml.Name
	// DetailXML is the content of the detail of a fault to be written.
	DetailXML []byte
}

// Clientf returns a fault that blames the request.
func Clientf(format string, args ...any) *Fault {
	return &Fault{Code: Client, Reason: fmt.Sprintf(format, args...)}
}

// Serverf returns a fault that does not blame the request.
func Serverf(format string, args ...any) *Fault {
	return &Fault{Code: Server, Reason: fmt.Sprintf(format, args...)}
}

func (f *Fault) Error() string { return f.Reason }

// Status returns the fault's HTTP status, which is 500 in both versions (SOAP 1.1, section 6.2). SOAP 1.2 asks for 400
// with a Sender fault (part 2, section 7.5.2.2). We deviate as WCF's services do, because its clients discard a fault
// that comes under 400.
func (f *Fault) Status(Version) int { return http.StatusInternalServerError }

// XML returns the Fault element, with the namespace declarations that it needs.
func (f *Fault) XML(v Version) []byte {
	b := AppendAttr([]byte("<soap:Fault"), "xmlns:soap", v.Namespace())
	b = append(AppendAttr(b, "xmlns:code", f.Subcode.Space), '>')
	code, subcode, detail := "soap:"+string(f.Code), asName(f.Subcode.Local), "detail"
	if f.Subcode.Space != "" {
		subcode = "code:" + subcode
	}
	if v == V11 {
		if f.Subcode.Space != "" {
			code = subcode
		} else if f.Subcode.Local != "" {
			code += "." + subcode
		}
		b = AppendElement(AppendElement(b, "faultcode", code), "faultstring", f.Reason)
		if f.Actor != "" {
			b = AppendElement(b, "faultactor", f.Actor)
		}
	} else {
		switch f.Code {
		case Client:
			code = "soap:Sender"
		case Server:
			code = "soap:Receiver"
		}
		b = AppendElement(append(b, "<soap:Code>"...), "soap:Value", code)
		if f.Subcode.Local != "" {
			b = append(AppendElement(append(b, "<soap:Subcode>"...), "soap:Value", subcode), "</soap:Subcode>"...)
		}
		b = append(b, `</soap:Code><soap:Reason><soap:Text xml:lang="en">`...)
		b, detail = append(Escape(b, f.Reason), "</soap:Text></soap:Reason>"...), "soap:Detail"
		if f.Actor != "" {
			b = AppendElement(b, "soap:Node", f.Actor)
		}
	}
	if len(f.DetailXML) > 0 {
		b = fmt.Appendf(b, "<%s>%s</%s>", detail, f.DetailXML, detail)
	}
	return append(b, "</soap:Fault>"...)
}

// asName makes an XML name of an application's code, such as "404" or "no stock", since a fault code is a QName.
func asName(code string) string {
	if code == "" || IsName(code) {
		return code
	}
	return "_" + strings.Map(func(r rune) rune {
		if IsName("_" + string(r)) {
			return r
		}
		return '_'
	}, code)
}
