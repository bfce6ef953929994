//go:build interop

package manual

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"wsrgate/conformance/rig"
)

// newModule makes a module outside the checkout, as docs/services.md tells a user to.
func newModule(t *testing.T, files map[string]string) (dir string) {
	dir = t.TempDir()
	for name, text := range files {
		rig.Check(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	runIn(t, dir, "go", "mod", "init", "example.com/own")
	runIn(t, dir, "go", "mod", "edit", "-replace", "wsrgate="+rig.Must(rig.Checkout())(t))
	runIn(t, dir, "go", "mod", "tidy")
	return dir
}

// runIn returns what a program prints, and ends the test if it fails.
func runIn(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), program, args...)
	command.Dir = dir
	out, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", command, err, out)
	}
	return string(out)
}

func adapterExample(t *testing.T) string {
	return string(rig.Must(os.ReadFile(filepath.Join(top, "gateway/service/example_test.go")))(t))
}

func TestTheAdapterExampleRunsInAnotherModule(t *testing.T) {
	dir := newModule(t, map[string]string{"example_test.go": adapterExample(t)})
	if out := runIn(t, dir, "go", "test", "-v"); !strings.Contains(out, "--- PASS: ExamplePlug") {
		t.Errorf("the example did not run:\n%s", out)
	}
}

func TestAPluginGetsTheWholeCommandLine(t *testing.T) {
	var programs []string
	for _, p := range pages(t) {
		programs = append(programs, p.blocks("go")...)
	}
	i := slices.IndexFunc(programs, func(code string) bool { return strings.Contains(code, "cli.Main(") })
	if i < 0 {
		t.Fatal("the manual shows no program that calls cli.Main")
	}
	configWith := func(greeting string) string {
		return "services: {hello: {custom: {adapter: greeter, settings: {greeting: " + greeting + "}}}}"
	}
	dir := newModule(t, map[string]string{
		"main.go":      programs[i],
		"greeter.go":   strings.Replace(adapterExample(t), "package service_test", "package main", 1),
		"wsrgate.yaml": configWith("Hello"),
	})
	binary := filepath.Join(dir, "own")
	runIn(t, dir, "go", "build", "-o", binary)
	if out := runIn(t, dir, binary, "config", "check", "wsrgate.yaml"); !strings.Contains(out, "is valid") {
		t.Errorf("config check printed %q", out)
	}

	// At the end of the test, Serve requires a clean exit on SIGTERM.
	g := rig.Serve(t, rig.Options{Binary: binary, Config: configWith("Hello")})
	wantGreeting := func(want string) {
		t.Helper()
		answer := rig.Must(g.Do(http.MethodPost, "/services/hello", "text/xml", []byte(rig.Envelope("", "<name>world</name>"))))(t)
		if answer.Status != http.StatusOK || !strings.Contains(string(answer.Body), want) {
			t.Errorf("got %d %s, want %q", answer.Status, answer.Body, want)
		}
	}
	wantGreeting("Hello, world")
	rig.Check(t, os.WriteFile(g.ConfigFile(), []byte(configWith("Welcome")), 0o600))
	rig.Check(t, syscall.Kill(g.PID(), syscall.SIGHUP))
	rig.Check(t, rig.Await("the reload", func() (bool, error) { return strings.Contains(g.Log(), "the configuration was reloaded"), nil }))
	wantGreeting("Welcome, world")
}
