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
	// Subcode is an application's own code. In SOAP 1.1 it takes the place of Code.
	Subcode xml.Name
	Reason  string
	// Detail lists the elements of the detail of a fault that was read.
	Detail []xml.Name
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
	code, subcode, detail := "soap:"+string(f.Code), "code:"+f.Subcode.Local, "detail"
	if v == V11 {
		if f.Subcode.Space != "" {
			code = subcode
		}
		b = AppendElement(AppendElement(b, "faultcode", code), "faultstring", f.Reason)
	} else {
		switch f.Code {
		case Client:
			code = "soap:Sender"
		case Server:
			code = "soap:Receiver"
		}
		b = AppendElement(append(b, "<soap:Code>"...), "soap:Value", code)
		if f.Subcode.Space != "" {
			b = append(AppendElement(append(b, "<soap:Subcode>"...), "soap:Value", subcode), "</soap:Subcode>"...)
		}
		b = append(b, `</soap:Code><soap:Reason><soap:Text xml:lang="en">`...)
		b, detail = append(Escape(b, f.Reason), "</soap:Text></soap:Reason>"...), "soap:Detail"
	}
	if len(f.DetailXML) > 0 {
		b = fmt.Appendf(b, "<%s>%s</%s>", detail, f.DetailXML, detail)
	}
	return append(b, "</soap:Fault>"...)
}

// readFault matches the Fault's children by their local names alone, since stacks disagree on which of them have a
// namespace.
func readFault(e *Element, v Version) *Fault {
	f := &Fault{Code: Server}
	setCode := func(value *Element) {
		if value == nil {
			return
		}
		name := value.Resolve(value.Text())
		switch class, _, _ := strings.Cut(name.Local, "."); {
		case name.Space != v.Namespace() && name.Space != "":
			f.Subcode = name
		case class == "Sender":
			f.Code = Client
		case class != "Receiver":
			f.Code = Code(class)
		}
	}
	for c := range e.Children() {
		switch string(c.local) {
		case "faultcode":
			setCode(c)
		case "Code":
			setCode(c.Child(namespace12, "Value"))
			setCode(c.Child(namespace12, "Subcode").Child(namespace12, "Value"))
		case "faultstring":
			f.Reason = c.Token()
		case "Reason":
			f.Reason = c.FirstChild().Token()
		case "detail", "Detail":
			for entry := range c.Children() {
				f.Detail = append(f.Detail, entry.Name())
			}
		}
	}
	return f
}

// ParseFault reads a payload that is a Fault element, with its DetailXML, so that it can be written in either version.
// It returns nil for any other payload.
func ParseFault(payload []byte) (*Fault, Version) {
	e, _ := ParseElement(payload)
	for _, v := range [...]Version{V11, V12} {
		if !e.Is(v.Namespace(), "Fault") {
			continue
		}
		fault := readFault(e, v)
		for c := range e.Children() {
			if local := string(c.local); local == "detail" || local == "Detail" {
				for entry := range c.Children() {
					fault.DetailXML = append(fault.DetailXML, entry.XML()...)
				}
			}
		}
		return fault, v
	}
	return nil, V11
}
