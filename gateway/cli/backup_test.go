package cli

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"wsrgate/conformance/rig"
	"wsrgate/gateway/internal/gatewaytest"
	"wsrgate/store/backup"
)

func restored(t *testing.T, file string) string {
	data := filepath.Join(t.TempDir(), "data")
	rig.Must(runCommand(t, "", "restore", file, "--data", data))(t)
	return data
}

func TestBackupUnderLoadHasEveryMessageAcknowledgedBeforeIt(t *testing.T) {
	// Messages keep moving from one queue to the other, so a copy that was not of one instant would lose or repeat some.
	const yaml = "queues: {in: {dispatch: {service: move}}, out: {}}\nservices: {move: {queue: {name: out}}}"
	sh := newShell(t, "", yaml)
	var acknowledged sync.Map
	var sent atomic.Int32
	var done atomic.Bool
	var senders sync.WaitGroup
	stop := func() { done.Store(true); senders.Wait() }
	defer stop()
	for sender := range 8 {
		senders.Go(func() {
			for i := 0; !done.Load(); i++ {
				text := fmt.Sprintf("<m>%d %d %s</m>", sender, i, strings.Repeat("x", i%2000))
				if _, err := sh.Send("in", rig.Message{Text: text}); err != nil {
					t.Error(err)
					return
				}
				acknowledged.Store(text, true)
				sent.Add(1)
			}
		})
	}
	rig.Check(t, rig.Await("load", func() (bool, error) { return sent.Load() >= 1000, nil }))
	var before []string
	for text := range acknowledged.Range {
		before = append(before, text.(string))
	}
	file := filepath.Join(t.TempDir(), "backup")
	sh.prints("is whole", "backup", file)
	stop()
	if mode := rig.Must(os.Stat(file))(t).Mode(); mode != 0o600 {
		t.Errorf("the file's mode is %v", mode)
	}

	again := newShell(t, restored(t, file), yaml)
	rig.Check(t, again.AwaitDepth("in", 0))
	copies := map[string]int{}
	for _, m := range rig.Must(again.Browse("out", ""))(t) {
		copies[m.Text]++
		if _, known := acknowledged.Load(m.Text); !known || copies[m.Text] > 1 {
			t.Fatalf("%.40s was altered or repeated", m.Text)
		}
	}
	for _, text := range before {
		if copies[text] == 0 {
			t.Fatalf("%.40s was lost", text)
		}
	}
}

func TestPeerTakesNewMessagesFromARestoredGateway(t *testing.T) {
	peer := newShell(t, "", "queues: {inbox: {}}")
	yaml := fmt.Sprintf("queues: {out: {transfer: {url: %q, qos: in_order}}}", peer.URL+rig.ReceiverPath("inbox"))
	transfer := func(sh *shell, text string) {
		rig.Must(sh.Send("out", rig.Message{Text: text}))(t)
		rig.Check(t, sh.AwaitDepth("out", 0))
	}
	sh, file := newShell(t, "", yaml), filepath.Join(t.TempDir(), "backup")
	transfer(sh, "<before/>")
	sh.prints("is whole", "backup", file)
	transfer(sh, "<after/>")
	rig.Check(t, sh.Close())
	// In the old group this would have the number of the one before, and be dropped as its duplicate.
	transfer(newShell(t, restored(t, file), yaml), "<restored/>")
	peer.holds("inbox", []string{"<before/>", "<after/>", "<restored/>"})
}

func TestBadBackupReplacesAndRestoresNothing(t *testing.T) {
	sh, dir := newShell(t, "", "queues: {q: {}}"), t.TempDir()
	file := filepath.Join(dir, "backup")
	rig.Must(sh.Send("q", rig.Message{Text: "kept"}))(t)
	sh.prints(`"messages": 1`, "backup", file, "--json")
	whole := rig.Must(os.ReadFile(file))(t)
	cut := whole[:len(whole)-9]

	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(cut) }))
	defer server.Close()
	(&shell{T: t, Gateway: &gatewaytest.Gateway{Client: rig.Client{URL: server.URL}}}).fails("no backup was made", "backup", file)
	rig.Must(runCommand(t, "", "restore", file, "--check"))(t)
	if entries := rig.Must(os.ReadDir(dir))(t); len(entries) != 1 {
		t.Errorf("it left %v", entries)
	}

	data := filepath.Join(dir, "data")
	if _, err := runCommand(t, "", "restore", filepath.Join(folderOf(t, map[string]string{"cut": string(cut)}), "cut"), "--data", data); !errors.Is(err, backup.ErrDamaged) {
		t.Errorf("restoring a cut file: %v", err)
	}
	if _, err := os.Stat(data); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("it made the folder: %v", err)
	}
	if _, err := runCommand(t, "", "restore", file, "--data", restored(t, file)); !errors.Is(err, backup.ErrNotEmpty) {
		t.Errorf("restoring twice: %v", err)
	}
}
