//go:build interop

package interop

import (
	"bufio"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"wsrgate/conformance/rig"
)

// Go's TLS server cannot renegotiate, so Java's plays IIS.
func TestACertificateAskedForByRenegotiationNeedsLegacyTLS(t *testing.T) {
	dir := t.TempDir()
	donor := httptest.NewTLSServer(nil) // for its certificate, which both sides use
	donor.Close()
	key := rig.Must(x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey))(t)
	for name, content := range map[string][]byte{
		"key.der":  key,
		"key.pem":  pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}),
		"cert.pem": pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw}),
	} {
		rig.Check(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	server := exec.CommandContext(t.Context(), "java", "-XX:TieredStopAtLevel=1", "testdata/tls/Renegotiate.java", dir)
	server.Stderr = os.Stderr
	printed := bufio.NewReader(rig.Must(server.StdoutPipe())(t))
	rig.Check(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() }) // it is killed when the test ends
	port := strings.TrimSpace(rig.Must(printed.ReadString('\n'))(t))

	const settings = "{soap: {url: 'https://127.0.0.1:%[1]s/', tls: {ca: %[2]s/cert.pem, cert: %[2]s/cert.pem, key: %[2]s/key.pem, legacy: %[3]v}}}"
	g := rig.Serve(t, rig.Options{Config: "services: {old: " + fmt.Sprintf(settings, port, dir, true) + ", modern: " + fmt.Sprintf(settings, port, dir, false) + "}"})
	for service, want := range map[string]int{"old": http.StatusAccepted, "modern": http.StatusInternalServerError} {
		answer := rig.Must(g.Do(http.MethodPost, "/services/"+service, "text/xml", []byte(rig.Envelope("", "<order/>"))))(t)
		if answer.Status != want {
			t.Errorf("%s: got %d %s", service, answer.Status, answer.Body)
		}
	}
	if states := rig.Must(g.Do(http.MethodGet, "/api/v1/services", "", nil))(t).Body; !strings.Contains(string(states), "needs tls: {legacy: true}") {
		t.Errorf("the error does not name the setting: %s", states)
	}
}
