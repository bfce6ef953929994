package soap

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
)

// The namespaces of WS-Addressing 1.0, and of the submission of August 2004.
const (
	Addressing10   = "http://www.w3.org/2005/08/addressing"
	Addressing2004 = "http://schemas.xmlsoap.org/ws/2004/08/addressing"

	maxReferenceSize = 16 << 10
)

// Addressing is a message's WS-Addressing headers.
type Addressing struct {
	Namespace                    string
	Action, MessageID, RelatesTo string
	To, ReplyTo                  Reference
}

// A Reference is an endpoint reference (WS-Addressing 1.0 Core, section 2). The zero Reference is the anonymous one,
// which means "answer in the HTTP response".
type Reference struct {
	Address string
	// Parameters are the header blocks that every message to it must carry.
	Parameters string
}

// IsAnonymous reports whether r is reached by the HTTP response.
func (r Reference) IsAnonymous() bool { return r.Address == "" }

// IsNone reports whether messages to r are to be discarded (WS-Addressing 1.0 Core, section 2.1). Some stacks use the
// address from 1.0 in the older version too, so both are accepted in either.
func (r Reference) IsNone() bool {
	return r.Address == Addressing10+"/none" || r.Address == Addressing2004+"/role/none"
}

// Anonymous returns the address that stands for the HTTP response in a namespace.
func Anonymous(space string) string {
	if space == Addressing2004 {
		return space + "/role/anonymous"
	}
	return Addressing10 + "/anonymous"
}

func (e *Element) isAddressing() bool { return e.In(Addressing10) || e.In(Addressing2004) }

// Addressing returns env's WS-Addressing headers, or nil if it has none.
func (env *Envelope) Addressing() (a *Addressing, err error) {
	i := slices.IndexFunc(env.Headers, (*Element).isAddressing)
	if i < 0 {
		return nil, nil
	}
	space := env.Headers[i].Name().Space
	a = &Addressing{Namespace: space, Action: env.Header(space, "Action").Token(), MessageID: env.Header(space, "MessageID").Token()}
	a.To.Address = env.Header(space, "To").Token()
	if related := env.Header(space, "RelatesTo").Token(); related != Addressing10+"/unspecified" {
		a.RelatesTo = related
	}
	a.ReplyTo, err = ReadReference(env.Header(space, "ReplyTo"))
	return a, err
}

// ReadReference reads an endpoint reference in either version. For a nil element it returns the anonymous one, which
// is the default for ReplyTo (WS-Addressing 1.0 Core, section 3.2).
func ReadReference(e *Element) (r Reference, err error) {
	for c := range e.Children() {
		switch local := string(c.local); {
		case !c.isAddressing():
		case local == "Address":
			r.Address = c.Token()
		case local == "ReferenceParameters" || local == "ReferenceProperties":
			for p := range c.Children() {
				r.Parameters += string(asParameter(p, c.In(Addressing10)))
				if len(r.Parameters) > maxReferenceSize {
					break
				}
			}
		}
		if len(r.Address)+len(r.Parameters) > maxReferenceSize {
			return Reference{}, Clientf("%s is over the limit of %d KiB", e.local, maxReferenceSize>>10)
		}
	}
	if r.Address == Anonymous(Addressing10) || r.Address == Anonymous(Addressing2004) {
		r.Address = ""
	}
	return r, nil
}

// asParameter returns a reference parameter as a header block. WS-Addressing 1.0 wants such a block marked with
// IsReferenceParameter (SOAP Binding, "Binding Message Addressing Properties"), and the older version does not.
func asParameter(e *Element, marked bool) []byte {
	const mark = "IsReferenceParameter"
	if !marked || e.AttrIn(Addressing10, mark) != "" {
		return e.XML()
	}
	return e.withAttr(e.XML(), Addressing10, mark, "true")
}

// Answer returns the headers of a reply to the message that had a (WS-Addressing 1.0 Core, section 3.4). It returns
// nil if a is nil.
func (a *Addressing) Answer(action string) *Addressing {
	if a == nil {
		return nil
	}
	return &Addressing{Namespace: a.Namespace, Action: action, RelatesTo: a.MessageID, To: a.ReplyTo}
}

// InExchange is like Answer, for a reply that goes back in the HTTP response even if ReplyTo names another address.
func (a *Addressing) InExchange(action string) *Addressing {
	answer := a.Answer(action)
	if answer != nil && !answer.To.IsAnonymous() {
		answer.To = Reference{}
	}
	return answer
}

// Fault returns the headers of a SOAP fault that goes back in the HTTP response (WS-Addressing 1.0 SOAP Binding,
// section 6).
func (a *Addressing) Fault() *Addressing {
	if a != nil && a.Namespace == Addressing2004 {
		return a.InExchange(Addressing2004 + "/fault")
	}
	return a.InExchange(Addressing10 + "/soap/fault")
}

// Append appends the header blocks, or nothing if a is nil. A request, which has a MessageID and no RelatesTo, also
// gets a ReplyTo.
func (a *Addressing) Append(b []byte) []byte {
	if a == nil {
		return b
	}
	open := func(local string) { b = append(AppendAttr(append(b, "<wsa:"+local...), "xmlns:wsa", a.Namespace), '>') }
	for _, block := range [...][2]string{
		{"Action", a.Action}, {"MessageID", a.MessageID}, {"RelatesTo", a.RelatesTo}, {"To", cmp.Or(a.To.Address, Anonymous(a.Namespace))},
	} {
		if block[1] != "" {
			open(block[0])
			b = append(Escape(b, block[1]), "</wsa:"+block[0]+">"...)
		}
	}
	if a.MessageID != "" && a.RelatesTo == "" {
		open("ReplyTo")
		b = append(AppendElement(b, "wsa:Address", cmp.Or(a.ReplyTo.Address, Anonymous(a.Namespace))), "</wsa:ReplyTo>"...)
	}
	return append(b, a.To.Parameters...)
}

// UUID returns a urn:uuid that is always the same for the same name (RFC 9562, section 5.8).
func UUID(name string) string {
	h := sha256.Sum256([]byte(name))
	h[6], h[8] = h[6]&0x0f|0x80, h[8]&0x3f|0x80
	return fmt.Sprintf("urn:uuid:%x-%x-%x-%x-%x", h[:4], h[4:6], h[6:8], h[8:10], h[10:16])
}

// withAttr adds an attribute to the XML of e, under a prefix that is not in use.
func (e *Element) withAttr(xml []byte, space, local, value string) []byte {
	prefix := e.unusedPrefix()
	return e.withAttrs(xml, prefix, space, AppendAttr(nil, prefix+":"+local, value))
}

// withAttrs adds attributes to the XML of e, and declares their prefix.
func (e *Element) withAttrs(xml []byte, prefix, space string, attrs []byte) []byte {
	return slices.Concat(xml[:e.nameEnd()], AppendAttr(nil, "xmlns:"+prefix, space), attrs, xml[e.nameEnd():])
}

func (e *Element) unusedPrefix() string {
	prefix := "env"
	for e.Resolve(prefix+":x").Space != "" {
		prefix += "_"
	}
	return prefix
}
