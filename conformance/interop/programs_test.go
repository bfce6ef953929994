//go:build interop

package interop

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"wsrgate/conformance/rig"
)

const shared = "../../../shared"

func TestMain(m *testing.M) { rig.Main(m) }

func abs(t *testing.T, path ...string) string {
	return rig.Must(filepath.Abs(filepath.Join(path...)))(t)
}

// fromConda returns a path in the conda environment that .ci/run makes, which has PowerShell and Java 8.
func fromConda(t *testing.T, path string) string {
	return filepath.Join(rig.Must(os.UserCacheDir())(t), "wsrgate/conda", path)
}

// run returns what a program prints, and ends the test if it fails.
func run(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", program, err, out, &stderr)
	}
	return string(out)
}

// compileGSOAP turns a gSOAP interface file into client code in dir, and
// compiles it with the other arguments.
func compileGSOAP(t *testing.T, dir, header string, args ...string) {
	t.Helper()
	run(t, dir, "soapcpp2", "-C", "-L", "-x", "-I.:/usr/share/gsoap/import", header)
	args = append(args, "-I.", "soapC.cpp", "soapClient.cpp")
	run(t, dir, "g++", append(args, strings.Fields(run(t, dir, "pkg-config", "--cflags", "--libs", "gsoap++"))...)...)
}
