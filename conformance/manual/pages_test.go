//go:build interop

package manual

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"wsrgate/conformance/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

const top = "../.."

// A page is one Markdown file.
type page struct{ path, text string }

func pages(t *testing.T) []page {
	names := []string{"README.md", "CHANGELOG.md"}
	rig.Check(t, fs.WalkDir(os.DirFS(top), "docs", func(name string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(name, ".md") {
			names = append(names, name)
		}
		return err
	}))
	var all []page
	for _, name := range names {
		all = append(all, page{name, string(rig.Must(os.ReadFile(filepath.Join(top, name)))(t))})
	}
	return all
}

var fence = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")

// blocks returns the page's code in one language.
func (p page) blocks(language string) (code []string) {
	for _, m := range fence.FindAllStringSubmatch(p.text, -1) {
		if m[1] == language {
			code = append(code, m[2])
		}
	}
	return code
}

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	link, notInAnchor := regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`), regexp.MustCompile(`[^\w -]`)
	for _, p := range pages(t) {
		for _, m := range link.FindAllStringSubmatch(fence.ReplaceAllString(p.text, ""), -1) {
			target := []byte(p.text)
			if m[1] != "" {
				var err error
				if target, err = os.ReadFile(filepath.Join(top, filepath.Dir(p.path), m[1])); err != nil {
					t.Errorf("%s: %v", p.path, err)
				}
			}
			found := m[2] == ""
			for line := range strings.Lines(string(target)) {
				_, heading, ok := strings.Cut(line, "# ")
				found = found || ok && strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(heading), ""), " ", "-") == m[2]
			}
			if !found {
				t.Errorf("%s: %s has no heading #%s", p.path, m[1], m[2])
			}
		}
	}
}
