//go:build interop

package interop

import (
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"wsrgate/conformance/rig"
)

func TestBackupMovesAStoreToPostgreSQLAndBack(t *testing.T) {
	g := rig.Serve(t, rig.Options{})
	// More than one commit of a restore, and more than one page of a scan.
	batch := make([]rig.Message, 1000)
	for i := range batch {
		batch[i] = rig.Message{Text: fmt.Sprint(i, strings.Repeat(" ", 5000)), CorrelationID: fmt.Sprint("order-", i), Priority: new(i % 10)}
	}
	rig.Check(t, g.Call(http.MethodPost, "/api/v1/queues/inbox/batch", map[string][]rig.Message{"messages": batch}, nil))
	file := filepath.Join(t.TempDir(), "backup")
	for _, data := range []string{rig.ServePostgres(t).URL, filepath.Join(t.TempDir(), "data")} {
		rig.Must(g.Send("inbox", rig.Message{Text: "one more"}))(t)
		want := rig.Must(g.Browse("inbox", ""))(t)
		run(t, ".", g.Binary, "backup", file, "--server", g.URL)
		rig.Check(t, g.Stop())
		run(t, ".", g.Binary, "restore", file, "--data", data)
		if out, err := exec.Command(g.Binary, "restore", file, "--data", data).CombinedOutput(); err == nil || !strings.Contains(string(out), "already has data") {
			t.Errorf("a second restore: %v\n%s", err, out)
		}
		g = rig.Serve(t, rig.Options{Data: data})
		if got := rig.Must(g.Browse("inbox", ""))(t); !reflect.DeepEqual(got, want) {
			t.Fatalf("the %d messages after the move are not the %d before it", len(got), len(want))
		}
		if out := run(t, ".", g.Binary, "history", "order-711", "--server", g.URL); !strings.Contains(out, "accepted") {
			t.Errorf("the history after the move: %s", out)
		}
	}
}
