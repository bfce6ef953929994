//go:build interop

package interop

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"wsrgate/conformance/rig"
	"wsrgate/wsdl"
)

// python is Debian's, which sees python3-zeep.
const python = "/usr/bin/python3"

// generateJava compiles what CXF makes of a WSDL into dir, with any other sources.
func generateJava(t *testing.T, dir, location string, sources ...string) {
	t.Helper()
	run(t, dir, "java", javaArgs(t, "org.apache.cxf.tools.wsdlto.WSDLToJava", "-validate", "-encoding", "UTF-8", "-compile", location)...)
	if len(sources) > 0 {
		run(t, dir, "javac", append([]string{"-encoding", "UTF-8", "-d", ".", "-cp", ".:" + rig.Must(buildJava())(t)}, sources...)...)
	}
}

func TestClientsFromTheReceiverWSDL(t *testing.T) {
	g := rig.Serve(t, rig.Options{})
	path := rig.ReceiverPath("inbox") + "?wsdl"
	valid(t, rig.Must(g.Do(http.MethodGet, path, "", nil))(t).Body)

	// Each builds a client in dir, and returns the command that runs it.
	for name, build := range map[string]func(t *testing.T, dir string) []string{
		"zeep": func(t *testing.T, _ string) []string { return []string{python, abs(t, "testdata/clients/submit.py")} },
		"CXF": func(t *testing.T, dir string) []string {
			generateJava(t, dir, g.URL+path, abs(t, "testdata/clients/Submit.java"))
			return append([]string{"java"}, javaArgs(t, "Submit")...)
		},
		"gSOAP": func(t *testing.T, dir string) []string {
			run(t, dir, "wsdl2h", "-o", "receiver.h", g.URL+path)
			compileGSOAP(t, dir, "receiver.h", "-o", "submit", abs(t, "testdata/clients/submit.cpp"))
			return []string{"./submit"}
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			command := build(t, dir)
			for _, port := range []string{"HRMReceiverSoap11", "HRMReceiverSoap12"} {
				group := "mid:" + port + "@" + name
				if got := run(t, dir, command[0], append(command[1:], g.URL+path, port, group)...); got != strings.Repeat(group+" ack\n", 2) {
					t.Errorf("%s: got %q, want an Ack from submit and one from poll", port, got)
				}
				messages := rig.Must(g.Receive("inbox", rig.Take{Max: 2, Selector: "n = 5 AND JMSCorrelationID = '" + group + "'"}))(t)
				if len(messages) != 1 {
					t.Fatalf("%s: received %+v", port, messages)
				}
				if got := parse(t, messages[0].Text); got.Tag != "order" || got.Text() != "茶" {
					t.Errorf("%s: the payload was stored as %s", port, got.text)
				}
			}
		})
	}
}

func TestGeneratorsAcceptTheQueuesWSDL(t *testing.T) {
	dir, text := t.TempDir(), rig.Must(wsdl.Queues("http://gw.example/services/Queues"))(t)
	valid(t, text)
	rig.Check(t, os.WriteFile(filepath.Join(dir, "queues.wsdl"), text, 0o600))

	generateJava(t, dir, "queues.wsdl")
	run(t, dir, "wsdl2h", "-o", "queues.h", "queues.wsdl")
	compileGSOAP(t, dir, "queues.h", "-fsyntax-only")
	for name, generated := range map[string]string{
		"CXF":   run(t, dir, "javap", "wsrgate/queues/_1/Queues.class"),
		"gSOAP": string(rig.Must(os.ReadFile(filepath.Join(dir, "soapStub.h")))(t)),
		"zeep":  run(t, dir, python, "-m", "zeep", "queues.wsdl"),
	} {
		for _, operation := range []string{"send", "receive", "acknowledge", "release", "browse"} {
			if !strings.Contains(generated, operation+"(") {
				t.Errorf("%s made no %s", name, operation)
			}
		}
	}
}
