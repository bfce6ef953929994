package cli

import (
	"runtime/debug"
	"strings"
	"testing"

	"wsrgate/conformance/rig"
)

func TestVersionNamesTheReleaseAndTheCommit(t *testing.T) {
	if out := rig.Must(runCommand(t, "", "version"))(t); !strings.HasPrefix(out, "wsrgate "+release) {
		t.Errorf("version prints %q", out)
	}
	commit := debug.BuildSetting{Key: "vcs.revision", Value: "0123456789abcdef"}
	for want, settings := range map[string][]debug.BuildSetting{
		release:                    nil,
		release + "+0123456":       {commit, {Key: "vcs.modified", Value: "false"}},
		release + "+0123456.dirty": {commit, {Key: "vcs.modified", Value: "true"}},
	} {
		if got := versionFrom(settings); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
