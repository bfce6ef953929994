//go:build interop

package manual

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"wsrgate/conformance/rig"
)

const defaultAddr = "127.0.0.1:8080"

// adjusted lists the commands that are not run just as they are written, and why.
var adjusted = strings.NewReplacer(
	// CI runs it as a step of its own.
	"go test ./...", "true",
	// The checkout stays clean, and port 8080 may be taken.
	"wsrgate serve &", `wsrgate serve --data "$SCRATCH/data" --listen `+defaultAddr+" &",
	// It waits for a sender, so it gets one.
	"wsrgate conformance --listen 127.0.0.1:9090 ", `echo 'queues: {out: {transfer: {url: "http://127.0.0.1:9090/"}}}' > sender.yaml
		wsrgate serve --config sender.yaml --listen 127.0.0.1:9091 &
		(while sleep 0.1; do echo '<a/>' | wsrgate send out - --server http://127.0.0.1:9091 || true; done) &
		wsrgate conformance --listen 127.0.0.1:9090 `,
	// These would take minutes at their full size. PostgreSQL's user cannot enter the test's own temporary folder.
	"go run -C conformance/bench .", "unset TMPDIR\ngo run -C conformance/bench . -seconds 0.1 -rounds 1 -backlog 1000",
)

// runElsewhere are the pages whose commands another test runs.
var runElsewhere = map[string]bool{"docs/examples/round-trip/README.md": true} // TestBus in conformance/interop

// TestEveryCommandInTheManualSucceeds runs each page from top to bottom, on ports of its own. A page that
// starts no gateway gets the default one, and its first configuration is its wsrgate.yaml.
func TestEveryCommandInTheManualSucceeds(t *testing.T) {
	for _, p := range pages(t) {
		script := adjusted.Replace(strings.Join(p.blocks("sh"), ""))
		if script == "" || runElsewhere[p.path] {
			continue
		}
		t.Run(p.path, func(t *testing.T) {
			scratch, ports := t.TempDir(), map[string]string{}
			move := func(addr string) string {
				if ports[addr] == "" {
					ports[addr] = rig.Must(rig.FreeAddr())(t)
				}
				return ports[addr]
			}
			if !strings.Contains(script, "--listen "+defaultAddr) && !strings.Contains(script, "listen: "+defaultAddr) {
				rig.Serve(t, rig.Options{Addr: move(defaultAddr)})
			}
			if configs := p.blocks("yaml"); len(configs) > 0 {
				rig.Check(t, os.WriteFile(filepath.Join(scratch, "wsrgate.yaml"), []byte(configs[0]), 0o600))
			}
			ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
			defer cancel()
			shell := exec.CommandContext(ctx, "bash", "-euxo", "pipefail", "-c", regexp.MustCompile(`127\.0\.0\.1:\d+`).ReplaceAllStringFunc(script, move))
			shell.Dir = scratch
			if regexp.MustCompile(`(?m)^go `).MatchString(script) {
				shell.Dir = top
			}
			shell.Env = append(os.Environ(), "SCRATCH="+scratch, "GOBIN="+scratch, "TMPDIR="+scratch, "WSRGATE_SERVER=http://"+move(defaultAddr),
				fmt.Sprintf("PATH=%s:%s:%s", scratch, filepath.Dir(rig.Must(rig.Binary())(t)), os.Getenv("PATH")))
			log := rig.Must(os.Create(filepath.Join(scratch, "output")))(t)
			defer log.Close()
			shell.Stdout, shell.Stderr, shell.SysProcAttr = log, log, &syscall.SysProcAttr{Setpgid: true}
			rig.Check(t, shell.Start())
			err := shell.Wait()
			_ = syscall.Kill(-shell.Process.Pid, syscall.SIGKILL) // what it left in the background
			if err != nil {
				t.Errorf("%v:\n%s", err, rig.Must(os.ReadFile(log.Name()))(t))
			}
		})
	}
}
