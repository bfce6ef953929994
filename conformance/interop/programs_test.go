//go:build interop

package interop

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"wsrgate/conformance/rig"
)

const shared = "../../../shared"

func TestMain(m *testing.M) { rig.Main(m) }

func abs(t *testing.T, path ...string) string {
	return rig.Must(filepath.Abs(filepath.Join(path...)))(t)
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

// buildJava compiles the services, and returns a class path with them and CXF.
var buildJava = sync.OnceValues(func() (string, error) {
	project, err := filepath.Abs("testdata/java")
	if err != nil {
		return "", err
	}
	if out, err := exec.Command("mvn", "--batch-mode", "--quiet", "--file", project, "compile").CombinedOutput(); err != nil {
		return "", fmt.Errorf("mvn: %w\n%s", err, out)
	}
	libraries, err := os.ReadFile(filepath.Join(project, "target/classpath"))
	return filepath.Join(project, "target/classes") + ":" + string(libraries), err
})

// javaArgs trade peak speed for a quick start. The working directory is on the class path.
func javaArgs(t *testing.T, args ...string) []string {
	return append([]string{"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", ".:" + rig.Must(buildJava())(t)}, args...)
}

// startShop runs the JAX-WS services, and returns the URL above /orders and /stock.
func startShop(t *testing.T) string {
	addr := rig.Must(rig.FreeAddr())(t)
	cmd := exec.Command("java", javaArgs(t, "shop.Main", "http://"+addr)...)
	cmd.Stderr = t.Output()
	stdin, stdout := rig.Must(cmd.StdinPipe())(t), rig.Must(cmd.StdoutPipe())(t)
	rig.Check(t, cmd.Start())
	t.Cleanup(func() {
		stdin.Close()
		rig.Check(t, cmd.Wait())
	})
	if line, err := bufio.NewReader(stdout).ReadString('\n'); line != "ready\n" {
		t.Fatalf("the JAX-WS services printed %q (%v)", line, err)
	}
	return "http://" + addr
}

// compileGSOAP turns a gSOAP interface file into client code in dir, and
// compiles it with the other arguments.
func compileGSOAP(t *testing.T, dir, header string, args ...string) {
	t.Helper()
	run(t, dir, "soapcpp2", "-C", "-L", "-x", "-I.:/usr/share/gsoap/import", header)
	args = append(args, "-I.", "soapC.cpp", "soapClient.cpp")
	run(t, dir, "g++", append(args, strings.Fields(run(t, dir, "pkg-config", "--cflags", "--libs", "gsoap++"))...)...)
}
