package rig_test

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	"wsrgate/conformance/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

func TestMessagesOutliveAKill(t *testing.T) {
	g := rig.Serve(t, rig.Options{})
	id := rig.Must(g.Send("inbox", rig.Message{Text: "茶", Properties: map[string]rig.Value{"n": {Type: "long", Value: 1<<62 + 1}}}))(t)
	g.Kill()
	if _, err := g.Depth("inbox"); err == nil {
		t.Fatal("a killed gateway answered")
	}
	rig.Check(t, g.Restart())

	browsed := rig.Must(g.Browse("inbox", "n > 0"))(t)
	if len(browsed) != 1 || browsed[0].ID != id || browsed[0].Text != "茶" || browsed[0].Property("n") != "4611686018427387905" {
		t.Fatalf("browsed %+v", browsed)
	}
	received := rig.Must(g.Receive("inbox", rig.Take{}))(t)
	rig.Check(t, g.Ack("inbox", received...))
	rig.Check(t, g.AwaitDepth("inbox", 0))
	err := g.Release("inbox", received...)
	if refusal, ok := errors.AsType[*rig.StatusError](err); !ok || refusal.Status != http.StatusConflict {
		t.Errorf("a spent receipt gave %v", err)
	}
}

func TestStartReportsWhyItFailed(t *testing.T) {
	if _, err := rig.Start(t.TempDir(), rig.Options{Config: "misspelt: 1"}); err == nil || !strings.Contains(err.Error(), "misspelt") {
		t.Errorf("got %v", err)
	}
}
