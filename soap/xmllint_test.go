//go:build interop

package soap_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"wsrgate/soap"
)

var documents = flag.Int("documents", 5000, "how many documents to compare with xmllint")

var (
	complaint = regexp.MustCompile(`(?m)^(\d+)\.xml:\d+: (?:parser|namespace) error : (.*)$`)
	// The XML declaration is compared in part only: xmllint takes version="1.", and leaves unknown charsets to iconv.
	usualStart = regexp.MustCompile(`^(<\?xml version=.1\.0.( encoding="UTF-8"| standalone)|[^?]{2})`)
)

func TestWellFormednessAgreesWithXmllint(t *testing.T) {
	const batch = 2500
	generated, random := rapid.Custom(generatedEnvelope), rand.New(rand.NewPCG(1, 1))
	verdicts := map[bool]int{}
	for done := 0; done < *documents; done += batch {
		lint := exec.Command("xmllint", "--noout", "--nonet")
		lint.Dir = t.TempDir()
		var docs []string
		for seed := done * 2; len(docs) < batch; seed++ {
			if doc := mutate(generated.Example(seed), random); usualStart.MatchString(doc) {
				name := fmt.Sprint(len(docs), ".xml")
				if err := os.WriteFile(filepath.Join(lint.Dir, name), []byte(doc), 0o600); err != nil {
					t.Fatal(err)
				}
				docs, lint.Args = append(docs, doc), append(lint.Args, name)
			}
		}
		out, err := lint.CombinedOutput()
		if len(out) == 0 {
			t.Fatalf("xmllint said nothing: %v", err)
		}
		refused := map[string]string{}
		for _, m := range complaint.FindAllStringSubmatch(string(out), -1) {
			// Namespaces in XML, section 8, leaves a parser free not to check that a name is a URI.
			if !strings.Contains(m[2], "is not a valid URI") && !strings.HasPrefix(m[2], "xmlns") || strings.Contains(m[2], "Empty XML namespace") {
				refused[m[1]] = m[2]
			}
		}
		for i, doc := range docs {
			_, ours := soap.ParseElement([]byte(doc))
			theirs := refused[fmt.Sprint(i)]
			verdicts[ours == nil]++
			if (ours == nil) != (theirs == "") {
				t.Errorf("%q\n  we say: %v\n  xmllint says: %s", doc, ours, theirs)
			}
		}
	}
	t.Logf("%d well formed, %d not", verdicts[true], verdicts[false])
	if min(verdicts[true], verdicts[false]) < *documents/5 {
		t.Error("the documents are too one-sided to show anything")
	}
}
