//go:build interop

package interop

import (
	"net/http"
	"strings"
	"testing"

	"wsrgate/conformance/rig"
)

// python is Debian's, which sees python3-zeep.
const python = "/usr/bin/python3"

// generateJava compiles what CXF makes of a WSDL into dir, with any other sources.
func generateJava(t *testing.T, dir, location string, sources ...string) {
	t.Helper()
	run(t, dir, "java", cxf.args(t, "org.apache.cxf.tools.wsdlto.WSDLToJava", "-validate", "-encoding", "UTF-8", "-compile", location)...)
	if len(sources) > 0 {
		run(t, dir, "javac", append([]string{"-encoding", "UTF-8", "-d", ".", "-cp", ".:" + rig.Must(cxf())(t)}, sources...)...)
	}
}

// A clientSet is the programs that zeep, CXF and gSOAP each make of one WSDL.
type clientSet struct{ path, python, java, cpp string }

// each builds the clients from the served WSDL alone, and gives each port of each to try.
func (c clientSet) each(t *testing.T, g *rig.Gateway, ports []string, try func(t *testing.T, group, output string)) {
	location := g.URL + c.path
	valid(t, rig.Must(g.Do(http.MethodGet, c.path, "", nil))(t).Body)
	// Each builds a client in dir, and returns the command that runs it.
	for name, build := range map[string]func(t *testing.T, dir string) []string{
		"zeep": func(t *testing.T, _ string) []string { return []string{python, abs(t, "testdata/clients/"+c.python)} },
		"CXF": func(t *testing.T, dir string) []string {
			generateJava(t, dir, location, abs(t, "testdata/clients/"+c.java+".java"))
			return append([]string{"java"}, cxf.args(t, c.java)...)
		},
		"gSOAP": func(t *testing.T, dir string) []string {
			run(t, dir, "wsdl2h", "-o", "client.h", location)
			compileGSOAP(t, dir, "client.h", "-o", "client", abs(t, "testdata/clients/"+c.cpp))
			return []string{"./client"}
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			command := build(t, dir)
			for _, port := range ports {
				group := "mid:" + port + "@" + name
				try(t, group, run(t, dir, command[0], append(command[1:], location, port, group)...))
			}
		})
	}
}

func TestClientsFromTheReceiverWSDL(t *testing.T) {
	g := rig.Serve(t, rig.Options{})
	clients := clientSet{rig.ReceiverPath("inbox") + "?wsdl", "submit.py", "Submit", "submit.cpp"}
	clients.each(t, g, []string{"HRMReceiverSoap11", "HRMReceiverSoap12"}, func(t *testing.T, group, output string) {
		if output != strings.Repeat(group+" ack\n", 2) {
			t.Errorf("got %q, want an Ack of %s from submit and one from poll", output, group)
		}
		messages := rig.Must(g.Receive("inbox", rig.Take{Max: 2, Selector: "n = 5 AND JMSCorrelationID = '" + group + "'"}))(t)
		if len(messages) != 1 {
			t.Fatalf("%s: received %+v", group, messages)
		}
		if got := parse(t, messages[0].Text); got.Tag != "order" || got.Text() != "茶" {
			t.Errorf("%s: the payload was stored as %s", group, got.text)
		}
	})
}

func TestClientsFromTheQueuesWSDL(t *testing.T) {
	g := rig.Serve(t, rig.Options{})
	rig.Must(g.Send("inbox", rig.Message{Text: "no selector matches this"}))(t)
	clients := clientSet{"/services/Queues?wsdl", "queues.py", "RoundTrip", "queues.cpp"}
	clients.each(t, g, []string{"QueuesSoap11", "QueuesSoap12"}, func(t *testing.T, group, output string) {
		if depth := rig.Must(g.Depth("inbox"))(t); output != group+" ack\n<茶>\n" || depth != 1 {
			t.Errorf("got %q and left %d messages, want an Ack of %s and the message back", output, depth, group)
		}
	})
}
