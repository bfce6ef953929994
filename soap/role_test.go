package soap_test

import (
	"fmt"
	"testing"

	"wsrgate/soap"
)

func TestRolesAreTranslatedBetweenVersions(t *testing.T) {
	const next11, roles12 = "http://schemas.xmlsoap.org/soap/actor/next", "http://www.w3.org/2003/05/soap-envelope/role/"
	attribute := map[soap.Version]string{soap.V11: "actor", soap.V12: "role"}
	for _, c := range []struct {
		from       soap.Version
		role, want string
		ours       bool
	}{
		{soap.V11, "", "", true},
		{soap.V11, next11, roles12 + "next", true},
		{soap.V11, "urn:a", "urn:a", false},
		{soap.V12, roles12 + "next", next11, true},
		{soap.V12, roles12 + "ultimateReceiver", "", true},
		{soap.V12, roles12 + "none", roles12 + "none", false},
	} {
		to := soap.V12 - c.from
		block := fmt.Appendf(nil, `<h xmlns:env=%q env:%s=%q env:mustUnderstand="1"/>`, c.from.Namespace(), attribute[c.from], c.role)
		moved, err := soap.ParseElement(soap.Retarget(block, to))
		if err != nil {
			t.Fatal(err)
		}
		if moved.AttrIn(to.Namespace(), attribute[to]) != c.want || !soap.MustUnderstand(moved, to) || soap.IsOurs(moved) != c.ours {
			t.Errorf("%s became %s", block, moved.XML())
		}
	}
}
