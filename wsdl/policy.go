package wsdl

import (
	_ "embed"
	"slices"
	"strings"

	"github.com/beevik/etree"

	"wsrgate/soap"
)

const (
	// reliableFlag, in a query, asks for a WSDL with the WS-RM policy.
	reliableFlag = "ws-rm"
	policyID     = "wsrgateReliableMessaging"
	nsPolicy     = "http://www.w3.org/ns/ws-policy"
)

//go:embed templates/policy.xml
var policyXML string

// splitQuery returns the part of a raw query that names a document, and whether the WS-RM policy is wanted.
func splitQuery(query string) (document string, reliable bool) {
	var others []string
	for part := range strings.SplitSeq(strings.ToLower(query), "&") {
		part = strings.TrimSuffix(part, "=")
		switch part {
		case reliableFlag:
			reliable = true
		case "singlewsdl": // the name that WCF's services give their WSDL, and that its users type
			others = append(others, "wsdl")
		default:
			others = append(others, part)
		}
	}
	return strings.Join(others, "&"), reliable
}

// requireReliability has each SOAP binding of a document require WS-RM 1.1 and WS-Addressing 1.0.
func (ed *editor) requireReliability() error {
	bindings := slices.DeleteFunc(ed.original.ChildrenNamed(nsWSDL, "binding"), func(b *soap.Element) bool {
		return b.Child(nsSOAP11, "binding") == nil && b.Child(nsSOAP12, "binding") == nil
	})
	if len(bindings) == 0 {
		return nil
	}
	for _, binding := range bindings {
		reference := etree.NewElement("wsp:PolicyReference")
		reference.CreateAttr("xmlns:wsp", nsPolicy)
		reference.CreateAttr("URI", "#"+policyID)
		ed.extend(binding, reference)
	}
	policy := etree.NewDocument()
	if err := policy.ReadFromString(policyXML); err != nil {
		return err
	}
	policy.Root().CreateAttr("wsu:Id", policyID)
	ed.extend(ed.original, policy.Root())
	return nil
}
