//go:build interop

package interop

import (
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"wsrgate/conformance/rig"
)

// wcf is testdata/wcf/Client.cs. One process serves every case, because it is slow to start.
type wcf struct {
	*program
	tags atomic.Int32
}

// startWCF runs the client, which trusts the certificate of one server.
func startWCF(t *testing.T, trusted *httptest.Server) *wcf {
	ca := filepath.Join(t.TempDir(), "ca.pem")
	rig.Check(t, os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: trusted.Certificate().Raw}), 0o600))
	cmd := exec.Command(fromConda(t, "bin/pwsh"), "-NoProfile", "-NonInteractive", "-File", abs(t, "testdata/wcf/client.ps1"))
	cmd.Env = append(os.Environ(), "POWERSHELL_TELEMETRY_OPTOUT=1", "POWERSHELL_UPDATECHECK=Off", "LD_LIBRARY_PATH="+fromConda(t, "lib"), "SSL_CERT_FILE="+ca)
	w := &wcf{program: start(t, "", "WCF", cmd)}
	w.await(t, "ready")
	return w
}

// do runs a command on the channel that has the test's name, and returns its outcome.
func (w *wcf) do(t *testing.T, command ...string) (outcome string) {
	t.Helper()
	tag := fmt.Sprint("#", w.tags.Add(1))
	rig.Must(fmt.Fprintf(w.stdin, "%s\t%s\t%s\n", tag, t.Name(), strings.Join(command, "\t")))(t)
	rig.Check(t, rig.Await(fmt.Sprint("the outcome of ", command), func() (found bool, _ error) {
		for _, line := range w.output() {
			if outcome, found = strings.CutPrefix(line, tag+" "); found {
				break
			}
		}
		return found, nil
	}))
	return outcome
}

func (w *wcf) want(t *testing.T, want string, command ...string) {
	t.Helper()
	if got := w.do(t, command...); got != want {
		t.Fatalf("%q: got %s, want %s", command, got, want)
	}
}

func TestWCF(t *testing.T) {
	const password = "correct horse"
	service := startShop(t)
	secured := rig.Serve(t, rig.Options{Env: []string{"PASSWORD=" + password}, Config: fmt.Sprintf(`
services: {orders: {soap: {wsdl: %q}}}
users: {shop: {password: {env: PASSWORD}, services: {orders: [send]}}}`, service+"/orders?wsdl")})
	// WCF sends a password only over TLS.
	front := httptest.NewTLSServer(httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: secured.Addr}))
	t.Cleanup(front.Close)
	w := startWCF(t, front)
	run := func(name string, test func(t *testing.T)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t)
		})
	}

	// Without a reliable session nothing is resent, so only a session meets losses and a restart.
	for binding, protocol := range map[string]string{"BasicHttp": "", "WSHttp": "", "reliable-2005": "ws-rm-2005", "reliable-1.1": "ws-rm"} {
		run(binding+"/one-way", func(t *testing.T) { w.submits(t, binding, protocol) })
		run(binding+"/request-reply", func(t *testing.T) { w.calls(t, serveShop(t, service, true), binding, protocol) })
	}
	for _, binding := range []string{"BasicHttp", "WSHttp"} {
		run(binding+"/queue-fault", func(t *testing.T) {
			w.want(t, "ok", "open", "queues", binding, rig.Serve(t, rig.Options{}).URL+"/services/Queues", "")
			w.want(t, "ok", "browse", "inbox")
			w.want(t, "queue fault 404", "browse", "missing")
		})
		run(binding+"/MTOM", func(t *testing.T) {
			w.want(t, "ok", "open", "echo", binding+"-MTOM", serveShop(t, service, true).URL+"/services/orders", "")
			w.want(t, "ok", "echo", "40000")
		})
		run(binding+"/password", func(t *testing.T) {
			w.want(t, "ok", "open", "orders", binding+"-password", front.URL+"/services/orders", password)
			w.want(t, "2 x 茶", "place", "茶", "2")
			w.want(t, "sold out: 茶", "place", "茶", "200")
			w.want(t, "ok", "open", "orders", binding+"-password", front.URL+"/services/orders", "wrong")
			w.want(t, "access denied", "place", "茶", "2")
		})
	}
	run("secure-conversation", func(t *testing.T) {
		got := w.do(t, "open", "orders", "WSHttp-conversation", front.URL+"/services/orders", password)
		if !strings.HasPrefix(got, "fault: ") || !strings.Contains(got, "establishSecurityContext") {
			t.Errorf("got %s, want a fault that names the setting", got)
		}
	})
}

// exchange opens a channel, sends six items and closes it. If there is a protocol, the first request for one item is
// lost, and the first response for another, and the gateway is killed in the middle.
func (w *wcf) exchange(t *testing.T, g *rig.Gateway, contract, binding, path, protocol string, send func(item string)) (items []string) {
	items = numbered(binding+" 茶 %d", 6)
	address := g.URL
	if protocol != "" {
		address = scripted(t, g.Addr, firstCopies(map[string]fate{items[1]: requestLost, items[4]: responseLost}))
	}
	w.want(t, "ok", "open", contract, binding, address+path, "")
	for i, item := range items {
		if i == 3 && protocol != "" {
			rig.Check(t, g.Restart())
			wantSequence(t, g, protocol)
		}
		send(item)
	}
	w.want(t, "ok", "close")
	return items
}

func (w *wcf) submits(t *testing.T, binding, protocol string) {
	g := rig.Serve(t, rig.Options{})
	items := w.exchange(t, g, "receiver", binding, rig.ReceiverPath("inbox"), protocol, func(item string) { w.want(t, "ok", "submit", item) })
	var got []string
	for _, m := range rig.Must(g.Browse("inbox", ""))(t) {
		got = append(got, parse(t, m.Text).Text())
	}
	wantInOrder(t, got, items)
}

func (w *wcf) calls(t *testing.T, g shop, binding, protocol string) {
	items := w.exchange(t, g.Gateway, "orders", binding, "/services/orders", protocol, func(item string) {
		w.want(t, "2 x "+item, "place", item, "2")
		w.want(t, "sold out: "+item, "place", item, "200")
	})
	for _, item := range items {
		if calls := g.calls(t, item); calls != "2" {
			t.Errorf("the service was called %s times for %s, want 2", calls, item)
		}
	}
}
