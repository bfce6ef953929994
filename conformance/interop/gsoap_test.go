//go:build interop

package interop

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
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

// A one-way gSOAP service acknowledges only when its sequence is closed.
func TestGSOAPAsDestination(t *testing.T) {
	t.Parallel()
	const gsoap, count = "/usr/share/gsoap", 10
	dir, addr := t.TempDir(), rig.Must(rig.FreeAddr())(t)
	run(t, dir, "soapcpp2", "-L", "-x", "-w", "-a", "-I"+gsoap+"/import:"+gsoap, abs(t, "testdata/gsoap/destination.h"))
	args := []string{
		"-o", "destination", "-I.", "-I" + gsoap + "/plugin", abs(t, "testdata/gsoap/destination.cpp"), "soapC.cpp", "soapClient.cpp", "soapServer.cpp",
		gsoap + "/plugin/wsaapi.c", gsoap + "/plugin/wsrmapi.c", gsoap + "/custom/duration.c",
	}
	run(t, dir, "g++", append(args, strings.Fields(run(t, dir, "pkg-config", "--cflags", "--libs", "gsoap++"))...)...)
	journal := start(t, dir, "gSOAP", exec.Command("./destination", portOf(t, addr)))
	journal.await(t, "ready")

	var copies atomic.Int32
	g := serveForwarder(t, "ws-rm", scripted(t, addr, func(request []byte) fate {
		if bytes.Contains(request, []byte(">entry ")) {
			copies.Add(1)
		}
		return carried
	}))
	// The first message shows how the peer behaves. That is remembered over a restart, so no later one is resent.
	sendEntry(t, g, 1)
	rig.Check(t, g.AwaitDepth("inbox", 0))
	rig.Check(t, g.Restart())
	copies.Store(0)
	for n := 2; n <= count; n++ {
		sendEntry(t, g, n)
	}
	rig.Check(t, g.AwaitDepth("inbox", 0))
	journal.awaitEntry(t, count)
	wantInOrder(t, journal.printed(), numbered("entry %d.", count))
	if got := copies.Load(); got != count-1 {
		t.Errorf("%d messages were sent %d times", count-1, got)
	}
}
