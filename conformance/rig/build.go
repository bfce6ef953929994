// Package rig runs the real wsrgate binary on loopback and calls its JSON API,
// for tests and benchmarks. It shares no code with the gateway.
//
// Start and the methods of Gateway and Client return errors. Main, Serve and
// Must are the same for tests.
package rig

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
)

var (
	buildDir = sync.OnceValues(func() (string, error) { return os.MkdirTemp("", "wsrgate-rig-") })
	built    = sync.OnceValues(build)
)

// Binary returns the path of wsrgate, which it builds on the first call. The
// working directory must be inside the wsrgate module, or one that requires it.
func Binary() (string, error) { return built() }

// RemoveBinary deletes what Binary built. Call it as the program ends.
func RemoveBinary() error {
	dir, err := buildDir()
	if err != nil {
		return err
	}
	return os.RemoveAll(dir)
}

// Checkout returns the folder of the wsrgate module.
func Checkout() (string, error) {
	var stderr bytes.Buffer
	list := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "wsrgate")
	list.Stderr = &stderr
	out, err := list.Output()
	if err != nil {
		return "", fmt.Errorf("find the wsrgate module: %w\n%s", err, &stderr)
	}
	return string(bytes.TrimSpace(out)), nil
}

func build() (string, error) {
	dir, err := buildDir()
	if err != nil {
		return "", err
	}
	checkout, err := Checkout()
	if err != nil {
		return "", err
	}
	// Building in the checkout uses the product's go.mod, even when the caller is in another module.
	binary := filepath.Join(dir, "wsrgate")
	if out, err := exec.Command("go", "build", "-C", checkout, "-o", binary, "./cmd/wsrgate").CombinedOutput(); err != nil {
		return "", fmt.Errorf("build wsrgate: %w\n%s", err, out)
	}
	return binary, listSources(checkout)
}

// listSources makes a cached test result depend on the binary's sources. The go command notes the
// folders of its own module that a test reads, but not those that the test's child processes read.
func listSources(checkout string) error {
	return filepath.WalkDir(checkout, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == ".git" && entry.IsDir() {
			return fs.SkipDir
		}
		return nil
	})
}
