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
// working directory must be inside the module.
func Binary() (string, error) { return built() }

// RemoveBinary deletes what Binary built. Call it as the program ends.
func RemoveBinary() error {
	dir, err := buildDir()
	if err != nil {
		return err
	}
	return os.RemoveAll(dir)
}

func build() (string, error) {
	dir, err := buildDir()
	if err != nil {
		return "", err
	}
	binary := filepath.Join(dir, "wsrgate")
	if out, err := exec.Command("go", "build", "-o", binary, "wsrgate/cmd/wsrgate").CombinedOutput(); err != nil {
		return "", fmt.Errorf("build wsrgate: %w\n%s", err, out)
	}
	return binary, listSources()
}

// listSources makes a cached test result depend on the binary's sources: go
// test watches the folders that a test reads, but not what its children read.
func listSources() error {
	root, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}").Output()
	if err != nil {
		return fmt.Errorf("find the module: %w", err)
	}
	return filepath.WalkDir(string(bytes.TrimSpace(root)), func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == ".git" && entry.IsDir() {
			return fs.SkipDir
		}
		return nil
	})
}
