package wsdl

import (
	_ "embed"
	"slices"
	"strings"

	"github.com/beevik/etree"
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
		if part = strings.TrimSuffix(part, "="); part == reliableFlag {
			reliable = true
		} else {
			others = append(others, part)
		}
	}
	return strings.Join(others, "&"), reliable
}

// requireReliability has each SOAP binding of a document require WS-RM 1.1 and WS-Addressing 1.0.
func requireReliability(root *etree.Element) error {
	bindings := slices.DeleteFunc(children(root, nsWSDL, "binding"), func(b *etree.Element) bool {
		return child(b, nsSOAP11, "binding") == nil && child(b, nsSOAP12, "binding") == nil
	})
	if len(bindings) == 0 {
		return nil
	}
	for _, binding := range bindings {
		reference := etree.NewElement("wsp:PolicyReference")
		reference.CreateAttr("xmlns:wsp", nsPolicy)
		reference.CreateAttr("URI", "#"+policyID)
		extend(binding, reference)
	}
	policy := etree.NewDocument()
	if err := policy.ReadFromString(policyXML); err != nil {
		return err
	}
	policy.Root().CreateAttr("wsu:Id", policyID)
	extend(root, policy.Root())
	return nil
}

// extend puts an extension where WSDL's schema wants it: first, but after any documentation.
func extend(parent, extension *etree.Element) {
	at := 0
	if documentation := child(parent, nsWSDL, "documentation"); documentation != nil {
		at = documentation.Index() + 1
	}
	parent.InsertChildAt(at, extension)
}
