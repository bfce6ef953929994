package cli

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestGatewayPassesEveryConformanceCase(t *testing.T) {
	var out strings.Builder
	err := new(conformanceCmd).Run(t.Context(), &out)
	if err != nil || !strings.HasSuffix(out.String(), " 0 failed, 0 declined, 0 skipped\n") || strings.Contains(out.String(), "not checked") {
		t.Errorf("%v\n%s", err, &out)
	}
}

// Given a URL, the suite first asks which protocols are spoken there.
func TestGatewayAtAURLDeclinesNothing(t *testing.T) {
	config := fmt.Sprintf("listen: 127.0.0.1:0\ndata: %q\nqueues: {inbox: {}}", t.TempDir())
	base, stop, err := new(launcher).launch(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	cmd := conformanceCmd{URL: base + "/services/HRMReceiver/inbox", Filter: regexp.MustCompile("^ack/singleton$|/soap1.-wsa")}
	var out strings.Builder
	if err := errors.Join(cmd.Run(t.Context(), &out), stop()); err != nil || !strings.HasSuffix(out.String(), "9 cases: 9 passed, 0 failed, 0 declined, 0 skipped\n") {
		t.Errorf("%v\n%s", err, &out)
	}
}

func TestFailedConformanceIsAnErrorWithJUnit(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer server.Close()
	cmd := conformanceCmd{URL: server.URL, Filter: regexp.MustCompile("^ack/singleton$"), JUnit: filepath.Join(t.TempDir(), "junit.xml")}
	var out strings.Builder
	if err := cmd.Run(t.Context(), &out); err == nil || err.Error() != "1 of 1 cases failed" {
		t.Errorf("%v\n%s", err, &out)
	}
	if junit, err := os.ReadFile(cmd.JUnit); !strings.Contains(string(junit), "<failure ") {
		t.Errorf("%v\n%s", err, junit)
	}
}
