package service

import (
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/zap"

	"wsrgate/conformance/rig"
	"wsrgate/gateway/config"
	"wsrgate/store/message"
)

func TestRSAKeyExchangeNeedsLegacyTLS(t *testing.T) {
	server := httptest.NewUnstartedServer(&script{status: http.StatusAccepted})
	server.TLS = &tls.Config{MaxVersion: tls.VersionTLS12, CipherSuites: []uint16{tls.TLS_RSA_WITH_AES_256_GCM_SHA384}}
	server.StartTLS()
	defer server.Close()
	ca := filepath.Join(t.TempDir(), "ca.pem")
	rig.Check(t, os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	for settings, want := range map[string]string{
		"ca: " + ca + ", legacy: true": "empty <nil>",
		"ca: " + ca:                    "unavailable remote error: tls: handshake failure (if the server has only RSA key exchange, it needs tls: {legacy: true})",
		"legacy: true":                 "unavailable tls: failed to verify certificate",
	} {
		c := rig.Must(config.Parse("test.yaml", fmt.Appendf(nil, "services: {s: {soap: {url: %q, tls: {%s}}}}", server.URL, settings)))(t)
		adapter := rig.Must(New(c.Services["s"], zap.NewNop()))(t)
		response, err := adapter.Call(t.Context(), &Request{Message: &message.Message{Body: textBody("<a/>")}})
		adapter.Close()
		if got := fmt.Sprint(class(response, err), " ", err); !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %s, want %s", settings, got, want)
		}
	}
}
