package main

import (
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
