package cli

import (
	"fmt"
	"io"
	"runtime"
	"runtime/debug"

	"wsrgate/store"
)

// release is written here because Go knows a module's version only when it builds a tagged commit of a repository.
const release = "0.2.0-dev"

// version returns the release, with the commit as SemVer build metadata if Go has recorded it.
func version() string {
	build, ok := debug.ReadBuildInfo()
	// In a user's own program, the commit that Go records is the user's and not ours.
	if !ok || build.Main.Path != "wsrgate" {
		return release
	}
	return versionFrom(build.Settings)
}

func versionFrom(settings []debug.BuildSetting) string {
	values := map[string]string{}
	for _, s := range settings {
		values[s.Key] = s.Value
	}
	switch commit := values["vcs.revision"]; {
	case commit == "":
		return release
	case values["vcs.modified"] == "true":
		return fmt.Sprintf("%s+%.7s.dirty", release, commit)
	default:
		return fmt.Sprintf("%s+%.7s", release, commit)
	}
}

type versionCmd struct {
	JSON bool `name:"json" help:"Print JSON, for scripts."`
}

type versionReport struct {
	Version     string `json:"version"`
	Go          string `json:"go"`
	StoreFormat int    `json:"store_format"`
}

func (c *versionCmd) Run(out io.Writer) error {
	return report(&remote{JSON: c.JSON}, out, versionReport{version(), runtime.Version(), store.Format}, func(v versionReport) string {
		return fmt.Sprintf("wsrgate %s (%s, store format %d)", v.Version, v.Go, v.StoreFormat)
	})
}
