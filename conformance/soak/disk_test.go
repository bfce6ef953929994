package soak_test

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"go.uber.org/zap"

	"wsrgate/conformance/rig"
	"wsrgate/conformance/soak"
	"wsrgate/gateway"
	"wsrgate/gateway/config"
	"wsrgate/store/engine"
	"wsrgate/store/engine/enginetest"
	"wsrgate/store/engine/pebble"
)

// serveOn runs a gateway in this process.
func serveOn(t *testing.T, dir string, o pebble.Options, settings string) *rig.Client {
	c := rig.Must(config.Parse("soak.yaml", []byte("listen: 127.0.0.1:0\n"+settings)))(t)
	g := rig.Must(gateway.StartOn(rig.Must(pebble.Open(dir, o))(t), c, zap.NewNop()))(t)
	t.Cleanup(func() {
		http.DefaultClient.CloseIdleConnections()
		rig.Check(t, g.Close())
	})
	return &rig.Client{URL: g.URL()}
}

func wantAck(t *testing.T, a rig.Answer) {
	t.Helper()
	if !soak.IsAck(a) {
		t.Fatalf("got %d %.500s, want an Ack", a.Status, a.Body)
	}
}

func wantRefusal(t *testing.T, a rig.Answer, words ...string) {
	t.Helper()
	if a.Status < 400 || slices.ContainsFunc(words, func(w string) bool { return !bytes.Contains(a.Body, []byte(w)) }) {
		t.Errorf("got %d %.900s, want a refusal with %q", a.Status, a.Body, words)
	}
}

func TestAFailedFsyncEndsTheProcess(t *testing.T) {
	const inChild = "SOAK_FAILING_STORE"
	before, during := soak.Item{Stream: "s", N: 0}, soak.Item{Stream: "s", N: 1}
	if dir := os.Getenv(inChild); dir != "" {
		var failing atomic.Bool
		fs := errorfs.Wrap(vfs.Default, errorfs.InjectorFunc(func(op errorfs.Op) error {
			if failing.Load() && (op.Kind == errorfs.OpFileSync || op.Kind == errorfs.OpFileSyncData) {
				return errorfs.ErrInjected
			}
			return nil
		}))
		c := serveOn(t, dir, pebble.Options{FS: fs, Log: zap.NewExample()}, "queues: {inbox: {}}")
		wantAck(t, post(t, c, "inbox", before, true))
		failing.Store(true)
		t.Fatalf("the gateway lived to answer: %d", post(t, c, "inbox", during, true).Status)
	}
	t.Parallel()
	dir := t.TempDir()
	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), inChild+"="+dir)
	if out, err := child.CombinedOutput(); err == nil || !bytes.Contains(out, []byte("stopping, because the store failed")) || bytes.Contains(out, []byte("FAIL")) {
		t.Fatalf("the process ended with %v:\n%s", err, out)
	}
	g := rig.Serve(t, rig.Options{Data: dir})
	wantAck(t, post(t, &g.Client, "inbox", during, true))
	rig.Check(t, g.AwaitDepth("inbox", 2))
}

// A gauge is a disk whose free space the test sets.
type gauge struct {
	vfs.FS
	free atomic.Uint64
}

func (g *gauge) GetDiskUsage(string) (vfs.DiskUsage, error) {
	return vfs.DiskUsage{AvailBytes: g.free.Load()}, nil
}

func TestLowDiskRefusesEveryWayInAndKeepsDraining(t *testing.T) {
	t.Parallel()
	disk, peer := &gauge{FS: vfs.NewMem()}, serveOn(t, "peer", pebble.Options{FS: vfs.NewMem()}, soak.PeerConfig)
	disk.free.Store(1 << 40)
	c := serveOn(t, "data", pebble.Options{FS: disk}, soak.Config(newService(t).URL, peer.URL))
	setFree := func(free uint64) {
		disk.free.Store(free)
		awaitReadiness(t, c, free > pebble.DefaultReserve)
	}
	backlog := func(verb string) {
		for _, queue := range []string{"direct", "orders", "outbound"} {
			rig.Check(t, c.Call(http.MethodPost, "/api/v1/queues/"+queue+"/"+verb, map[string]string{"direction": "delivery"}, nil))
			wantAck(t, post(t, c, queue, soak.Item{Stream: queue}, false)) // the second time, a duplicate
		}
	}
	backlog("pause")
	setFree(pebble.DefaultReserve / 2)

	late := soak.Item{Stream: "late"}
	wantRefusal(t, post(t, c, "direct", late, false), "MessageProcessingFailure", "disk is low")
	wantRefusal(t, post(t, c, "direct", soak.Item{Stream: "early", N: 5}, true), "MessageProcessingFailure", "disk is low")
	for path, body := range map[string]string{
		rig.ReceiverPath("direct"): rig.Envelope("", "<a/>"), rig.ReceiverPath("news"): rig.Envelope("", "<a/>"), "/services/echo": rig.Envelope("", "<a/>"),
		"/api/v1/queues/direct/messages": "{}", "/api/v1/queues/direct/raw": "a", "/api/v1/topics/news/batch": `{"messages": [{}]}`,
	} {
		wantRefusal(t, rig.Must(c.Do(http.MethodPost, path, "text/xml", []byte(body)))(t), "disk is low")
	}

	backlog("resume")
	rig.Check(t, c.Ack("direct", rig.Must(c.Receive("direct", rig.Take{Wait: "30s"}))(t)...))
	rig.Check(t, errors.Join(c.AwaitDepth("direct", 0), c.AwaitDepth("outbound", 0), peer.AwaitDepth("arrived", 1)))

	setFree(1 << 40)
	wantAck(t, post(t, c, "direct", late, false))
	rig.Check(t, errors.Join(c.AwaitDepth("direct", 1), c.AwaitDepth("replies", 1)))
}

func TestOnAFullDiskMessagesLeaveAndTheGatewayRestarts(t *testing.T) {
	t.Parallel()
	const queues = "queues: {kept: {}, purged: {}}"
	disk, message := enginetest.NewSmallDisk(1<<30), rig.Message{Text: "an order"}
	// The gateway of this step stops when the step ends.
	t.Run("before the restart", func(t *testing.T) {
		c := serveOn(t, "data", pebble.Options{FS: disk}, queues)
		for range 3 {
			rig.Must(c.Send("kept", message))(t)
			rig.Must(c.Send("purged", message))(t)
		}
		disk.SetFree(0)
		awaitReadiness(t, c, false)
		wantRefusal(t, post(t, c, "kept", soak.Item{Stream: "late"}, false), "disk is low")
		rig.Check(t, c.Call(http.MethodPost, "/api/v1/queues/purged/purge", map[string]bool{"all": true}, nil))
		rig.Check(t, c.Ack("kept", rig.Must(c.Receive("kept", rig.Take{}))(t)...))
		disk.SetFree(0)
	})
	disk.SetFree(0)
	c := serveOn(t, "data", pebble.Options{FS: disk}, queues)
	rig.Check(t, errors.Join(c.AwaitDepth("purged", 0), c.AwaitDepth("kept", 2)))
	rig.Check(t, c.Ack("kept", rig.Must(c.Receive("kept", rig.Take{}))(t)...))

	disk.SetFree(1 << 30)
	awaitReadiness(t, c, true)
	rig.Must(c.Send("purged", message))(t)
	rig.Check(t, errors.Join(c.AwaitDepth("purged", 1), c.AwaitDepth("kept", 1)))
}

func awaitReadiness(t *testing.T, c *rig.Client, ready bool) {
	t.Helper()
	rig.Check(t, rig.Await("readiness to follow the disk", func() (bool, error) {
		return (c.Call(http.MethodGet, "/readyz", nil, nil) == nil) == ready, nil
	}))
}

func TestAStoreThatCannotBeTrustedIsRefused(t *testing.T) {
	t.Parallel()
	// The store has messages in a table, from a clean stop, and more in its log.
	g := rig.Serve(t, rig.Options{})
	for i := range 80 {
		rig.Must(g.Send("inbox", rig.Message{Text: strings.Repeat(fmt.Sprint(time.Now().UnixNano()), 200)}))(t)
		if i == 9 {
			rig.Check(t, errors.Join(g.Stop(), g.Restart()))
		}
	}
	refused := func(t *testing.T, data, want string) {
		second, err := rig.Start(t.TempDir(), rig.Options{Data: data})
		if err == nil {
			defer second.Kill()
			messages, err := second.Browse("inbox", "")
			if err == nil || !strings.Contains(second.Log(), want) {
				t.Errorf("it served %d of 80 messages: %v\n%s", len(messages), err, second.Log())
			}
		} else if !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	t.Run("a second process", func(t *testing.T) { refused(t, g.Data, "in use by another process") })
	g.Kill()

	flip := func(file string) error {
		data, err := os.ReadFile(file)
		// A log is filled with zeros ahead of its end.
		if written := len(bytes.TrimRight(data, "\x00")); written > 0 {
			data[written/4] ^= 1
		}
		return errors.Join(err, os.WriteFile(file, data, 0o600))
	}
	for _, c := range []struct {
		name, files string
		harm        func(file string) error
		want        string
	}{
		{"a flipped bit in the log", "*.log", flip, "damaged"},
		{"a flipped bit in the tables", "*.sst", flip, "damaged"},
		{"a flipped bit in the manifest", "MANIFEST-*", flip, "damaged"},
		{"no log", "*.log", os.Remove, "damaged"},
		{"no tables", "*.sst", os.Remove, "damaged"},
		{"no manifest", "MANIFEST-*", os.Remove, "damaged"},
		{"no markers", "marker.*", os.Remove, "damaged"},
		{"a newer format", "LOCK", raiseFormat, "run a newer wsrgate"},
	} {
		t.Run(c.name, func(t *testing.T) {
			data := t.TempDir()
			rig.Check(t, os.CopyFS(data, os.DirFS(g.Data)))
			for _, file := range rig.Must(filepath.Glob(filepath.Join(data, c.files)))(t) {
				rig.Check(t, c.harm(file))
			}
			refused(t, data, c.want)
			refused(t, data, c.want) // the first try has not made it look sound
		})
	}
}

func raiseFormat(file string) error {
	db, err := pebble.Open(filepath.Dir(file), pebble.Options{})
	if err != nil {
		return err
	}
	return errors.Join(db.Commit(func(engine.Getter) *engine.Writes {
		return &engine.Writes{Keys: []engine.Write{{Key: "f", Value: []byte("999")}}}
	}), db.Close())
}
