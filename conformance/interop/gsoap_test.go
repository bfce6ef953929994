//go:build interop

package interop

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"wsrgate/conformance/rig"
)

func TestGSOAPSenderParsesItsAcks(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"reference-1.1.xsd", "ws-reliability-1.1.xsd"} {
		// With its import made relative, wsdl2h needs no network.
		schema := strings.Replace(string(rig.Must(os.ReadFile(abs(t, shared, "schemas", name)))(t)),
			`schemaLocation="http://docs.oasis-open.org/wsrm/2004/06/`, `schemaLocation="`, 1)
		rig.Check(t, os.WriteFile(filepath.Join(dir, name), []byte(schema), 0o600))
	}
	run(t, dir, "wsdl2h", "-o", "reliability.h", "ws-reliability-1.1.xsd")
	compileGSOAP(t, dir, abs(t, "testdata/gsoap/sender.h"), "-o", "sender", abs(t, "testdata/gsoap/sender.cpp"))

	g := rig.Serve(t, rig.Options{})
	const want = `mid:single@gsoap ack
mid:single@gsoap ack
mid:ordered@gsoap 0-0 ack
mid:ordered@gsoap 0-1 ack
no reply
no reply
mid:polled@gsoap 0-1 ack
mid:expired@gsoap wsrm4:InvalidExpiryTime
`
	if got := run(t, dir, "./sender", g.URL+rig.ReceiverPath("inbox")); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
	var items []string
	for _, m := range rig.Must(g.Browse("inbox", ""))(t) {
		items = append(items, parse(t, m.Text).textOf("item"))
	}
	if want := []string{"茶", "first", "second", "third", "fourth"}; !slices.Equal(items, want) {
		t.Errorf("inbox holds %q, want %q", items, want)
	}
}
