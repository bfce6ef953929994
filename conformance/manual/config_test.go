//go:build interop

package manual

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"wsrgate/conformance/rig"
)

// around has what the manual's fragments refer to, and ends where a service goes.
const around = `queues: {to_partner: {}}
services:
  stock: {bean: {url: "http://127.0.0.1:1/", namespace: "urn:shop"}}
  orders: {soap: {url: "http://127.0.0.1:1/"}}
  ship: {queue: {name: to_partner}}
`

// whole puts a fragment, known by how it starts, in its place in a file.
func whole(fragment string) string {
	indent := func(spaces int) string {
		return regexp.MustCompile(`(?m)^(.)`).ReplaceAllString(fragment, strings.Repeat(" ", spaces)+"$1")
	}
	switch key, _, _ := strings.Cut(fragment, ":"); key {
	case "http", "sql":
		return around + "  s:\n" + indent(4)
	case "archive", "hello", "checkout":
		return around + indent(2)
	case "- invoke":
		return around + "  s:\n    process:\n      steps:\n        - receive: cart\n" + indent(8)
	}
	return fragment
}

func TestEveryConfigurationInTheManualIsValid(t *testing.T) {
	dir := t.TempDir()
	secrets := exec.Command("bash", "-ec", `
		openssl req -x509 -newkey ed25519 -nodes -subj /CN=manual -keyout server.key -out server.pem
		cp server.pem ca.pem; cp server.pem client.pem; cp server.key client.key; echo secret > orders.token`)
	secrets.Dir = dir
	if out, err := secrets.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	for _, p := range pages(t) {
		for _, fragment := range p.blocks("yaml") {
			check := exec.Command(rig.Must(rig.Binary())(t), "config", "check", "wsrgate.yaml")
			check.Dir = dir
			for _, m := range regexp.MustCompile(`\{env: (\w+)\}`).FindAllStringSubmatch(fragment, -1) {
				check.Env = append(check.Env, m[1]+"=secret of "+m[1])
			}
			rig.Check(t, os.WriteFile(filepath.Join(dir, "wsrgate.yaml"), []byte(whole(fragment)), 0o600))
			// The stock binary has no custom adapter, and says so once all else is in order.
			if out, err := check.CombinedOutput(); err != nil && (!strings.Contains(fragment, "custom:") || !strings.Contains(string(out), "greeter")) {
				t.Errorf("%s:\n%s%s", p.path, fragment, out)
			}
		}
	}
}
