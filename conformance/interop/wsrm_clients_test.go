//go:build interop

package interop

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"wsrgate/conformance/rig"
)

const reliableWSDL = "?wsdl&ws-rm"

// interrupt kills and restarts the gateway under a client that Session.java drives, and lets the client finish.
// The client's sequence must be of the protocol given.
func interrupt(t *testing.T, client *program, g *rig.Gateway, protocol string) {
	t.Helper()
	client.await(t, "half")
	rig.Check(t, g.Restart())
	wantSequence(t, g, protocol)
	rig.Must(io.WriteString(client.stdin, "\n"))(t)
	client.await(t, "sent")
}

// wantSequence requires that the gateway knows an inbound sequence of a protocol.
func wantSequence(t *testing.T, g *rig.Gateway, protocol string) {
	t.Helper()
	var inbound struct{ Groups []struct{ Protocol string } }
	rig.Check(t, g.Call(http.MethodGet, "/api/v1/groups", nil, &inbound))
	if len(inbound.Groups) == 0 || inbound.Groups[0].Protocol != protocol {
		t.Errorf("the gateway has %+v, want a sequence of %s", inbound.Groups, protocol)
	}
}

func numbered(format string, count int) (texts []string) {
	for n := 1; n <= count; n++ {
		texts = append(texts, fmt.Sprintf(format, n))
	}
	return texts
}

func wantInOrder(t *testing.T, got, want []string) {
	t.Helper()
	if !slices.Equal(got, want) {
		i := 0
		for i < min(len(got), len(want)) && got[i] == want[i] {
			i++
		}
		t.Errorf("got %d of %d; after %d good ones came %q", len(got), len(want), i, got[i:min(i+10, len(got))])
	}
}

// wantOrders waits for all that Producer.java sent, ends it, and requires each message in inbox once and in order.
func wantOrders(t *testing.T, client *program, g *rig.Gateway, count int) {
	t.Helper()
	rig.Check(t, g.AwaitDepth("inbox", count))
	client.stop(t)
	var got []string
	for _, m := range rig.Must(g.Browse("inbox", ""))(t) {
		got = append(got, parse(t, m.Text).Text())
	}
	wantInOrder(t, got, numbered("茶 %d", count))
	rig.Check(t, g.AwaitDepth("dead", 0))
}

// olderPolicy saves a served WSDL with the policy of February 2005 in place of the OASIS one, and returns its URL.
func olderPolicy(t *testing.T, g *rig.Gateway, path string) string {
	assertion, served := regexp.MustCompile(`(?s)<wsrmp:RMAssertion.*</wsrmp:RMAssertion>`), rig.Must(g.Do(http.MethodGet, path+reliableWSDL, "", nil))(t).Body
	if !assertion.Match(served) {
		t.Fatalf("no RMAssertion in %s", served)
	}
	file := filepath.Join(t.TempDir(), "older.wsdl")
	rig.Check(t, os.WriteFile(file, assertion.ReplaceAll(served, []byte(`<RMAssertion xmlns="http://schemas.xmlsoap.org/ws/2005/02/rm/policy"/>`)), 0o600))
	return "file:" + file
}

func TestReliableOneWayClients(t *testing.T) {
	dir, path := t.TempDir(), rig.ReceiverPath("inbox")
	generateJava(t, dir, rig.Serve(t, rig.Options{}).URL+path+reliableWSDL, abs(t, "testdata/clients/Producer.java"), abs(t, "testdata/clients/Session.java"))

	for name, s := range map[string]stack{"CXF": cxf, "Metro": metro} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := rig.Serve(t, rig.Options{})
			client := s.start(t, dir, "Producer", g.URL+path+reliableWSDL, lossy(t, g.Addr)+path, "1000", "HRMReceiverSoap11")
			interrupt(t, client, g, "ws-rm")
			wantOrders(t, client, g, 1000)
		})
		t.Run(name+"-2005-SOAP-1.2", func(t *testing.T) {
			t.Parallel()
			g := rig.Serve(t, rig.Options{})
			client := s.start(t, dir, "Producer", olderPolicy(t, g, path), lossy(t, g.Addr)+path, "100", "HRMReceiverSoap12")
			interrupt(t, client, g, "ws-rm-2005")
			wantOrders(t, client, g, 100)
		})
	}

	t.Run("CXF-to-WS-Reliability", func(t *testing.T) {
		t.Parallel()
		receiver := rig.Serve(t, rig.Options{})
		g := rig.Serve(t, rig.Options{Config: fmt.Sprintf(
			"queues: {inbox: {transfer: {url: %q, qos: in_order}, retry: {first: 20ms, max: 100ms}}}", lossy(t, receiver.Addr)+path)})
		client := cxf.start(t, dir, "Producer", g.URL+path+reliableWSDL, lossy(t, g.Addr)+path, "200", "HRMReceiverSoap11")
		interrupt(t, client, g, "ws-rm")
		wantOrders(t, client, receiver, 200)
		rig.Check(t, g.AwaitDepth("inbox", 0))
		rig.Check(t, g.AwaitDepth("dead", 0))
	})
}

// The service behind the gateway knows nothing of WS-ReliableMessaging.
func TestReliableCalls(t *testing.T) {
	const path, count = "/services/orders", 30
	dir, url := t.TempDir(), startShop(t)
	// With no -validate, which CXF's own WSDL for MTOM fails.
	run(t, dir, "java", cxf.args(t, "org.apache.cxf.tools.wsdlto.WSDLToJava", serveShop(t, url, true).URL+path+reliableWSDL)...)
	run(t, dir, "javac", "-d", ".", "-Xprefer:source", "-sourcepath", ".", "-cp", rig.Must(cxf())(t),
		abs(t, "testdata/clients/Buyer.java"), abs(t, "testdata/clients/Session.java"))

	// CXF throws at its caller when one of two copies that are under way together fails. So it keeps its own resend
	// interval of three seconds, loses only first copies, and the gateway is killed between two calls.
	t.Run("CXF", func(t *testing.T) {
		t.Parallel()
		slow := scripted(t, strings.TrimPrefix(url, "http://"), firstCopies(map[string]fate{"CXF15": delayed}))
		g := shop{rig.Serve(t, rig.Options{Config: fmt.Sprintf("services: {orders: {soap: {wsdl: %q, url: %q}}}", url+"/orders?wsdl", slow+"/orders")}), rig.Client{URL: url}}
		network := scripted(t, g.Addr, firstCopies(map[string]fate{"CXF4": requestLost, "CXF8": responseLost, "CXF20": responseLost}))
		client := cxf.start(t, dir, "Buyer", g.URL+path+reliableWSDL, network+path, strconv.Itoa(count), "CXF")
		client.await(t, "2 x CXF27") // where Session.java waits
		if again := wantPurchases(t, client, g, "CXF", count); len(again) > 0 {
			t.Errorf("some orders were placed %v times", again)
		}
	})
	t.Run("Metro", func(t *testing.T) {
		t.Parallel()
		g := serveShop(t, url, true)
		client := metro.start(t, dir, "Buyer", g.URL+path+reliableWSDL, lossy(t, g.Addr)+path, strconv.Itoa(count), "Metro")
		// A call that is under way at the kill is made again.
		if again := wantPurchases(t, client, g, "Metro", count); len(again) > 0 && !slices.Equal(again, []string{"2"}) {
			t.Errorf("some orders were placed %v times", again)
		}
	})
}

// firstCopies gives the first request for each of some items a fate, and carries all else.
func firstCopies(fates map[string]fate) func(request []byte) fate {
	var seen sync.Map
	return func(request []byte) fate {
		for item, f := range fates {
			if bytes.Contains(request, []byte(">"+item+"<")) {
				if _, again := seen.LoadOrStore(item, true); !again {
					return f
				}
			}
		}
		return carried
	}
}

// wantPurchases interrupts Buyer.java, and requires the right outcome of each order. It returns the service's count of
// calls for each order that it did not see exactly once.
func wantPurchases(t *testing.T, client *program, g shop, name string, count int) (again []string) {
	t.Helper()
	interrupt(t, client, g.Gateway, "ws-rm")
	client.stop(t)
	want := numbered("2 x "+name+"%d", count)
	for n := 10; n <= count; n += 10 {
		want[n-1] = fmt.Sprint("sold out: ", name, n)
	}
	wantInOrder(t, client.printed(), want)
	for _, item := range numbered(name+"%d", count) {
		if calls := g.calls(t, item); calls != "1" {
			again = append(again, calls)
		}
	}
	return again
}
