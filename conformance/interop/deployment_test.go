//go:build interop

package interop

import (
	"bufio"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"wsrgate/conformance/rig"
)

// TestTheUnitAndTheImageUseTheRightStore runs the command line of each, with its paths and its address moved.
func TestTheUnitAndTheImageUseTheRightStore(t *testing.T) {
	pg := rig.ServePostgres(t)
	find := func(file, pattern string) string {
		return regexp.MustCompile(pattern).FindStringSubmatch(string(rig.Must(os.ReadFile(file))(t)))[1]
	}
	var image []string
	rig.Check(t, json.Unmarshal([]byte(find("../../Dockerfile", `(?m)^CMD (.*)`)), &image))
	for name, line := range map[string]string{"unit": find("../../docs/wsrgate.service", `(?m)^ExecStart=\S+ (.*)`), "image": strings.Join(image, " ")} {
		for kind, data := range map[string]string{"folder": "./own", "database": rig.Must(pg.NewStore())(t)} {
			t.Run(name+" with a "+kind, func(t *testing.T) {
				folder, file := t.TempDir(), filepath.Join(t.TempDir(), "wsrgate.yaml")
				rig.Check(t, os.WriteFile(file, []byte("listen: 127.0.0.1:0\ndata: "+data), 0o600))
				moved := strings.NewReplacer("/etc/wsrgate/wsrgate.yaml", file, "/var/lib/wsrgate", folder, "/data", folder, "0.0.0.0:8080", "127.0.0.1:0")
				serve := exec.CommandContext(t.Context(), rig.Must(rig.Binary())(t), strings.Fields(moved.Replace(line))...)
				if name == "image" {
					serve.Env = append(os.Environ(), "WSRGATE_CONFIG="+file)
				}
				log := bufio.NewScanner(rig.Must(serve.StderrPipe())(t))
				rig.Check(t, serve.Start())
				var lines []string
				for log.Scan() && !strings.Contains(log.Text(), `"serving"`) {
					lines = append(lines, log.Text())
				}
				serving := strings.Contains(log.Text(), `"serving"`)
				_ = serve.Process.Kill()
				_ = serve.Wait() // it reports the kill

				want := map[string]string{"folder": folder, "database": "postgres://127.0.0.1:"}[kind]
				if !serving || len(lines) == 0 || !strings.Contains(lines[0], `"store":"`+want) || !strings.Contains(lines[0], `"version":"`) {
					t.Errorf("want a start on %s, got %q", want, lines)
				}
				if files := rig.Must(os.ReadDir(folder))(t); (len(files) > 0) != (kind == "folder") {
					t.Errorf("the folder holds %v", files)
				}
			})
		}
	}
}
